// Package flow builds futures, groups, streams and slices from the jobs and batches of package task. It never
// sees the engine. Each type guards itself with a mutex of its own, which it holds while it calls neither
// the engine nor users' code.
package flow

import "github.com/workpool/workpool/internal/task"

// A Pool is where work is submitted.
type Pool interface {
	// Home returns the home for its jobs. The caller must release it.
	Home() *task.Home

	// Cost returns that of each of its jobs.
	Cost() int64
}

// See inline.go in the root package.
var (
	_ = Stream[int, int]
	_ = MapSlice[int, int]
	_ Future[int]
)
