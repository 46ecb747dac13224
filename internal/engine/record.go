package engine

import (
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/bypass"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/park"
	"github.com/workpool/workpool/internal/rate"
	"github.com/workpool/workpool/internal/shed"
	"github.com/workpool/workpool/internal/task"
)

// A record is a task that is in neither the queue nor a ring: an applicant, a subtask, a job of a child pool,
// a call that has to wait, or a retry. A running task gets one when something needs a hold on it.
// [admit.Task] draws its life.
type record[T any] struct {
	admit.Task
	recordState[T]
}

type recordState[T any] struct {
	bypass.Slot[T]
	node   *node[T]
	call   bool         // it runs on the goroutine of its waiter
	waiter *park.Waiter // that sleeps until it is accepted, or if it is a call, until it starts
	until  task.Base    // ends the wait of an applicant

	attempts int // that have failed
	lastErr  error
	ticket   shed.Ticket     // if it may be shed
	deadline time.Duration   // for that, or of its retry
	timer    *time.Timer     // likewise
	urgency  observe.Urgency // until it first starts
	sample   observe.Sample
	bill     *rate.Bill // of its last toll, or nil

	yields   int          // goroutines that are in Yield
	returner *park.Waiter // the last of them, once it wants the places back
}

func recordOf[T any](t *admit.Task) *record[T] { return t.Owner.(*record[T]) }

func (e *engine[T]) recordFor(n *node[T], s bypass.Slot[T], kind admit.Kind) *record[T] {
	rec, _ := e.records.Get().(*record[T])
	if rec == nil {
		rec = new(record[T])
		rec.Owner = rec
	}
	rec.node, rec.Slot, rec.Kind = n, s, kind
	return rec
}

func (e *engine[T]) freeRecordLocked(rec *record[T]) {
	rec.recordState = recordState[T]{}
	if rec.Reset() {
		e.records.Put(rec)
	}
}

// begunLocked returns the record of j, which has left the queue, and gives it one if it has none. It returns
// nil if j is nil, has ended or is between attempts.
func (e *engine[T]) begunLocked(j *task.Job) *record[T] {
	if j == nil || j.Ended() {
		return nil
	}
	if t := j.Record(); t != nil {
		if t.State().Begun() {
			return recordOf[T](t)
		}
		return nil
	}
	rec := e.recordFor(nodeOf[T](j.Scope().Home().Node), bypass.Slot[T]{Job: j}, admit.Call)
	if !j.SetRecord(&rec.Task) { // it has just ended, without the lock
		e.freeRecordLocked(rec)
		return nil
	}
	age := bypass.Age(j.Position)
	if call, ok := j.Work().(*task.Call); ok { // it began at once, so it came before whatever is queued
		age, rec.Cost.Amount = admit.Age{}, call.Cost
	}
	rec.Adopt(&rec.node.Node, age, rec.Batch().Members())
	return rec
}

// acceptLocked queues rec, for which there is room. Its parent may be nil.
func (e *engine[T]) acceptLocked(rec, parent *record[T]) {
	var above *admit.Task
	if parent != nil {
		above = &parent.Task
	}
	if rec.Job != nil {
		rec.Job.SetRecord(&rec.Task)
	}
	rec.Accept(&rec.node.Node, above, rec.Batch().Members())
	if e.sampling.On() {
		rec.sample = e.sampling.New(e.root.Counts().Submitted)
	}
}

// serveLocked deals with rec, which goes next, and reports whether it has. Otherwise that takes a worker.
func (e *engine[T]) serveLocked(rec *record[T]) bool {
	switch state := rec.State(); {
	case state == admit.Returning:
		rec.Start()
		e.endYieldLocked(rec, nil)
	case rec.ticket.Valid() && e.now() > rec.deadline: // its timer is late
		e.expireLocked(rec)
	case rec.urgency.Valid() && !rec.Batch().UnderWay() && rec.node.pool.tuned.sheds(rec.urgency, e.now()):
		rec.node.Reject()
		e.dropLocked(rec, task.Refused(errNoTime))
	case state == admit.Applying && rec.call:
		e.letInLocked(rec)
	case state == admit.Applying:
		return false
	case e.askLocked(rec.node):
	case rec.Owes() != nil:
		e.billLocked(rec)
	case rec.call:
		e.startCallLocked(rec)
	default:
		return false
	}
	return true
}

