package tune

import (
	"math"
	"time"
)

const (
	// After a refusal the cap waits for capHold, and for a number of accepted calls that doubles up
	// to capCalls while it is refused again and again.
	capHold  = 250 * time.Millisecond
	capCalls = 200

	// A full backend never admits another client. So each refusal also gives up capLeak of the cap, which
	// any client may take. That costs large ones most, and evens out a fleet.
	capLeak = 0.02

	// The try ends at capStrikes, which fade over capCalls, or at capFall of the number lately accepted at once.
	capStrikes = 1.7
	capFall    = 0.65
)

// A capping keeps to a backend that refuses calls past a number in flight.
//
// A pace would lose a tenth of its throughput or more, as calls end unevenly, where the right limit loses
// nothing. So the cap falls while calls are refused, and rises while none is. Such a backend never refuses
// the place that a call has just left. Each time that happens is a strike, and a few show a quota.
type capping struct {
	limit   int // or 0 while the pace is in use
	step    int // the last change of limit
	refused int // the limit at which the last run of refusals began

	since   traffic       // the last change of limit, or refusal
	cutting bool          // whether that run may be going on
	stale   float64       // refusals that may yet come from before the last cut
	calls   float64       // to be accepted before the next rise
	idle    time.Duration // since the last rise
	leak    float64
	strikes float64

	wait, rest float64 // calls until the next try: what is left, and what it was at first
}

// try starts at limit.
func (c *capping) try(limit int) {
	limit = max(limit, 1)
	*c = capping{limit: limit, step: -1, refused: limit + 1, cutting: true, stale: 1, rest: c.rest}
}

// consider takes a window under the pace, and starts a try after one with a few refusals. Under a
// quota a try costs some more, so each waits four times as long as the last.
func (c *capping) consider(seen traffic) {
	c.wait -= seen.attempts()
	if c.wait < 0 && seen.refused > 0 {
		c.try(int(min(math.Ceil(seen.running()), maxLimit)))
	}
}

// pace returns the pace that goes with the limit, which only keeps refused workers from spinning.
func (c *capping) pace(runTime time.Duration) float64 {
	if !c.cutting || runTime == 0 {
		return 0
	}
	return (1.3*float64(c.limit) + 2*math.Sqrt(float64(c.limit))) / runTime.Seconds()
}

// steer takes the traffic of a Sample and the number lately accepted at once, and reports whether the cap stays in use.
func (c *capping) steer(t traffic, running int, lately float64) bool {
	t.bound += t.paced
	c.since.add(t)
	if 4*t.running() < float64(c.limit) {
		c.idle += t.elapsed
	}
	c.strikes *= math.Exp(-max(t.accepted, 0) / capCalls)
	refused := t.refused - c.stale
	c.stale = max(-refused, 0)
	switch {
	case refused > 0:
		if c.step <= 0 && c.calls > 0 && c.since.bound > c.since.elapsed-c.since.elapsed/10 {
			c.strikes++
		}
		c.cut(int(min(refused, maxLimit)), running)
		if c.strikes > capStrikes || float64(c.limit+1) < capFall*lately {
			c.rest = min(4*max(c.rest, 5*capCalls), capCalls*capCalls)
			c.limit, c.wait = 0, c.rest
		}
	case c.since.accepted > float64(c.limit/2+max(c.step, 1)):
		c.cutting, c.stale = false, 0
		c.rise()
	}
	return c.limit > 0
}

// rise follows a round without a refusal. Rises grow while they go on. A refusal may have left the pool idle, as
// when a stream waits for a retry. Then the next is put off for many times as long.
func (c *capping) rise() {
	if c.step > 0 && c.limit >= c.refused {
		c.calls = 1 // the backend has more room than it had
	}
	if c.step <= 0 && (c.since.accepted < c.calls || c.since.elapsed < capHold+min(20*c.idle, 2*looseTime)) {
		return
	}
	c.step = 0
	if c.since.bound > c.since.elapsed/10 {
		c.step = 1 + max(c.limit-c.refused, c.refused-c.limit-2)/2
	}
	c.limit, c.since, c.idle = min(c.limit+c.step, maxLimit), traffic{}, 0
}

// cut takes back the last rise, or cuts twice as deep as the last time if refusals go on.
func (c *capping) cut(refused, running int) {
	by := min(max(-2*c.step, 1), refused)
	if !c.cutting {
		c.refused, c.calls = c.limit, min(2*max(c.calls, float64(c.limit)), capCalls)
		c.leak += capLeak * float64(c.limit)
		by = min(max(c.step, 1), refused) + int(c.leak)
		c.leak -= math.Floor(c.leak)
	}
	limit := max(min(c.limit-by, running), 1)
	c.limit, c.step, c.stale, c.cutting, c.since = limit, -by, float64(by), true, traffic{}
}
