package quota

import "sync/atomic"

// The word of Spares, which is 0 while they are closed:
//
//	| taken since Open: 32 bits | open: 1 bit | free: 31 bits |
const (
	freeMask   = 1<<31 - 1
	openBit    = 1 << 31
	takenShift = 32
	maxOffered = 1 << 30
)

// Spares are free permits of one quota that anyone may take and return without the owner's
// lock. The owner closes them before it reads or changes any count, and so sees exact ones.
type Spares struct {
	word    atomic.Uint64
	offered int
}

// Open offers the permits that q and the quotas above it have free. It offers none that would
// set a new peak, so that the peaks stay exact.
func (s *Spares) Open(q *Quota) {
	n := min(q.Admits(), maxOffered)
	for ; q != nil; q = q.parent {
		if q.FreeSeats() < 0 || q.SpareRoom() < 0 {
			return // a permit that is returned must not be taken again
		}
		n = min(n, q.FreeSeats(), q.counts.PeakRunning-q.counts.Running)
	}
	s.offered = n
	s.word.Store(openBit | uint64(n))
}

// Take takes a permit, if one is on offer.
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

// Return ends a task that succeeded, wherever its permit came from, if s is open.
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

// Close ends the offer, and adds what became of it to the counts of q.
func (s *Spares) Close(q *Quota) {
	word := s.word.Swap(0)
	if word == 0 {
		return
	}
	taken, out := word>>takenShift, s.offered-int(word&freeMask)
	for ; q != nil; q = q.parent {
		q.counts.Submitted += taken
		q.counts.Completed += taken - uint64(out)
		q.counts.Running += out
	}
}
