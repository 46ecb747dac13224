package engine

import (
	"iter"
	"maps"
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
	spacing time.Duration
	settled bool // this turn of the lock is a review that changed nothing
}

// planReview ends each turn of the lock while a task waits for held work.
func (e *engine[T]) planReview() {
	r := &e.nesting.reviews
	if r.timer == nil && !r.settled {
		e.callAt(&r.timer, e.in(max(r.spacing, minReviewSpacing)), e.review)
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
	for e.breakDeadlock() {
	}
	s.reviews = reviews{
		spacing: min(restPerReview*(e.now()-began), maxReviewSpacing),
		settled: before > 0 && s.blocked.Len() == before,
	}
}

// breakDeadlock looks for a task that cannot go on until some held entry has run, although it has the
// seat that this entry lacks. It makes that task the entry's waiter, so that it lends the seat.
func (e *engine[T]) breakDeadlock() (found bool) {
	jammed := e.jammed()
	untried := maps.Clone(jammed)
	for first := range e.nesting.blocked.All() {
		n := first.rare.seatlessIn
		if !untried[n] {
			continue
		}
		delete(untried, n)
		others := maps.Clone(jammed)
		delete(others, n)
		for en, task := range e.stuckOn(n.rare.awaited.All(), others) {
			if task.node.within(n) && task.seatIn(n).available() {
				en.addWaiter(dependent[T]{task.job, task.currentWait()})
				e.requeue(en)
				return true
			}
		}
	}
	return false
}

// jammed returns the strict nodes in which no seat can come free, as all are had by tasks that wait
// for seats in such nodes.
func (e *engine[T]) jammed() map[*node[T]]bool {
	nodes := make(map[*node[T]]bool)
	for en := range e.nesting.blocked.All() {
		if n := en.rare.seatlessIn; n != nil {
			nodes[n] = true
		}
	}
	seatless := func(yield func(*entry[T]) bool) {
		for en := range e.nesting.blocked.All() {
			if nodes[en.rare.seatlessIn] && !yield(en) {
				return
			}
		}
	}
	for before := 0; len(nodes) != before; {
		before = len(nodes)
		stuck := make(map[*node[T]]int)
		for _, task := range e.stuckOn(seatless, nil) {
			for n := task.node; n != nil; n = n.parent {
				if nodes[n] && task.seatIn(n).available() {
					stuck[n]++
				}
			}
		}
		maps.DeleteFunc(nodes, func(n *node[T], _ bool) bool { return stuck[n] < n.quota.Limit() })
	}
	return nodes
}

// stuckOn yields each task that is waiting for one of entries, directly or not, with that entry. It
// counts the waits for a seat in the nodes of through, and deletes those that it has followed.
func (e *engine[T]) stuckOn(entries iter.Seq[*entry[T]], through map[*node[T]]bool) iter.Seq2[*entry[T], *entry[T]] {
	return func(yield func(en, task *entry[T]) bool) {
		e.nesting.searches++
		var stack []*entry[T]
		for en := range entries {
			for stack = e.appendDependents(stack, en, false); len(stack) > 0; {
				task := stack[len(stack)-1]
				if stack = stack[:len(stack)-1]; task.state != lending || task.rare.visited == e.nesting.searches {
					continue
				}
				if task.rare.visited = e.nesting.searches; !yield(en, task) {
					return
				}
				stack = e.appendDependents(stack, task, false)
				for n := task.node; n != nil; n = n.parent {
					if !through[n] {
						continue
					}
					delete(through, n)
					for held := range n.rare.awaited.All() {
						stack = e.appendDependents(stack, held, false)
					}
				}
			}
		}
	}
}
