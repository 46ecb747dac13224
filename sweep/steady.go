package sweep

import (
	"sync"
	"time"
)

// A steadyPart measures the middle of a timed round: from when as many tasks have ended as there
// are workers, until the time is up. The first tasks meet an idle target, and the last leave
// workers idle. Both effects grow with the size, and would move a gentle knee by far more than
// the tolerance. It is safe for concurrent use.
type steadyPart struct {
	mu       sync.Mutex
	skip     int // tasks still to end before it begins
	deadline time.Duration
	from     time.Duration

	// Tasks of equal length end in waves, and a plain count would depend on where the part cuts
	// them. So the throughput is the slope of a line fitted to the successes over time.
	succeeded, sumT, sumTT, sumNT float64
}

// record notes a task that ended at a time from the start of the round.
func (p *steadyPart) record(ended time.Duration, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case ended > p.deadline:
	case p.skip > 0:
		p.skip--
		p.from = ended
	case err == nil:
		t := (ended - p.from).Seconds()
		p.succeeded++
		p.sumT, p.sumTT, p.sumNT = p.sumT+t, p.sumTT+t*t, p.sumNT+p.succeeded*t
	}
}

// throughput returns 0 if the successes are too few, or too bunched, to stand for the round.
func (p *steadyPart) throughput() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	n, span := p.succeeded, (p.deadline - p.from).Seconds()
	spread := p.sumTT - p.sumT*p.sumT/max(n, 1)
	evenSpread := n * span * span / 12
	if n < leastSpan || p.from > p.deadline/2 || spread < evenSpread/2 {
		return 0
	}
	return (p.sumNT - p.sumT*(n+1)/2) / spread
}
