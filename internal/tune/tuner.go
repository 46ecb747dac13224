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
	// calmInterval is how far sampling backs off without a backlog, and so how
	// soon a new one is noticed.
	minInterval  = 5 * time.Millisecond
	calmInterval = 100 * time.Millisecond
)

// A Tuner chooses the limit of one pool. It is not safe for concurrent use.
type Tuner struct {
	floor, ceiling int

	belief belief
	meter  meter
	stall  stall
	loop   loop

	held     int     // the best guess, to which every probe returns
	level    int     // the limit being measured: held, or a probe
	why      Reason  // for level
	stride   float64 // how far a probe may go
	survey   float64 // the share of the survey that is left
	probes   int     // how many there have been
	free     bool    // whether the last probe was part of the survey
	lastDown bool    // whether the last probe went down

	queued     bool          // whether the queue was long at the previous Sample
	backlog    bool          // whether that Sample had a backlog
	spell      time.Duration // for how long that has been so, or not
	slack      time.Duration // time without a backlog, less time with one, since the last review
	slackBound time.Duration // the part of slack in which the limit bound

	decision Decision
}

// New returns a Tuner with the bounds that [Tuner.SetBounds] describes.
func New(floor, ceiling int) *Tuner {
	t := &Tuner{meter: newMeter(), decision: Decision{Next: minInterval}}
	t.floor, t.ceiling = bounds(floor, ceiling)
	t.restart(t.clamp(firstLimit), Start)
	t.publish()
	return t
}

// Decision returns the decision in force.
func (t *Tuner) Decision() Decision { return t.decision }

// SetBounds keeps the limit within floor and ceiling from now on, and returns
// the decision in force under them. Neither is taken as less than 1, and the
// ceiling wins a conflict. Repeating the same bounds changes nothing.
func (t *Tuner) SetBounds(floor, ceiling int) Decision {
	floor, ceiling = bounds(floor, ceiling)
	if floor != t.floor || ceiling != t.ceiling {
		t.floor, t.ceiling = floor, ceiling
		t.hold(t.clamp(t.held), Bounds, 0)
		t.publish()
	}
	return t.decision
}

func bounds(floor, ceiling int) (lo, hi int) {
	hi = min(max(ceiling, 1), maxLimit)
	return min(max(floor, 1), hi), hi
}

// Step takes a Sample and returns what the pool should do until the next.
func (t *Tuner) Step(s Sample) Decision {
	if s.Elapsed <= 0 {
		return t.decision
	}
	t.followLoop(s)
	backlog := t.track(s)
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
	// A Sample that spans the start or the end of a backlog is wasted, so look
	// often just after either, in case the next comes as soon.
	next := calmInterval
	if backlog {
		next = min(t.meter.interval(s), patience/2)
	}
	t.decision.Next = max(min(next, t.spell/2), minInterval)
	t.decision.Throughput = float64(s.Succeeded) / s.Elapsed.Seconds()
	return t.decision
}

// followLoop gives up a probe that has made arrivals pile up.
func (t *Tuner) followLoop(s Sample) {
	squeezed := t.loop.within(t.held) && t.level < t.loop.callers
	if grew := t.loop.observe(s); grew && squeezed {
		t.loop.mistakes++
		t.hold(t.held, Slack, 0)
	}
}

// track keeps the account of backlog and slack, and reports which s shows.
func (t *Tuner) track(s Sample) (backlog bool) {
	// A long queue at both ends counts as a backlog even if the limit did not
	// bind: short of CPU, the scheduler is slow to start what it may. So
	// does a closed loop, whose backlog is in the backend.
	queued := s.Queued >= s.Running && s.Running > 0
	backlog = s.Bound >= s.Elapsed-s.Elapsed/10 || queued && t.queued && !s.Resumed || t.loop.within(t.level)
	t.queued = queued
	if backlog != t.backlog {
		t.backlog, t.spell = backlog, 0
	}
	t.spell = min(t.spell+s.Elapsed, time.Hour)
	if backlog {
		t.slack, t.slackBound = max(t.slack-s.Elapsed, 0), max(t.slackBound-s.Elapsed, 0)
		t.survey -= max(s.Elapsed.Seconds()/surveySeconds, float64(s.Succeeded)/surveyTasks)
	}
	return backlog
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
	// A closed loop is a ceiling on what can run.
	top, looped := t.ceiling, t.loop.within(max(t.held, t.level))
	if looped {
		top = t.clamp(t.loop.callers)
	}
	doubt := t.belief.doubt(t.floor, top)
	t.stride = min(max(strideDoubts*doubt, minStride), maxStride)
	if doubt < surveyDoubt {
		t.survey = 0
	}

	aim := t.aim(t.guess())
	switch {
	case looped:
		aim = min(aim, max(t.held, top))
	case !r.bound:
		aim = min(aim, t.held)
	}
	switch {
	case t.level != t.held && ok && !t.free:
		// A loss steeper than the step was not the probe's doing. The budget
		// grows with the doubt, as does the loss from sitting in the wrong place.
		loss := min(1-r.rate/before.rate, distance(r.running, before.running))
		haste := t.stride / minStride
		t.hold(aim, t.holding(), r.seconds*loss/(probeBudget*haste*haste))
	case t.level != t.held || distance(float64(aim), float64(t.held)) > t.stride*2/3:
		// A long move is as good as a probe.
		t.hold(aim, t.holding(), 0)
	default:
		t.probe(r.bound)
	}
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
	switch aim := t.aim(t.belief.quantile(0.9)); {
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

// guess returns the limit to hold: the belief's median, unless that is small. There a
// worker too few can cost a third of the throughput, and two too many harm nobody, so
// doubt is settled upward. The allowance fades out by 8, where two are a quarter.
func (t *Tuner) guess() float64 {
	median := t.belief.quantile(0.5)
	return min(t.belief.quantile(0.9), median+max(0, 3-3*median/8))
}

// aim returns the limit nearest to x, or a doubling toward it.
func (t *Tuner) aim(x float64) int {
	// Rounding leans up, as a worker too few costs more than one too many.
	aim := int(min(x+0.7, maxLimit))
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
