package admit

import (
	"time"

	"github.com/workpool/workpool/internal/list"
)

// A Wait is a goroutine that waits through a task's context. It is active from Begin until End. It is
// then over, and [Tree.Released] returns it once the task has its places back. While other goroutines
// still wait through the same task, their work may need those, and it is released at once.
type Wait struct {
	// Owner leads back to what the wait is part of.
	Owner any

	// Set before Begin.
	Where     Where
	Abortable bool // it may be failed to end a deadlock

	// Since is when it began, on the clock of [Tree.Deadlocks]. It may stay 0 if the goroutine does not sleep.
	Since time.Duration

	waiter   *Task // nil unless it is active or over
	target   Target
	over     bool
	permit   *Task // that it has been granted, until it is released
	inWaiter list.Node[Wait]
	inTarget list.Node[Wait]
}

// Where says on which goroutine a wait is. That matters only for a task that has an exclusive key, which
// is lent only while the task's own goroutine is sure not to be executing.
type Where uint8

// The goroutines.
const (
	Aside   Where = iota // not known to be the task's own
	Own                  // the task's own
	Away                 // the task's own, which waits for work in another tree
	Relayed              // that of work in another tree, which came from the task
)

// A Target is what a wait is for. At most one field is set.
type Target struct {
	Task  *Task
	Set   *Set
	All   *Node // for each of its tasks
	Begun *Node // for those of its tasks that have begun
}

func (tg Target) node() *Node {
	if tg.All != nil {
		return tg.All
	}
	return tg.Begun
}

// waits returns the list of the waits for tg, or nil.
func (tg Target) waits() *list.List[Wait] {
	switch {
	case tg.Task != nil:
		return &tg.Task.awaitedBy
	case tg.Set != nil:
		return &tg.Set.waits
	case tg.node() != nil:
		return &tg.node().more().waits
	}
	return nil
}

// Active reports whether w has begun and is not over. The end of its task's attempt ends it too, and
// then it is not released, unless it was over or for room.
func (w *Wait) Active() bool { return w.waiter != nil && !w.over }

// Pending reports whether w is over, and [Tree.Released] has yet to return it.
func (w *Wait) Pending() bool { return w.waiter != nil && w.over }

// Begin makes waiter, which has begun, wait for target.
func (w *Wait) Begin(waiter *Task, target Target) {
	tree := waiter.node.tree
	w.waiter, w.target, w.over = waiter, target, false
	if waits := target.waits(); waits != nil {
		waits.PushBack(&w.inTarget, w)
	}
	tree.waits++
	if target.node() != nil {
		tree.nodeWaits++
	}
	waiter.ensureHolds()
	waiter.waits.PushBack(&w.inWaiter, w)
	waiter.releaseWaits()
	if w.Where == Own || w.Where == Away { // its key may now be lent for its other waits too
		waiter.noteLender()
	} else {
		tree.beginWalk()
		tree.claimTarget(target)
		tree.claimAwaited()
	}
}

// End makes an active wait over.
func (w *Wait) End() {
	t := w.waiter
	w.makeOver()
	t.releaseWaits()
	if t.overWaits.Len() > 0 {
		t.node.refresh()
	}
}

func (w *Wait) makeOver() {
	w.waiter.waits.Remove(&w.inWaiter)
	w.waiter.overWaits.PushBack(&w.inWaiter, w)
	if waits := w.target.waits(); waits != nil {
		waits.Remove(&w.inTarget)
	}
	if n := w.target.node(); n != nil {
		n.tree.nodeWaits--
		n.renewClaim()
	}
	if t := w.target.Task; t != nil && t.Kind == Permit && t.state == Running && t.parent == w.waiter {
		w.permit = t
	}
	w.target, w.over = Target{}, true
}

// EndWaits ends the active waits for t.
func (t *Task) EndWaits() { endAll(&t.awaitedBy) }

// EndWaits ends the active waits for s.
func (s *Set) EndWaits() { endAll(&s.waits) }

func endAll(waits *list.List[Wait]) {
	for waits.Len() > 0 {
		waits.Front().End()
	}
}

// releaseWaits follows each change to the waits or the places of t.
func (t *Task) releaseWaits() {
	for w := range t.overWaits.All() {
		if t.mayGoOn(w) {
			t.release(w)
		}
	}
	for i := range t.holds {
		t.holds[i].reclaim(t.wantsBack() && t.holds[i].above != nil)
	}
	t.file()
}

// wantsBack reports whether t waits for nothing but its borrowers.
func (t *Task) wantsBack() bool { return t.overWaits.Len() > 0 && t.waits.Len() == 0 }

// mayGoOn reports whether the goroutine of w, which is over, may go on.
func (t *Task) mayGoOn(w *Wait) bool {
	last := t.waits.Len()+t.overWaits.Len() == 1
	own := w.Where == Own || w.Where == Away
	for i := range t.holds {
		if h := &t.holds[i]; h.above != nil && (last || own && h.node.Exclusive()) {
			return false
		}
	}
	return true
}

func (t *Task) release(w *Wait) {
	tree := t.node.tree
	t.overWaits.Remove(&w.inWaiter)
	w.permit = nil
	tree.waits--
	tree.released.PushBack(&w.inWaiter, w)
}

// abandonWaits follows the end of an attempt of t.
func (t *Task) abandonWaits() {
	for w := range t.waits.All() {
		forRoom := t.subtasks != nil && w.target.Set == t.subtasks // what it submits is no subtask now
		w.makeOver()
		if !forRoom {
			t.overWaits.Remove(&w.inWaiter)
			w.waiter, w.permit = nil, nil
			t.node.tree.waits--
		}
	}
	for w := range t.overWaits.All() {
		t.release(w)
	}
}

// waitsFrom reports whether t has a wait, active or over, on such a goroutine.
func (t *Task) waitsFrom(where Where) bool {
	for _, waits := range [...]*list.List[Wait]{&t.waits, &t.overWaits} {
		for w := range waits.All() {
			if w.Where == where {
				return true
			}
		}
	}
	return false
}

// atRest reports whether the own goroutine of t is known to be waiting.
func (t *Task) atRest() bool { return t.waitsFrom(Own) || t.waitsFrom(Away) }

// isWaiting reports whether t has begun or has some place, and yet may depend on other tasks to go on.
func (t *Task) isWaiting() bool {
	return t.waits.Len()+t.overWaits.Len() > 0 || t.wantsPlaces() && len(t.holds) > 0 || t.unused
}

// file puts t in the lists that its state calls for.
func (t *Task) file() {
	waiting := t.isWaiting()
	if waiting != t.listed {
		t.listed = waiting
		for i := range t.holds {
			if h := &t.holds[i]; waiting {
				h.node.more().waiting.PushBack(&h.inWaiting, h)
			} else {
				h.node.rare.waiting.Remove(&h.inWaiting)
			}
		}
	}
	for i := range t.sets {
		if t.sets[i].set != nil {
			t.sets[i].file(t)
		}
	}
}
