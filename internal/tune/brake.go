package tune

import "time"

// A brake lets go once it has held nothing back for looseTime, or the pool has been idle for
// staleBrake. If plain errors brought it on, it also does after dryTime without a success: they
// may be a run of bad input, or deadlines that pass in the queue, and a pace would draw out both.
const (
	looseTime  = 10 * time.Second
	staleBrake = 2 * time.Minute
	dryTime    = 3 * time.Second
)

// A brake holds a pool back from a backend that refuses calls.
//
// No limit can keep to a quota, as a refusal is quick and its worker takes the next task. So the
// brake paces starts. It comes on when errors are many (onset.go), and then cuts the pace after each
// window with refusals and raises it after each without (pacing.go). Now and then it tries a limit
// instead (capping.go). It lets go once it holds nothing back, or does no good (trial.go).
type brake struct {
	throttled, plain onset
	second, last     traffic // the clock's present second, and the one before
	running          int     // at the previous Sample

	// While the brake is on:
	byPlain bool // whether plain errors count as refusals
	window  traffic
	pacing  pacing
	capping capping
	trial   trial
	dry     traffic       // since the last success
	loose   time.Duration // for how long it has held nothing back
}

func newBrake() brake { return brake{plain: onset{plain: true}} }

// pace returns the most starts a second, or 0 if the brake is off.
func (b *brake) pace() float64 {
	if b.capping.limit > 0 {
		return b.capping.pace()
	}
	return b.pacing.pace
}

// observe takes a Sample and the limit during it, and reports whether the brake has just come on.
func (b *brake) observe(s Sample, limit int, runTime time.Duration) (began bool) {
	t, plain := trafficOf(s, b.running, runTime)
	b.running = s.Running
	tick := s.Clock/time.Second != (s.Clock-s.Elapsed)/time.Second
	if b.second.add(t); tick {
		b.second, b.last = traffic{}, b.second
	}
	if b.pace() == 0 {
		return b.engage(&b.throttled, t, tick, runTime) || b.engage(&b.plain, plain, tick, runTime)
	}

	if b.byPlain && s.Throttled > s.Failed {
		b.byPlain, b.trial, b.window = false, trial{}, traffic{}
	}
	if b.byPlain {
		t = plain
	}
	if limit != b.capping.limit {
		t.bound = 0 // it was not the brake's limit
	}
	if b.loose += t.elapsed; t.paced+t.bound > t.elapsed/4 || t.refused > 0 {
		b.loose = 0
	}
	if b.dry.add(t); s.Succeeded > 0 {
		b.dry = traffic{}
	}
	switch {
	case b.loose > max(looseTime, 10*runTime), b.byPlain && b.driedUp(runTime):
		b.release()
	case b.capping.steer(t, runTime):
		b.window = traffic{}
		if c := &b.capping; c.limit == 0 && c.total.elapsed > time.Second {
			b.pacing.pace = max(b.pacing.pace, (1-leastCut)*c.total.rate())
		}
	case b.pacing.reopen(t):
		b.window = traffic{}
	default:
		if b.window.add(t); b.window.whole(tick) && b.window.attempts() >= 2 {
			b.steer()
		}
	}
	return false
}

// driedUp reports whether successes have ended. A few errors in a row do not show that: in a
// fleet they are the lot of the pool with the smallest share, and letting go would flood the backend.
func (b *brake) driedUp(runTime time.Duration) bool {
	return b.dry.elapsed > max(dryTime, 10*runTime) && (b.dry.refused >= fewAttempts || b.pacing.pace <= minPace)
}

// engage brings the brake on if o calls for it, at the rate at which calls were accepted.
func (b *brake) engage(o *onset, t traffic, tick bool, runTime time.Duration) bool {
	seen, flood, ok := o.observe(t, tick)
	if !ok {
		return false
	}
	b.byPlain, b.pacing = o.plain, pacing{pace: max(seen.rate(), minPace), before: seen}
	switch {
	case flood:
		// So short a time says little, and the last second may say more.
		b.last.add(b.second)
		if countsStarts(runTime) {
			seen.elapsed = max(seen.elapsed, time.Second/4) // some of those starts are yet to be refused
		}
		b.pacing = pacing{pace: max(seen.rate(), b.last.accepted/max(b.last.elapsed.Seconds(), 1), 5), rise: quickRise, rebound: quickRise}
	case o.plain && seen.share() < overwhelming:
		b.trial.doubt = seen.share()
	}
	return true
}

// steer ends a window.
func (b *brake) steer() {
	seen := b.window
	b.window = traffic{}
	background, futile := b.trial.judge(seen)
	if !futile {
		if b.pacing.steer(seen) {
			b.capping.consider(seen)
		}
		return
	}

	if b.byPlain {
		b.plain.dismiss(background)
	} else {
		b.throttled.dismiss(background)
	}
	if best := b.trial.best; best.refused > 0 {
		// The errors may yet be a neighbour's doing, so the pace goes back to what it was and
		// rises from there. Letting go at once would answer one flood with another.
		b.pacing, b.trial = pacing{pace: best.attempts() / best.elapsed.Seconds(), usual: background, rise: quickRise}, trial{}
	} else {
		b.release()
	}
}

func (b *brake) release() {
	*b = brake{throttled: b.throttled, plain: b.plain, second: b.second, last: b.last, running: b.running}
	b.throttled.restart()
	b.plain.restart()
}

// holding reports whether the pace, and not the limit, has lately been what holds tasks back.
func (b *brake) holding(runTime time.Duration) bool {
	return b.pace() > 0 && b.capping.limit == 0 && b.loose <= 3*runTime
}

// interval returns next, or less if the brake wants a Sample sooner after clock.
func (b *brake) interval(next, clock, runTime time.Duration) time.Duration {
	if b.pace() == 0 && b.plain.window.refused == 0 {
		return next
	}
	if b.capping.limit > 0 {
		next = min(next, max(runTime, 20*time.Millisecond))
	}
	return min(next, calmInterval, time.Second-clock%time.Second)
}
