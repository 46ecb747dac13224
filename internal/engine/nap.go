package engine

import "github.com/workpool/workpool/internal/runner"

// A worker that finds the queue empty may nap (see [bypass.Nap]) in place of parking. Whoever looks at the counts
// takes the lock, and so ends its last task first. The offer is made only if nobody is waiting for a task to end,
// and while the idle timer is pending, so that a turn of the lock is sure to come. A pool that keeps all its idle
// workers has no such timer.
//
// No push can be missed. The offer is made with needsWake set, and a push that finds nobody asleep calls for a
// worker as usual.

// offerNapLocked ends a turn in which a worker has taken a plain task from the queue.
func (e *engine[T]) offerNapLocked() {
	e.offeringNap = false
	if r := e.root; e.queue.Empty() && e.needsWake.Load() && e.idle != nil && !e.timed && r.phase == open && r.Spare() >= 0 {
		e.nap.Open()
	}
}

// closeNapLocked ends the task of a worker that naps, which from then on is parked or searching like any other.
func (e *engine[T]) closeNapLocked() {
	s, roused := e.nap.Close()
	if s == nil {
		return
	}
	w := s.Worker
	w.finishLocked()
	if roused {
		w.Reader.Release()
		e.crew.Move(&w.member, runner.Searching)
	} else {
		e.parkLocked(w, s.Since)
	}
}

// nap has w sleep, if the offer stands, and reports whether it has popped a task on waking. If not, w may touch
// nothing of its own until it has the lock.
func (w *worker[T]) nap() bool {
	e := w.engine
	w.sleeper.Since = e.now()
	if !e.nap.Begin(&w.sleeper) {
		return false
	}
	w.parked.Sleep(nil)
	popped := e.nap.Pop(&w.sleeper, func() bool {
		c, ok := w.Reader.Pop()
		w.Slot = c.Slot()
		return ok
	})
	if popped && w.Reader.CanPop() { // it was woken in place of a searching worker, so it calls the next
		e.pushed()
	}
	return popped
}
