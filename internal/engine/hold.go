package engine

import "slices"

// Nested work is held while a pause or a strict limit (strict.go) is not to let it through. It is out
// of its lane meanwhile, and so delays nothing else.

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
// Work that lacks a seat gets another try, since a task that pauses n waits for it.
func (e *engine[T]) holdStrangers(n *node[T]) {
	if n.nested == 0 {
		return
	}
	for _, below := range n.inUse() {
		if below.rare == nil {
			continue
		}
		for _, en := range slices.Collect(below.rare.aside.All()) {
			if en.rare.seatlessIn != nil || en.state == queued && !en.rare.home.within(n) {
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

// requeue takes en out of its hold. It is held again if the reason still stands.
func (e *engine[T]) requeue(en *entry[T]) {
	counted := en.rare.heldBy == nil
	e.unschedule(en)
	e.schedule(en, counted)
	e.update(en.node)
}
