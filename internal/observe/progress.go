package observe

import (
	"time"
)

// Progress is a [Sampler] that reports at an interval while its pool has tasks, and once
// more after the last has ended.
type Progress struct {
	Interval time.Duration
	Report   func(s Snapshot, rate float64) // of completions per second since the last

	last  Snapshot
	since time.Duration
}

// Resume implements [Sampler].
func (p *Progress) Resume(s Snapshot) time.Duration {
	p.since = s.Now
	return p.Interval
}

// Sample implements [Sampler].
func (p *Progress) Sample(s Snapshot) func() {
	rate := 0.0
	if s.Now > p.since {
		rate = float64(s.Completed-p.last.Completed) / (s.Now - p.since).Seconds()
	}
	p.last, p.since = s, s.Now
	return func() { p.Report(s, rate) }
}

// Next implements [Sampler].
func (p *Progress) Next(s Snapshot) (time.Duration, bool) {
	news := s.Completed != p.last.Completed || s.Dropped != p.last.Dropped
	return p.since + p.Interval - s.Now, s.Unfinished() > 0 || news
}
