package workpool

import (
	"context"
	"errors"
	"slices"

	"github.com/workpool/workpool/internal/sched"
)

// Shutdown refuses new tasks, runs those that are queued, and waits for the
// workers to exit. It returns the errors of their Close methods, joined. If ctx
// ends first it returns the context's error, and the pool goes on draining. To
// give up instead:
//
//	if pool.Shutdown(ctx) != nil {
//		left := pool.Stop()
//	}
//
// If a factory fails while the pool drains with no worker alive, Shutdown returns
// that error and leaves the queue for Stop.
//
// Shutdown, Stop and Close may be called from many goroutines, in any order and
// more than once. Waiting submitters get [ErrClosed].
func (p *Of[T]) Shutdown(ctx context.Context) error {
	e := p.engine
	caller := e.caller(ctx)
	e.lock()
	e.close(p.lane, draining)
	err := e.watch(ctx, p.lane, caller, exited)
	if e.factory == nil || p.lane != e.root {
		return err
	}
	e.lock()
	defer e.unlock()
	if closeErrs := errors.Join(e.factory.closeErrs...); closeErrs != nil && e.crew.size == 0 {
		return errors.Join(err, closeErrs)
	}
	return err
}

// Close is [Of.Shutdown] with no deadline.
func (p *Of[T]) Close() error { return p.Shutdown(context.Background()) }

// Closed reports whether the pool refuses new tasks.
func (p *Of[T]) Closed() bool {
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	return p.lane.closed()
}

// Stop refuses new tasks, and returns those that have not started, in the order in
// which they were accepted. It cancels the contexts that the pool gave to running
// tasks, with cause [ErrClosed]. Unstarted work that has a waiter, such as a
// [Future], reports ErrClosed there and is not returned.
//
// Stop does not wait for running tasks; Wait or Close after it does.
func (p *Of[T]) Stop() []T {
	e, top := p.engine, p.lane
	e.lock()
	defer e.unlock()
	e.close(top, stopped)

	var left []agedTask[T]
	if top == e.root {
		e.drain(func(age sched.Age, s slot[T], st stamp) {
			if s.call != nil {
				e.spillOne(age, s, st)
				return
			}
			left = append(left, agedTask[T]{age, s.task})
		})
		top.queued -= len(left)
		top.dropped += uint64(len(left))
	}
	lanes := top.inUse()
	for _, l := range lanes {
		l.pool.base.abort(ErrClosed)
		for l.pool.scopes.Len() > 0 {
			e.closeScope(l.pool.scopes.Front(), ErrClosed)
		}
	}
	for _, l := range lanes {
		for _, en := range slices.Collect(l.order.Owners()) {
			if en.state != queued {
				continue
			}
			if en.call == nil {
				left = append(left, agedTask[T]{en.item.Age, en.task})
			}
			e.drop(en, ErrClosed)
		}
	}
	e.review(top)
	return inOrder(left)
}

// close moves top on to phase p, and releases those who wait for what can no
// longer come.
func (e *engine[T]) close(top *lane[T], p phase) {
	if top.phase >= p {
		return
	}
	e.seal()
	top.phase = p
	e.unbench()
	for l := top.parent; l != nil; l = l.parent {
		for w := range l.submitters.All() {
			if w.lane.within(top) {
				e.signal(w)
			}
		}
	}
	for _, l := range top.inUse() {
		for w := range l.submitters.All() {
			e.signal(w)
		}
		if l.pool.lane == l {
			for s := range l.pool.scopes.All() {
				if s.onClosing != nil {
					s.onClosing()
				}
			}
		}
		e.review(l)
	}
	if e.factory != nil && top == e.root {
		e.signalAll(&e.factory.resting)
	}
}

type agedTask[T any] struct {
	age  sched.Age
	task T
}

func inOrder[T any](aged []agedTask[T]) []T {
	slices.SortFunc(aged, func(a, b agedTask[T]) int {
		if a.age.Before(b.age) {
			return -1
		}
		return 1
	})
	var tasks []T
	for _, a := range aged {
		tasks = append(tasks, a.task)
	}
	return tasks
}
