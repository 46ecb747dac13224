package engine

import (
	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/park"
	"github.com/workpool/workpool/internal/task"
)

// A submitter that finds no room sleeps as an applicant. Whoever frees room accepts its task and wakes it.
// They are woken one at a time, and each passes that on if there is still room, so in a busy pool a sleep is
// rare: whoever wakes finds room for many tasks.
//
// That fails when the wait queue is longer than the room. All room is then owed, and each submitter wakes to
// find that it must sleep again. So a worker that runs out of tasks takes those of the applicants: a hand-off,
// which dissolves the wait queue.

func (e *engine[T]) applyLocked(rec *record[T]) {
	rec.Apply(&rec.node.Node, rec.Batch().Members())
	if e.root.Counts().Waiting > 1 {
		e.relieveSearcherLocked()
	}
}

// admitLocked hands the free room of n to its applicants, until it has woken one who will pass that on.
func (e *engine[T]) admitLocked(n *node[T]) {
	for !n.Waking && n.Owes() && n.FreeRoom() > 0 {
		if w := e.admitOneLocked(n); w != nil && n.Owes() {
			n.Waking, w.PassOn = true, &n.Node
		}
	}
}

func (e *engine[T]) admitOneLocked(n *node[T]) (woken *park.Waiter) {
	e.queue.Seal()
	if t := n.Admitted(); t != nil {
		woken = e.letInLocked(recordOf[T](t))
	}
	return woken
}

func (e *engine[T]) passOn(n *node[T]) {
	e.lock()
	defer e.unlock()
	n.Waking = false
	e.admitLocked(n)
}

// letInLocked accepts the task of an applicant, unless that has given up. It returns the submitter, if it
// has woken that to go on.
func (e *engine[T]) letInLocked(rec *record[T]) (woken *park.Waiter) {
	n, w := rec.node, rec.waiter
	if rec.until.Over() || rec.Job != nil && rec.Job.Scope().Over() {
		e.dropLocked(rec, task.Skipped(errGaveUp))
		return nil
	}
	e.queue.Seal()
	rec.Withdraw()
	if rec.call {
		e.acceptLocked(rec, nil)
		return nil
	}
	rec.waiter = nil
	if rec.Kind == admit.Plain {
		rec.clearDeadline()
	}
	if rec.Cost == (admit.Cost{}) && !rec.urgency.Valid() && e.pushLocked(n, &rec.Slot) {
		e.freeRecordLocked(rec)
	} else {
		e.acceptLocked(rec, nil)
	}
	e.lot.Signal(w)
	return w
}

// handOffLocked accepts the task of an applicant that a worker has picked, and those of the root's others as
// far as there is room.
func (e *engine[T]) handOffLocked(rec *record[T]) {
	e.letInLocked(rec)
	for r := e.root; r.Owes() && r.FreeRoom() > 0; {
		e.admitOneLocked(r)
	}
}
