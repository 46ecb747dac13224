package tune

import "math"

// This file gives each Sample to the rules around the wave, and applies what they say.

// steerBrake returns s as the rest of the tuner should see it.
func (t *Tuner) steerBrake(s Sample) Sample {
	b, answers := &t.brake, t.brake.answers()
	if b.on && s.Resumed && s.Clock-s.Elapsed-t.clock > staleBrake {
		b.release(0)
		t.hurry(t.limit) // the level was for the quota too
	}
	capped := 0 < b.capping.limit && b.capping.limit < t.limit
	b.observe(s, s.Running-t.running, t.decision.Limit, t.meter.runTime)
	if capped || s.Throttled > s.Succeeded {
		s.Bound, s.Queued = 0, 0 // the wait was for the cap or for refused workers, and says nothing of the level
	}
	switch {
	case b.answers() && !answers:
		t.begin(t.limit) // its times were for each success
	case answers && !b.answers() && b.on:
		t.begin(t.floor) // it has taken refusals for throughput
	}
	if b.holding(t.meter.runTime) && t.meter.timed >= fewAttempts {
		t.search.suspend(t.meter.runTime)
	}
	if b.answers() {
		s.Succeeded, s.Failed = s.Succeeded+s.Failed, 0
	}
	return s
}

// followLap adds s to the lap. A whole one goes to the guard, and then to the ramp.
func (t *Tuner) followLap(s Sample) {
	t.ramp.urgent = t.ramp.urgent || s.Urgent || s.Rejected > 0
	t.lap.add(s, s.Running-t.running, t.decision.Limit)
	l, limit, level := t.lap, t.decision.Limit, t.search.held
	t.guard.time(s, &t.meter)
	switch {
	case t.stall.deserted():
		t.hurry(2 * limit)
		return
	case s.Urgent && !t.ramp.over && t.ramp.base.ends == 0 && t.limit < min(urgentLevel, t.ceiling) && t.guard.cap == 0:
		t.hurry(urgentLevel)
		return
	case !l.whole(limit) || t.ramp.holds(l, s, t.limit, t.meter.runTime):
		return
	}
	t.lap = lap{}
	switch late := t.guard.observe(l, limit, t.crest()); {
	case late == lateInQueue, late == lateAnyway:
		t.hurry(2 * max(int(level), limit))
	case late == lateInBackend && t.demand.served > 0 && !t.guard.relapsed:
		return // the level has done well, so this is more likely an outage
	case late == lateInBackend && (t.ramp.over || t.ramp.base.ends == 0):
		t.search.start(min(level, t.guard.cap), true, Failing, t.bounds())
	case late == lateInBackend:
		t.endRamp(min(level, t.guard.cap), true, Failing)
	case l.served == 0 || t.guard.cap > 0:
		return
	case t.ramp.over && !t.brake.on && t.demand.fallsShort(l):
		t.hurry(limit)
	case t.ramp.over:
		return
	default:
		next, knee := t.ramp.next(l, level, t.demand.backlog, t.meter.runTime)
		t.search.hold(next, Search, t.bounds())
		if atTop := next > level && t.search.held == level; t.ramp.over || atTop && t.demand.backlog {
			t.endRamp(next, knee, Search)
		}
	}
	t.takeLevel()
}

// takeLevel makes the level that the search holds the limit.
func (t *Tuner) takeLevel() { t.limit = t.clamp(int(t.search.held + 0.5)) }

// hurry starts the ramp again from limit, at full speed. What it had measured no longer holds.
func (t *Tuner) hurry(limit int) {
	t.lap, t.ramp, t.stall = lap{}, ramp{urgent: true}, stall{timeOut: t.stall.timeOut}
	t.search.inflation = newInflation(math.Inf(1))
	t.search.start(float64(limit), false, Demand, t.bounds())
	t.takeLevel()
}

// endRamp gives the pool to the search, with what the ramp has seen of a knee. An urgent ramp is too quick
// to have seen the longest tasks.
func (t *Tuner) endRamp(level float64, knee bool, why Reason) {
	t.ramp.over, t.stall.watch, t.wave = true, 0, wave{half: halfFor(t.meter.runTime)}
	t.search.start(level, knee, why, t.bounds())
	if knee && !t.ramp.urgent {
		t.search.inflation = newInflation(t.ramp.most + allowedRise)
	}
}
