package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/bypass"
	"github.com/workpool/workpool/internal/park"
	"github.com/workpool/workpool/internal/runner"
	"github.com/workpool/workpool/internal/task"
)

// A request is a task on its way in, by the slow way, which serves every kind.
type request[T any] struct {
	engine *engine[T]
	target[T]
	bypass.Slot[T]
	cost    admit.Cost
	kind    admit.Kind
	charged bool           // it is a call that has its cost, and no record
	call    bool           // it brings its own goroutine
	caller  *task.Job      // the task whose subtask it is, or nil
	via     *task.Job      // the nearest job of its context, or nil
	where   admit.Where    // of a call that has a caller
	server  *runner.Server // of a call, or nil

	// What bounds its wait. With no ctx there is none.
	ctx   context.Context
	until <-chan struct{} // if set, in place of ctx
	left  time.Duration   // until its deadline, if a tuner may shed it; otherwise 0

	// Set by tryLocked. With a waiter and no record, it is to wait for the other subtasks of its caller.
	waiter  *park.Waiter
	record  *record[T]
	asleep  bool           // that waiter has to sleep
	attempt runner.Attempt // of a call
}

// submit returns nil when r has been accepted, or if it is a call, when it has its places.
func (r *request[T]) submit(p *poolState) error {
	if r.cost.Amount != 0 && !r.charged {
		if err := p.tariff.Check(r.cost.Amount); err != nil {
			return err
		}
	}
	if p.tuned != nil {
		r.left = r.timeLeft()
	}
	e, until := r.engine, r.base()
	e.lock()
	r.refundLocked()
	err := r.tryLocked(until)
	e.unlock()
	if r.server != nil && r.waiter != nil && (r.asleep || r.record == nil) {
		r.server.Waits()
	}
	for err == nil && r.waiter != nil && r.record == nil {
		err = r.awaitSubtask(until)
	}
	if err == nil && r.record != nil {
		err = r.await()
	}
	return r.explain(err)
}

// timeLeft returns the time until the deadline of the work, or 0 if it has none or may not be shed for it. That
// of a group's task is the group's: its own context bounds only the wait for room.
func (r *request[T]) timeLeft() time.Duration {
	var ctx context.Context
	switch {
	case r.call:
		ctx = r.ctx
	case r.Job != nil && r.caller == nil:
		ctx = r.Job
	default:
		return 0
	}
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return 0
}

// base returns what bounds the wait of r, in a form that the lock's holder may ask.
func (r *request[T]) base() (until task.Base) {
	switch {
	case r.until != nil:
		until = task.Until(r.until)
	case r.ctx != nil && r.caller == nil: // or else Done may be dear, and will hardly be needed
		until = task.BaseOf(r.ctx)
	}
	return until
}

func (r *request[T]) done() <-chan struct{} {
	switch {
	case r.until != nil:
		return r.until
	case r.call && r.Job != nil: // whatever else ends its context drops it too
		return r.Job.Scope().Base().Done()
	}
	return r.ctx.Done()
}

// explain puts the error of a context in place of errGaveUp.
func (r *request[T]) explain(err error) error {
	switch {
	case err != errGaveUp: //nolint:errorlint // it is never wrapped
		return err
	case r.kind == admit.Plain:
		return r.ctx.Err()
	case r.Job != nil && r.Job.Scope().Over():
		return r.Job.Scope().Err()
	}
	return cmp.Or(task.ContextError(r.ctx), err)
}

// tryLocked accepts r, refuses it, or gives it a waiter.
func (r *request[T]) tryLocked(until task.Base) error {
	e, n := r.engine, r.nodeLocked()
	e.queue.Seal()
	parent := e.begunLocked(r.caller)
	fits, err := r.fitsLocked(n, parent)
	r.node, e.costs = n, e.costs || r.cost.Amount > 0
	switch {
	case err != nil:
		return err
	case !fits && parent != nil:
		r.waiter = e.lot.New()
	case !fits || parent != nil:
		r.enqueueLocked(parent, fits, until)
	case r.call && n.StartsAtOnce() && n.Affords(r.cost.Amount) && r.unthrottledLocked(n):
		r.beginLocked()
	case r.call || r.left > 0 || r.cost != admit.Cost{} || !e.pushLocked(n, &r.Slot):
		r.enqueueLocked(nil, true, until)
	}
	return nil
}

