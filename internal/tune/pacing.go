package tune

import "math"

const (
	// After a window with refusals, the pace is leastCut below the rate at which calls were
	// accepted. Where counts are low that rate is rough, so no refusal costs more than cutEach.
	leastCut = 0.03
	cutEach  = 0.07

	// After a window without, it rises by riseOfOne times the pace to the power -riseFade: 1.4% at
	// 5 a second and 0.6% at 500. That slope evens out a fleet. Past the pace of the last
	// refusal, each rise is twice the one before.
	riseOfOne = 0.019
	riseFade  = 0.19

	// quickRise is the first rise from a pace that is no more than a guess.
	quickRise = 0.1
)

// A pacing is the most starts a second, and how it moves from window to window.
type pacing struct {
	pace      float64
	rise      float64 // the last, as a logarithm
	rebound   float64 // the rise that is due once refusals end, after a deep cut or a guess
	refusedAt float64
	before    traffic // the last window
}

// guess starts again from a pace that may be far too low.
func (p *pacing) guess(pace float64) {
	*p = pacing{pace: max(pace, 1), rise: quickRise, rebound: quickRise}
}

// steer moves the pace after a window. One in which nothing was accepted is left to the shutter.
func (p *pacing) steer(seen traffic) {
	before := p.before
	p.before = seen
	switch {
	case seen.accepted <= 0:
	case seen.refused > 0:
		// A period of the backend's that overlaps two windows can be used up in the first.
		both := seen
		if before.refused > 0 {
			both.add(before)
		}
		kept := max(min(both.rate()/p.pace, 1), 1-cutEach*seen.refused, 0.5)
		p.refusedAt, p.rise = p.pace*kept, p.rebound
		if kept < 0.85 {
			// So deep a cut may well be too deep.
			p.refusedAt, p.rise = p.pace, -math.Log(kept)/4
			p.rebound = p.rise
		}
		p.pace = max(p.pace*kept*(1-leastCut), minPace)
	case seen.paced > seen.elapsed/4:
		p.rebound = 0
		if p.pace > p.refusedAt*(1+leastCut/2+2/max(p.pace, 4)) {
			p.rise *= 2
		}
		p.rise = min(max(p.rise, riseOfOne*math.Pow(max(p.pace, 1), -riseFade)), math.Ln2)
		p.pace = min(p.pace*math.Exp(p.rise), maxLimit)
	}
}
