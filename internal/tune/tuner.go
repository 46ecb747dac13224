package tune

import (
	"cmp"
	"math"
	"time"
)

const (
	// A reading from the start of a burst can be compared only with earlier bursts, and
	// the backend's speed may have changed by about burstDrift since.
	burstDrift = 0.1

	// maxLimit keeps arithmetic on limits within a 32-bit int.
	maxLimit = 1 << 29

	// minInterval is about the shortest that a busy runtime's timers honour.
	// calmInterval is how far sampling backs off without a backlog, and so how
	// soon a new one is noticed.
	minInterval  = 5 * time.Millisecond
	calmInterval = 100 * time.Millisecond
)

// A Tuner chooses the limit and the pace of one pool. It is not safe for concurrent use.
type Tuner struct {
	floor, ceiling int

	demand demand
	meter  meter
	lap    lap
	ramp   ramp
	search search
	guard  guard
	brake  brake
	stall  stall

	clock   time.Duration // at the previous Sample
	running int           // likewise
	wave    wave
	phase   phase           // that the pool is in
	limit   int             // the wave's height there, rounded
	owed    [phases]float64 // what rounding has taken from each phase
	last    reading         // of this step, if it has successes

	decision Decision
}

// New returns a Tuner with the bounds that [Tuner.SetBounds] describes.
func New(floor, ceiling int) *Tuner {
	t := &Tuner{brake: newBrake(), decision: Decision{Next: minInterval}}
	t.floor, t.ceiling = validBounds(floor, ceiling)
	t.begin(t.floor)
	t.publish()
	return t
}

// begin starts the ramp from limit, with nothing measured.
func (t *Tuner) begin(limit int) {
	t.limit = limit
	t.meter, t.lap, t.ramp, t.guard = newMeter(), lap{}, ramp{}, guard{}
	t.search.survey, t.search.inflation = surveySeconds, newInflation(math.Inf(1))
	t.search.start(float64(t.limit), false, Start, t.bounds())
}

// Decision returns the decision in force.
func (t *Tuner) Decision() Decision { return t.decision }

// SetBounds keeps the limit within floor and ceiling from now on, and returns
// the decision in force under them. Neither is taken as less than 1, and the
// ceiling wins a conflict. Repeating the same bounds changes nothing.
func (t *Tuner) SetBounds(floor, ceiling int) Decision {
	floor, ceiling = validBounds(floor, ceiling)
	if floor != t.floor || ceiling != t.ceiling {
		t.floor, t.ceiling = floor, ceiling
		t.search.hold(t.search.held, Bounds, t.bounds())
		t.limit = t.clamp(t.limit)
		t.publish()
	}
	return t.decision
}

func validBounds(floor, ceiling int) (lo, hi int) {
	hi = min(max(ceiling, 1), maxLimit)
	return min(max(floor, 1), hi), hi
}

// Step takes a Sample and returns what the pool should do until the next.
func (t *Tuner) Step(s Sample) Decision {
	if s.Elapsed <= 0 {
		return t.decision
	}
	s = countRejected(s, t.decision)
	s.Clock = max(s.Clock, 0)
	t.decision.Throughput = float64(s.Succeeded) / s.Elapsed.Seconds()
	s = t.steerBrake(s)
	t.meter.time(s)
	t.stall.observe(s, t.decision.Limit, t.meter.runTime)
	if t.demand.loop.observe(s, t.limit, t.crest()) {
		t.limit = t.crest()
	}
	t.demand.observe(s, t.limit, &t.brake, t.meter.runTime)
	t.followLap(s)

	if t.ramp.over && t.demand.backlog {
		t.measure(s)
	} else if waits, due := t.demand.review(s, t.decision, t.meter.runTime); due && t.ramp.over {
		t.search.serve(waits, t.bounds())
		t.meter.sum, t.limit = tally{}, t.crest()
	}

	t.clock, t.running = s.Clock, s.Running
	t.publish()
	t.decision.Next = max(t.interval(), minInterval)
	t.decision.Reserve = reserveRuns * t.meter.runTime
	return t.decision
}

