package retry

import (
	"math/rand/v2"
	"time"
)

// A Policy says how often a task is tried, and how far apart.
type Policy struct {
	Attempts       int
	First, Longest time.Duration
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
