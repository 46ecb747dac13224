package engine

import (
	"iter"
	"slices"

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
	home    *node[T]  // the lowest node that it shares with its parent
	waiters []*Job[T] // the tasks that wait for it
	visited uint64    // by which search

	hasNested bool // it has submitted or waited for other tasks

	heldBy    *node[T] // the paused node that holds it, or nil
	inHolder  list.Node[entry[T]]
	inBlocked list.Node[entry[T]]

	waits   int        // goroutines that wait through its context
	resumer *waiter[T] // the last of them, once it wants to go on
}

// nestingState is an engine's part.
type nestingState[T any] struct {
	searches uint64
	watchers int                 // tasks that wait for a child pool
	blocked  list.List[entry[T]] // held entries that a task waits for
}

// nestIn makes an unscheduled entry work that parent depends on. The waiter may be nil.
func (en *entry[T]) nestIn(parent, waiter *entry[T]) {
	r := en.more()
	en.item.Class, en.item.Depth = sched.Nested, max(en.item.Depth, parent.item.Depth+1)
	parent.more().hasNested = true
	if r.parent == nil {
		for r.parent, r.home = parent.job, en.node; !parent.node.within(r.home); {
			r.home = r.home.parent
		}
	}
	if waiter != nil {
		en.addWaiter(waiter.job)
	}
}

func (en *entry[T]) addWaiter(j *Job[T]) {
	r := en.more()
	if n := len(r.waiters); n > 0 && r.waiters[n-1] == j {
		return
	} else if n == cap(r.waiters) {
		r.waiters = slices.DeleteFunc(r.waiters, (*Job[T]).hasEnded)
	}
	r.waiters = append(r.waiters, j)
}

func (n *node[T]) addNested(delta int) {
	for ; n != nil; n = n.parent {
		n.nested += delta
	}
}

// Adopt tells the engine that caller is about to wait for j, which becomes nested if it has not
// started. A pause would otherwise hold the one back while it waits for the other.
func (j *Job[T]) Adopt(caller *Job[T]) {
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
				en.sample = e.sampling.find(j.position)
			}
			e.schedule(en, true)
		}
	}
	if en := e.running(j); en != nil { // it now ends under the lock, and hands its permit straight on
		if en.addWaiter(caller); en.rare.hasNested {
			e.unblock()
		}
	} else if en = j.entry.Load(); en != &e.ended {
		e.promoteElders(en, waiter)
		e.promoteEntry(en, waiter, waiter)
	}
}

// promoteElders nests the tasks that are before en under its key, so that the key keeps its order.
func (e *engine[T]) promoteElders(en, waiter *entry[T]) {
	key := en.node.nearestKey()
	if key == nil || en.item.Class != sched.Outside || waiter.node.within(key) || e.needs(key, waiter) {
		return
	}
	e.takeQueueFrom(key)
	for _, elder := range unstarted(key) {
		if elder.item.Age.Before(en.item.Age) {
			e.promoteEntry(elder, waiter, waiter)
		}
	}
}

// promoteEntry nests an unstarted entry in parent.
func (e *engine[T]) promoteEntry(en, parent, waiter *entry[T]) {
	if en.state == delayed {
		en.nestIn(parent, waiter)
		return
	}
	e.unschedule(en)
	en.nestIn(parent, waiter)
	e.schedule(en, false)
	e.update(en.node)
}

// unblock gives held entries another try, since a task has begun to wait for one that may be
// waiting for them.
func (e *engine[T]) unblock() {
	for range e.nesting.blocked.Len() {
		e.requeue(e.nesting.blocked.Front())
	}
}

// requeue takes en out of its hold. It is held again if the reason still stands.
func (e *engine[T]) requeue(en *entry[T]) {
	counted := en.rare.heldBy == nil
	e.unschedule(en)
	e.schedule(en, counted)
	e.update(en.node)
}

