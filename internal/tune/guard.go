package tune

import "math"

const (
	// Past its mark, the logarithm of the cap rises by a stride in each lap, and the stride by firstStep.
	firstStep = 0.03

	// No more than mostLate of the attempts are taken to time out whatever the limit.
	mostLate = 0.8
)

// A guard caps the limit while a third of the attempts time out that usually would not, as TCP's window does
// after a loss. The wave cannot do that: it needs successes to compare, and a backend that goes on with abandoned
// work may have none to give. Fewer time-outs may be hosts that hang, or the tail of the run times.
type guard struct {
	cap          float64 // or 0 for none
	from         float64 // the cap just after the last cut
	mark         float64 // half of the limit at which the time-outs began, up to which the cap doubles
	stride, step float64
	relapsed     bool // whether a rise of the cap has brought them back

	recent traffic // since the last verdict, with time-outs as its refusals
	usual  float64 // the share that time out whatever the limit

	each     timing  // of the attempts since they were last late in the queue
	short    float64 // how long they took then, or 0
	quickest float64 // a mean time that successes surely exceed, or 0
	spoilt   bool    // whether any attempt has timed out
	last     lateness
}

// A lateness says whose fault it is that attempts time out.
type lateness int

const (
	inTime lateness = iota
	lateInBackend
	lateAnyway  // the cuts have not cured it, and the backend is not down
	lateInQueue // they had less time left than a success takes, so only a higher limit can help
)

// observe takes a lap, the limit during it and the highest that the search would set.
func (g *guard) observe(l lap, limit, crest int) lateness {
	l.timedOut -= l.drained // the tasks that a cut leaves running are the longest
	if l.attempts() == 0 {
		return inTime
	}
	g.relax(l, crest)
	memory := fewRefusals / ((1 - g.usual) * (1 - g.usual))
	g.recent.fade(min(memory/max(g.recent.attempts(), 1), 1))
	g.recent.add(traffic{accepted: l.served, refused: l.timedOut})
	g.each.add(timing{l.busy, l.attempts() + l.drained}, fewAttempts+float64(limit))
	seen := g.recent
	if seen.refused < memory/2 || seen.share() < (1+2*g.usual)/3 {
		if share := l.timedOut / l.attempts(); share < 1 || limit <= 1 {
			g.usual += (min(share, mostLate) - g.usual) * l.attempts() / (l.attempts() + runTimeMemory/2)
		}
		return inTime
	}
	g.recent = traffic{}
	switch verdict := g.blame(limit, l.bound > 0); {
	case verdict != lateInBackend:
		return verdict
	case g.cap > 0 && g.cap <= max(g.mark/4, 1) && seen.accepted >= 2:
		g.cap, g.usual = 0, min(seen.share(), mostLate)
		return lateAnyway
	}
	g.halve(min(float64(limit), l.running()))
	return lateInBackend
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
	rising := g.last == lateInQueue && each > math.Sqrt2*g.short && each < 3*g.quickest
	g.last = lateInBackend
	if queued && known && (rising || each < g.quickest && distance(each, g.short) > 0.2) {
		g.cap, g.each, g.short, g.last = 0, timing{}, each, lateInQueue
	}
	return g.last
}

// halve cuts the cap. Each time that its rise has brought the time-outs back, the next takes twice as long.
func (g *guard) halve(limit float64) {
	g.relapsed = g.cap > 0 && math.Round(g.cap) > math.Round(g.from)
	switch {
	case g.cap == 0:
		g.mark, g.step = limit/2, firstStep
	case g.relapsed:
		g.mark, g.step = limit/2, max(g.step/4, firstStep/256)
	}
	g.cap, g.stride = max(limit/2, 1), 0
	g.from = g.cap
}

// relax raises the cap after a lap with few time-outs, and drops it once it is far above the search.
func (g *guard) relax(l lap, crest int) {
	if g.cap > 0 && l.served > 0 && l.timedOut <= (1+4*g.usual)/5*l.attempts() {
		g.stride += g.step
		g.cap = max(g.cap*math.Exp(g.stride), min(2*g.cap, g.mark))
	}
	if g.cap > 4*float64(crest) {
		g.cap = 0
	}
}
