package engine

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/workpool/workpool/internal/cancel"
	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/retry"
)

// The errors of admission. The public package documents them.
var (
	ErrFull   = errors.New("workpool: pool is full")
	ErrClosed = errors.New("workpool: pool is closed")

	// ErrRetire ends the Worker that returns it.
	ErrRetire = errors.New("workpool: worker retires")

	errNilTask  = errors.New("workpool: task is nil")
	errSelfWait = errors.New("workpool: a task cannot wait for its own pool, which waits for the task")
)

// A Config describes a pool or a child pool.
type Config struct {
	Name     string
	Limit    int
	Queue    int
	Priority int
	Strict   bool
	Fair     bool          // its children, or the keys, are tenants
	MaxWait  time.Duration // or 0 to follow its parent
	Log      Logger

	// Each may be nil.
	Limiter  Limiter
	Retry    *retry.Policy // a child that has none follows its parent
	Slow     SlowWatch     // likewise
	Tuner    Tuner
	Reporter Sampler
}

// A RootConfig describes what a pool shares with its children.
type RootConfig[T any] struct {
	// If neither is set, T is func() and a task is called.
	Handle  func(T)
	Factory func(id int) (Worker[T], error)

	IdleTimeout time.Duration
	MinWorkers  int
	Stopwatch   Stopwatch // or nil
	Catch       fault.Catcher
}

// A Worker handles tasks on one goroutine. It is closed if it is an io.Closer.
type Worker[T any] interface {
	Do(ctx context.Context, task T) error
}

// A Limiter paces the starts of tasks.
type Limiter interface {
	Wait(ctx context.Context) error
}

// A Logger takes what a pool has to say. Its methods are called without the lock, and return
// whatever users' code does.
type Logger interface {
	// Report takes an error that has no waiter.
	Report(err error)

	WantsDebug() bool
	Debug(msg string, attrs ...slog.Attr)
}

// New returns a pool with no parent.
func New[T any](c *Config, rc *RootConfig[T]) Pool[T] {
	e := &engine[T]{
		handle: rc.Handle, catch: rc.Catch, stopwatch: rc.Stopwatch,
		epoch: time.Now(), links: new(cancel.Links), spares: new(spares[T]), ended: new(entry[T]),
	}
	if rc.Factory != nil {
		e.factory = &factory[T]{create: rc.Factory, backOff: make(map[int]time.Duration)}
	} else if rc.Handle == nil {
		e.handle, e.callsTasks = any(func(task func()) { task() }).(func(T)), true
	}
	e.workers.keep, e.workers.timeout = rc.MinWorkers, rc.IdleTimeout
	e.needsWake.Store(true)
	e.debug.Store(c.Log.WantsDebug())
	e.root = e.newPoolNode(nil, c)
	e.giveQueue(e.root)
	e.eager = e.root.observer != nil
	return Pool[T]{engine: e, node: e.root, state: e.root.pool, queue: &e.root.pool.queue, isRoot: true}
}
