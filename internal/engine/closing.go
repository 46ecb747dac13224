package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/workpool/workpool/internal/quota"
	"github.com/workpool/workpool/internal/sched"
)

// Shutdown refuses new tasks, and waits until those of p have run and its workers have gone.
func (p *Pool[T]) Shutdown(ctx context.Context) error {
	e := p.engine
	var w watch[T]
	w.init(ctx, e)
	n := p.lock()
	e.close(n, draining)
	w.begin(n, exited)
	p.unlock(n)
	err := w.wait()
	if e.factory == nil || !p.isRoot {
		return err
	}
	var closeErrs []error
	if e.lock(); e.workers.size == 0 {
		closeErrs = e.factory.closeErrs
	}
	if e.unlock(); closeErrs != nil {
		return errors.Join(err, errors.Join(closeErrs...))
	}
	return err
}

// Stop refuses new tasks, ends the contexts of running ones, and drops the rest. It returns
// those that have no waiter, oldest first.
func (p *Pool[T]) Stop() []T {
	n := p.lock()
	p.engine.close(n, stopped)
	p.engine.changes.Add(1)
	left, stop := p.engine.dropAll(n), n.pool.stop
	// Not sooner, or a task that ends on being cancelled would let another start.
	p.engine.after = append(p.engine.after, func() { stop.Cancel(ErrClosed) })
	p.unlock(n)

	slices.SortFunc(left, func(a, b agedTask[T]) int {
		if a.age.Before(b.age) {
			return -1
		}
		return 1
	})
	var tasks []T
	for _, a := range left {
		tasks = append(tasks, a.task)
	}
	return tasks
}

type agedTask[T any] struct {
	age  sched.Age
	task T
}

// dropAll drops the unstarted tasks of top, and returns the plain ones.
func (e *engine[T]) dropAll(top *node[T]) (left []agedTask[T]) {
	if top == e.root {
		e.drainQueue(func(position uint64, s slot[T]) {
			if e.root.quota.Drop(quota.Skipped); s.isJob() {
				e.conclude(s.job, skipped(ErrClosed))
			} else {
				left = append(left, agedTask[T]{queueAge(position), s.task})
			}
		})
	}
	for _, en := range unstarted(top, sched.Never) {
		if !en.hasWaiter() {
			left = append(left, agedTask[T]{en.item.Age, en.task})
		}
		e.drop(en, skipped(ErrClosed))
	}
	return left
}

// unstarted returns the entries of top, and of the nodes below it, that count as queued. It leaves
// out the outside work in their lanes that is not before that age.
func unstarted[T any](top *node[T], before sched.Age) (entries []*entry[T]) {
	for _, n := range top.inUse() {
		for en := range n.lane.OwnersBefore(before) {
			if en.item.Class == sched.Outside {
				entries = append(entries, en)
			}
		}
		if n.rare != nil {
			entries = slices.AppendSeq(entries, n.rare.aside.All())
		}
	}
	return entries
}

// close moves top on to phase p, and releases those who wait for what can no longer come.
func (e *engine[T]) close(top *node[T], p phase) {
	if top.phase >= p {
		return
	}
	e.seal()
	if e.barFromInbox(top); top.key != nil && top.phase == open {
		top.key.noteClosing()
	}
	if top.phase = p; p == stopped || top.key != nil {
		e.takeQueueFrom(top)
	}
	for _, n := range top.inUse() {
		if n.rare != nil {
			for w := range n.rare.inbound.All() {
				e.signal(w)
			}
		}
		e.releasePaused(n)
		e.update(n)
	}
	closing := top.pool.closing
	if e.after = append(e.after, func() { closing.Cancel(nil) }); top == e.root {
		if e.forgetRecent(); e.factory != nil {
			e.wakeResting()
		}
	}
}
