package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/rate"
	"github.com/workpool/workpool/internal/retry"
	"github.com/workpool/workpool/internal/runner"
	"github.com/workpool/workpool/internal/task"
)

// The public package documents these.
var (
	ErrFull     = errors.New("workpool: pool is full")
	ErrClosed   = task.ErrClosed
	ErrDeadlock = task.ErrDeadlock
)

var (
	errNilTask  = errors.New("workpool: task is nil")
	errSelfWait = errors.New("workpool: a task cannot wait for its own pool, which waits for the task")
	errNoTime   = fmt.Errorf("%w: it could not start this in time (%w)", ErrFull, context.DeadlineExceeded)

	// errGaveUp stands, under the lock, for the error of a context that has ended.
	errGaveUp = errors.New("workpool: context has ended")
)

// A Config describes a pool, a child pool or keys.
type Config struct {
	Limit    int
	Queue    int
	Priority int
	Budget   int64         // or 0
	Fair     bool          // its children, or the keys, are tenants
	MaxWait  time.Duration // or 0 to follow its parent
	Log      *observe.Log

	// Each may be nil.
	Limiter     rate.Limiter
	CostLimiter rate.CostLimiter
	Retry       *retry.Policy      // a child that has none follows its parent
	Slow        *observe.SlowWatch // likewise
	Tuner       *observe.Tuning
	Reporter    *observe.Progress
}

// A RootConfig describes what a pool shares with its children.
type RootConfig[T any] struct {
	runner.Tasks[T]
	IdleTimeout time.Duration
	MinWorkers  int
	Stopwatch   *observe.Stopwatch // or nil
	Catch       fault.Catcher
}

// New returns a pool with no parent.
func New[T any](c *Config, rc *RootConfig[T]) Pool[T] {
	e := &engine[T]{tasks: rc.Tasks, epoch: time.Now(), records: new(sync.Pool)}
	e.Engine, e.Catch, e.Links = e, rc.Catch, new(task.Links)
	if rc.Factory != nil {
		e.factory = new(factory)
	}
	e.crew.Keep, e.crew.Timeout = rc.MinWorkers, rc.IdleTimeout
	e.sampling.Stopwatch, e.sampling.Epoch = rc.Stopwatch, e.epoch
	e.watcher.Init(e.epoch)
	e.sampling.Debug.Store(c.Log.WantsDebug())
	e.lot.Init(e.signal)
	e.needsWake.Store(true)
	e.timed = c.Tuner != nil || c.Fair
	e.root = e.newPoolNode(nil, c)
	e.queue.Init(&e.tree, &e.root.Node, &e.sampling)
	return Pool[T]{engine: e, target: target[T]{node: e.root}, state: e.root.pool, queue: &e.queue}
}