// measure handles a Sample with a backlog. It ends a reading with each quarter of the wave, and
// picks a new level with each step.
func (t *Tuner) measure(s Sample) {
	t.wave.shorten(t.meter.runTime)
	w := t.wave
	switch {
	case s.Resumed:
		t.meter.changed = 0 // the first tasks are still on their way through the backend
	case t.stall.outage():
		// Calls that hung take places under the limit, and would pass for a backend with more to give.
	case !w.blurred(s.Clock - s.Elapsed/2):
		t.meter.add(s, w)
	}
	t.search.spend(s, t.meter.dispersion)

	early := t.search.decisive(&t.meter)
	if !early && w.quarter(s.Clock) == w.quarter(t.clock) {
		return
	}
	if r, ok := t.meter.read(); ok {
		r.level, r.phase = t.search.level, t.phase
		if t.search.survey <= 0 && (s.Resumed || t.demand.spell < w.half/2) {
			r.variance += burstDrift * burstDrift
		}
		t.search.belief.learn(r)
		t.last = r
	}
	if (early || w.step(s.Clock) != w.step(t.clock)) && t.last.successes > 0 {
		t.search.advance(t.last, t.meter.dispersion, t.bounds())
		t.last = reading{}
		t.wave.fit(t.meter.runTime)
	}

	// A fraction is carried to the next quarter in the same phase, so that a fleet of small
	// pools has the right sum.
	t.phase = t.search.phaseFor(t.wave.phase(s.Clock), t.demand.spell.Seconds()/t.wave.half.Seconds())
	height := min(t.search.height(t.phase), float64(t.ceiling)) + t.owed[t.phase]
	whole := int(height + 0.5)
	t.limit, t.owed[t.phase] = t.clamp(whole), height-float64(whole)
}

// publish puts the wave's limit in force, unless the guard, the brake or a stall overrides it.
func (t *Tuner) publish() {
	d := &t.decision
	before := d.Limit
	d.Limit, d.Pace, d.Reason = t.limit, t.brake.pace(t.meter.runTime), t.search.why
	if most := t.clamp(int(t.guard.cap + 0.5)); t.guard.cap > 0 && most < d.Limit {
		d.Limit, d.Reason = most, Failing
	}
	if t.brake.on {
		d.Limit, d.Reason = t.clamp(min(d.Limit, cmp.Or(t.brake.capping.limit, maxLimit))), Throttled
	}
	if st := &t.stall; st.limit > 0 && (st.limit >= d.Limit || st.reason == Failing) {
		d.Limit, d.Reason = t.clamp(st.limit), st.reason
	}
	t.meter.limitChanged(before, d.Limit)
}

// interval returns when to take the next Sample.
func (t *Tuner) interval() time.Duration {
	next := calmInterval
	switch {
	case !t.ramp.over && (t.demand.backlog || t.lap.bound > 0):
		next = min(max(t.meter.runTime, t.lap.elapsed/2)/6, time.Second)
	case t.demand.backlog:
		next = min(t.wave.half/10, max(time.Second, 5*t.meter.runTime))
		if t.search.why != Hold && t.meter.runTime > 0 {
			next = min(next, max(t.meter.runTime/2, 25*time.Millisecond), time.Second/2)
		}
		if left := t.meter.unsettled(t.wave); left > 0 && !t.wave.blurred(t.clock+left) {
			next = min(next, left)
		}
		// Better one long Sample than a short one after it.
		if mark := t.wave.next(t.clock); mark < next+next/3 {
			next = mark
		}
	}
	// A Sample that spans the start or the end of a backlog is wasted, so look
	// often just after either, in case the next comes as soon.
	return min(t.brake.interval(next, t.clock, t.meter.runTime), t.demand.spell/2)
}

// bounds returns those of the search. The number of callers in a closed loop is a ceiling of its own.
func (t *Tuner) bounds() bounds {
	if t.demand.loop.within(t.crest()) {
		return bounds{t.floor, t.clamp(t.demand.loop.callers)}
	}
	return bounds{t.floor, t.ceiling}
}

// crest returns the highest limit of the wave.
func (t *Tuner) crest() int {
	if !t.ramp.over {
		return t.limit
	}
	return t.clamp(int(t.search.height(crest) + 0.99))
}

func (t *Tuner) clamp(n int) int { return min(max(n, t.floor), t.ceiling) }
