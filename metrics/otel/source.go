package otel

import (
	"time"

	"github.com/workpool/workpool"
)

// A source is a registered pool, of any task type.
type source struct {
	pool       any // only to be compared
	stats      func() workpool.Stats
	histograms func() (wait, run workpool.Histogram)
	since      time.Time

	// The observer's lock guards these.
	earlier  workpool.Stats // the counters of the pools that it has replaced
	reported bool           // its name was in the last collection
}

// replace makes s count on from old.
func (s *source) replace(old *source) {
	s.earlier, s.reported = old.earlier, true
	if s.pool != old.pool {
		s.earlier = plus(old.stats(), old.earlier)
	}
}

// collect returns what to report.
func (s *source) collect() workpool.Stats {
	stats := s.stats()
	s.reported = true
	if stats.Timing.Run.Count == 0 { // those series are left out, and so start again
		s.earlier.Timing = workpool.Timing{}
	}
	return plus(stats, s.earlier)
}

// plus returns s with the counters of earlier added.
func plus(s, earlier workpool.Stats) workpool.Stats {
	s.Submitted += earlier.Submitted
	s.Completed += earlier.Completed
	s.Failed += earlier.Failed
	s.Panicked += earlier.Panicked
	s.Rejected += earlier.Rejected
	s.Dropped += earlier.Dropped
	s.Retried += earlier.Retried
	s.Throttled += earlier.Throttled
	s.Timing.Wait.Count += earlier.Timing.Wait.Count
	s.Timing.Wait.Seconds += earlier.Timing.Wait.Seconds
	s.Timing.Run.Count += earlier.Timing.Run.Count
	s.Timing.Run.Seconds += earlier.Timing.Run.Seconds
	return s
}
