package engine

import (
	"slices"
	"time"
)

// Reviews.
//
// A held entry is offered a seat, or let through a pause, by what was known when it was held. Later
// waits can change who depends on it, and tasks can come to wait for each other's seats, as when
// those of two keys call each other's key. To look for that at every wait would cost as much as there
// is held work. So one timer reviews it all, soon after anything has happened.

const (
	minReviewSpacing = time.Millisecond
	maxReviewSpacing = time.Second
	restPerReview    = 20 // how many times its own length a review leaves the lock alone
)

// reviews is an engine's part.
type reviews struct {
	timer   *time.Timer
	next    time.Duration // the earliest time for one
	settled bool          // this turn of the lock is a review that changed nothing
}

// planReview ends each turn of the lock while a task waits for held work.
func (e *engine[T]) planReview() {
	r := &e.nesting.reviews
	if r.timer == nil && !r.settled {
		e.callAt(&r.timer, max(r.next, e.in(minReviewSpacing)), e.review)
	}
	r.settled = false
}

func (e *engine[T]) review() {
	s, began := &e.nesting, e.now()
	before := s.blocked.Len()
	for _, en := range slices.Collect(s.blocked.All()) {
		if n := en.rare.seatlessIn; n == nil && e.pausedAgainst(en, false) == nil || n != nil && e.seatFor(en, n) != nil {
			e.requeue(en)
		}
	}
	e.breakDeadlocks()
	s.reviews = reviews{
		next:    e.in(min(restPerReview*(e.now()-began), maxReviewSpacing)),
		settled: before > 0 && s.blocked.Len() == before,
	}
}
