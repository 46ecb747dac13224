package tune

import (
	"math"
	"time"
)

const (
	// firstLimit is few enough to harm no backend, and saves two doublings.
	firstLimit = 4

	// maxLimit keeps arithmetic on limits within a 32-bit int.
	maxLimit = 1 << 29

	// A stride is a distance between limits, in natural logarithms. The least
	// reaches well back across a sharp knee from the held limit. The most is a
	// doubling, which also bounds each move of the held limit, so that a wrong
	// belief cannot flood a backend. In between, the stride is strideDoubts
	// standard deviations of the belief: enough to straddle the knee.
	minStride    = 0.2
	maxStride    = math.Ln2
	strideDoubts = 3

	// probeBudget is the share of throughput that a settled tuner spends on a
	// probe and the rest after it: half of the 5% by which the knee is defined.
	probeBudget = 0.025

	// The survey is the start of a pool's life, when probes are chosen for what
	// they teach whatever they cost. A doubling tells ten times as much about a
	// gentle curve as the least stride, and that knowledge lasts. The survey
	// ends after surveySeconds under a backlog, or surveyTasks successes, which
	// place such a knee to within a few percent, or once the doubt is too small
	// to matter, as it soon is at a sharp knee or a bound.
	surveySeconds = 9
	surveyTasks   = 9000
	surveyDoubt   = 0.02

	// tolerableWait is the share of time for which work may wait on the limit
	// in a pool without a backlog. It keeps the 99th percentile of waits short.
	tolerableWait = 0.02

	// minInterval is about the shortest that a busy runtime's timers honour.
	// calmInterval is how far sampling backs off while the limit does not bind,
	// and so how soon a new backlog is noticed.
	minInterval  = 5 * time.Millisecond
	calmInterval = 100 * time.Millisecond
)

// A Tuner chooses the limit of one pool. It is not safe for concurrent use.
type Tuner struct {
	floor, ceiling int

	belief belief
	meter  meter
	stall  stall

	held     int     // the best guess, to which every probe returns
	level    int     // the limit being measured: held, or a probe
	why      Reason  // for level
	stride   float64 // how far a probe may go
	survey   float64 // the share of the survey that is left
	probes   int     // how many there have been
	lastDown bool    // whether the last probe went down

	queued     bool          // whether the queue was long at the previous Sample
	calm       time.Duration // since the limit last bound
	slack      time.Duration // without a backlog, since the last reading or review
	slackBound time.Duration // the part of slack in which the limit bound

	decision Decision
}

// New returns a Tuner with the bounds that [Tuner.SetBounds] describes.
func New(floor, ceiling int) *Tuner {
	t := &Tuner{held: firstLimit, meter: newMeter(), decision: Decision{Next: minInterval}}
	t.belief.reset(firstLimit)
	t.SetBounds(floor, ceiling)
	t.restart(t.held, Start)
	t.publish()
	return t
}

// Decision returns the decision in force.
func (t *Tuner) Decision() Decision { return t.decision }

// SetBounds keeps the limit within floor and ceiling from now on, and returns
// the decision in force under them. Neither is taken as less than 1, and the
// ceiling wins a conflict. Repeating the same bounds changes nothing.
func (t *Tuner) SetBounds(floor, ceiling int) Decision {
	ceiling = min(max(ceiling, 1), maxLimit)
	floor = min(max(floor, 1), ceiling)
	if floor != t.floor || ceiling != t.ceiling {
		t.floor, t.ceiling = floor, ceiling
		t.hold(t.clamp(t.held), Bounds, 0)
		t.publish()
	}
	return t.decision
}

// Step takes a Sample and returns what the pool should do until the next.
func (t *Tuner) Step(s Sample) Decision {
	if s.Elapsed <= 0 {
		return t.decision
	}
	// A long queue at both ends counts as a backlog even if the limit did not
	// bind: short of CPU, the scheduler is slow to start what it may.
	queued := s.Queued >= s.Running && s.Running > 0
	backlog := s.Bound >= s.Elapsed-s.Elapsed/10 || queued && t.queued && !s.Resumed
	t.queued = queued
	t.calm = min(t.calm+s.Elapsed, calmInterval)
	if backlog || s.Bound > 0 {
		t.calm = 0
		t.survey -= max(s.Elapsed.Seconds()/surveySeconds, float64(s.Succeeded)/surveyTasks)
	}

	patience := patience(t.meter.runTime)
	switch health := t.stall.observe(s, patience); {
	case health == stuck:
		t.stall.raise(t.clamp(2*t.decision.Limit), patience)
		t.belief.interrupt()
		t.hold(t.held, t.holding(), 0)
	case health == failing:
		t.restart(t.clamp(t.held/2), Failing)
	case !backlog:
		t.review(s)
	case s.Resumed:
		// The first tasks were still on their way through the backend.
	case t.meter.add(s, t.decision.Limit):
		t.advance(t.meter.read())
	case t.why == Slack:
		t.why = t.holding()
	}

	t.publish()
	t.decision.Next = max(min(t.meter.interval(s), patience/2), t.calm, minInterval)
	t.decision.Throughput = float64(s.Succeeded) / s.Elapsed.Seconds()
	return t.decision
}

