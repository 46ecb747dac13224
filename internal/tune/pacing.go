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

	waryWindows = 300
)

// A pacing is the most starts a second, and how it moves from window to window.
type pacing struct {
	pace      float64
	rise      float64 // the last, as a logarithm
	rebound   float64 // the rise that is due once refusals end, after a deep cut or a guess
	refusedAt float64
	resume    float64 // the pace to return to once a call is accepted, or 0
	usual     float64 // the share of errors that is known not to depend on the pace

	before traffic // the last window
	period period

	peak  float64 // the highest pace since refusals were last many,
	since traffic // and the windows after it
	wary  int     // windows until a few refusals may be taken for usual again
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
	p.review(seen)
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
		p.refusedAt, p.rise = p.pace*kept, p.rebound
		if kept < 0.85 {
			// So deep a cut may well be too deep.
			p.refusedAt, p.rise = p.pace, -math.Log(kept)/4
			p.rebound = p.rise
		}
		p.pace = max(p.pace*kept*(1-leastCut/math.Sqrt(p.period.seconds())), minPace)
		return true
	case seen.paced > seen.elapsed/2:
		if p.rebound = 0; p.pace > p.refusedAt*(1+leastCut/2+2/max(p.pace, 4)) {
			p.rise *= math.Exp2(1 / p.period.seconds())
		}
		p.rise = min(max(p.rise, riseOfOne*math.Pow(max(p.pace, 1), -riseFade)), 1)
		p.pace = min(p.pace*math.Exp(p.rise/p.period.seconds()), maxLimit)
	}
	return false
}

// review keeps the usual share up to date.
//
// Refusals that stay few while the pace falls by a third are taken for usual. So few would take a
// trial minutes to judge, and each would cut the pace meanwhile. In a fleet they may be a
// neighbour's doing. Then they grow with the pace, and that mistake is not made again soon.
func (p *pacing) review(seen traffic) {
	p.since.add(seen)
	p.wary = max(p.wary-1, 0)
	unusual := func(t traffic) bool {
		return t.share() > p.usual+(1-p.usual)*min(0.6, p.usual/2+4*math.Sqrt(p.usual/t.attempts()))
	}
	many := p.since.share() > 1.5*throttledOnset
	switch {
	case p.usual > 0:
		if unusual(seen) || unusual(p.since) {
			p.usual, p.wary = 0, waryWindows
		}
	case p.pace >= p.peak || many && p.since.refused >= fewRefusals:
		p.peak, p.since = p.pace, traffic{}
	case p.pace < p.peak*2/3 && !many && p.wary == 0:
		p.usual, p.refusedAt, p.rise = p.since.share(), 0, quickRise/2
		p.peak, p.since = p.pace, traffic{}
	}
}
