package tune

import (
	"math"
)

const (
	// lateShare of attempts timing out shows overload. Fewer may be hosts that hang, or the tail of the run times.
	lateShare = 0.2

	// After a cut, the logarithm of the cap rises by a stride in each lap, and the stride by firstStep.
	firstStep = 0.03
)

// A guard caps the limit while attempts time out, as TCP's window does after a loss. The wave cannot do
// that: it needs successes to compare, and a backend that goes on with abandoned work may have none to give.
type guard struct {
	cap, from    float64 // now, or 0 for none; and just after the last cut
	stride, step float64

	recent traffic // since the last verdict, with time-outs as its refusals
	usual  float64 // the share that time out whatever the limit

	each     timing  // of the attempts since they were last late in the queue
	quickest float64 // a mean time that successes surely exceed, or 0
	spoilt   bool    // whether any attempt has timed out
	short    float64 // how long attempts took when they were last late in the queue, or 0
	last     lateness
}

// A lateness says whose fault it is that attempts time out.
type lateness int

const (
	inTime lateness = iota
	lateInBackend
	lateInQueue // they had less time left than a success takes, so only a higher limit can help
)

// observe takes a lap, the limit during it and the highest that the search would set.
func (g *guard) observe(l lap, limit, crest int) lateness {
	g.relax(l, crest)
	g.recent.fade(min(fewRefusals/max(g.recent.attempts(), 1), 1))
	g.recent.add(traffic{accepted: l.served, refused: l.timedOut})
	g.each.add(timing{l.busy, l.attempts()}, fewAttempts+float64(limit))
	late := g.recent.refused > 2 && g.recent.exceeds(g.usual, lateShare)

	verdict := inTime
	if late {
		verdict = g.blame(limit, l.bound > 0)
		g.recent = traffic{}
	}
	if share := l.timedOut / l.attempts(); share < g.usual || limit <= 1 && l.served > 0 && verdict != lateInQueue {
		g.usual += (share - g.usual) * l.attempts() / (l.attempts() + fewAttempts/2)
	}
	if verdict == lateInBackend {
		g.halve(min(float64(limit), l.running()))
	}
	return verdict
}

// time takes a Sample, and the meter after it. Only until the first time-out is that the time of successes alone.
func (g *guard) time(s Sample, m *meter) {
	g.spoilt = g.spoilt || s.TimedOut > 0
	if g.spoilt || s.Succeeded == 0 {
		return
	}
	if least := m.runTime.Seconds() * math.Exp(-1.5/math.Sqrt(m.timed)); m.timed <= fewAttempts || least < g.quickest {
		g.quickest = least
	}
}

// blame takes the limit, and whether work has queued. The time that is left after the queue moves with the
// limit, and a time-out of the task's own does not. It takes a few laps to tell, since attempts time out in batches.
func (g *guard) blame(limit int, queued bool) lateness {
	each, known := g.each.mean(), g.each.ends >= fewAttempts+float64(limit)/2
	if g.last == lateInQueue && !known {
		return inTime
	}
	rising := g.last == lateInQueue && each > math.Sqrt2*g.short
	g.last = lateInBackend
	if queued && known && (rising || each < g.quickest && distance(each, g.short) > lateShare) {
		g.cap, g.each, g.short, g.last = 0, timing{}, each, lateInQueue
	}
	return g.last
}

// halve cuts the cap. Each time that its rise has brought the time-outs back, the next takes twice as long.
func (g *guard) halve(limit float64) {
	switch {
	case g.cap == 0:
		g.step = firstStep
	case math.Round(g.cap) > math.Round(g.from):
		g.step = max(g.step/4, firstStep/256)
	}
	g.cap, g.stride = max(limit/2, 1), 0
	g.from = g.cap
}

// relax raises the cap after a lap with few time-outs, and drops it once it is far above the search.
func (g *guard) relax(l lap, crest int) {
	if l.served > 0 && l.timedOut <= (g.usual+lateShare/2)*l.attempts() && g.cap > 0 {
		g.stride += g.step
		g.cap *= math.Exp(g.stride)
	}
	if g.cap > 4*float64(crest) {
		g.cap = 0
	}
}
