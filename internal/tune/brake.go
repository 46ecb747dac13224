package tune

import (
	"cmp"
	"math"
	"time"
)

// A brake lets go once it has held nothing back for looseTime, or the pool has been idle for staleBrake. If it
// lets go because it did no good, a flood within watchTime brings it back.
const (
	looseTime  = 10 * time.Second
	staleBrake = 2 * time.Minute
	watchTime  = 2 * time.Second
)

// A brake holds a pool back from a backend that refuses calls.
//
// It comes on when errors are more than usual (onset.go). After a flood it first takes the backend to count calls
// in flight, and caps them (capping.go). No limit can keep to a quota, as a refusal is quick and its worker takes
// the next task. So if the cap fails, it paces starts (pacing.go). Under either, starts all but stop while
// every call is refused (shutter.go). It lets go once it holds nothing back, or does no good (trial.go).
type brake struct {
	throttled, plain onset
	serving          int     // tasks that ran at the previous Sample, and were not about to be refused
	rate, best       float64 // at which calls are accepted, and the highest of late

	grip                 // while it is on
	failed grip          // that failed its trial,
	watch  time.Duration // and for how much longer a flood would bring it back
}

// A grip is the state of a brake that is on.
type grip struct {
	on      bool
	byPlain bool // whether plain errors count as refusals
	window  traffic
	capping capping
	pacing  pacing
	shutter shutter
	trial   trial
	loose   time.Duration // for how long it has held nothing back
}

func newBrake() brake {
	return brake{plain: onset{plain: true, first: true}}
}

// onset returns the one for the errors that the brake is on for.
func (b *brake) onset() *onset {
	if b.byPlain {
		return &b.plain
	}
	return &b.throttled
}

// shut reports whether the backend refuses every call. Plain errors in a row may be a run of bad input.
func (b *brake) shut() bool { return !b.byPlain && b.shutter.shut() }

// pace returns the most starts a second, or 0 for any number.
func (b *brake) pace(runTime time.Duration) float64 {
	pace := b.pacing.pace
	if b.capping.limit > 0 {
		pace = b.capping.pace(runTime)
	}
	if b.shut() {
		return min(cmp.Or(pace, maxLimit), b.shutter.pace())
	}
	return pace
}

// observe takes a Sample, in which the number running grew by the given number, and the limit during it.
func (b *brake) observe(s Sample, grown, limit int, runTime time.Duration) {
	if served := b.followRate(s, runTime); b.pacing.pace > 0 && b.capping.limit == 0 {
		grown = served
	}
	t, plain := trafficOf(s, grown)
	tick := s.Clock/time.Second != (s.Clock-s.Elapsed)/time.Second
	if !b.on {
		b.engage(s, t, plain, tick)
		return
	}

	if b.byPlain && s.Throttled > s.Failed {
		b.byPlain, b.window = false, traffic{}
	}
	if b.byPlain {
		t = plain
	}
	if limit != b.capping.limit {
		t.bound = 0 // it was not the brake's limit
	}
	b.loose = max(b.loose+t.elapsed-4*(t.paced+t.bound), 0)
	if t.refused > 0 && b.onset().usual < throttledOnset/2 {
		b.loose = 0
	}
	b.shutter.urgent = b.shutter.urgent || s.Urgent
	b.shutter.observe(t)
	spell := b.shutter.spell
	switch {
	case b.loose > max(looseTime, 10*runTime), b.byPlain && spell.refused >= fewAttempts && spell.elapsed > max(looseTime/3, 10*runTime):
		b.release(0)
	case b.capping.limit > 0:
		if !b.capping.steer(t, s.Running, b.best*runTime.Seconds()) && b.pacing.pace == 0 {
			b.pacing.guess(b.best)
		}
	case b.shut() && spell.elapsed > time.Second:
		b.window, b.trial = traffic{}, trial{fall: b.trial.fall} // these refusals say nothing of the pace
	default:
		b.window.add(t)
		if b.window.whole(tick) && b.window.attempts() >= 2 {
			b.steer()
		}
	}
}

