package tune

import (
	"cmp"
	"math"
)

const (
	// minPace is one start in five seconds, which is how a backend is seen to recover.
	minPace = 0.2

	// After a window with refusals, the pace is leastCut below the rate at which calls were
	// accepted. Where counts are low that rate is rough, so no refusal costs more than cutEach.
	leastCut = 0.03
	cutEach  = 0.07

	// After a window without, it rises by riseOfOne times the pace to the power -riseFade: 1.6% at
	// 5 a second and 0.7% at 500. That slope evens out a fleet. Past the pace of the last
	// refusal, each rise is twice the one before.
	riseOfOne = 0.022
	riseFade  = 0.19

	// quickRise is the first rise from a pace that is no more than a guess.
	quickRise = 0.1
)

// A pacing is the most starts a second, and how it moves from window to window.
type pacing struct {
	pace      float64
	rise      float64 // the last, as a logarithm
	refusedAt float64
	resume    float64 // the pace to return to once a call is accepted, or 0
	usual     float64 // the share of errors that is known not to depend on the pace

	before traffic // the last window
	period period
}

// reopen takes the traffic of a Sample, and reports whether it ends a spell of total refusal.
func (p *pacing) reopen(t traffic) bool {
	if p.period.add(t); p.resume == 0 || t.accepted <= 0 || t.refused > t.accepted {
		return false
	}
	p.pace, p.resume = p.resume, 0
	if rate, ok := p.period.reopen(); ok {
		p.pace, p.refusedAt, p.rise = max(rate, minPace), rate, 0
	}
	return true
}

// steer moves the pace after a window, and reports whether it cut it for some refusals among successes.
func (p *pacing) steer(seen traffic) (cut bool) {
	before := p.before
	p.before = seen
	if seen.share() > p.usual+(1-p.usual)*min(0.6, p.usual/2+3*math.Sqrt(p.usual/seen.attempts())) {
		p.usual = 0
	}
	switch {
	case seen.accepted <= 0:
		// The quota of a longer period is used up, or the backend is down. That is a reason to
		// ask seldom, but not to begin the next period slowly.
		p.pace = max(p.pace/2, minPace)
		p.resume, p.refusedAt, p.rise = cmp.Or(p.resume, p.pace), 0, quickRise
	case seen.refused > 0 && p.usual == 0:
		// A period of the backend's that overlaps two windows can be used up in the first.
		both := seen
		if before.refused > 0 {
			both.add(before)
		}
		kept := max(min(both.rate()/p.pace, 1), 1-cutEach*seen.refused, 0.5)
		kept = 1 - (1-kept)/p.period.seconds()
		p.refusedAt, p.rise = p.pace*kept, 0
		if kept < 0.85 {
			// So deep a cut may well be too deep.
			p.refusedAt, p.rise = p.pace, -math.Log(kept)/4
		}
		p.pace = max(p.pace*kept*(1-leastCut/math.Sqrt(p.period.seconds())), minPace)
		return true
	case seen.paced > seen.elapsed/2:
		if p.pace > p.refusedAt*(1+leastCut/2+2/max(p.pace, 4)) {
			p.rise *= math.Exp2(1 / p.period.seconds())
		}
		p.rise = min(max(p.rise, riseOfOne*math.Pow(max(p.pace, 1), -riseFade)), 1)
		p.pace = min(p.pace*math.Exp(p.rise/p.period.seconds()), maxLimit)
	}
	return false
}
