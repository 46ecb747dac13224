package bypass

// Prompt starts.
//
// A job whose context ends must leave at once, behind a backlog or a pause too. Watching the context for that
// is a large part of a small group's cost, and is for nothing while the root has a free place: a worker reaches
// the job in a moment, and skips it. So the engine may promise prompt starts, and a job that is pushed
// meanwhile has nobody watch its context. When the root runs out of places, the engine takes the promise back,
// and has the jobs in the queue watched.
//
// The submitter publishes its job and then loads the promise; the lock's holder withdraws the promise and then
// looks at the queue. At least one sees the other.

// The states of the promise. It is made only on request, so a pool that has no use for it does not look
// through its queue.
const (
	unpromised uint32 = iota
	requested
	promised
)

// Prompt reports whether a job that has just been pushed will start at once, or else be watched. It needs no lock.
func (q *Queue[T]) Prompt() bool {
	state := q.promise.Load()
	if state == unpromised {
		q.promise.CompareAndSwap(unpromised, requested)
	}
	return state == promised
}

// Promising reports whether the promise has been made or requested.
func (q *Queue[T]) Promising() bool { return q.promise.Load() != unpromised }

// ReviewPromise ends a turn of the lock while Promising holds. Free says whether a task could start now. The
// promise is made only while every task in q has a place waiting, so those that are looked at later are paid
// for by as many starts.
func (q *Queue[T]) ReviewPromise(free bool) {
	switch {
	case q.promise.Load() == requested:
		if free && q.root.Plain() <= q.root.FreePlaces() {
			q.promise.Store(promised)
		}
	case !free:
		q.promise.Store(unpromised)
		q.Freeze()
		for c := range q.Cells.Values(q.head, q.tail) {
			s := c.Slot()
			s.Batch().WatchSoon()
		}
	}
}
