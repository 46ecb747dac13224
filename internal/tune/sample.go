package tune

import "time"

// A Sample describes a pool over the interval since the previous Sample, or
// since it left idleness.
type Sample struct {
	Clock   time.Duration // the wall clock at the end of the interval, since 1970
	Elapsed time.Duration // the interval as measured, not as asked for
	Resumed bool          // the first Sample ever, or the first after idleness

	Succeeded uint64 // attempts that ended well in the interval
	Throttled uint64 // attempts that the backend said it refused
	Permanent uint64 // attempts whose failure says nothing of the backend's load
	Failed    uint64 // attempts that ended in any other error, or a panic
	Rejected  uint64 // tasks that were turned away, because their callers would not wait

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
	Next       time.Duration // when to take the next Sample
	Reason     Reason        // why Limit is what it is
	Throughput float64       // successes per second in the Sample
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
	Failing   Reason = "failing"    // lowered because every task fails
	Throttled Reason = "throttled"  // held back because the backend refuses calls
)
