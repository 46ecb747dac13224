package observe

import (
	"math"
	"time"

	"github.com/workpool/workpool/internal/tune"
)

// Tuning is a [Sampler] that sets its pool's limit and pace. It measures, and package tune decides.
type Tuning struct {
	tuner      *tune.Tuner
	floor      int
	log        *Log
	onDecision func(d tune.Decision, previous int) // or nil
	told       tune.Decision
	latest     time.Duration // the deadline of the last call that queued with one

	// The sample under way.
	began   Snapshot
	due     time.Duration
	resumed bool
	urgent  bool // a call with a deadline has queued since the last sample
}

// clockLag keeps samples off the whole second, for which much else is scheduled.
const clockLag = 1300 * time.Microsecond

// NewTuning returns a Tuning that keeps the limit between floor and ceiling.
func NewTuning(floor, ceiling int, log *Log, onDecision func(d tune.Decision, previous int)) *Tuning {
	return &Tuning{tuner: tune.New(floor, ceiling), floor: floor, log: log, onDecision: onDecision}
}

// Setting is read at first, and after each Sample and SetCeiling. The pace is in starts a second, or 0 for none.
func (t *Tuning) Setting() (limit int, pace float64) {
	d := t.tuner.Decision()
	return d.Limit, d.Pace
}

// Decision returns the one in force.
func (t *Tuning) Decision() tune.Decision { return t.tuner.Decision() }

// An Urgency is when a call with a deadline queued, and that deadline. The zero Urgency is of any other task.
type Urgency struct{ since, deadline time.Duration }

// Valid reports whether u is of such a call.
func (u Urgency) Valid() bool { return u.deadline > 0 }

// Queue notes that a call queues now, with so much time left.
func (t *Tuning) Queue(now, left time.Duration) Urgency {
	t.latest, t.urgent = now+min(left, math.MaxInt64-now), true
	return Urgency{now, t.latest}
}

// TooLate reports whether the call of u, whose turn has come, should give it to a later one.
func (t *Tuning) TooLate(u Urgency, now time.Duration) bool {
	return t.Decision().TooLate(now-u.since, u.deadline-now, t.latest-now)
}

// SetCeiling follows a Resize.
func (t *Tuning) SetCeiling(ceiling int) { t.tuner.SetBounds(t.floor, ceiling) }

func (t *Tuning) begin(s Snapshot, resumed bool) {
	t.began, t.due, t.resumed = s, s.Now+t.tuner.Decision().Next, resumed
}

// Resume implements [Sampler].
func (t *Tuning) Resume(s Snapshot) time.Duration {
	t.begin(s, true)
	return t.due - s.Now
}

// Next implements [Sampler].
func (t *Tuning) Next(s Snapshot) (time.Duration, bool) {
	return t.due - s.Now, s.Unfinished() > 0
}

// attempts returns how many the backend has served, and how many have ended in a plain error or a panic.
// An answer such as "not found" is served like any other.
func attempts(s Snapshot) (served, failed uint64) {
	return s.Completed - s.Failed - s.Panicked + s.Permanent, s.Failed + s.Panicked + s.Retried - s.Throttled - s.TimedOut - s.Permanent
}

// Sample implements [Sampler].
func (t *Tuning) Sample(s Snapshot) func() {
	if s.Now < t.due {
		return nil
	}
	succeededBefore, failedBefore := attempts(t.began)
	succeeded, failed := attempts(s)
	elapsed := s.Now - t.began.Now
	d := t.tuner.Step(tune.Sample{
		Clock: time.Duration(time.Now().UnixNano()) - clockLag, Elapsed: elapsed, Resumed: t.resumed,
		Succeeded: succeeded - succeededBefore, Failed: failed - failedBefore,
		Throttled: s.Throttled - t.began.Throttled, TimedOut: s.TimedOut - t.began.TimedOut,
		Dropped: s.Dropped - t.began.Dropped, Rejected: s.Rejected - t.began.Rejected, Urgent: t.urgent,
		MeanRunning: (s.RunningTime - t.began.RunningTime) / float64(elapsed),
		Bound:       s.BoundTime - t.began.BoundTime, Paced: s.PacedTime - t.began.PacedTime,
		Running: s.Running, Queued: s.Queued - s.Delayed + s.Waiting,
	})
	t.urgent = false
	t.begin(s, false)
	return t.tell(d)
}

func (t *Tuning) tell(d tune.Decision) func() {
	if d.Limit == t.told.Limit && d.Pace == t.told.Pace && d.Reason == t.told.Reason {
		return nil
	}
	previous := t.told.Limit
	t.told = d
	return func() {
		t.log.Named().Debug("workpool: limit chosen", "limit", d.Limit,
			"previous", previous, "pace", d.Pace, "reason", string(d.Reason), "throughput", d.Throughput)
		if t.onDecision != nil {
			t.onDecision(d, previous)
		}
	}
}
