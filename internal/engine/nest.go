package engine

import (
	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/sched"
)

// Nesting.
//
// A pool deadlocks when the tasks that hold its permits, or its room, wait for tasks that need
// them. So work that a task submits through its context needs no room, and a task that waits
// through its context lends its permit. The scheduler takes the deepest work first, which makes
// recursion depth-first and bounds the goroutines by the depth.
//
// To reacquire its permit, a task goes through the scheduler again, ahead of everything. It is
// put there by whoever ends its wait, in the same turn of the lock. Left to the woken goroutine,
// that would race with workers starting shallower work, and waiting parents would pile up.
//
// An entry records only who submitted it and who waits for it. Whether some pool's task depends
// on it is found by a search upward, and only when that pool is paused, draining or strict.

// nesting is an entry's part in that.
type nesting[T any] struct {
	parent  *Job[T]
	home    *node[T] // the lowest node that it shares with its parent
	waiters []dependent[T]
	visited uint64 // by which search

	heldBy    *node[T] // the paused node that holds it, or nil
	inHolder  list.Node[entry[T]]
	inBlocked list.Node[entry[T]]

	waits   int        // goroutines that wait through its context
	resumer *waiter[T] // the last of them, once it wants to go on
	wait    *Wait      // see currentWait
}

// nestingState is an engine's part.
type nestingState[T any] struct {
	searches uint64
	watchers int // tasks that wait for a child pool

	blocked list.List[entry[T]] // the held entries that a task waits for
	reviews reviews
}

// nestIn makes an unscheduled entry work that parent depends on.
func (en *entry[T]) nestIn(parent *entry[T]) {
	r := en.more()
	en.item.Class, en.item.Depth = sched.Nested, max(en.item.Depth, parent.item.Depth+1)
	if r.parent == nil {
		for r.parent, r.home = parent.job, en.node; !parent.node.within(r.home); {
			r.home = r.home.parent
		}
	}
}

func (n *node[T]) addNested(delta int) {
	for ; n != nil; n = n.parent {
		n.nested += delta
	}
}

// Adopt tells the engine that caller is about to wait for j, until w ends. If j has not started, it
// becomes nested. A pause would otherwise hold the one back while it waits for the other.
func (j *Job[T]) Adopt(caller *Job[T], w *Wait) {
	e := j.scope.engine
	e.lock()
	defer e.unlock()
	waiter := e.running(caller)
	if waiter == nil {
		return
	}
	if j.entry.Load() == nil {
		if e.freezeQueue(); e.erase(j) {
			en := e.agedEntry(e.root, slot[T]{job: j}, queueAge(j.position))
			if e.sampled() {
				en.setSample(e.sampling.find(j.position))
			}
			e.schedule(en, true)
		}
	}
	if en := e.running(j); en != nil { // it now ends under the lock, and hands its permit straight on
		en.addWaiter(dependent[T]{task: caller, wait: w})
	} else if en = j.entry.Load(); en != e.ended {
		e.promoteElders(en, waiter, w)
		en.addWaiter(dependent[T]{task: caller, wait: w})
		e.promoteEntry(en, waiter)
	}
}

// promoteElders nests the tasks that are before en under its key, so that the key keeps its order.
// If the key runs several tasks at a time, en need not wait for them to end.
func (e *engine[T]) promoteElders(en, waiter *entry[T], w *Wait) {
	key := en.node.nearestKey()
	if key == nil || en.item.Class != sched.Outside || waiter.node.within(key) || e.needs(key, waiter) {
		return
	}
	e.takeQueueFrom(key)
	for _, elder := range unstarted(key, en.item.Age) {
		if elder.item.Age.Before(en.item.Age) {
			elder.addWaiter(dependent[T]{task: waiter.job, wait: w, untilStart: key.quota.Limit() > 1})
			e.promoteEntry(elder, waiter)
		}
	}
}

// promoteEntry nests an unstarted entry in parent.
func (e *engine[T]) promoteEntry(en, parent *entry[T]) {
	if en.state == delayed {
		en.nestIn(parent)
		return
	}
	e.unschedule(en)
	en.nestIn(parent)
	e.schedule(en, false)
	e.update(en.node)
}

// beginTaskWatch notes that the task self waits, as w, for n to achieve a goal. If that takes
// all the tasks of n, they become nested work.
func (e *engine[T]) beginTaskWatch(w *waiter[T], self *entry[T], n *node[T]) {
	n.pin()
	n.rare.waiters.PushBack(&w.inNode, w)
	e.nesting.watchers++
	if w.goal != quiet {
		e.takeQueueFrom(n)
		for _, en := range unstarted(n, sched.Never) {
			e.promoteEntry(en, self)
		}
	}
}

func (e *engine[T]) endTaskWatch(w *waiter[T], n *node[T]) {
	n.rare.waiters.Remove(&w.inNode)
	e.nesting.watchers--
	e.unpin(n)
}

// nestInWatchers does the same for a new entry.
func (e *engine[T]) nestInWatchers(en *entry[T]) {
	for self := range e.watchersOf(en, emptied) {
		en.nestIn(self)
	}
}
