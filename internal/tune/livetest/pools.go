package livetest

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/internal/retry"
)

// A Pool runs tasks that may fail.
type Pool interface {
	// Submit waits for room, and not for the task.
	Submit(ctx context.Context, task func() error) error

	// Acquire waits for a place, for a caller with a deadline.
	Acquire(ctx context.Context) (done func(error), err error)

	// Stop drops the queued tasks, and waits for the running ones.
	Stop() error
}

// An Opener makes a Pool. It tells onLimit the pool's limit before it returns,
// and again at each change.
type Opener func(ceiling int, onLimit func(int)) (Pool, error)

// Tuned opens a tuned pool of Workers.
func Tuned(ceiling int, onLimit func(int)) (Pool, error) {
	return openWorkers(ceiling, onLimit, tuning(onLimit)...)
}

// Fixed returns an Opener of pools of Workers with the given limit. They shed a caller that has waited
// for half of its time, as a sensible WithMaxWait would.
func Fixed(limit int) Opener {
	return func(_ int, onLimit func(int)) (Pool, error) {
		p, err := openWorkers(limit, onLimit)
		return shedding{p}, err
	}
}

type shedding struct{ Pool }

func (s shedding) Acquire(ctx context.Context) (func(error), error) {
	ctx, cancel := HalfOf(ctx)
	defer cancel()
	return s.Pool.Acquire(ctx)
}

// HalfOf returns a context with half of the time that ctx has left until its deadline.
func HalfOf(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(deadline)/2)
}

// Retrying returns an Opener of pools of the given size that try a task until it succeeds, with
// exponential back-off. A size of 0 means a tuned pool.
func Retrying(size int) Opener {
	return func(ceiling int, onLimit func(int)) (Pool, error) {
		retry := workpool.WithRetry(math.MaxInt, 100*time.Millisecond, 30*time.Second)
		if size > 0 {
			return openWorkers(size, onLimit, retry, workpool.WithQueue(ceiling))
		}
		return openWorkers(ceiling, onLimit, append(tuning(onLimit), retry)...)
	}
}

// TunedCallers returns an Opener of tuned pools that are fed by a closed loop: n
// goroutines, each of which calls Do again as soon as it returns, or once the time that a
// refusal names has passed.
func TunedCallers(n int) Opener {
	return func(ceiling int, onLimit func(int)) (Pool, error) {
		p, err := workpool.New(ceiling, tuning(onLimit)...)
		if err != nil {
			return nil, err
		}
		onLimit(p.Stats().Limit)
		c := &callers{pool: p, tasks: make(chan func() error), stopped: make(chan struct{})}
		for range n {
			c.running.Go(c.call)
		}
		return c, nil
	}
}

func tuning(onLimit func(int)) []workpool.Option {
	return []workpool.Option{
		workpool.WithAutoTune(),
		workpool.WithDecisionHandler(func(d workpool.Decision) { onLimit(d.Limit) }),
	}
}

func openWorkers(limit int, onLimit func(int), opts ...workpool.Option) (Pool, error) {
	factory := func(int) (workpool.Worker[func() error], error) { return worker{}, nil }
	quiet := workpool.WithErrorHandler(func(error) {}) // the backend counts failures
	p, err := workpool.NewWorkers(limit, factory, append(opts, quiet)...)
	if err != nil {
		return nil, err
	}
	onLimit(p.Stats().Limit)
	return workers{p}, nil
}

type workers struct{ *workpool.Of[func() error] }

func (w workers) Stop() error {
	w.Of.Stop()
	return w.Close()
}

type worker struct{}

func (worker) Do(_ context.Context, task func() error) error { return task() }

type callers struct {
	pool    *workpool.Pool
	tasks   chan func() error
	stopped chan struct{}
	running sync.WaitGroup
}

func (c *callers) call() {
	for {
		var task func() error
		select {
		case task = <-c.tasks:
		case <-c.stopped:
			return
		}
		// The backend counts failures.
		err := workpool.Do(context.Background(), c.pool, func(context.Context) error { return task() })
		if after, ok := retry.IsThrottled(err); ok {
			time.Sleep(after)
		}
	}
}

func (c *callers) Submit(ctx context.Context, task func() error) error {
	select {
	case c.tasks <- task:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *callers) Acquire(ctx context.Context) (func(error), error) { return c.pool.Acquire(ctx) }

func (c *callers) Stop() error {
	c.pool.Stop()
	close(c.stopped)
	c.running.Wait()
	return c.pool.Close()
}
