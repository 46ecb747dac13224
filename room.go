package workpool

import (
	"context"
	"math"
)

// A request asks for room for one task.
type request[T any] struct {
	ctx    context.Context // bounds the wait
	scope  *scope[T]       // if set, bounds it too
	caller *call[T]        // the task whose context ctx is, if any
	try    bool            // fail rather than wait

	task        T    // a plain one
	collectable bool // it is for the lock-free queue; see line.go
}

func (r *request[T]) err() error {
	if r.scope != nil && r.scope.ended() {
		return r.scope.err()
	}
	return r.ctx.Err()
}

// room returns how many unfinished tasks l may hold.
func (l *lane[T]) room() int {
	return l.ceiling + min(l.queueSize, math.MaxInt-l.ceiling)
}

// free returns the room that is not in use. Nested work can make it negative.
func (l *lane[T]) free() int { return l.room() - l.held() - l.reserved }

// spare returns the room that a newcomer may take: each waiting submitter is owed
// one place. So none starves, and yet those who are running need not queue up
// behind those who have still to wake.
func (l *lane[T]) spare() int { return l.free() - l.submitters.Len() }

// submitterAsleep reports whether submitters wait, with none on its way.
func (l *lane[T]) submitterAsleep() bool {
	w := l.submitters.Front()
	return w != nil && !w.signalled
}

// admit returns a nil error when l may take one more task, which the caller must
// add before it unlocks. If the task is nested, parent is the one that asked. A
// collectable request may also get errCollected.
func (e *engine[T]) admit(l *lane[T], r *request[T]) (parent *entry[T], err error) {
	e.seal()
	parent = r.caller.running()
	switch {
	case l.refuses(parent):
		err = ErrClosed
	case parent != nil || l.hasRoom():
		return parent, nil
	case r.try:
		for at := l; at != nil; at = at.parent {
			at.rejected++
		}
		err = ErrFull
	default:
		if err = e.awaitRoom(l, r); err == nil {
			return nil, nil
		}
	}
	e.review(l)
	return nil, err
}

// refuses reports whether l is closed to a task from parent, which may be nil. A
// draining lane still takes the work that its own tasks need to finish.
func (l *lane[T]) refuses(parent *entry[T]) bool {
	for ; l != nil; l = l.parent {
		if l.phase == stopped || l.phase == draining && (parent == nil || !parent.serves(l)) {
			return true
		}
	}
	return false
}

func (l *lane[T]) hasRoom() bool {
	for l != nil && l.spare() > 0 {
		l = l.parent
	}
	return l == nil
}
