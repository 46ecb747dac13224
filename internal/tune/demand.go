package tune

import (
	"math"
	"time"
)

// tolerableWait is the share of time for which work may wait on the limit
// in a pool without a backlog. It keeps the 99th percentile of waits short.
const tolerableWait = 0.02

// A demand follows whether the pool has a backlog. Without one, throughput is the
// arrival rate whatever the limit, and there is no curve to measure.
type demand struct {
	backlog bool          // whether the last Sample had one
	spell   time.Duration // for how long that has been so, or not
	loop    loop

	served float64 // successes a second when there was last no backlog, or 0
	short  int     // laps in a row that have had far fewer

	queued     bool          // whether the queue counted at the last Sample
	slack      time.Duration // time without a backlog, less time with one, since the last review
	slackBound time.Duration // the part of slack in which the limit bound
}

// countRejected returns s as it would have been if rejected callers had waited, given the decision in force.
func countRejected(s Sample, d Decision) Sample {
	if s.Rejected == 0 {
		return s
	}
	share := float64(s.Rejected) / float64(s.Rejected+s.Succeeded+s.Throttled+s.TimedOut+s.Failed)
	switch {
	case s.MeanRunning >= 0.85*float64(d.Limit):
		s.Bound = s.Elapsed
	case d.Pace > 0:
		s.Paced = s.Elapsed
	default:
		s.Bound = max(s.Bound, duration(share*s.Elapsed.Seconds()))
	}
	return s
}

// observe takes a Sample, and the wave's limit during it.
func (d *demand) observe(s Sample, limit int, b *brake, runTime time.Duration) {
	// A long queue at both ends counts as a backlog even if the limit did not
	// bind: short of CPU, the scheduler is slow to start what it may. So does a short
	// one if the limit was always reached, as with a producer that keeps one task ahead.
	// And so does a closed loop, whose backlog is in the backend.
	full := s.Queued > 0 && s.MeanRunning >= 0.97*float64(limit)
	queued := (s.Queued >= s.Running || full) && s.Running > 0 && b.pace(runTime) == 0
	backlog := s.Bound >= s.Elapsed-s.Elapsed/10 || queued && d.queued && !s.Resumed || d.loop.within(limit)
	// Under a pace, tasks reach the limit as they would under a light load.
	backlog = backlog && !b.holding(runTime)
	d.queued = queued
	if backlog != d.backlog || s.Resumed && backlog {
		d.backlog, d.spell = backlog, 0
	}
	d.spell = min(d.spell+s.Elapsed, 1000*time.Hour)
	if backlog {
		d.slack, d.slackBound = max(d.slack-s.Elapsed, 0), max(d.slackBound-s.Elapsed, 0)
	} else if s.Bound == 0 && s.Paced == 0 && s.Queued == 0 && d.spell > firstPatience {
		d.served += (float64(s.Succeeded)/s.Elapsed.Seconds() - d.served) * -math.Expm1(-s.Elapsed.Seconds()/max(10*runTime, 2*time.Second).Seconds())
	}
}

// fallsShort takes a lap, and reports once if a backlog gets far less done than came in before it. More load
// cannot do that, so the backend has become slower, or long tasks have taken the places.
func (d *demand) fallsShort(l lap) bool {
	d.short++
	if !d.backlog || l.served > 0.6*d.served*l.elapsed.Seconds() {
		d.short = 0
	}
	if d.short < 3 {
		return false
	}
	d.served, d.short = 0, 0
	return true
}

// review takes a Sample without a backlog, and the decision in force. Once there have been enough of
// them to rule out a gap between two batches, it reports whether work has waited on the limit.
//
// A paced pool that is at its limit is left to the search. Its pace may have risen past what the
// backend can do, and then it would fill any limit that it was given.
func (d *demand) review(s Sample, in Decision, runTime time.Duration) (waits, due bool) {
	d.slack += s.Elapsed
	d.slackBound += s.Bound
	if d.slack < max(2*calmInterval, 2*runTime) || in.Pace > 0 && s.Running >= in.Limit {
		return false, false
	}
	waits = d.slackBound.Seconds() > tolerableWait*d.slack.Seconds()
	d.slack, d.slackBound = 0, 0
	return waits, true
}
