package engine

import (
	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

// A submitter that finds no room sleeps as an applicant. Whoever frees room accepts its task and wakes it.
// They are woken one at a time, and each passes that on if there is still room, so in a busy pool a sleep is
// rare: whoever wakes finds room for many tasks.
//
// That fails when the wait queue is longer than the room. All room is then owed, and each submitter wakes to
// find that it must sleep again. So a worker that runs out of tasks takes those of the applicants: a hand-off,
// which dissolves the wait queue.

// applyLocked makes rec an applicant, for which r is to sleep.
func (e *engine[T]) applyLocked(rec *record[T], r *request[T]) {
	r.waiter, r.record = e.newWaiter(), rec
	rec.waiter, rec.until = r.waiter, r.base
	rec.Apply(&rec.node.Node, rec.set())
	if e.root.Counts().Waiting > 1 {
		e.relieveSearcherLocked()
	}
}

// follow sleeps for r until it has been accepted, or if it is a call, has started. It calls target and try
// under the lock, when r is to be tried again.
func (e *engine[T]) follow(r *request[T], target func() *node[T], try func(*node[T], *request[T]) error) error {
	for r.waiter != nil && r.record == nil {
		if err := e.awaitSubtask(r, target, try); err != nil {
			return err
		}
	}
	w := r.waiter
	if w == nil {
		return nil
	}
	err := e.awaitRecord(w, r.record, r.done())
	if w.passOn != nil {
		e.lock()
		n := nodeOf[T](w.passOn)
		n.waking = false
		e.admitLocked(n)
		e.unlock()
	}
	e.freeWaiter(w)
	return err
}

// awaitSubtask lends the places of r's caller to its subtasks until one has ended, and then tries r again.
func (e *engine[T]) awaitSubtask(r *request[T], target func() *node[T], try func(*node[T], *request[T]) error) error {
	w, done := r.waiter, r.done()
	r.waiter = nil
	w.wait.Where = r.caller.Where(r.via, nil)
	e.lock()
	if parent := e.begunLocked(r.caller); parent != nil && !parent.MaySubmit() {
		e.lendLocked(w, parent, admit.Target{Set: parent.Subtasks()}, true)
	} else {
		e.signalLocked(w)
	}
	e.unlock()
	err := w.EndAt(nil, done)

	e.lock()
	defer e.unlock()
	switch {
	case err != nil:
	case task.IsClosed(done):
		err = errGaveUp
	default:
		err = try(target(), r)
	}
	if parent := e.begunLocked(r.caller); parent != nil {
		parent.WakeProducer()
	}
	return err
}

// admitLocked hands the free room of n to its applicants.
func (e *engine[T]) admitLocked(n *node[T]) {
	for !n.waking && n.Owes() && n.FreeRoom() > 0 {
		e.sealLocked()
		t := n.Admitted()
		if t == nil {
			return
		}
		if w := e.letInLocked(recordOf[T](t)); w != nil && n.Owes() {
			n.waking, w.passOn = true, &n.Node
		}
	}
}

// letInLocked accepts the task of an applicant, unless that has given up. It returns the submitter, if it
// has woken that to go on.
func (e *engine[T]) letInLocked(rec *record[T]) (woken *waiter) {
	n, w := rec.node, rec.waiter
	if rec.until.Over() || rec.job != nil && rec.job.Scope().Over() {
		e.dropLocked(rec, task.Skipped(errGaveUp))
		return nil
	}
	e.sealLocked()
	n.Pin()
	defer n.Unpin()
	rec.Withdraw()
	if rec.call {
		e.acceptLocked(rec, nil)
		return nil
	}
	rec.waiter = nil
	if rec.Kind == admit.Plain {
		e.clearDeadlineLocked(rec)
	}
	if e.pushLocked(n, &rec.slot) {
		e.freeRecordLocked(rec)
	} else {
		e.acceptLocked(rec, nil)
	}
	e.signalLocked(w)
	return w
}

// handOffLocked accepts the task of an applicant that a worker has picked, and those of the root's others as
// far as there is room.
func (e *engine[T]) handOffLocked(rec *record[T]) {
	e.letInLocked(rec)
	for r := e.root; r.Owes() && r.FreeRoom() > 0; {
		e.sealLocked()
		if t := r.Admitted(); t != nil {
			e.letInLocked(recordOf[T](t))
		}
	}
}
