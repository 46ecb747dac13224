package tune

import (
	"math"
	"time"
)

const (
	// A try needs a window of capAttempts, or it would take too long to tell.
	capAttempts = 200

	// Each refusal is paid for with capDebt accepted calls before the limit rises again.
	// It also waits for a time, which doubles up to longestCapHold while the limit is refused at one place.
	capDebt        = 300
	firstCapHold   = 250 * time.Millisecond
	longestCapHold = 16 * time.Second

	// A full backend never admits another client, who would then go unnoticed. So one place is left
	// free for a round, at most once a second, and after no fewer than gapCalls accepted calls.
	gapCalls = 400

	// After a try that fails, the next waits for firstCapRest, and then four times as long each time.
	firstCapRest = 2 * time.Second
)

// A capping tries a limit in place of the pace.
//
// Some backends refuse by the number of calls in flight, and not by their rate. A pace loses a
// tenth of their throughput, as calls end unevenly, where the right limit loses nothing. So the
// brake tries a limit of as many as ran under the pace, and raises it while nothing is refused.
// Such a backend is content again at the last limit that it accepted. If it refuses calls there, or
// the limit gets less done than the pace did, the try ends. Either the backend has a quota after
// all, or it has other clients, and a limit would starve them: it refills each place at once.
type capping struct {
	limit int // or 0 while the pace is in use
	step  int // the last change of limit
	safe  int // the highest limit that has been accepted

	base  traffic // the last window under the pace
	total traffic // of this try
	round traffic // since the last change
	full  traffic // since a place was last left free
	owed  float64 // calls to be accepted before the limit may rise

	held, hold time.Duration // likewise a time: what is left, and what it was at first
	calm       time.Duration // since the last refusal

	wait, rest time.Duration // until the next try: what is left, and what it was at first
}

// consider starts a try after a window with a few refusals, unless the last try is too recent.
func (c *capping) consider(seen traffic) {
	if c.wait == 0 && seen.attempts() >= capAttempts && seen.share() <= 0.2 {
		limit := int(min(math.Ceil(seen.running()), maxLimit))
		*c = capping{limit: limit, safe: limit, step: -1, base: seen, rest: c.rest}
	}
}

// pace returns the pace that goes with the limit, which only keeps refused workers from spinning.
func (c *capping) pace() float64 { return 1.2 * c.base.rate() * float64(c.limit) / c.base.running() }

// steer takes the traffic of a Sample, and reports whether the limit was in use during it.
func (c *capping) steer(t traffic, runTime time.Duration) bool {
	if c.limit == 0 {
		c.wait = max(c.wait-t.elapsed, 0)
		return false
	}
	if c.step < 0 && c.round.elapsed == 0 {
		t.refused = 0 // these were from before the cut
	}
	c.owed -= t.accepted
	c.held -= t.elapsed
	c.round.add(t)
	if c.calm += t.elapsed; t.refused > 0 {
		c.calm = 0
	}
	c.full.add(t)
	c.total.add(t)
	r := c.round
	refused := r.refused > 0.002*max(r.attempts(), 2*float64(c.limit))
	switch {
	case refused && c.limit <= c.safe, c.total.elapsed > 2*time.Second && c.total.rate() < 0.98*c.base.rate():
		if c.total.elapsed > time.Minute {
			c.rest = 0 // it did well for a time, and the backend has changed
		}
		c.rest = min(max(4*c.rest, firstCapRest), backgroundLife)
		c.limit, c.wait = 0, c.rest
		return true
	case refused:
		c.owed, c.step = capDebt*r.refused, c.safe-c.limit
		c.hold = min(max(2*c.hold, firstCapHold), longestCapHold)
		c.held = c.hold
	case r.elapsed < 2*runTime || r.accepted < 2*float64(c.limit):
		return true
	case c.outdated():
		c.limit = 0
		return true
	case c.limit < c.safe:
		c.step = 1
	case r.bound < r.elapsed/2:
		c.step = 0
	case c.owed > 0 || c.held > 0:
		c.safe, c.step = c.limit, 0
		if c.full.elapsed > time.Second && c.full.accepted > gapCalls {
			c.step, c.full = -1, traffic{}
		}
	default:
		if c.limit > c.safe {
			c.hold = 0
		}
		c.safe, c.step = c.limit, min(max(c.step+1, 1), 1+c.limit/16)
	}
	c.limit, c.round = max(c.limit+c.step, 1), traffic{}
	return true
}

// outdated reports whether the backend has changed. Tasks may have become so quick that only the
// pace holds them back. Or calls may no longer be refused.
func (c *capping) outdated() bool {
	r := c.round
	quicker := r.paced > r.elapsed/2 && r.running() < 0.7*float64(c.limit)
	return quicker || c.calm > 2*longestCapHold
}
