package tune

const (
	// So many more errors than usual bring the brake on. Plain errors have many causes, so it takes
	// most of the attempts: a worker that is refused at once takes the next task, and is refused again.
	throttledOnset = 0.025
	plainOnset     = 0.6

	// floodShare of throttled attempts does not wait for the end of its window.
	floodShare = 0.25

	// A share says little without fewAttempts, or fewRefusals.
	fewAttempts = 20
	fewRefusals = 6
)

// An onset watches for more errors of one kind than usual.
type onset struct {
	plain bool    // or else throttled
	usual float64 // the share that is not the pool's doing
	first bool    // whether that is yet to be taken from the pool's first attempts

	window traffic // from the first error on
	again  bool    // whether the window before had too many errors, and successes too
}

// margin returns how many more than usual bring the brake on.
func (o *onset) margin() float64 {
	if o.plain {
		return plainOnset
	}
	return throttledOnset
}

// observe takes the traffic of a Sample, and returns a window if that calls for the brake. A flood does so
// before its window is whole. One of plain errors must be expected, or come steadily among successes.
func (o *onset) observe(t traffic, tick, expected bool) (seen traffic, ok bool) {
	if o.window.refused+t.refused+o.usual == 0 && !o.again && !o.first {
		return seen, false
	}
	o.window.add(t)
	seen = o.window
	many := seen.exceeds(o.usual, o.margin())
	flood := seen.refused >= fewRefusals && seen.share() > min(floodShare+max(o.usual, o.margin()), mostUsual)
	switch {
	case o.first:
		o.begin(seen)
		return seen, false
	case many && flood && (!o.plain || expected || seen.mixed >= max(seen.elapsed, 3*calmInterval)):
		return seen, true
	case !seen.whole(tick) || seen.attempts() < fewAttempts && seen.refused < fewRefusals:
		return seen, false
	case !many && o.usual > 0:
		// It rises far more slowly than it falls, or a flood that grew by degrees would pass for usual.
		change := (min(seen.share(), mostUsual) - o.usual) / 8
		o.usual += min(change, change/8)
	}
	// Plain errors that do not come among successes are an outage, or a run of bad input.
	among := many && seen.served > 0
	ok = many && !o.plain || among && (o.again || seen.mixed > seen.elapsed/2)
	o.window, o.again = traffic{}, among
	return seen, ok
}

// begin takes the errors of a pool that has hardly started for usual. If they are refusals after all, their
// share rises with the limit.
func (o *onset) begin(seen traffic) {
	if seen.served < fewRefusals && (seen.served == 0 || seen.refused < 2*fewRefusals) {
		return
	}
	if share := seen.share(); share > o.margin() && share < mostUsual {
		o.usual = share
	}
	o.first, o.window = false, traffic{}
}
