package bypass

import (
	"math"
	"sync/atomic"

	"github.com/workpool/workpool/internal/admit"
)

// A SpareBudget is to the free budget of one pool what [Spares] are to its places, and is on offer with them. A
// call takes its cost first, and if it then finds no place, brings that to the lock.
type SpareBudget struct {
	word    atomic.Int64 // 1 more than what is free, or 0 while there is no offer
	offered int64        // likewise, at first
}

// maxSpareBudget leaves space in the word for what calls return.
const maxSpareBudget = math.MaxInt64 / 2

// Take takes cost, if that is on offer. It needs no lock.
func (s *SpareBudget) Take(cost int64) bool {
	for {
		word := s.word.Load()
		if cost < 0 || cost >= word {
			return false
		}
		if s.word.CompareAndSwap(word, word-cost) {
			return true
		}
	}
}

// Return refunds cost, wherever it came from, if there is an offer. It needs no lock.
func (s *SpareBudget) Return(cost int64) bool {
	for {
		word := s.word.Load()
		if word == 0 || cost > math.MaxInt64-word {
			return false
		}
		if s.word.CompareAndSwap(word, word+cost) {
			return true
		}
	}
}

// Open offers the spare budget of n, if it can.
func (s *SpareBudget) Open(n *admit.Node) {
	s.offered = min(n.SpareBudget(), maxSpareBudget) + 1
	s.word.Store(s.offered)
}

// Close ends the offer, if there is one, and charges n what has become of it.
func (s *SpareBudget) Close(n *admit.Node) {
	if s.offered != 0 {
		n.Spend(s.offered - s.word.Swap(0))
		s.offered = 0
	}
}
