package workpool

import (
	"context"

	"github.com/workpool/workpool/internal/task"
)

// Yield calls wait, and has the task that was given ctx do without its places meanwhile, so that other tasks
// can run. It is for a wait that the pool cannot see, such as a receive from a channel:
//
//	err := workpool.Yield(ctx, func() error { <-other.done; return nil })
//
// The task keeps its key and its room. It then queues for its places again, by its age and priority, and
// Yield returns the error of wait once it has them, even if ctx has ended or the pool has been paused or
// stopped. If several goroutines of a task yield at once, only the last to return waits for them. The limit does
// not bound what tasks hold while they yield.
//
// A place that the task had borrowed goes back to its lender. If the task could never have its places again,
// and no other call can be failed to free them, Yield returns [ErrDeadlock] without them.
//
// With a context that is not an unfinished task's, Yield only calls wait.
func Yield(ctx context.Context, wait func() error) error {
	if wait == nil {
		return errNil("wait")
	}
	return task.Yield(ctx, wait)
}
