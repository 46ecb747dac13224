package observe

import (
	"time"

	"github.com/workpool/workpool/internal/engine"
)

// Progress is an [engine.Sampler] that reports at an interval while its pool has tasks, and once
// more after the last has ended.
type Progress struct {
	Interval time.Duration
	Report   func(s engine.Snapshot, rate float64) // of completions per second since the last

	last  engine.Snapshot
	since time.Duration
}

// Resume implements [engine.Sampler].
func (p *Progress) Resume(s engine.Snapshot) time.Duration {
	p.since = s.Now
	return p.Interval
}

// Sample implements [engine.Sampler].
func (p *Progress) Sample(s engine.Snapshot) func() {
	rate := 0.0
	if s.Now > p.since {
		rate = float64(s.Completed-p.last.Completed) / (s.Now - p.since).Seconds()
	}
	p.last, p.since = s, s.Now
	return func() { p.Report(s, rate) }
}

// Next implements [engine.Sampler].
func (p *Progress) Next(s engine.Snapshot) (time.Duration, bool) {
	news := s.Completed != p.last.Completed || s.Dropped != p.last.Dropped
	return p.since + p.Interval - s.Now, s.Unfinished() > 0 || news
}
