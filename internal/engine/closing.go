package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/bypass"
	"github.com/workpool/workpool/internal/task"
)

// Shutdown refuses new tasks, and waits until those of p have run and its workers have gone.
func (p *Pool[T]) Shutdown(ctx context.Context) error {
	e := p.engine
	err := p.watch(ctx, exited, func(n *node[T]) { e.closeLocked(n, draining) })
	if e.factory == nil || p.node != e.root {
		return err
	}
	e.lock()
	defer e.unlock()
	if e.crew.Size() == 0 && e.factory.CloseErrs != nil {
		return errors.Join(err, errors.Join(e.factory.CloseErrs...))
	}
	return err
}

// Stop refuses new tasks, ends the contexts of running ones, and drops the rest. It returns those that have
// no waiter, oldest first.
func (p *Pool[T]) Stop() (tasks []T) {
	e := p.engine
	var left []cell[T]
	p.with(func(n *node[T]) {
		e.closeLocked(n, stopped)
		e.Changes.Add(1)
		left = e.dropAllLocked(n)
		// Not sooner, or a task that ends on being cancelled would let another start.
		stop := n.ownHome().Stop
		e.after = append(e.after, func() { stop.Stop(ErrClosed) })
	})
	slices.SortFunc(left, func(a, b cell[T]) int { return a.age.Compare(b.age) })
	for _, c := range left {
		tasks = append(tasks, c.task)
	}
	return tasks
}

// dropAllLocked drops the unstarted tasks of top, and returns the plain ones.
func (e *engine[T]) dropAllLocked(top *node[T]) (left []cell[T]) {
	o := task.Skipped(ErrClosed)
	if top == e.root {
		e.queue.Drain(func(position uint64, s bypass.Slot[T]) {
			top.DropPlain(o.Result, admit.Age{})
			if s.Job != nil {
				e.concludeLocked(s.Job, o)
			} else {
				left = append(left, cell[T]{age: bypass.Age(position), task: s.Task})
			}
		})
	}
	for _, at := range top.Subtree() {
		for n := nodeOf[T](at); n.ring.Len() > 0; {
			left = append(left, *n.ring.Front())
			n.ring.Pop(&e.buffers)
			n.DropPlain(o.Result, n.firstAge())
		}
		for _, t := range at.Unstarted() {
			rec := recordOf[T](t)
			if t.Kind == admit.Plain {
				left = append(left, cell[T]{age: t.Age(), task: rec.Slot.Task})
			}
			e.dropLocked(rec, o)
		}
	}
	return left
}

// closeLocked moves top on to phase p, and releases those who wait for what can no longer come.
func (e *engine[T]) closeLocked(top *node[T], p phase) {
	if top.phase >= p {
		return
	}
	e.queue.Seal()
	top.phase = p
	for _, t := range top.Applicants() {
		e.dropLocked(recordOf[T](t), task.Skipped(ErrClosed))
	}
	for _, n := range top.Subtree() {
		n.SetPaused(false)
	}
	home := top.ownHome()
	e.after = append(e.after, func() { home.Closing.Cancel(nil) })
	if top != e.root {
		return
	}
	e.after = append(e.after, home.Rest, e.Links.Close)
	if e.factory != nil {
		e.wakeRestingLocked()
	}
}
