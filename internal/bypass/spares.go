package bypass

import (
	"sync/atomic"

	"github.com/workpool/workpool/internal/admit"
)

// Spares are free places of one pool. While nothing is queued, a turn of the lock that served a call ends by offering the free places of that
// call's pool. To take one and to return one are then one atomic operation each. The next turn closes the
// offer before it reads or changes any count, and so sees exact ones.
type Spares struct {
	word    atomic.Uint64
	offered int
}

// The word of Spares, which is 0 while there is no offer:
//
//	| taken since it opened: 32 bits | open: 1 bit | free: 31 bits |
const (
	freeMask   = 1<<31 - 1
	openBit    = 1 << 31
	takenShift = 32
	maxOffered = 1 << 30
)

// Take takes a place, if one is on offer. It needs no lock.
func (s *Spares) Take() bool {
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

// Return ends a call that succeeded and has no record, wherever its place came from, if there is an offer.
// It needs no lock.
func (s *Spares) Return() bool {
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

// Open offers the spare places of n, and reports whether it could.
func (s *Spares) Open(n *admit.Node) bool {
	spare := n.Spare()
	if spare >= 0 {
		s.offered = min(spare, maxOffered)
		s.word.Store(openBit | uint64(s.offered))
	}
	return spare >= 0
}

// Close ends the offer, and adds what became of it to the counts of n.
func (s *Spares) Close(n *admit.Node) {
	word := s.word.Swap(0)
	if taken, rise := word>>takenShift, s.offered-int(word&freeMask); taken != 0 || rise != 0 {
		n.Settle(taken, rise)
	}
}
