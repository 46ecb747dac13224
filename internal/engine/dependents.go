package engine

import (
	"iter"
	"slices"
	"sync/atomic"
)

// A Wait is one that may end before the job that it is for.
type Wait struct{ over atomic.Bool }

// End needs no lock.
func (w *Wait) End() { w.over.Store(true) }

// A dependent is a task that waits for an entry: while wait lasts, or to the end if that is nil.
type dependent[T any] struct {
	task *Job[T]
	wait *Wait

	untilStart bool // it waits only for the entry to get out of the queue
}

func (d dependent[T]) gone() bool { return d.wait != nil && d.wait.over.Load() || d.task.hasEnded() }

func (en *entry[T]) addWaiter(d dependent[T]) {
	r := en.more()
	if n := len(r.waiters); n > 0 && n == cap(r.waiters) {
		r.waiters = slices.DeleteFunc(r.waiters, dependent[T].gone)
		r.waiters = slices.Grow(r.waiters, len(r.waiters))
	}
	r.waiters = append(r.waiters, d)
}

// dropStartWaiters follows the start of the nested entry en.
func (en *entry[T]) dropStartWaiters() {
	en.rare.waiters = slices.DeleteFunc(en.rare.waiters, func(d dependent[T]) bool { return d.untilStart })
}

// waiterOf returns the entry of d's task if that is still waiting, or nil.
func (e *engine[T]) waiterOf(d dependent[T]) *entry[T] {
	if d.gone() {
		return nil
	}
	return e.running(d.task)
}

// watchersOf yields the tasks that wait for a pool that en is in to achieve g, or more.
func (e *engine[T]) watchersOf(en *entry[T], g goal) iter.Seq[*entry[T]] {
	return func(yield func(*entry[T]) bool) {
		for n := en.node; n != nil && e.nesting.watchers > 0; n = n.parent {
			if n.rare == nil {
				continue
			}
			for w := range n.rare.waiters.All() {
				if self := e.running(w.lender); self != nil && w.goal >= g && !yield(self) {
					return
				}
			}
		}
	}
}

// above yields the nearest tasks within n that wait for en, directly or through tasks outside n.
// With submitters, it follows those who only submitted too. If n is paused, it then counts work that
// waits for a seat as waiting for the tasks that have them, since the pause waits for such work.
func (e *engine[T]) above(en *entry[T], n *node[T], submitters bool) iter.Seq[*entry[T]] {
	return func(yield func(*entry[T]) bool) {
		e.nesting.searches++
		var buffer [4]*entry[T]
		for stack := e.appendDependents(buffer[:0], en, submitters); len(stack) > 0; {
			up := stack[len(stack)-1]
			switch stack = stack[:len(stack)-1]; {
			case up.more().visited == e.nesting.searches:
			case !up.node.within(n):
				if stack = e.appendDependents(stack, up, submitters); submitters && n.paused() {
					stack = up.appendSeatless(stack)
				}
			case !yield(up):
				return
			}
			up.rare.visited = e.nesting.searches
		}
	}
}

func (e *engine[T]) appendDependents(to []*entry[T], en *entry[T], submitters bool) []*entry[T] {
	if e.nesting.watchers > 0 {
		to = slices.AppendSeq(to, e.watchersOf(en, quiet))
	}
	r := en.more()
	if j := e.own(r.parent.live()); submitters && j != nil {
		if up := e.running(j); up != nil {
			to = append(to, up)
		}
	}
	for _, d := range r.waiters {
		if up := e.waiterOf(d); up != nil {
			to = append(to, up)
		}
	}
	return to
}

// appendSeatless adds the work that waits for a seat that en has.
func (en *entry[T]) appendSeatless(to []*entry[T]) []*entry[T] {
	for n := en.node; n != nil && en.state.started(); n = n.parent {
		if n.rare != nil {
			to = slices.AppendSeq(to, n.rare.seatless.Owners())
		}
	}
	return to
}

// needs reports whether an unfinished task within n depends on en.
func (e *engine[T]) needs(n *node[T], en *entry[T]) bool {
	for range e.above(en, n, true) {
		return true
	}
	return false
}
