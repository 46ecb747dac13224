package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/rate"
	"github.com/workpool/workpool/internal/retry"
	"github.com/workpool/workpool/internal/task"
)

// The public package documents these.
var (
	ErrFull     = errors.New("workpool: pool is full")
	ErrClosed   = task.ErrClosed
	ErrDeadlock = errors.New("workpool: deadlock")
	ErrRetire   = errors.New("workpool: worker retires")
)

var (
	errNilTask  = errors.New("workpool: task is nil")
	errSelfWait = errors.New("workpool: a task cannot wait for its own pool, which waits for the task")

	// errGaveUp stands, under the lock, for the error of a context that has ended.
	errGaveUp = errors.New("workpool: context has ended")
)

// A Config describes a pool, a child pool or keys.
type Config struct {
	Limit    int
	Queue    int
	Priority int
	Fair     bool          // its children, or the keys, are tenants
	MaxWait  time.Duration // or 0 to follow its parent
	Log      *observe.Log

	// Each may be nil.
	Limiter  rate.Limiter
	Retry    *retry.Policy      // a child that has none follows its parent
	Slow     *observe.SlowWatch // likewise
	Tuner    *observe.Tuning
	Reporter *observe.Progress
}

// A RootConfig describes what a pool shares with its children.
type RootConfig[T any] struct {
	// If neither is set, T is func() and a task is called.
	Handle  func(T)
	Factory func(id int) (Worker[T], error)

	IdleTimeout time.Duration
	MinWorkers  int
	Stopwatch   *observe.Stopwatch // or nil
	Catch       fault.Catcher
}

// A Worker handles tasks on one goroutine. It is closed if it is an io.Closer.
type Worker[T any] interface {
	Do(ctx context.Context, task T) error
}

// New returns a pool with no parent.
func New[T any](c *Config, rc *RootConfig[T]) Pool[T] {
	e := &engine[T]{handle: rc.Handle, epoch: time.Now(), waiters: new(sync.Pool), records: new(sync.Pool)}
	e.Engine, e.Catch, e.Links = e, rc.Catch, new(task.Links)
	if rc.Factory != nil {
		e.factory = &factory[T]{create: rc.Factory, backOff: make(map[int]time.Duration)}
	} else if rc.Handle == nil {
		e.handle, e.callsTasks = any(func(task func()) { task() }).(func(T)), true
	}
	e.workers.keep, e.workers.timeout = rc.MinWorkers, rc.IdleTimeout
	e.sampling.Stopwatch, e.sampling.Epoch, e.slow.Epoch = rc.Stopwatch, e.epoch, e.epoch
	e.sampling.Debug.Store(c.Log.WantsDebug())
	e.needsWake.Store(true)
	e.queue.Init()
	e.timed = c.Tuner != nil || c.Fair

	e.mu.Lock()
	defer e.mu.Unlock()
	e.root = e.newPoolNodeLocked(nil, c)
	return Pool[T]{engine: e, node: e.root, state: e.root.pool, queue: &e.queue}
}
