package main

import (
	"context"
	"errors"
	"sync"
	"time"
)

// freshAllocs is how many allocations fresh makes.
const freshAllocs = 2

// fresh returns a context such as every request has. It is not inlined, so that
// it allocates the same wherever it is called.
//
//go:noinline
func fresh() (context.Context, context.CancelFunc) { return context.WithCancel(context.Background()) }

// A server is a contender's way to run the tasks of one request, and wait for them.
type server struct {
	contender
	open func(serving) (handler, error)
}

// A serving is what every server on a row is given.
type serving struct {
	setup
	tasks   int  // for each request
	timeout bool // whether a task derives a time-out from its context
}

// A handler is an open server.
type handler struct {
	serve func(ctx context.Context, first int) error // the tasks' ids go round the ring from first
	close func() error
}

// jobs builds a task that takes a context for every id.
func (s serving) jobs() []func(context.Context) error {
	return perID(s.setup, func(run func(int), id int) func(context.Context) error {
		if !s.timeout {
			return func(context.Context) error {
				run(id)
				return nil
			}
		}
		return func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			run(id)
			return ctx.Err()
		}
	})
}

// binder returns a function that fits a task to a peer that passes it no context.
// Only a task that uses its context costs the peer a closure.
func (s serving) binder() func(ctx context.Context, id int) func() error {
	if s.timeout {
		jobs := s.jobs()
		return func(ctx context.Context, id int) func() error { return func() error { return jobs[id](ctx) } }
	}
	tasks := s.errorClosures()
	return func(_ context.Context, id int) func() error { return tasks[id] }
}

// A serverWorkload is a way of making n calls on a server.
type serverWorkload interface {
	prepare(s server, n int) (trial, error)
}

// requests is a workload in which each caller serves one request after another,
// each under a fresh context. It counts requests, not tasks.
type requests struct {
	callers int
	tasks   int
	timeout bool
}

func (r requests) prepare(s server, n int) (trial, error) {
	l := newRingLedger(n * r.tasks)
	h, err := s.open(serving{setup{serviceLimit, defaultQueue, l.ids, l.mark}, r.tasks, r.timeout})
	if err != nil {
		return trial{}, err
	}
	run := func() error {
		return split(n, r.callers, func(_, from, to int) error {
			for i := from; i < to; i++ {
				ctx, cancel := fresh()
				err := h.serve(ctx, (i*r.tasks)&l.mask)
				cancel()
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return trial{run: run, finish: func() error { return errors.Join(l.check(), h.close()) }}, nil
}

// callPairs is a workload in which each request makes two calls: one inside the
// other, or one after the other. It counts calls, not requests, so a figure is the
// mean of the two, and one call is compared with one call.
//
// Either way two calls share a fresh context. Beside a request of one call, the
// nested pair would pay for half as many contexts, and look cheaper than it is.
type callPairs struct{ callers int }

func (c callPairs) prepare(s server, n int) (trial, error) {
	return requests{callers: c.callers, tasks: 2}.prepare(s, (n+1)/2)
}

// roundTrips is a workload in which each caller submits a task, waits for that
// task alone, and repeats.
type roundTrips struct{ callers int }

func (r roundTrips) prepare(d driver, n int) (trial, error) {
	l := newRingLedger(n)
	trips := make([]struct {
		id      int
		pending sync.WaitGroup
		_       [128]byte // keeps the callers off each other's cache lines
	}, r.callers)
	p, err := d.open(setup{serviceLimit, defaultQueue, r.callers, func(caller int) {
		l.mark(trips[caller].id)
		trips[caller].pending.Done()
	}})
	if err != nil {
		return trial{}, err
	}
	run := func() error {
		return split(n, r.callers, func(caller, from, to int) error {
			trip := &trips[caller]
			for i := from; i < to; i++ {
				trip.id = i & l.mask
				trip.pending.Add(1)
				if err := p.submit(caller); err != nil {
					return err
				}
				trip.pending.Wait()
			}
			return nil
		})
	}
	return trial{run: run, finish: func() error { return errors.Join(l.check(), p.close()) }}, nil
}

// keyNames returns a key for every id, drawn in turn from the given number.
func keyNames(s setup, keys int) []string {
	return perID(s, func(_ func(int), id int) string { return "tenant-" + count(id%keys) })
}
