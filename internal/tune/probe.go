package tune

import "math"

// probe leaves the held limit, up and down by turns unless one way has much
// more to teach. At a sharp knee down always has, but only up can show that
// capacity has grown, so a settled tuner never skips an upward turn.
func (t *Tuner) probe(mayRise bool) {
	// Doublings alone can pass a corner off as a hump, so even in the survey
	// every third probe stays close.
	t.probes++
	t.free = t.survey > 0
	bold := t.free && t.probes%3 != 0
	up, upValue := t.bestProbe(+1, bold)
	down, downValue := t.bestProbe(-1, bold)
	rise := t.lastDown
	switch {
	case upValue > 2*downValue:
		rise = true
	case downValue > 2*upValue && t.stride > minStride:
		rise = false
	}
	switch {
	case up > t.held && mayRise && (rise || down == t.held):
		t.measure(up, ProbeUp, 0)
	case down < t.held:
		t.measure(down, ProbeDown, 0)
	default:
		t.measure(t.held, t.holding(), 0)
	}
	t.lastDown = t.level <= t.held
}

// bestProbe returns the limit, within a stride in the given direction, about
// which the hypotheses most disagree for what it costs to try. A bold probe
// ignores stride and cost. The held limit comes back if a bound is in the way.
func (t *Tuner) bestProbe(direction int, bold bool) (level int, value float64) {
	from := t.held
	if direction < 0 && t.loop.within(t.held) {
		from = t.loop.callers // any limit above them is the same to them
	}
	held := float64(from)
	level, value = t.held, -1
	for _, stride := range [...]float64{minStride, 0.28, 0.38, 0.52, maxStride} {
		if stride > 1.15*t.stride && !bold {
			break
		}
		step := math.Round(math.Abs(held*math.Exp(float64(direction)*stride) - held))
		n := t.clamp(from + direction*max(1, int(step)))
		v := t.belief.dispute(held, float64(n))
		if !bold {
			// A probe's cost grows as its stride past a corner, and as the
			// square of its stride on a hump.
			v /= math.Pow(max(minStride, distance(float64(n), held)), 1.5)
		}
		if v > value {
			level, value = n, v
		}
	}
	return level, value
}
