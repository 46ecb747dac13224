package workpool

import (
	"slices"

	"github.com/workpool/workpool/internal/sched"
)

// Nesting.
//
// A pool deadlocks when the tasks that hold its places, or its room, wait for
// tasks that need them. So work that a task submits through its context needs no
// room, and a task that waits through its context lends its place. The scheduler
// takes the deepest work first, which makes recursion depth-first and bounds the
// goroutines by the depth.
//
// To have its place back, a task goes through the scheduler again, ahead of
// everything. It is put there by whoever ends its wait, in the same turn of the
// lock. Left to the woken goroutine, that would race with workers starting
// shallower work, and waiting parents would pile up.

// reclaimDepth puts a task that wants its place back ahead of any nested work.
const reclaimDepth = sched.Shut - 1

// An ancestry lists the pools of the tasks that some work is nested in, each once.
type ancestry[T any] struct {
	pool *lane[T]
	rest *ancestry[T]
}

// serves reports whether en, or a task that it is nested in, belongs to l.
func (en *entry[T]) serves(l *lane[T]) bool {
	for a := en.above; a != nil; a = a.rest {
		if a.pool.within(l) {
			return true
		}
	}
	return en.lane.within(l)
}

// nestIn makes en work that parent depends on.
func (en *entry[T]) nestIn(parent *entry[T]) {
	en.depth = max(en.depth, parent.depth+1)
	for a := parent.above; a != nil; a = a.rest {
		en.inherit(a.pool)
	}
	en.inherit(parent.lane.pool.lane)

	l := en.lane
	for l != en.nest && !parent.serves(l) {
		l = l.parent
	}
	en.nest = l
}

func (en *entry[T]) inherit(pool *lane[T]) {
	if !en.serves(pool) {
		en.above = &ancestry[T]{pool, en.above}
	}
}

// addNested adjusts the count of queued nested tasks from l, which may be nil,
// upward.
func (l *lane[T]) addNested(n int) {
	for ; l != nil; l = l.parent {
		l.nested += n
	}
}

// adopt makes c's job nested if it is still queued, because parent is about to wait
// for it. A pause would otherwise hold the one back while it waits for the other.
func (e *engine[T]) adopt(c *call[T], parent *entry[T]) {
	if c.entry.Load() == nil {
		e.spill()
	}
	en := c.queued()
	if en == nil {
		c.running() // so that it ends under the lock, and hands its place straight on
		return
	}
	en.nest.addNested(-1)
	en.nestIn(parent)
	en.nest.addNested(1)
	en.lane.order.Move(&en.item, en.depth)
	e.review(en.lane)
}

// heldByPause reports whether en is nested work for a paused child pool, from a
// task outside that pool. The pause does not wait for that task, so it holds.
func (en *entry[T]) heldByPause() bool {
	for l := en.lane; en.nest != nil && l != en.nest; l = l.parent {
		if l.paused() {
			return true
		}
	}
	return false
}

// unbench gives the entries that were heldByPause another try.
func (e *engine[T]) unbench() {
	if !e.benched {
		return
	}
	e.benched = false
	for _, l := range e.root.inUse() {
		for _, en := range slices.Collect(l.order.Owners()) {
			if en.item.Depth == sched.Benched {
				l.order.Move(&en.item, en.depth)
			}
		}
		e.review(l)
	}
}

// lend records that a goroutine starts to wait through the context of en.
func (e *engine[T]) lend(en *entry[T]) {
	if en.waits++; en.state != running {
		return
	}
	en.state = lending
	for l := en.lane; l != nil; l = l.parent {
		l.running--
		l.lent++
	}
	e.review(en.lane)
}

// reclaim wakes w, whose wait is over, once en has its place back. While other
// goroutines still wait through the same context the place stays lent, since
// their work may need it, and w goes on at once.
func (e *engine[T]) reclaim(en *entry[T], w *waiter[T]) {
	if en.waits > 1 {
		en.waits--
		e.wake(w)
		return
	}
	en.state, en.reclaimer, en.item.Depth = reclaiming, w, reclaimDepth
	en.lane.order.Push(&en.item)
}

// giveBack ends the wait of en's reclaimer, now that there is a place for it.
func (e *engine[T]) giveBack(en *entry[T]) {
	if en.waits--; en.waits > 0 {
		e.releaseReclaimer(en)
	} else {
		e.endLoan(en)
		for l := en.lane; l != nil; l = l.parent {
			l.peakRunning = max(l.peakRunning, l.running)
		}
	}
	e.review(en.lane)
}

// endLoan counts en as running again.
func (e *engine[T]) endLoan(en *entry[T]) {
	if en.state == reclaiming {
		e.releaseReclaimer(en)
	}
	en.state = running
	for l := en.lane; l != nil; l = l.parent {
		l.lent--
		l.running++
	}
}

func (e *engine[T]) releaseReclaimer(en *entry[T]) {
	en.lane.order.Remove(&en.item)
	e.wake(en.reclaimer)
	en.state, en.reclaimer = lending, nil
}
