package workpool

import "errors"

// Submitters that find no room wait in a line, first come first served. Each is owed one
// place. They are woken one at a time, and each wakes the next if there is still room, so
// in a busy pool a sleep is rare: whoever wakes finds room for many tasks.
//
// That fails when the line is longer than the room. All room is then owed, and each
// submitter wakes to add one task and sleep again. So a worker that runs out of tasks
// collects those of the line, which dissolves it.

// errCollected ends the wait of a submitter whose task has been accepted meanwhile.
var errCollected = errors.New("workpool: task was collected")

// An offer is the task of a waiting submitter.
type offer[T any] struct {
	state     offerState
	task      T
	withdrawn <-chan struct{} // its context's
}

type offerState uint8

const (
	noOffer offerState = iota
	offered
	collected
)

// awaitRoom takes room in each lane from l upward. A submitter held back by its
// own lane therefore takes nothing from the lanes that it shares.
func (e *engine[T]) awaitRoom(l *lane[T], r *request[T]) (err error) {
	at := l
	for ; at != nil; at = at.parent {
		if at.spare() <= 0 {
			if err = e.awaitTurn(at, l, r); err != nil {
				break
			}
		}
		at.reserved++
	}
	for below := l; below != at; below = below.parent {
		below.reserved--
	}
	return err
}

// awaitTurn waits in the line for at's room, on behalf of a task for l.
func (e *engine[T]) awaitTurn(at, l *lane[T], r *request[T]) error {
	// It stays in the line until it is awake, since it is still owed its room.
	w := e.newWaiter()
	at.submitters.PushBack(&w.node, w)
	defer func() {
		if w.node.Linked() {
			at.submitters.Remove(&w.node)
		}
		w.offer = offer[T]{}
		e.freeWaiter(w)
	}()
	done := r.ctx.Done()
	if r.collectable {
		w.offer = offer[T]{offered, r.task, done}
	}
	if w.lane = l; l != e.root { // unlock reviews the root
		e.review(l)
	}

	var scopeDone <-chan struct{}
	if r.scope != nil {
		scopeDone = r.scope.ctx.Done()
	}
	for {
		e.sleep(w, nil, done, scopeDone)
		e.lock()
		if w.offer.state == collected {
			return errCollected
		}
		w.signalled = false
		e.seal()
		if l.closed() {
			return ErrClosed
		}
		if err := r.err(); err != nil || at.free() > 0 {
			return err
		}
	}
}

// collect accepts the tasks of waiting submitters, in turn and as far as there is room, and
// reports whether it took any. A lone submitter is on its way already, and is left to come.
func (e *engine[T]) collect() (some bool) {
	r := e.root
	if r.submitters.Len() < 2 || r.queued > 0 || r.phase != open {
		return false
	}
	for w := range r.submitters.All() {
		if e.seal(); w.offer.state != offered || r.free() <= 0 || isClosed(w.offer.withdrawn) {
			break
		}
		r.submitters.Remove(&w.node)
		e.accept(r, nil, slot[T]{task: w.offer.task})
		w.offer, some = offer[T]{state: collected}, true
		e.signal(w)
	}
	return some
}