// beginTaskWatch notes that the task self waits, as w, for n to achieve g. If that takes all the
// tasks of n, they become nested work.
func (e *engine[T]) beginTaskWatch(w *waiter[T], self *entry[T], n *node[T], g goal) {
	w.goal = g
	n.rare.waiters.PushBack(&w.inNode, w)
	e.nesting.watchers++
	if g != quiet {
		e.takeQueueFrom(n)
		for _, en := range unstarted(n) {
			e.promoteEntry(en, self, nil)
		}
	}
	e.unblock()
}

func (e *engine[T]) endTaskWatch(w *waiter[T], n *node[T]) {
	n.rare.waiters.Remove(&w.inNode)
	e.nesting.watchers--
}

// nestInWatchers does the same for a new entry.
func (e *engine[T]) nestInWatchers(en *entry[T]) {
	for self := range e.watchersOf(en, emptied) {
		en.nestIn(self, nil)
	}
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
// With submitters, it follows those who only submitted too.
func (e *engine[T]) above(en *entry[T], n *node[T], submitters bool) iter.Seq[*entry[T]] {
	return func(yield func(*entry[T]) bool) {
		e.nesting.searches++
		var buffer [4]*entry[T]
		for stack := e.appendDependents(buffer[:0], en, submitters); len(stack) > 0; {
			up := stack[len(stack)-1]
			switch stack = stack[:len(stack)-1]; {
			case up.more().visited == e.nesting.searches:
			case !up.node.within(n):
				stack = e.appendSeatless(e.appendDependents(stack, up, submitters), up)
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
	for _, j := range r.waiters {
		if up := e.running(j); up != nil {
			to = append(to, up)
		}
	}
	return to
}

// appendSeatless adds the tasks whose work waits for a seat that en has. Two keys whose tasks call
// each other's key thus wait for their own, and do not deadlock.
func (e *engine[T]) appendSeatless(to []*entry[T], en *entry[T]) []*entry[T] {
	for n := en.node; n != nil; n = n.parent {
		if n.strict && n.rare != nil {
			for held := range n.rare.awaited.All() {
				to = e.appendDependents(to, held, false)
			}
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

// pausedAgainst returns a paused node that holds the nested entry en, or nil. A pause lets
// through what its own tasks need. If it may still wait for en, that includes what they left.
func (e *engine[T]) pausedAgainst(en *entry[T], mayWait bool) *node[T] {
	for n := en.node; n != nil; n = n.parent {
		if n.paused() && (!mayWait || !en.rare.home.within(n)) && !e.needs(n, en) {
			return n
		}
	}
	return nil
}

func (e *engine[T]) holdForPause(en *entry[T], n *node[T]) {
	en.rare.heldBy = n
	n.more().paused.PushBack(&en.rare.inHolder, en)
	e.hold(en)
}

func (e *engine[T]) hold(en *entry[T]) {
	if en.state = held; len(en.rare.waiters) > 0 || e.nesting.watchers > 0 {
		e.nesting.blocked.PushBack(&en.rare.inBlocked, en)
	}
}

func (e *engine[T]) unhold(en *entry[T]) {
	r := en.rare
	if r.inBlocked.Linked() {
		e.nesting.blocked.Remove(&r.inBlocked)
	}
	if r.heldBy == nil {
		en.stopWaitingForSeat()
		en.node.addNested(-1)
		return
	}
	r.heldBy.rare.paused.Remove(&r.inHolder)
	r.heldBy = nil
}

// holdStrangers holds the nested work in n, which has just been paused, that came from outside n.
func (e *engine[T]) holdStrangers(n *node[T]) {
	if n.nested == 0 {
		return
	}
	for _, below := range n.inUse() {
		if below.rare == nil {
			continue
		}
		for _, en := range slices.Collect(below.rare.aside.All()) {
			if en.state != delayed && en.rare.heldBy == nil && !en.rare.home.within(n) {
				e.requeue(en)
			}
		}
	}
}

// releasePaused follows the end of n's pause.
func (e *engine[T]) releasePaused(n *node[T]) {
	for n.rare != nil && n.rare.paused.Len() > 0 {
		e.requeue(n.rare.paused.Front())
	}
}