// startLocked gives a queued record its places.
func (e *engine[T]) startLocked(rec *record[T]) {
	if rec.ticket.Valid() {
		rec.ticket.Started()
		rec.clearDeadline()
		rec.Batch().NoteStart()
	}
	if rec.urgency.Valid() {
		rec.urgency = observe.Urgency{}
		rec.Batch().NoteStart()
	}
	rec.Start()
	e.useTokensLocked(rec.node)
}

// endAttemptLocked ends an attempt of a task of n, or delays the next. Its job may be nil, and so may its record,
// if it has a job or is not to be tried again.
func (e *engine[T]) endAttemptLocked(n *node[T], rec *record[T], j *task.Job, f task.Failure) {
	if rec == nil && j != nil && (f.Retry || j.Record() != nil) {
		rec = e.begunLocked(j)
	}
	switch {
	case f.Retry:
		e.delayLocked(rec, f)
		return
	case rec == nil:
		n.Finish(f.Result, f.Extra)
	default:
		f.Outcome = rec.withLastError(f.Outcome)
		rec.Finish(f.Result, f.Extra)
		e.endYieldLocked(rec, nil)
		defer e.freeRecordLocked(rec)
	}
	if j != nil {
		e.concludeLocked(j, f.Outcome)
	}
}

// dropLocked ends a record that has not started, or refuses an applicant.
func (e *engine[T]) dropLocked(rec *record[T], o task.Outcome) {
	rec.clearDeadline()
	rec.bill.Cancel()
	o = rec.withLastError(o)
	if rec.State() == admit.Applying {
		rec.Withdraw()
	} else {
		rec.Drop(o.Result)
		if rec.Job != nil {
			e.concludeLocked(rec.Job, o)
		}
	}
	if w := rec.waiter; w != nil {
		e.lot.Fail(w, o.Err)
	}
	e.freeRecordLocked(rec)
}

// withLastError adds that of the attempt before to o, if o is of one that was not made. A call has that at hand.
func (rec *record[T]) withLastError(o task.Outcome) task.Outcome {
	if o.Skipped() && rec.lastErr != nil && !rec.call {
		o.Err, o.Retried = task.WithCause(o.Err, rec.lastErr), true
	}
	return o
}

// concludeLocked ends a job, whose room is free.
func (e *engine[T]) concludeLocked(j *task.Job, o task.Outcome) {
	if t := j.Record(); t != nil {
		t.EndWaits()
	}
	j.End()
	b := j.Batch()
	if j.Work().Finish(o) {
		b.Members().EndWaits()
	}
	if b != nil && !j.IsCall() && b.CountEnds(1) {
		e.after = append(e.after, b.Unwatch)
	}
}

// delayLocked takes the places of rec, whose attempt has failed, and queues it again after a while.
func (e *engine[T]) delayLocked(rec *record[T], f task.Failure) {
	rec.Delay(f.Result)
	e.endYieldLocked(rec, nil)
	rec.attempts++
	rec.lastErr = f.Err
	if rec.Job != nil {
		rec.Job.Retry()
		rec.Job.Batch().WatchSoon()
	}
	rec.deadline = e.in(f.Delay)
	e.callAtLocked(&rec.timer, rec.deadline, func() {
		if e.sampling.On() {
			rec.sample = e.sampling.Again(rec.sample)
		}
		rec.Resume()
	})
}

// mayRetry reports whether a task of n, whose job may be nil, has been neither stopped nor cancelled.
func (n *node[T]) mayRetry(j *task.Job) bool {
	return !n.reached(stopped) && (j == nil || !j.Scope().Over())
}

// setDeadlineLocked has a new record from outside shed if it waits too long. That of a plain task bounds only
// its wait for room.
func (e *engine[T]) setDeadlineLocked(rec *record[T]) {
	if !rec.Batch().UnderWay() {
		rec.ticket, rec.deadline = rec.node.more().backlog.Join(rec.Kind != admit.Plain), e.in(rec.node.pool.maxWait)
		e.callAtLocked(&rec.timer, rec.deadline, func() { e.expireLocked(rec) })
	}
}

func (e *engine[T]) expireLocked(rec *record[T]) {
	if rec.Batch().UnderWay() {
		rec.clearDeadline()
		return
	}
	rec.ticket.TimedOut()
	rec.node.Reject()
	e.dropLocked(rec, task.Refused(rec.node.pool.errLate))
}

func (rec *record[T]) clearDeadline() {
	rec.ticket.Leave()
	stopTimer(&rec.timer)
}
