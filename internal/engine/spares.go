package engine

import "sync/atomic"

// Spare places.
//
// While nothing is queued, a turn of the lock that served a call ends by offering the free places of that
// call's pool. To take one and to return one are then one atomic operation each. The next turn closes the
// offer before it reads or changes any count, and so sees exact ones.

// The word of spares, which is 0 while there is no offer:
//
//	| taken since it opened: 32 bits | open: 1 bit | free: 31 bits |
const (
	freeMask   = 1<<31 - 1
	openBit    = 1 << 31
	takenShift = 32
	maxOffered = 1 << 30
)

type spares struct {
	word    atomic.Uint64
	offered int
}

// take takes a place, if one is on offer.
func (s *spares) take() bool {
	for {
		word := s.word.Load()
		if word&freeMask == 0 || word>>takenShift == 1<<takenShift-1 {
			return false
		}
		if s.word.CompareAndSwap(word, word+1<<takenShift-1) {
			return true
		}
	}
}

// giveBack ends a call that succeeded and has no record, wherever its place came from, if there is an offer.
func (s *spares) giveBack() bool {
	for {
		word := s.word.Load()
		if word == 0 {
			return false
		}
		if s.word.CompareAndSwap(word, word+1) {
			return true
		}
	}
}

// openOfferLocked offers the spare places of e.offering, unless something needs to see them come and go.
func (e *engine[T]) openOfferLocked() {
	n := e.offering
	e.offering = nil
	if n.key != nil || e.queue.Opened() || e.sampling.On() || n.pool.watched != nil || n.closed() {
		return
	}
	if spare := n.Spare(); spare >= 0 {
		s := &n.pool.spares
		s.offered, e.offered = min(spare, maxOffered), n
		s.word.Store(openBit | uint64(s.offered))
	}
}

func (e *engine[T]) closeOfferLocked() {
	n := e.offered
	e.offered = nil
	s := &n.pool.spares
	word := s.word.Swap(0)
	n.Settle(word>>takenShift, s.offered-int(word&freeMask))
}
