package workpool

import (
	"cmp"
	"context"

	"github.com/workpool/workpool/internal/engine"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/runner"
)

// Of is a pool of tasks of type T. Make one with [New], [NewFunc] or
// [NewWorkers]. Its methods are safe for concurrent use.
//
// A pool runs at most its limit of tasks at a time, and has room for its limit
// plus its queue size of unfinished ones. Workers start on demand and retire
// when idle.
type Of[T any] struct {
	pool      engine.Pool[T]
	log       *observe.Log
	stopwatch *observe.Stopwatch // or nil
	plain     bool               // it runs functions, as a pool from New does
}

// Pool is a pool of functions.
type Pool = Of[func()]

// A Worker handles tasks one at a time, and may keep state between them. Its
// factory, Do and Close all run on one goroutine.
//
// A Worker that is an [io.Closer] is closed when it retires. One that panics is
// closed, and replaced when a task needs it.
type Worker[T any] interface {
	// Do handles one task. [Of.Stop] cancels ctx. An error goes to the pool's
	// error handler.
	Do(ctx context.Context, task T) error
}

// New returns a pool that runs up to limit functions at a time.
func New(limit int, opts ...Option) (*Pool, error) {
	p, err := newPool(limit, opts, &engine.RootConfig[func()]{})
	if err == nil {
		p.plain = true
	}
	return p, err
}

// NewFunc returns a pool that passes each task to handler, up to limit at a
// time. It needs no closure per task.
func NewFunc[T any](limit int, handler func(T), opts ...Option) (*Of[T], error) {
	if handler == nil {
		return nil, errNil("handler")
	}
	return newPool(limit, opts, &engine.RootConfig[T]{Tasks: runner.Tasks[T]{Handle: handler}})
}

// NewWorkers returns a pool of up to limit workers, each made by factory when a
// task needs it.
//
// Live workers have distinct ids from 0, below the highest limit that the pool
// has had, so an id can index a slice. An id is held from the call of factory
// until the worker's Close has returned.
//
// A factory that fails costs no task. Its error goes to the error handler, and it
// is tried again after a pause that doubles from 10 ms to 1 s. See [Of.Shutdown]
// for a failure while the pool drains.
func NewWorkers[T any](limit int, factory func(id int) (Worker[T], error), opts ...Option) (*Of[T], error) {
	if factory == nil {
		return nil, errNil("factory")
	}
	tasks := runner.Tasks[T]{Factory: func(id int) (runner.Handler[T], error) { return factory(id) }}
	return newPool(limit, opts, &engine.RootConfig[T]{Tasks: tasks})
}

func newPool[T any](limit int, opts []Option, root *engine.RootConfig[T]) (*Of[T], error) {
	c := config{
		Config: engine.Config{Limit: limit, Queue: defaultQueue}, idleTimeout: defaultIdleTimeout,
		log: defaultLog(),
	}
	if err := c.apply(forRoot, opts); err != nil {
		return nil, err
	}
	p := &Of[T]{log: &c.log}
	root.IdleTimeout, root.MinWorkers, root.Catch = c.idleTimeout, c.minWorkers, newPanicError
	if c.timing {
		p.stopwatch = new(observe.Stopwatch)
		root.Stopwatch = p.stopwatch
	}
	p.pool = engine.New(c.complete(p.stopwatch), root)
	return p, nil
}

// Child returns a pool that runs its tasks on p's workers, at most limit of them at a time, so
// that one tenant or kind of work cannot take them all. It has p's name, logger, error handler and
// retries unless it is given its own. An option that cannot apply to a child, such as
// [WithIdleTimeout], [WithMinWorkers], [WithTiming] or [WithReport], is an error.
//
// A child's tasks are p's too: they count against p's limit and room, and p's Wait, Pause,
// Shutdown, Stop and Stats see them. The child's own methods concern only its tasks. Closing it
// leaves p open. It need not be closed: one that is idle and dropped is collected.
func (p *Of[T]) Child(limit int, opts ...Option) (*Of[T], error) {
	c := config{Config: engine.Config{Limit: limit, Queue: Unbounded}, log: *p.log}
	if err := cmp.Or(p.checkNotKey("Child"), c.apply(forChild, opts)); err != nil {
		return nil, err
	}
	child, err := p.pool.Child(c.complete(nil))
	if err != nil {
		return nil, err
	}
	return &Of[T]{pool: child, log: &c.log, plain: p.plain}, nil
}

// Name returns the name from [WithName]. A child pool that was given none has its
// parent's.
func (p *Of[T]) Name() string { return p.log.Name }

// Resize sets the limit, or under [WithAutoTune] the ceiling. Growing starts queued
// tasks at once. Shrinking interrupts none: no task starts until fewer than limit
// are running.
func (p *Of[T]) Resize(limit int) error {
	err := cmp.Or(p.checkNotKey("Resize"), checkLimit(limit))
	if err == nil {
		p.pool.Resize(limit)
	}
	return err
}

// ResizeQueue sets the queue size, as [WithQueue] does. Shrinking drops no task.
func (p *Of[T]) ResizeQueue(n int) error {
	err := cmp.Or(p.checkNotKey("ResizeQueue"), checkSize("queue size", n))
	if err == nil {
		p.pool.ResizeQueue(n)
	}
	return err
}
