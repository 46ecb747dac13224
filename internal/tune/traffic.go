package tune

import (
	"math"
	"time"
)

// traffic is a sum of samples, as a backend that refuses calls sees them.
type traffic struct {
	accepted, refused float64
	served            float64       // of the accepted, those that have succeeded
	mixed             time.Duration // in samples with both successes and errors

	elapsed, paced, bound time.Duration
	busy                  float64 // the integral of running tasks over time
}

// trafficOf returns s with throttled attempts as its refusals, and with all errors as such.
// The number running grew by the given number. A task counts as accepted when it starts: a refusal is quick,
// so one that is still running was accepted, and its end would be late news.
func trafficOf(s Sample, grown int) (throttled, plain traffic) {
	throttled = traffic{
		accepted: float64(s.Succeeded + s.TimedOut + s.Failed), refused: float64(s.Throttled), served: float64(s.Succeeded),
		elapsed: s.Elapsed, paced: s.Paced, bound: s.Bound, busy: busy(s),
	}
	throttled.accepted += float64(grown)
	plain = throttled
	plain.accepted -= float64(s.Failed)
	plain.refused += float64(s.Failed)
	if s.Succeeded > 0 && plain.refused > 0 {
		plain.mixed = s.Elapsed
	}
	return throttled, plain
}

func (t *traffic) add(u traffic) {
	t.accepted += u.accepted
	t.refused += u.refused
	t.elapsed += u.elapsed
	t.paced += u.paced
	t.bound += u.bound
	t.served += u.served
	t.mixed += u.mixed
	t.busy += u.busy
}

// fade leaves that share of the attempts. The times stay, so they still say how long t has gone on.
func (t *traffic) fade(kept float64) { t.accepted, t.refused = kept*t.accepted, kept*t.refused }

func (t *traffic) attempts() float64 { return max(t.accepted, 0) + t.refused }
func (t *traffic) share() float64    { return t.refused / max(t.attempts(), 1) }
func (t *traffic) rate() float64     { return max(t.accepted, 0) / t.elapsed.Seconds() }
func (t *traffic) running() float64  { return t.busy / t.elapsed.Seconds() }

// whole reports whether t makes a window, given whether the clock's second has just changed. A
// second is the commonest period of a quota, and going by the clock makes a fleet brake together.
func (t *traffic) whole(tick bool) bool { return tick && t.elapsed > time.Second*9/10 }

// exceeds reports whether t has clearly more refusals than the given share, and that much of the rest besides.
func (t *traffic) exceeds(share, besides float64) bool {
	most := odds(share)*math.Sqrt2 + odds(besides)
	return t.refused > max(t.attempts()*most/(1+most)+3*math.Sqrt(t.attempts()*share*(1-share)), 1)
}

func odds(share float64) float64 { return share / (1.001 - share) }
