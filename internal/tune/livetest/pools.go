package livetest

import (
	"context"
	"sync"

	"github.com/workpool/workpool"
)

// A Pool runs tasks that may fail.
type Pool interface {
	// Submit waits for room, and not for the task.
	Submit(ctx context.Context, task func() error) error
	Close() error
}

// An Opener makes a Pool. It tells onLimit the pool's limit before it returns,
// and again at each change.
type Opener func(ceiling int, onLimit func(int)) (Pool, error)

// Tuned opens a tuned pool of Workers.
func Tuned(ceiling int, onLimit func(int)) (Pool, error) {
	return openWorkers(ceiling, onLimit, tuning(onLimit)...)
}

// Fixed returns an Opener of pools of Workers with the given limit.
func Fixed(limit int) Opener {
	return func(_ int, onLimit func(int)) (Pool, error) { return openWorkers(limit, onLimit) }
}

// TunedCallers returns an Opener of tuned pools that are fed by a closed loop: n
// goroutines, each of which calls Do again as soon as it returns.
func TunedCallers(n int) Opener {
	return func(ceiling int, onLimit func(int)) (Pool, error) {
		p, err := workpool.New(ceiling, tuning(onLimit)...)
		if err != nil {
			return nil, err
		}
		onLimit(p.Stats().Limit)
		c := &callers{pool: p, tasks: make(chan func() error)}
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
	return p, nil
}

type worker struct{}

func (worker) Do(_ context.Context, task func() error) error { return task() }

type callers struct {
	pool    *workpool.Pool
	tasks   chan func() error
	running sync.WaitGroup
}

func (c *callers) call() {
	for task := range c.tasks {
		// The backend counts failures.
		_ = workpool.Do(context.Background(), c.pool, func(context.Context) error { return task() })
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

func (c *callers) Close() error {
	close(c.tasks)
	c.running.Wait()
	return c.pool.Close()
}
