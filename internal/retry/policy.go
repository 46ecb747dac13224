package retry

import (
	"errors"
	"math/rand/v2"
	"time"
)

// longestTold is the longest delay that a backend may name, unless a policy's own is longer.
const longestTold = time.Hour

// A Policy says how often a task is tried, and how far apart.
type Policy struct {
	Attempts       int
	First, Longest time.Duration
	Panicked       func(error) bool // reports whether an error comes from a panic
}

// Allows reports whether an attempt, counted from 1, may be followed by another, if its error asks for that delay.
func (p *Policy) Allows(attempt int, err error, after time.Duration) (ok bool) {
	ok = attempt < p.Attempts && after <= max(longestTold, p.Longest)
	defer func() { _ = recover() }() // its methods are the user's, and it may be a nil pointer
	var spent *SpentError
	return ok && !errors.As(err, &spent) && !p.Panicked(err)
}

// Spread lengthens a delay that a backend has named by up to a fifth, so that those who were told the same do not
// return together. It takes at most half of the time that would be left.
func Spread(after, left time.Duration) time.Duration {
	return after + rand.N(max(min(after/5, (left-after)/2), 0)+1)
}

// Delay returns how long to wait after the failure of an attempt, counted from 1. That is
// between half and the whole of a time that doubles, so that tasks which failed together do
// not return together.
func (p *Policy) Delay(attempt int) time.Duration {
	d := p.Longest
	if doublings := attempt - 1; p.First <= p.Longest>>doublings {
		d = p.First << doublings
	}
	return d - rand.N(d/2+1)
}

// NextBackOff returns the pause after a failure of a factory or a limiter, given the last, which may be 0.
func NextBackOff(last time.Duration) time.Duration {
	return min(max(2*last, 10*time.Millisecond), time.Second)
}