// fitsLocked reports whether n can take r now, as a subtask of parent unless that is nil.
func (r *request[T]) fitsLocked(n *node[T], parent *record[T]) (fits bool, err error) {
	if err := n.refusal(parent != nil); err != nil {
		return false, err
	}
	switch b := r.Batch(); {
	case r.Job != nil && r.Job.Scope().Over(): // its sweep may have been already
		return false, errGaveUp
	case parent != nil:
		fits = parent.MaySubmit() || b != nil && b.Paced
	case n.rare != nil && n.rare.backlog.Overloaded() && r.kind != admit.Plain && !b.UnderWay():
		err = n.pool.errLate
	case r.cost.Keeper != nil && r.cost.Amount == 0: // the tasks that fill the room may be waiting for it
		fits = true
	default:
		fits = n.Admits() > 0 || n.AdmitsExtra(r.cost.Amount) && r.unthrottledLocked(n)
	}
	if err == nil && !fits && (r.ctx == nil || r.server != nil && parent == nil) {
		err = ErrFull
	}
	if err != nil {
		n.Reject()
	}
	return fits, err
}

// enqueueLocked gives r a record, which is accepted if it fits, and otherwise applies for room.
func (r *request[T]) enqueueLocked(parent *record[T], fits bool, until task.Base) {
	e := r.engine
	rec := e.recordFor(r.node, r.Slot, r.kind)
	rec.Cost = r.cost
	if r.call || !fits {
		r.waiter, r.record = e.lot.New(), rec
		rec.waiter, rec.call, rec.until = r.waiter, r.call, until
	}
	if parent == nil && r.node.pool.maxWait > 0 && (r.kind != admit.Plain || !fits) {
		e.setDeadlineLocked(rec)
	}
	if r.left > 0 {
		rec.urgency = r.node.pool.tuned.Queue(e.now(), r.left)
	}
	if fits {
		e.acceptLocked(rec, parent)
	} else {
		e.applyLocked(rec)
	}
	r.asleep = true
	if !r.call || !fits {
		return
	}
	w := r.waiter
	if parent != nil {
		w.Wait.Where = r.where
		w.Wait.Begin(&parent.Task, admit.Target{Task: &rec.Task})
	}
	r.asleep = !e.excusedLocked(w)
	if r.asleep && parent != nil {
		w.Wait.Since = e.now()
	}
}

// await sleeps until the record of r is accepted, or if it is a call, has started. If the wait is cut short
// first, it drops the record. A call of Do keeps its waiter.
func (r *request[T]) await() error {
	e, w := r.engine, r.waiter
	if r.asleep && r.via.Watched() {
		defer r.noteWait().End()
	}
	if r.asleep && !w.Sleep(r.done()) {
		e.lock()
		if !w.Signalled {
			e.dropLocked(r.record, task.Skipped(errGaveUp))
		}
		e.unlock()
		w.Sleep(nil)
	}
	if w.PassOn != nil {
		e.passOn(nodeOf[T](w.PassOn))
	}
	if w.Err == nil && r.call {
		r.attempt.Sample = r.record.sample
	}
	if w.Err != nil || !r.call || r.Job == nil {
		r.waiter = nil
		return w.Free()
	}
	return nil
}

// noteWait notes what the task that r came through is about to wait for.
func (r *request[T]) noteWait() *task.Note {
	a := task.Awaited{Need: task.NeedPlace, Node: &r.node.Node}
	r.engine.lock()
	if r.node.InUse() { // or else a key may be gone
		a.Key = r.node.KeyValue()
	}
	r.engine.unlock()
	if r.Job != nil && r.Job.Attempt() > 1 {
		a.Need = task.NeedRetry
	}
	return r.via.Note(a)
}

// awaitSubtask lends the places of r's caller to its subtasks until one has ended, and then tries r again.
func (r *request[T]) awaitSubtask(until task.Base) error {
	e, w, done := r.engine, r.waiter, r.ctx.Done()
	r.waiter = nil
	if r.via.Watched() {
		defer r.noteWait().End()
	}
	w.Wait.Where = r.caller.Where(r.via)
	e.lock()
	if parent := e.begunLocked(r.caller); parent != nil && !parent.MaySubmit() {
		e.lendLocked(w, parent, admit.Target{Set: parent.Subtasks()}, true)
	} else {
		e.lot.Signal(w)
	}
	e.unlock()
	err := w.EndAt(nil, done)
	if err == nil && task.IsClosed(done) {
		err = errGaveUp
	}

	e.lock()
	defer e.unlock()
	if err == nil {
		err = r.tryLocked(until)
	}
	if parent := e.begunLocked(r.caller); parent != nil {
		parent.WakeProducer()
	}
	return err
}
