// Package quota counts tasks against a tree of limits.
//
// A Quota has a limit on running tasks and room for unfinished ones. A task counts in its own
// quota and in every one above it, so each method that moves a task updates them all:
//
//	         Accept          Start             Finish
//	(outside) ---->  queued  ---->   running   ---->  (ended)
//	                  |  ^            | |  ^
//	             Drop |  +-- Retry ---+ |  | Reacquire
//	                  v            Lend v  |
//	               (ended)              lent
//
// The owner's lock guards everything here but [Spares].
package quota

import "math"

// Counts describes the tasks of a quota and of those below it.
type Counts struct {
	Queued  int // accepted and not started, or waiting for a retry
	Running int // holding a permit
	Lent    int // started, and waiting without a permit
	Waiting int // submitters that wait for room

	PeakRunning, PeakQueued int

	Submitted, Completed, Dropped, Rejected uint64
	Failed, Panicked                        uint64 // of the completed

	Retried   uint64 // failed attempts that were not the task's last
	Throttled uint64 // attempts that a backend refused, last or not
	Permanent uint64 // of the failed, those that say nothing of the backend's load
}

// Unfinished returns the number of tasks that take up room.
func (c *Counts) Unfinished() int { return c.Queued + c.Running + c.Lent }

// A Result is how an attempt ended.
type Result uint8

// The results of an attempt.
const (
	Succeeded Result = iota
	Failed
	Throttled
	Permanent
	Panicked
	Skipped // it had a permit, but its context had ended
)

// A Quota is a limit and a bound on room. Call Init before use.
type Quota struct {
	parent *Quota
	counts Counts

	limit     int // the one in force
	ceiling   int // the one that the user set
	queueSize int

	owed     int32 // submitters in this quota's own wait queue
	reserved int32 // room held for submitters that wait in a quota above
	seats    int   // see AddSeats
}

// Init makes q an empty quota below parent, which may be nil.
func (q *Quota) Init(parent *Quota, limit, queueSize int) {
	q.parent, q.counts = parent, Counts{}
	q.limit, q.ceiling, q.queueSize = limit, limit, queueSize
}

// Counts returns a copy of the counts.
func (q *Quota) Counts() Counts { return q.counts }

// Queued returns [Counts.Queued].
func (q *Quota) Queued() int { return q.counts.Queued }

// Running returns [Counts.Running].
func (q *Quota) Running() int { return q.counts.Running }

// Lent returns [Counts.Lent].
func (q *Quota) Lent() int { return q.counts.Lent }

// Waiting returns [Counts.Waiting].
func (q *Quota) Waiting() int { return q.counts.Waiting }

// Submitted returns [Counts.Submitted].
func (q *Quota) Submitted() uint64 { return q.counts.Submitted }

// Unfinished returns [Counts.Unfinished].
func (q *Quota) Unfinished() int { return q.counts.Unfinished() }

// Limit returns the most tasks that may run at once.
func (q *Quota) Limit() int { return q.limit }

// Ceiling returns the limit that the user set. A tuner may keep Limit below it.
func (q *Quota) Ceiling() int { return q.ceiling }

// QueueSize returns the room beyond the ceiling.
func (q *Quota) QueueSize() int { return q.queueSize }

// SetLimit changes the limit, and leaves the room as it is.
func (q *Quota) SetLimit(n int) { q.limit = n }

// SetCeiling changes the limit and the ceiling.
func (q *Quota) SetCeiling(n int) { q.limit, q.ceiling = n, n }

// SetQueueSize changes the room beyond the ceiling.
func (q *Quota) SetQueueSize(n int) { q.queueSize = n }

// FreePermits returns how many more tasks q alone would let run. After a lower limit it may
// be negative.
func (q *Quota) FreePermits() int { return q.limit - q.counts.Running }

// FreeSeats is FreePermits for a strict limit, under which a task keeps its seat from its
// start to its end, whether or not it lends its permit.
func (q *Quota) FreeSeats() int { return q.limit - q.counts.Running - q.counts.Lent - q.seats }

// AddSeats corrects the seats in use in q alone: by -1 for a task that shares another's, and
// by 1 for a task that keeps its own until a retry.
func (q *Quota) AddSeats(n int) { q.seats += n }