// followRate keeps the rates from before the backend shut, if it has. It returns by how many the calls in
// service have grown, which leaves out the workers that spin on refusals.
func (b *brake) followRate(s Sample, runTime time.Duration) (grown int) {
	before := b.serving
	if s.Throttled+s.Failed <= s.Succeeded || s.Running < before {
		b.serving = s.Running
	}
	if !b.shut() {
		weight := -math.Expm1(-s.Elapsed.Seconds() / max(runTime, time.Second/2).Seconds())
		b.rate += weight * ((float64(s.Succeeded)+float64(b.serving-before))/s.Elapsed.Seconds() - b.rate)
		b.best = max(b.rate, b.best*(1-weight/8))
	}
	return b.serving - before
}

// engage brings the brake on if either kind of error calls for it.
func (b *brake) engage(s Sample, throttled, plain traffic, tick bool) {
	b.watch = max(b.watch-throttled.elapsed, 0)
	seen, ok := b.throttled.observe(throttled, tick, b.watch > 0)
	if !ok {
		seen, ok = b.plain.observe(plain, tick, b.watch > 0)
		b.byPlain = ok
	}
	b.on, b.trial.fall = ok, floodFall
	switch {
	case !ok:
		return
	case b.watch > 0:
		b.pacing.guess(b.failed.pacing.pace)
		b.trial.fall, b.capping = b.failed.trial.fall, b.failed.capping
		if b.trial.fall == floodFall { // other pools may hold the backend with caps
			b.capping.try(s.Running - 1)
		}
	case seen.share() > floodShare:
		b.capping.try(s.Running - 1)
	default:
		b.pacing.guess(seen.rate())
		b.trial.fall = mildFall
	}
}

// steer ends a window under the pace. A quota may come on top of usual errors, which are let pass for a while if they are few.
func (b *brake) steer() {
	seen, o := b.window, b.onset()
	b.window = traffic{}
	b.capping.consider(seen)
	if throttledOnset/2 < o.usual && o.usual < floodShare/2 && !seen.exceeds(o.usual, 0) {
		b.pacing.rise = min(b.pacing.rise, quickRise)
		seen.accepted, seen.refused = seen.attempts(), 0
	}
	o.usual *= 0.9
	b.pacing.steer(seen)
	if b.trial.futile(seen, b.pacing.pace, o) {
		b.failed, b.watch = b.grip, watchTime
		b.release(min(b.trial.since.share(), o.margin()+2*floodShare, mostUsual))
	}
}

// release turns the brake off, and takes that share of its errors for usual.
func (b *brake) release(usual float64) {
	if b.on {
		o := b.onset()
		*o, b.grip = onset{plain: o.plain, usual: usual}, grip{}
	}
}

// holding reports whether the pace, and not the limit, has lately been what holds tasks back.
func (b *brake) holding(runTime time.Duration) bool {
	return b.on && b.capping.limit == 0 && b.loose <= 3*runTime
}

// answers reports whether most attempts end in plain errors that the load does not cause. Then they are
// what the backend serves, and the few successes are too rough a measure of it.
func (b *brake) answers() bool { return b.plain.usual > plainOnset && b.watch == 0 }

// interval returns next, or less if the brake wants a Sample sooner after clock. A refused worker spins until then.
func (b *brake) interval(next, clock, runTime time.Duration) time.Duration {
	switch pace := b.pace(runTime); {
	case !b.on && b.watch > 0:
		return min(next, watchTime-b.watch)
	case !b.on && b.plain.window.refused == 0:
		return next
	case b.capping.limit > 0:
		next = min(next, b.capping.since.elapsed/2)
	case pace > 0:
		next = min(next, duration(fewAttempts/2/pace))
	}
	return min(next, calmInterval, time.Second-clock%time.Second)
}
