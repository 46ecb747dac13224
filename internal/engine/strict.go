package engine

import (
	"slices"

	"github.com/workpool/workpool/internal/sched"
)

// Strict limits.
//
// A strict node has as many seats as its limit, and a task keeps its seat from start to end,
// even while it lends its permit. So the limit bounds whatever tasks hold while they wait.
//
// Work that such a task waits for, directly or not, may borrow its seat: one task at a time,
// which may lend it on in turn. Nested work that can neither borrow a seat nor take a free one is
// held. It waits in a lane of the node's and in one of each lender's, each of which offers it to the
// scheduler again only while it has a seat to give. Tasks that wait for each other's seats are
// left to a review (review.go).

// A seat is a task's seat in one strict node, once nested work has asked for it.
type seat[T any] struct {
	node     *node[T]
	lender   *entry[T]
	borrower *entry[T]
	wanted   sched.Lane[entry[T]]
}

// seating is an entry's part in that.
type seating[T any] struct {
	seats    []*seat[T] // its own
	borrowed []*seat[T]

	seatlessIn *node[T] // where it is held, with its item in the seatless lane
	wants      []*want[T]
}

// A want is a held entry's place in the lane of a seat that it could borrow.
type want[T any] struct {
	seat *seat[T]
	item sched.Item[entry[T]]
}

func (s *seat[T]) available() bool { return s.borrower == nil && s.lender.state == lending }

func (s *seat[T]) update() { s.wanted.Admit(admitIf(s.available())) }

func admitIf(open bool) sched.Class {
	if open {
		return sched.Outside
	}
	return sched.None
}

func (en *entry[T]) updateSeats() {
	for _, s := range en.rare.seats {
		s.update()
	}
}

func (n *node[T]) updateSeatless() { n.rare.seatless.Admit(admitIf(n.quota.FreeSeats() > 0)) }

func inNode[T any](n *node[T]) func(*seat[T]) bool {
	return func(s *seat[T]) bool { return s.node == n }
}

// seatIn returns the seat of the started entry en in n.
func (en *entry[T]) seatIn(n *node[T]) *seat[T] {
	r := en.more()
	if i := slices.IndexFunc(r.seats, inNode(n)); i >= 0 {
		return r.seats[i]
	}
	s := &seat[T]{node: n, lender: en}
	s.wanted.Parent = &n.lane
	s.update()
	r.seats = append(r.seats, s)
	return s
}

// seatFor returns an available seat in n of a task that waits for en, or nil.
func (e *engine[T]) seatFor(en *entry[T], n *node[T]) *seat[T] {
	for lender := range e.above(en, n, false) {
		if s := lender.seatIn(n); s.available() {
			return s
		}
	}
	return nil
}

// hasSeats reports whether the nested entry en can have a seat in each of its strict nodes. If
// not, it holds en.
func (e *engine[T]) hasSeats(en *entry[T]) bool {
	for n := en.node; n != nil; n = n.parent {
		if !n.strict || n.quota.FreeSeats() > 0 {
			continue
		}
		if e.seatFor(en, n) == nil {
			e.holdForSeat(en, n)
			return false
		}
	}
	return true
}

func (e *engine[T]) holdForSeat(en *entry[T], n *node[T]) {
	en.node.lane.Remove(&en.item)
	r := en.rare
	r.seatlessIn = n
	n.more()
	n.updateSeatless()
	n.rare.seatless.Push(&en.item)
	for lender := range e.above(en, n, false) {
		w := &want[T]{lender.seatIn(n), sched.Item[entry[T]]{Owner: en, Age: en.item.Age, Depth: en.item.Depth, Class: sched.Nested}}
		w.seat.wanted.Push(&w.item)
		r.wants = append(r.wants, w)
	}
	e.hold(en)
}

func (en *entry[T]) stopWaitingForSeat() {
	r := en.rare
	r.seatlessIn.rare.seatless.Remove(&en.item)
	for _, w := range r.wants {
		w.seat.wanted.Remove(&w.item)
	}
	r.seatlessIn, r.wants = nil, nil
}

// borrowSeats lets the nested entry en, which is starting, borrow each seat that it can. That
// leaves the free ones to others.
func (e *engine[T]) borrowSeats(en *entry[T]) {
	for n := en.node; n != nil; n = n.parent {
		if !n.strict || n.quota.Lent() == 0 {
			continue
		}
		if s := e.seatFor(en, n); s != nil {
			s.borrower, en.rare.borrowed = en, append(en.rare.borrowed, s)
			s.update()
			n.quota.AddSeats(-1)
		}
	}
}

// leaveSeats ends the lending and borrowing of en, whose attempt has ended. A task that has
// borrowed its seat takes over from it.
func (e *engine[T]) leaveSeats(en *entry[T]) {
	e.stopLending(en)
	r := en.rare
	for _, s := range r.borrowed {
		s.borrower = nil
		s.node.quota.AddSeats(1)
	}
	var orphans []*entry[T]
	for _, s := range r.seats {
		orphans = slices.AppendSeq(orphans, s.wanted.Owners())
		heir := s.borrower
		if heir == nil {
			continue
		}
		heir.rare.borrowed = slices.DeleteFunc(heir.rare.borrowed, inNode(s.node))
		if i := slices.IndexFunc(r.borrowed, inNode(s.node)); i >= 0 {
			r.borrowed[i].borrower, heir.rare.borrowed = heir, append(heir.rare.borrowed, r.borrowed[i])
		} else {
			s.node.quota.AddSeats(1)
		}
	}
	for _, s := range r.borrowed {
		s.update()
	}
	r.seats, r.borrowed = nil, nil
	for _, orphan := range orphans {
		e.requeue(orphan)
	}
}
