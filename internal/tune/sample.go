package tune

import "time"

// A call needs reserveRuns run times of its deadline, as few take longer, or else keptShare of the time that it had.
const (
	reserveRuns = 5
	keptShare   = 0.7
)

// A Sample describes a pool over the interval since the previous Sample, or
// since it left idleness.
type Sample struct {
	Clock   time.Duration // the wall clock at the end of the interval, since 1970
	Elapsed time.Duration // the interval as measured, not as asked for
	Resumed bool          // the first Sample ever, or the first after idleness

	Succeeded uint64 // attempts that the backend served in the interval, if only with a permanent error
	Throttled uint64 // attempts that the backend said it refused
	TimedOut  uint64 // attempts that ran out of time
	Failed    uint64 // attempts that ended in any other error, or a panic
	Dropped   uint64 // tasks that never started, most often because their callers gave up
	Rejected  uint64 // tasks that were turned away, because their callers would not wait

	Urgent bool // whether any call that waited had a deadline

	MeanRunning float64       // the integral of running tasks, divided by Elapsed
	Bound       time.Duration // time with running >= limit and work waiting
	Paced       time.Duration // time with work waiting only for the pace

	Running int // at the end of the interval
	Queued  int // likewise, with waiting submitters
}

// A Decision is the answer to a Sample.
type Decision struct {
	Limit      int           // from now on; within the floor and the ceiling
	Pace       float64       // the most starts a second, or 0 for any number
	Reserve    time.Duration // how much of its deadline a call needs for its run, or 0 if that is not known
	Next       time.Duration // when to take the next Sample
	Reason     Reason        // why Limit is what it is
	Throughput float64       // successes per second in the Sample
}

// TooLate reports whether a call whose turn has come should give it to a later one. It takes the time for which
// the call has waited, what it has left, and what the last call to queue has left.
//
// A call that starts without the time to end loads the backend for nothing. Under overload every call would,
// so those that have spent a good part of their time, and lack the Reserve, make way for fresher ones.
func (d Decision) TooLate(waited, left, freshest time.Duration) bool {
	return (d.Reserve == 0 || left < d.Reserve) && float64(left) < keptShare*float64(min(waited+left, freshest))
}

// A Reason says in a word why a limit was chosen. The values are stable.
type Reason string

// The reasons for a Decision.
const (
	Start     Reason = "start"      // nothing has been measured yet
	Search    Reason = "search"     // a best guess, while the knee is in doubt
	Hold      Reason = "hold"       // on a wave about the knee, or as near as the bounds allow
	ProbeUp   Reason = "probe-up"   // trying whether more would do more
	ProbeDown Reason = "probe-down" // trying whether fewer would do as much
	Bounds    Reason = "bounds"     // the floor or the ceiling has just changed
	Slack     Reason = "slack"      // no backlog, so nothing to learn
	Demand    Reason = "demand"     // raised because work waits at times
	Stalled   Reason = "stalled"    // raised because no task ends
	Failing   Reason = "failing"    // halved because tasks time out, or all fail
	Throttled Reason = "throttled"  // held back because the backend refuses calls
)
