package workpool

import (
	"context"
	"time"
)

// Of is a pool of tasks of type T. Make one with [New], [NewFunc] or
// [NewWorkers]. Its methods are safe for concurrent use.
//
// A pool runs at most its limit of tasks at a time, and has room for its limit
// plus its queue size of unfinished ones. Workers start on demand and retire
// when idle.
type Of[T any] struct {
	engine *engine[T]
	lane   *lane[T]
	direct bool // as the lane's, but on a cache line that nobody writes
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
	return newPool(limit, opts, &engine[func()]{
		handle: func(task func()) { task() },
		plain:  true,
	})
}

// NewFunc returns a pool that passes each task to handler, up to limit at a
// time. It needs no closure per task.
func NewFunc[T any](limit int, handler func(T), opts ...Option) (*Of[T], error) {
	if handler == nil {
		return nil, errNil("handler")
	}
	return newPool(limit, opts, &engine[T]{handle: handler})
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
	return newPool(limit, opts, &engine[T]{factory: &workshop[T]{create: factory, backOff: make(map[int]time.Duration)}})
}

func newPool[T any](limit int, opts []Option, e *engine[T]) (*Of[T], error) {
	if err := checkLimit(limit); err != nil {
		return nil, err
	}
	c := config{queue: defaultQueue, idleTimeout: defaultIdleTimeout}
	if err := c.apply(forRoot, opts); err != nil {
		return nil, err
	}
	e.init(limit, &c)
	return &Of[T]{engine: e, lane: e.root, direct: e.root.direct}, nil
}

// Child returns a pool that runs its tasks on p's workers, at most limit of them
// at a time, so that one tenant or kind of work cannot take them all. It takes
// [WithQueue], [WithPriority], [WithRateLimit] and [WithName], and has p's logger
// and error handler unless it is given its own.
//
// A child's tasks are p's too: they count against p's limit and room, and p's
// Wait, Pause, Shutdown, Stop and Stats see them. The child's own methods
// concern only its tasks. Closing it leaves p open.
func (p *Of[T]) Child(limit int, opts ...Option) (*Of[T], error) {
	if err := checkLimit(limit); err != nil {
		return nil, err
	}
	c := config{reporter: p.lane.pool.reporter, queue: Unbounded}
	if err := c.apply(forChild, opts); err != nil {
		return nil, err
	}
	if p.Closed() {
		return nil, ErrClosed
	}
	return &Of[T]{engine: p.engine, lane: newPoolLane(p.engine, p.lane, limit, &c)}, nil
}

// Name returns the name from [WithName]. A child pool that was given none has its
// parent's.
func (p *Of[T]) Name() string { return p.lane.pool.name }

// Resize sets the limit, or under [WithAutoTune] the ceiling. Growing starts queued
// tasks at once. Shrinking interrupts none: no task starts until fewer than limit
// are running.
func (p *Of[T]) Resize(limit int) error {
	if err := checkLimit(limit); err != nil {
		return err
	}
	p.reshape(func(l *lane[T]) {
		l.ceiling, l.limit = limit, limit
		if t := p.engine.tuning; t != nil && l == p.engine.root {
			t.resize()
		}
	})
	return nil
}

// ResizeQueue sets the queue size, as [WithQueue] does. Shrinking drops no task.
func (p *Of[T]) ResizeQueue(n int) error {
	if err := checkSize("queue size", n); err != nil {
		return err
	}
	p.reshape(func(l *lane[T]) { l.queueSize = n })
	return nil
}

func (p *Of[T]) reshape(change func(*lane[T])) {
	e := p.engine
	e.lock()
	defer e.unlock()
	e.seal()
	change(p.lane)
	e.interrupts.Add(1)
	e.review(p.lane)
}
