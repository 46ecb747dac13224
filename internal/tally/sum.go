package tally

import (
	"math"
	"math/bits"
)

// A Sum adds up costs, which no budget may bound. It has 128 bits, so it cannot overflow.
type Sum struct{ high, low uint64 }

// Add adds n, which may be negative.
func (s *Sum) Add(n int64) {
	var carry uint64
	s.low, carry = bits.Add64(s.low, uint64(n), 0)
	s.high += uint64(n>>63) + carry
}

// Int64 returns s, which is not negative, or math.MaxInt64 if that is less.
func (s *Sum) Int64() int64 {
	if s.high != 0 {
		return math.MaxInt64
	}
	return int64(min(s.low, math.MaxInt64))
}
