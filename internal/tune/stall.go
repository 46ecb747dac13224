package tune

import "time"

// patience is how long a pool may go without a success before the tuner acts.
// Slow tasks look like stuck ones until the first of them ends, so the least
// is a compromise: from a cold start it frees a thousand blocked tasks within
// ten seconds, and lets tasks of a second or two pass with a doubling or two.
func patience(runTime time.Duration) time.Duration {
	return max(time.Second, 10*runTime)
}

// relapseHold is how many times its patience the tuner keeps a raised limit
// that has proved necessary. Finding out that it still is costs one patience.
const relapseHold = 30

type health int

const (
	healthy health = iota
	stuck          // the limit binds and no task ends
	failing        // tasks end, and all of them fail
)

// A stall watches for the times when nothing succeeds, which leave the meter
// with nothing to count.
//
// Tasks that are stuck may be waiting for queued ones, so the limit must grow.
// Or their backend has paused, and the growth should be undone when it wakes.
// The two look alike, so the raised limit is dropped at the first success, and
// kept only if that brings the stall back.
type stall struct {
	limit int // overrides any lower limit; 0 when there is no stall

	quiet  time.Duration // bound time since the last success
	failed bool          // whether a task has failed in that time
	keep   time.Duration // how much longer limit outlives the stall
	watch  time.Duration // how much longer a new stall counts as a relapse
	was    int           // the limit that ended the last stall
}

// observe reports stuck or failing once for each patience without a success.
func (st *stall) observe(s Sample, patience time.Duration) health {
	st.watch = max(st.watch-s.Elapsed, 0)
	if s.Succeeded > 0 {
		st.quiet, st.failed = 0, false
		st.keep = max(st.keep-s.Elapsed, 0)
		if st.limit > 0 && st.keep == 0 {
			st.was, st.limit, st.watch = st.limit, 0, 3*patience
		}
		return healthy
	}
	st.quiet += s.Bound
	st.failed = st.failed || s.Failed > 0
	if st.quiet < patience {
		return healthy
	}
	if st.failed {
		*st = stall{}
		return failing
	}
	st.quiet = 0
	return stuck
}

// raise overrides the limit until tasks succeed again.
func (st *stall) raise(limit int, patience time.Duration) {
	if st.watch > 0 {
		limit, st.keep = max(limit, st.was), relapseHold*patience
	}
	st.limit = limit
}
