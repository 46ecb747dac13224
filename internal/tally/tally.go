// Package tally counts tasks, by how far they have come and how they have ended.
package tally

// Counts describes the tasks of a node and of those below it.
type Counts struct {
	Queued  int // accepted and not started, or waiting for a retry
	Begun   int // started, and not ended
	Waiting int // applicants

	PeakRunning, PeakQueued int

	Submitted, Completed, Dropped, Rejected uint64
	Failed, Panicked                        uint64 // of the completed

	Retried   uint64 // failed attempts that were not the task's last
	Throttled uint64 // attempts that a backend refused, last or not
	Permanent uint64 // failed attempts, last or not, that say nothing of the backend's load
	TimedOut  uint64 // attempts that ran out of time, last or not

	Delayed int // of the queued, those that wait for a retry
	Calls   int // of the queued and the applicants, those that are not plain

	Cost Sum // that begun tasks have, or that is kept for them
}

// Unfinished returns the number of tasks that take up room.
func (c *Counts) Unfinished() int { return c.Queued + c.Begun }

// A Result is how an attempt ended.
type Result uint8

// The results of an attempt.
const (
	Succeeded Result = iota
	Failed
	Throttled
	TimedOut
	Permanent
	Cancelled // it counts as Permanent, but may be tried again
	Panicked
	Skipped // it never ran
)

// Accept counts a new task as queued.
func (c *Counts) Accept() {
	c.Submitted++
	c.Queued++
	c.PeakQueued = max(c.PeakQueued, c.Queued)
}

// End counts the end of a task. Extra is the number of further tasks that it stood for, all of which
// succeeded.
func (c *Counts) End(r Result, extra int) {
	c.Submitted += uint64(extra)
	c.Completed += uint64(extra) + 1
	if r != Succeeded {
		c.fail(r)
	}
}

// Retry counts a failed attempt that is not its task's last.
func (c *Counts) Retry(r Result) {
	c.Retried++
	switch r { //nolint:exhaustive // the rest are plain failures
	case Throttled:
		c.Throttled++
	case TimedOut:
		c.TimedOut++
	case Cancelled:
		c.Permanent++
	}
}

func (c *Counts) fail(r Result) {
	switch r {
	case Skipped:
		c.Completed--
		c.Dropped++
	case Panicked:
		c.Panicked++
	case Throttled:
		c.Throttled++
		c.Failed++
	case TimedOut:
		c.TimedOut++
		c.Failed++
	case Permanent, Cancelled:
		c.Permanent++
		c.Failed++
	default:
		c.Failed++
	}
}
