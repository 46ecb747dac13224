package tune

import "time"

// traffic is a sum of samples, as a backend that refuses calls sees them.
type traffic struct {
	accepted, refused float64

	elapsed, paced, bound time.Duration
	mixed                 time.Duration // in samples with both successes and errors
	busy                  float64       // the integral of running tasks over time
}

// trafficOf returns s with throttled attempts as its refusals, and with all errors as such.
// It began with the given number running.
func trafficOf(s Sample, running int, runTime time.Duration) (throttled, plain traffic) {
	throttled = traffic{
		accepted: float64(s.Succeeded + s.Permanent + s.Failed), refused: float64(s.Throttled),
		elapsed: s.Elapsed, paced: s.Paced, bound: s.Bound, busy: busy(s),
	}
	if countsStarts(runTime) {
		throttled.accepted += float64(s.Running - running)
	}
	plain = throttled
	plain.accepted -= float64(s.Failed)
	plain.refused += float64(s.Failed)
	if s.Succeeded > 0 && plain.refused > 0 {
		plain.mixed = s.Elapsed
	}
	return throttled, plain
}

// countsStarts reports whether a task counts as accepted when it starts. A refusal is quick, so a
// slow task that is still running was accepted, and its end would be late news.
func countsStarts(runTime time.Duration) bool { return runTime == 0 || runTime > calmInterval }

func (t *traffic) add(u traffic) {
	t.accepted += u.accepted
	t.refused += u.refused
	t.elapsed += u.elapsed
	t.paced += u.paced
	t.bound += u.bound
	t.mixed += u.mixed
	t.busy += u.busy
}

func (t *traffic) attempts() float64 { return max(t.accepted, 0) + t.refused }
func (t *traffic) share() float64    { return t.refused / max(t.attempts(), 1) }
func (t *traffic) rate() float64     { return max(t.accepted, 0) / t.elapsed.Seconds() }
func (t *traffic) running() float64  { return t.busy / t.elapsed.Seconds() }

// whole reports whether t makes a window, given whether the clock's second has just changed. A
// second is the commonest period of a quota, and going by the clock makes a fleet brake together.
func (t *traffic) whole(tick bool) bool { return tick && t.elapsed > time.Second*9/10 }
