package engine

import (
	"github.com/workpool/workpool/internal/cancel"
	"github.com/workpool/workpool/internal/list"
)

// Submitters that find no room join a wait queue, first come first served. Each is owed one
// place. They are woken one at a time, and each wakes the next if there is still room, so in a
// busy pool a sleep is rare: whoever wakes finds room for many tasks.
//
// That fails when the wait queue is longer than the room. All room is then owed, and each
// submitter wakes to add one task and sleep again. So a worker that runs out of tasks takes
// those of the waiting submitters: a hand-off, which dissolves the wait queue. The worker does
// all that they had left to do under the lock, so they wake and return without it.

// A submitter is the part of a waiter that waits for room.
type submitter[T any] struct {
	target *node[T] // where its task is going
	at     *node[T] // in whose wait queue it is; it has reserved room in those below

	inBatch list.Node[waiter[T]]

	first bool // its tenant is quiet, so it joins at the front
	late  bool // its deadline has passed

	offered   bool
	slot      slot[T]
	handedOff bool
	dismissed bool // the hand-off is what woke it, so it may read this without the lock
}

// submitterAsleep reports whether submitters wait for the room of n, with none on its way.
func (n *node[T]) submitterAsleep() bool {
	w := n.submitters.Front()
	return w != nil && !w.signalled
}

// waitForRoom takes room in each node from n upward. A submitter that its own node holds back
// therefore takes nothing from the nodes that it shares.
func (e *engine[T]) waitForRoom(n *node[T], r *request[T]) (err error) {
	w := e.newWaiter()
	w.target = n
	if r.deadline.at > 0 {
		e.callAt(&w.timer, r.deadline.at, func() {
			w.late = true
			e.signal(w)
		})
	}
	if t := n.tenant(); t != nil {
		w.first = t.quiet()
	}
	if !r.hasWaiter() {
		w.offered, w.slot, w.withdrawn = true, r.slot, r.done
	}
	if r.batch != nil {
		r.batch.inbound.PushBack(&w.inBatch, w)
	}
	n.quota.AddWaiting(1)
	n.more().inbound.PushBack(&w.inNode, w)
	for w.at = n; w.at != nil; w.at = w.at.parent {
		if w.at.quota.SpareRoom() <= 0 {
			if err = e.waitInQueue(w, r); err != nil || r.handedOff {
				break
			}
		}
		w.at.quota.AddReserved(1)
	}
	if !r.handedOff {
		w.stopWaiting()
	}
	if r.batch != nil {
		r.batch.inbound.Remove(&w.inBatch)
	}
	w.submitter = submitter[T]{}
	e.freeWaiter(w)
	return err
}

// waitInQueue waits for the room of w.at. The waiter stays in the wait queue until it is awake,
// since it is still owed its room.
func (e *engine[T]) waitInQueue(w *waiter[T], r *request[T]) error {
	if w.first && w.at != w.target {
		w.at.submitters.PushFront(&w.inList, w)
	} else {
		w.at.submitters.PushBack(&w.inList, w)
	}
	if w.at.quota.AddOwed(1); w.target != e.root {
		e.update(w.target)
	}
	if w.at.submitters.Len() > 1 {
		e.relieveSearcher()
	}
	for {
		if w.late || r.batchOver() { // whose sweep may have been already
			e.signal(w)
		}
		if e.sleep(w, r.done); w.dismissed {
			r.handedOff = true
			return nil
		}
		if e.lock(); w.handedOff {
			e.unlock()
			r.handedOff = true
			return nil
		}
		e.seal() // first, since it may signal, and nothing would receive that
		w.signalled = false
		switch {
		case w.target.closed():
			return ErrClosed
		case cancel.IsClosed(r.done) || r.batchOver():
			return errGaveUp
		case w.at.quota.FreeRoom() > 0:
			w.leaveQueue()
			return nil
		case w.late && r.isJob() && r.job.scope.batch.underWay():
			w.late = false
		case w.late:
			return w.target.timedOut(r.deadline)
		}
	}
}

func (r *request[T]) batchOver() bool { return r.batch != nil && r.batch.Over() }

func (w *waiter[T]) leaveQueue() {
	w.at.submitters.Remove(&w.inList)
	w.at.quota.AddOwed(-1)
}

// stopWaiting frees all that a submitter holds.
func (w *waiter[T]) stopWaiting() {
	if w.inList.Linked() {
		w.leaveQueue()
	}
	for n := w.target; n != w.at; n = n.parent {
		n.quota.AddReserved(-1)
	}
	w.target.quota.AddWaiting(-1)
	w.target.rare.inbound.Remove(&w.inNode)
	stopTimer(&w.timer)
}

// handOff accepts the tasks of the root's waiting submitters, in turn and as far as there is
// room, and reports whether it took any. It is for two or more: a lone one is on its way already.
func (e *engine[T]) handOff() (some bool) {
	r := e.root
	if r.quota.Queued() > 0 {
		return false
	}
	for w := range r.submitters.All() {
		if e.seal(); !w.offered || r.quota.FreeRoom() <= 0 || w.target.closed() || cancel.IsClosed(w.withdrawn) {
			break
		}
		w.stopWaiting()
		e.accept(w.target, nil, &request[T]{slot: w.slot})
		e.unpin(w.target)
		if w.slot, w.handedOff, some = (slot[T]{}), true, true; !w.signalled {
			w.dismissed = true
			e.signal(w)
		}
	}
	return some
}
