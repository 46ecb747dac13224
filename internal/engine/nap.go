package engine

// A worker that finds the queue empty may nap (see [bypass.Nap]) in place of parking. To the counts, its last task
// is then merely slow to end. That does no harm while nothing is queued, nobody waits for the pool, and a push
// would call for a worker anyway. The idle timer is pending, so a turn of the lock is sure to come.
//
// No push can be missed, since needsWake stays set: one that finds nobody napping calls a worker under the lock.

// offerNapLocked ends a turn in which a worker has taken a plain task from the queue.
func (e *engine[T]) offerNapLocked() {
	e.offeringNap = false
	if r := e.root; e.queue.Empty() && e.needsWake.Load() && e.idle != nil && !e.timed && r.phase == open && r.Spare() >= 0 {
		e.nap.Open()
	}
}

// closeNapLocked ends the task of a worker that naps, and parks it.
func (e *engine[T]) closeNapLocked() {
	if s := e.nap.Close(); s != nil {
		s.Worker.finishLocked()
		e.parkLocked(s.Worker, s.Since)
	}
}

// nap has w sleep, if the offer stands, and reports whether it has popped a task on waking.
func (w *worker[T]) nap() bool {
	e := w.engine
	w.sleeper.Since = e.now()
	if !e.nap.Begin(&w.sleeper) {
		return false
	}
	w.parked.Sleep(nil)
	if w.node == nil { // a turn of the lock has parked it
		return false
	}
	c, ok := w.Reader.Pop()
	w.Slot = c.Slot()
	if ok && w.Reader.CanPop() { // it was woken in place of a searching worker, so it calls the next
		e.pushed()
	}
	return ok
}
