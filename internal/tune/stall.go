package tune

import "time"

const (
	// Stuck tasks most likely mean slow ones or an outage, which more of them would only prolong. So the limit
	// doubles once after firstPatience, which outlasts a pause for a collection or an election, and then once in
	// each outagePatience, which outlasts most time-outs.
	firstPatience  = 2 * time.Second
	outagePatience = time.Minute
)

// A stall overrides the limit while nothing succeeds, which leaves nothing to measure.
//
// Tasks that are stuck may be waiting for queued ones, so the limit must grow. If they all
// fail, it shrinks. Either may be an outage that has nothing to do with the limit, so the
// override is dropped at the first success, and kept only if that brings the stall back.
type stall struct {
	limit  int // the override, or 0
	reason Reason

	silent  time.Duration // since the last end
	timeOut time.Duration // the longest silence that a time-out has ended
	quiet   time.Duration // bound time since the last end or change of limit
	failed  bool          // whether a task has failed in that time
	left    bool          // whether a caller has given up waiting in that time
	keep    time.Duration // how much longer limit outlives the stall
	watch   time.Duration // how much longer a new stall counts as a relapse
	was     int           // the limit that ended the last stall
}

// outage reports whether a stall is under way, or has just ended.
func (st *stall) outage() bool { return st.limit > 0 || st.watch > 0 }

// deserted reports whether the tasks that run have outlasted callers that came after them. Then they are of
// another kind, such as long polls. If the backend hung, they would have been the first to give up.
func (st *stall) deserted() bool {
	return st.left && !st.failed && st.silent > max(firstPatience/2, 2*st.timeOut)
}

// observe takes a Sample, and the limit under which it was taken.
func (st *stall) observe(s Sample, limit int, runTime time.Duration) {
	st.silent += s.Elapsed
	if s.TimedOut > 0 {
		*st = stall{timeOut: max(st.timeOut, st.silent)}
		return
	}
	patience := max(firstPatience, 10*runTime, 2*st.timeOut)
	st.watch = max(st.watch-s.Elapsed, 0)
	if s.Succeeded+s.Throttled > 0 {
		st.silent, st.quiet, st.failed, st.left, st.keep = 0, 0, false, false, max(st.keep-s.Elapsed, 0)
		if st.limit > 0 && st.keep == 0 {
			st.was, st.limit, st.watch = st.limit, 0, 3*patience
		}
		return
	}
	st.quiet += s.Bound
	st.failed, st.left = st.failed || s.Failed > 0, st.left || s.Dropped > 0 && s.Bound > 0 && st.silent > 2*runTime
	switch {
	case st.quiet < patience:
		return
	case st.failed:
		st.limit, st.reason, st.keep = max(limit/2, 1), Failing, 0
	case st.reason == Stalled && st.limit > 0 && st.quiet < outagePatience:
		return
	case st.reason == Stalled && st.watch > 0:
		st.limit, st.keep = max(2*limit, st.was), outagePatience
	default:
		st.limit, st.reason = 2*limit, Stalled
	}
	st.quiet, st.failed = 0, false
}