// Accept counts a new task as queued.
func (q *Quota) Accept() {
	for ; q != nil; q = q.parent {
		c := &q.counts
		c.Submitted++
		c.Queued++
		c.PeakQueued = max(c.PeakQueued, c.Queued)
	}
}

// Start gives a queued task a permit.
func (q *Quota) Start() {
	for ; q != nil; q = q.parent {
		c := &q.counts
		c.Queued--
		c.Running++
		c.PeakRunning = max(c.PeakRunning, c.Running)
	}
}

// Finish ends a running task. Extra is the number of further tasks that it stood for, all of
// which succeeded.
func (q *Quota) Finish(r Result, extra int) {
	for ; q != nil; q = q.parent {
		c := &q.counts
		c.Running--
		c.Submitted += uint64(extra)
		c.Completed += uint64(extra) + 1
		if r != Succeeded {
			c.noteFailure(r)
		}
	}
}

func (c *Counts) noteFailure(r Result) {
	switch r {
	case Skipped:
		c.Completed--
		c.Dropped++
	case Panicked:
		c.Panicked++
	case Throttled:
		c.Throttled++
		c.Failed++
	case Permanent:
		c.Permanent++
		c.Failed++
	default:
		c.Failed++
	}
}

// Retry counts a running task, whose attempt ended in r, as queued again.
func (q *Quota) Retry(r Result) {
	for ; q != nil; q = q.parent {
		c := &q.counts
		c.Running--
		c.Queued++
		c.PeakQueued = max(c.PeakQueued, c.Queued)
		if c.Retried++; r == Throttled {
			c.Throttled++
		}
	}
}

// Drop ends a queued task. One that had nothing left to do counts as completed.
func (q *Quota) Drop(r Result) {
	for ; q != nil; q = q.parent {
		if q.counts.Queued--; r == Succeeded {
			q.counts.Completed++
		} else {
			q.counts.Dropped++
		}
	}
}

// Lend takes the permit of a running task that waits.
func (q *Quota) Lend() {
	for ; q != nil; q = q.parent {
		q.counts.Running--
		q.counts.Lent++
	}
}

// Reacquire undoes Lend. A task that is only passing through to Finish may exceed the limit
// for that moment, and sets no peak.
func (q *Quota) Reacquire() {
	for ; q != nil; q = q.parent {
		c := &q.counts
		c.Lent--
		if c.Running++; c.Running <= q.limit {
			c.PeakRunning = max(c.PeakRunning, c.Running)
		}
	}
}

// Flow counts what went through a lock-free queue. Each pop ended one task and started another.
func (q *Quota) Flow(pushed, popped uint64) {
	for ; q != nil; q = q.parent {
		c := &q.counts
		c.Submitted += pushed
		c.Completed += popped
		c.Queued += int(pushed - popped)
		c.PeakQueued = max(c.PeakQueued, c.Queued)
	}
}

// Reject counts a task that was refused as the pool was full.
func (q *Quota) Reject() {
	for ; q != nil; q = q.parent {
		q.counts.Rejected++
	}
}

// FreeRoom returns the room of q alone that is not in use. Nested work can make it negative.
func (q *Quota) FreeRoom() int {
	return q.ceiling + min(q.queueSize, math.MaxInt-q.ceiling) - q.Unfinished() - int(q.reserved)
}

// SpareRoom is FreeRoom for a newcomer: each submitter in the wait queue is owed one place.
// So none starves, and yet newcomers need not queue up behind those who have still to wake.
func (q *Quota) SpareRoom() int { return q.FreeRoom() - int(q.owed) }

// Admits returns how many new tasks q and the quotas above it have spare room for.
func (q *Quota) Admits() int {
	n := math.MaxInt
	for ; q != nil; q = q.parent {
		n = min(n, q.SpareRoom())
	}
	return n
}

// AddOwed counts submitters that join or leave the wait queue of q alone.
func (q *Quota) AddOwed(n int) { q.owed += int32(n) }

// AddReserved holds or frees room in q alone, for submitters that wait in a quota above.
func (q *Quota) AddReserved(n int) { q.reserved += int32(n) }

// AddWaiting counts submitters of tasks for q that begin or cease to wait.
func (q *Quota) AddWaiting(n int) {
	for ; q != nil; q = q.parent {
		q.counts.Waiting += n
	}
}
