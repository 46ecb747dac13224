package tune

import "time"

const (
	// These shares of attempts bring the brake on. Plain errors have many causes, so it takes more
	// of them. If more than overwhelming of all calls fail and some succeed, load is the cause.
	throttledOnset = 0.025
	plainOnset     = 0.15
	overwhelming   = 0.6

	// A share says little without fewAttempts, or fewRefusals.
	fewAttempts = 20
	fewRefusals = 6

	// backgroundLife is for how long errors that a pace did not cure are left alone.
	backgroundLife = 5 * time.Minute
)

// An onset watches for enough errors of one kind to bring the brake on.
type onset struct {
	plain bool // whether they are plain errors, or throttled ones

	window traffic // from the first error on
	again  bool    // whether the window before had enough errors, and successes too

	background float64       // the share of these errors that is not the pool's doing
	expires    time.Duration // how much longer that is believed
}

func (o *onset) share() float64 {
	if o.plain {
		return plainOnset
	}
	return throttledOnset
}

// observe takes the traffic of a Sample, and returns a window if that calls for the brake.
// A flood of throttled errors does so before its window is whole.
func (o *onset) observe(t traffic, tick bool) (seen traffic, flood, ok bool) {
	if o.expires -= t.elapsed; o.expires <= 0 {
		o.background, o.expires = 0, 0
	}
	if o.window.refused+t.refused == 0 && !o.again {
		return traffic{}, false, false
	}
	o.window.add(t)
	seen = o.window
	enough := min(o.share()+1.3*o.background, 0.9)
	flood = !o.plain && seen.refused >= fewRefusals && seen.share() > max(enough, 0.25)
	if !flood && (!seen.whole(tick) || seen.attempts() < fewAttempts && seen.refused < fewRefusals) {
		return traffic{}, false, false
	}
	o.window = traffic{}
	ok = seen.refused >= 2 && seen.share() >= enough
	if o.plain {
		// Errors that do not come among successes are an outage, or a run of bad input.
		among := ok && seen.accepted >= 2
		ok = among && (o.again || seen.mixed > seen.elapsed/2)
		o.again = among && !ok
	}
	return seen, flood, ok
}

// restart forgets the errors so far.
func (o *onset) restart() { o.window, o.again = traffic{}, false }

// dismiss leaves the given share of errors alone for a while.
func (o *onset) dismiss(share float64) { o.background, o.expires = share, backgroundLife }
