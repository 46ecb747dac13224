package tune

import "time"

const (
	// A pool that has not had warmSuccesses knows little of its backend, and doubles its
	// limit each coldPatience that its tasks are stuck: that frees a thousand in ten seconds.
	coldPatience  = time.Second
	warmSuccesses = 40

	// Once it knows, stuck tasks more likely mean an outage, which more of them would only
	// prolong. It doubles once after warmPatience, which outlasts a pause for a collection
	// or an election, and then once in each outagePatience, which outlasts most time-outs.
	warmPatience   = 2 * time.Second
	outagePatience = 45 * time.Second

	// relapseHold is for how many times its patience the tuner keeps an override that has
	// proved necessary. Finding out that it still is costs one patience.
	relapseHold = 30
)

// A stall overrides the limit while nothing succeeds, which leaves nothing to measure.
//
// Tasks that are stuck may be waiting for queued ones, so the limit must grow. If they all
// fail, it shrinks. Either may be an outage that has nothing to do with the limit, so the
// override is dropped at the first success, and kept only if that brings the stall back.
type stall struct {
	limit  int // the override, or 0
	reason Reason
	warm   bool // whether the pool had had warmSuccesses when it began

	quiet  time.Duration // bound time since the last success or change of limit
	failed bool          // whether a task has failed in that time
	keep   time.Duration // how much longer limit outlives the stall
	watch  time.Duration // how much longer a new stall counts as a relapse
	was    int           // the limit that ended the last stall
}

// patience returns how long a pool may go without a success before the tuner acts.
func patience(m *meter) time.Duration {
	if m.timed < warmSuccesses {
		return max(coldPatience, 10*m.runTime)
	}
	return max(warmPatience, 10*m.runTime)
}

// outage reports whether a stall of a warm pool is under way, or has just ended.
func (st *stall) outage() bool { return st.warm && (st.limit > 0 || st.watch > 0) }

// observe takes a Sample, and the limit under which it was taken.
func (st *stall) observe(s Sample, limit int, m *meter) {
	wait := patience(m)
	st.watch = max(st.watch-s.Elapsed, 0)
	if s.Succeeded > 0 || s.Permanent > 0 || s.Throttled > 0 {
		st.quiet, st.failed = 0, false
		st.keep = max(st.keep-s.Elapsed, 0)
		if st.limit > 0 && st.keep == 0 {
			st.was, st.limit, st.watch = st.limit, 0, 3*wait
		}
		return
	}
	st.quiet += s.Bound
	st.failed = st.failed || s.Failed > 0
	if st.limit == 0 && st.watch == 0 {
		st.warm = m.timed >= warmSuccesses
	}
	raised := st.limit > 0 && st.reason == Stalled
	switch {
	case st.quiet < wait:
		return
	case st.failed:
		st.limit, st.reason, st.keep = max(limit/2, 1), Failing, 0
	case raised && st.warm && st.quiet < outagePatience:
		return
	case st.watch > 0 && st.reason == Stalled:
		st.limit, st.keep = max(2*limit, st.was), relapseHold*wait
	default:
		st.limit, st.reason = 2*limit, Stalled
	}
	st.quiet, st.failed = 0, false
}
