package tune

import (
	"math"
	"time"
)

const (
	// A level lasts for a step, so as to see how the backend answers an edge of the
	// wave. A reading of decisiveCount successes need not wait, while the knee is in doubt.
	decisiveCount   = 800
	decisiveSeconds = 0.1
	settledDoubt    = 0.3

	// The survey is the start of a pool's life, when it leaves the held level for probes. One
	// tells ten times as much about a gentle curve as the wave does, and that knowledge lasts.
	// The survey ends after surveySeconds under a backlog, or as many times surveyRate
	// successes, or once the curve has proved sharp. A pool with less than probeRate successes
	// a second would learn too little for what a probe costs.
	surveySeconds = 9
	surveyRate    = 1100
	surveyDoubt   = 0.1
	probeRate     = 600
	probeStride   = 1.8

	// crowded is the chance of other pools above which a pool behaves as one of a fleet.
	crowded = 0.3

	// A steady fleet looks much like one pool alone, and a pool that forgets it may double its way to
	// most of the backend. So for companySteps after it was sure of a fleet, it grows slowly. With slow tasks it
	// seldom is sure, so a suspicion holds it to waryGrowth.
	sureOfFleet   = 0.9
	companySteps  = 120
	companyGrowth = 1.12
	waryGrowth    = 1.35

	// A pool dips at each trough while there is a chance of dipAlways that its level is
	// a fifth too high, and at the scheduled ones for a chance of dipScheduled.
	dipAlways    = 0.15
	dipScheduled = 0.03

	// Readings of more than wildVariance leave a belief surer than it should be.
	wildVariance = 0.15 * 0.15

	// Up to fewTasks quick ones, one more is harmless however slow they have become.
	fewTasks = 8

	// topShare is how near to its upper bound the trough comes. What is left of the wave shows
	// when that bound has become too much.
	topShare = 0.94
)

// bounds are the least and the most that may run.
type bounds struct{ floor, top int }

// within returns the nearest level that b allows.
func (b bounds) within(level float64) float64 {
	return max(min(level, topShare*float64(b.top)), float64(b.floor))
}

// A search picks the level of the wave, which is the limit in its troughs.
type search struct {
	belief    belief
	inflation inflation

	held  float64 // the best guess
	level float64 // held, or a probe
	why   Reason  // for level
	part  float64 // of the usual swing, that the wave has

	survey   float64 // how many seconds of it are left
	doubt    float64
	company  int  // how many more steps it remembers a fleet
	lastDown bool // whether the last probe went down
}

// start forgets all that the search has believed. If near is set, the knee is most likely near level.
func (s *search) start(level float64, near bool, why Reason, b bounds) {
	s.belief.reset(b.within(level), near)
	s.doubt, s.part = 1, 1
	s.hold(level, why, b)
}

func (s *search) hold(level float64, why Reason, b bounds) {
	s.held = b.within(level)
	s.level, s.why = s.held, why
	s.belief.centre(s.held)
}

func (s *search) holding() Reason {
	if s.survey > 0 || s.doubt > settledDoubt {
		return Search
	}
	return Hold
}

// suspend follows a Sample in which a pace held the pool back, which leaves no readings. If the quota is lifted,
// the run time under it is all that can check the limit's rise.
func (s *search) suspend(runTime time.Duration) {
	s.survey, s.belief.recent, s.belief.shaken = 0, nil, false
	s.inflation.base = min(s.inflation.base, math.Log(harmlessRise*runTime.Seconds()))
}

// spend takes a Sample with a backlog from the survey. Uneven tasks get a longer one.
func (s *search) spend(sample Sample, dispersion float64) {
	s.survey -= max(sample.Elapsed.Seconds(), float64(sample.Succeeded)/surveyRate) / min(max(dispersion/2, 1), 1.6)
	if s.why == Slack {
		s.why = s.holding()
	}
}

// decisive reports whether the reading under way is enough to pick the next level by.
func (s *search) decisive(m *meter) bool {
	return s.why != Hold && m.sum.samples > 1 &&
		m.sum.successes >= decisiveCount*min(max(m.dispersion, 1), 4) && m.sum.seconds >= decisiveSeconds
}

