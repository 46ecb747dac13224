package livetest

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool/internal/tune/sim"
)

// A load submits the tasks of one phase.
type load struct {
	sim.Load
	pool Pool
	call func(context.Context) error
	rec  *recorder
	seed uint64
}

// serve is a task, whose time-out runs from its start.
func (l load) serve() error {
	if l.Timeout == 0 {
		return l.call(context.Background())
	}
	ctx, cancel := context.WithTimeout(context.Background(), l.Timeout)
	defer cancel()
	return l.call(ctx)
}

// request is a caller whose time-out runs from its arrival. The backend counts its outcome.
func (l load) request() {
	ctx, cancel := context.WithTimeout(context.Background(), l.Timeout)
	defer cancel()
	if done, err := l.pool.Acquire(ctx); err == nil {
		done(l.call(ctx))
	}
}

// offer submits until ctx ends or the pool refuses a task.
func (l load) offer(ctx context.Context) error {
	next := func() error { return l.pool.Submit(ctx, l.serve) }
	switch {
	case l.Rate > 0:
		var callers sync.WaitGroup
		defer callers.Wait()
		next = l.arrivals(ctx, &callers)
	case l.Burst > 0:
		next = func() error { return l.burst(ctx) }
	case l.Callers > 0:
		next = l.closedLoop(ctx)
	}
	for ctx.Err() == nil {
		if err := next(); err != nil {
			return err
		}
	}
	return nil
}

// arrivals returns a function that submits the next task of a Poisson process.
// A wait counts from when the task was due, so that a full pool cannot hide it.
func (l load) arrivals(ctx context.Context, callers *sync.WaitGroup) func() error {
	rng, last := rand.New(rand.NewPCG(l.seed, 2)), time.Now()
	return func() error {
		due := last.Add(time.Duration(rng.ExpFloat64() / l.Rate * float64(time.Second)))
		last = due
		time.Sleep(time.Until(due))
		if l.Timeout > 0 {
			callers.Go(l.request)
			return nil
		}
		return l.pool.Submit(ctx, func() error {
			l.rec.wait(time.Since(due))
			return l.serve()
		})
	}
}

// closedLoop returns a function that submits a task once a caller has none.
func (l load) closedLoop(ctx context.Context) func() error {
	busy := make(chan struct{}, l.Callers)
	task := func() error {
		defer func() { <-busy }()
		return l.serve()
	}
	return func() error {
		select {
		case busy <- struct{}{}:
			return l.pool.Submit(ctx, task)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// burst submits one burst, and waits for it and for the gap after it.
func (l load) burst(ctx context.Context) error {
	var ended atomic.Int64
	began, done := time.Now(), make(chan struct{})
	task := func() error {
		err := l.serve()
		if ended.Add(1) == int64(l.Burst) {
			close(done)
		}
		return err
	}
	for range l.Burst {
		if err := l.pool.Submit(ctx, task); err != nil {
			return err
		}
	}
	select {
	case <-done:
		l.rec.burst(time.Since(began))
	case <-ctx.Done():
	}
	select {
	case <-time.After(l.Gap):
	case <-ctx.Done():
	}
	return nil
}