// publish puts the level in force, unless a stall overrides it.
func (t *Tuner) publish() {
	t.decision.Limit, t.decision.Reason = t.level, t.why
	if t.stall.limit >= t.level {
		t.decision.Limit, t.decision.Reason = t.clamp(t.stall.limit), Stalled
	}
}

// advance learns from the reading of a level, and picks the next level.
func (t *Tuner) advance(r reading) {
	if r.upset {
		t.belief.shake()
	}
	before, ok := t.belief.latest()
	t.belief.learn(r)
	doubt := t.belief.doubt(t.floor, t.ceiling)
	t.stride = min(max(strideDoubts*doubt, minStride), maxStride)
	t.slack, t.slackBound = 0, 0
	if doubt < surveyDoubt {
		t.survey = 0
	}

	aim := t.aim(0.5)
	if !r.bound {
		aim = min(aim, t.held)
	}
	switch {
	case t.level != t.held && ok && t.survey <= 0:
		// A loss steeper than the step was not the probe's doing. The budget
		// grows with the doubt, as does the loss from sitting in the wrong place.
		loss := min(1-r.rate/before.rate, 2*distance(r.running, before.running))
		haste := t.stride / minStride
		t.hold(aim, t.holding(), r.seconds*loss/(probeBudget*haste*haste))
	case t.level != t.held || distance(float64(aim), float64(t.held)) > t.stride*2/3:
		// A long move is as good as a probe.
		t.hold(aim, t.holding(), 0)
	default:
		t.probe(r.bound)
	}
}

// probe leaves the held limit. A settled tuner looks up and down by turns, as
// the knee may move either way; one in doubt goes where it will learn the most.
func (t *Tuner) probe(mayRise bool) {
	// Doublings alone can pass a corner off as a hump, so even in the survey
	// every third probe stays close.
	t.probes++
	bold := t.survey > 0 && t.probes%3 != 0
	up, upValue := t.bestProbe(+1, bold)
	down, downValue := t.bestProbe(-1, bold)
	rise := t.lastDown
	if t.stride > minStride && max(upValue, downValue) > 2*min(upValue, downValue) {
		rise = upValue > downValue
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
	held := float64(t.held)
	level, value = t.held, -1
	for _, stride := range [...]float64{minStride, 0.28, 0.38, 0.52, maxStride} {
		if stride > 1.15*t.stride && !bold {
			break
		}
		step := math.Round(math.Abs(held*math.Exp(float64(direction)*stride) - held))
		n := t.clamp(t.held + direction*max(1, int(step)))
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

// review handles a Sample without a backlog, once there have been enough of
// them to rule out a gap between two batches.
func (t *Tuner) review(s Sample) {
	t.slack += s.Elapsed
	t.slackBound += s.Bound
	if t.slack < max(2*calmInterval, 4*t.meter.runTime) {
		return
	}
	waits := t.slackBound.Seconds() > tolerableWait*t.slack.Seconds()
	t.slack, t.slackBound = 0, 0
	// Work that waits gets the benefit of the doubt.
	switch aim := t.aim(0.9); {
	case t.level != t.held:
		t.hold(t.held, Slack, 0)
	case waits && aim > t.held:
		t.hold(aim, Demand, 0)
	default:
		t.why = Slack
	}
}

// restart forgets where the knee was, and searches from limit.
func (t *Tuner) restart(limit int, why Reason) {
	t.belief.reset(limit)
	t.stride, t.survey = maxStride, 1
	t.hold(limit, why, 0)
}

// hold makes limit the held one, and stays there for at least rest seconds.
func (t *Tuner) hold(limit int, why Reason, rest float64) {
	t.held = limit
	t.belief.centre(limit)
	t.measure(limit, why, rest)
}

func (t *Tuner) measure(level int, why Reason, rest float64) {
	t.level, t.why = level, why
	// Among small limits, one worker is more than a stride.
	one := math.Log1p(1 / float64(min(level, t.held)))
	t.meter.begin(max(t.stride, one), rest)
}

// aim returns the limit at a quantile of the belief, or a doubling toward it.
func (t *Tuner) aim(q float64) int {
	// Rounding leans up, as a worker too few costs more than one too many.
	aim := int(min(t.belief.quantile(q)+0.7, maxLimit))
	return t.clamp(min(max(aim, t.held/2), 2*t.held))
}

func (t *Tuner) holding() Reason {
	if t.survey > 0 || t.stride > 2*minStride {
		return Search
	}
	return Hold
}

func (t *Tuner) clamp(n int) int { return min(max(n, t.floor), t.ceiling) }

// distance returns how far apart two positive numbers are, in natural logarithms.
func distance(a, b float64) float64 { return math.Abs(math.Log(a / b)) }