// advance picks the next level, after the reading r.
func (s *search) advance(r reading, dispersion float64, b bounds) {
	s.followInflation(r)
	s.doubt = s.belief.doubt(b)
	s.company = max(s.company-1, 0)
	if s.belief.chance(shared) > sureOfFleet && s.belief.below(1.3*s.held) > crowded {
		s.company = companySteps
	}
	aim := min(s.toward(s.guess(r, dispersion), b), s.highest(quick(duration(r.runTime()))))
	if !r.bound {
		aim = min(aim, max(s.held, 1.05*r.running))
	}
	// A long move is as good as a probe.
	moved := distance(aim, s.held) > 0.4
	s.hold(aim, s.holding(), b)

	// Only a pool that is sure of a steep decline, and of being alone, may narrow the wave.
	if s.part = 1; s.belief.chance(narrow) > 0.9 {
		s.part = s.belief.mean(func(s *shape) float64 { return s.swing })
	}
	if s.doubt < surveyDoubt && s.belief.chance(gentle) < 0.05 {
		s.survey = 0
	}
	if s.survey <= 0 || moved || r.rate() < probeRate || s.company > 0 || s.belief.chance(shared) > crowded {
		return
	}
	if s.lastDown = !s.lastDown; s.lastDown {
		s.level, s.why = b.within(s.held/probeStride), ProbeDown
	} else if r.bound {
		s.level, s.why = b.within(s.held*probeStride), ProbeUp
	}
}

// highest returns the most that the next level may be.
func (s *search) highest(quick bool) float64 {
	growth, few := s.inflation.growth(), 2.0
	switch {
	case s.company > 0:
		growth = min(growth, companyGrowth)
	case !quick && s.belief.chance(shared) > crowded*2/3 && s.belief.below(s.held) > 0.12:
		growth = min(growth, waryGrowth)
	}
	if quick {
		few = fewTasks
	}
	return max(s.held*growth, min(s.held+1, few))
}

func (s *search) followInflation(r reading) {
	switch {
	case s.survey > 0 && s.held < fewTasks && quick(duration(r.runTime())):
		s.inflation = newInflation(math.Inf(1)) // so few tasks are often all quick ones
	case s.belief.shaken && s.survey <= 0:
		s.inflation.rebase(r)
	}
	s.belief.shaken = false
	if s.level == s.held && r.phase != dip && s.inflation.observe(r, s.belief.scatter) {
		s.belief.suspect(crowding)
	}
}

// guess returns the level to hold: the belief's median, unless that is small and the backend's
// speed wanders by more than a worker adds. There a worker too few can cost a third of the
// throughput, and two too many harm nobody, so doubt is settled upward.
func (s *search) guess(r reading, dispersion float64) float64 {
	median := s.belief.quantile(0.5)
	wander := min(max(dispersion*s.belief.scatter-2, 0)/3, 1)
	guess := median + wander*max(0, 4.8-0.4*median)
	if r.variance*s.belief.scatter > wildVariance {
		return guess
	}
	return min(guess, s.belief.quantile(0.97))
}

// toward returns level, or a doubling or halving toward it.
func (s *search) toward(level float64, b bounds) float64 {
	return b.within(min(max(level, s.held/2), 2*s.held))
}

// serve picks the level of a pool without a backlog. Work that waits gets the benefit of the doubt.
func (s *search) serve(waits bool, b bounds) {
	if aim := s.toward(min(s.belief.quantile(0.9), s.held*s.inflation.growth()), b); waits && aim > s.held {
		s.hold(aim, Demand, b)
	} else {
		s.hold(s.held, Slack, b)
	}
}

// phaseFor returns the phase to take when the clock shows p, and the backlog has lasted for so many
// half-periods. A burst of work should not have the bad luck to fall into a dip.
//
// The wave soon shows that a level is too low, but only slowly that it is too high, since a trough
// near the knee and one far above it look much alike. A dip tells them apart. In a fleet it does so
// only if most pools dip at once, so they all take the scheduled ones. If that shows overload,
// they all have cause to dip again.
func (s *search) phaseFor(p phase, halves float64) phase {
	switch {
	case p == crest:
		return crest
	case halves < 1:
		return trough
	}
	tooHigh := s.belief.below(0.8 * s.held)
	growing := s.belief.below(1.3*s.held) < 0.5
	fleet := s.belief.chance(shared) > crowded && s.belief.below(1.2*s.held) > 0.2
	if tooHigh > dipAlways && s.level == s.held && !growing || p == dip && halves > dipEvery && (tooHigh > dipScheduled || fleet) {
		return dip
	}
	return trough
}

// height returns the limit for a phase, before rounding.
func (s *search) height(p phase) float64 { return s.level * math.Pow(p.height(s.level), s.part) }

// distance returns how far apart two positive numbers are, in natural logarithms.
func distance(a, b float64) float64 { return math.Abs(math.Log(a / b)) }
