package engine

import (
	"math"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

// queueAge returns the age of the task at a position in the queue. Any other task has the position that the
// tail had when it was accepted, and is older than the task there.
func queueAge(position uint64) admit.Age { return admit.Age{Major: position, Minor: math.MaxUint64} }

// pushed follows every push that was made without the lock.
func (e *engine[T]) pushed() {
	if e.needsWake.Load() {
		e.callWorker()
	}
}

// Push implements [task.Engine].
func (e *engine[T]) Push(j *task.Job) bool { return e.queue.Push(slot[T]{job: j}, &j.Position) }

// syncQueueLocked adds what went through the queue to the root's counts.
func (e *engine[T]) syncQueueLocked() {
	head, tail := e.queue.Ends()
	tail = max(tail, e.tail)
	if head != e.head || tail != e.tail {
		e.tree.Flow(tail-e.tail, head-e.head, queueAge(head))
		e.head, e.tail, e.tree.Position = head, tail, tail
	}
}

// sealLocked stops all pushes and counts those that were made. The room in use can then only fall.
func (e *engine[T]) sealLocked() {
	if e.queue.Seal() {
		e.syncQueueLocked()
	}
}

// freezeLocked stops the head of the queue until unlock.
func (e *engine[T]) freezeLocked() {
	e.queue.SetGate(true)
	e.syncQueueLocked()
}

// pushQueueLocked puts s in the sealed queue, and lets submitters follow it for as long as there is room.
func (e *engine[T]) pushQueueLocked(s slot[T]) {
	if j := s.job; j != nil {
		j.Position = e.tail
		if b := j.Batch(); b != nil {
			b.NotePush(e.tail, e.head)
		}
	}
	more, sampled := max(e.root.Admits()-1, 0), false
	if e.sampling.On() {
		var unsampled int
		sampled, unsampled = e.sampling.Push(e.tail, e.root.Counts().Submitted+1)
		more = min(more, unsampled)
	}
	e.queue.Open(s, more, sampled)
	e.syncQueueLocked()
}

// tidyQueueLocked ends a turn of the lock, if the queue is not empty.
func (e *engine[T]) tidyQueueLocked() {
	if r := e.root; r.Owes() && !r.waking && r.FreeRoom() <= 0 {
		e.freezeLocked() // a pop just before the gate shut has freed room
	}
	// Erased cells go once they outnumber the tasks, so that memory follows what is queued. Those tasks get
	// records, at a cost that the cancellations have paid for.
	if tasks := e.root.Plain(); e.erased > 0 && (tasks == 0 || e.erased > max(tasks, minCompaction)) {
		e.drainQueueLocked(func(position uint64, s slot[T]) { e.promoteLocked(position, s) })
	}
}

// minCompaction is the fewest erased cells that are worth moving tasks for.
const minCompaction = 64

// mayPopLocked reports whether a task from the queue may simply be followed by the next.
func (e *engine[T]) mayPopLocked() bool {
	r := e.root
	return (!r.Owes() || r.waking) && r.FreePlaces() >= 0 && !r.Paused() && r.throttle.LetsPop() && !e.tree.Contested()
}

// drainQueueLocked empties the queue into f, which takes each task off the root's plain ones.
func (e *engine[T]) drainQueueLocked(f func(position uint64, s slot[T])) {
	e.sealLocked()
	e.freezeLocked()
	e.queue.Drain(f)
	e.head, e.erased = e.tail, 0
	e.sampling.ForgetBefore(e.head)
}

// promoteLocked gives a record to a task that has been taken out of the queue.
func (e *engine[T]) promoteLocked(position uint64, s slot[T]) *record[T] {
	rec := e.recordFor(e.root, s, s.kind())
	rec.sample = e.sampling.Find(position)
	if s.job != nil {
		s.job.SetRecord(&rec.Task)
		s.job.Batch().WatchSoon()
	}
	rec.Promote(&e.root.Node, queueAge(position), queueAge(e.head), rec.set())
	return rec
}

// eraseLocked takes an accepted job out of the queue, and reports whether it was there. It still counts as
// one of the root's plain tasks. No other task moves.
func (e *engine[T]) eraseLocked(j *task.Job) bool {
	if j.Ended() || j.Record() != nil {
		return false
	}
	e.freezeLocked()
	switch {
	case j.Position < e.head:
		return false
	case e.queue.Erase(j.Position):
		e.erased++
	default:
		e.sampling.ForgetBefore(e.head)
		e.head++
	}
	return true
}

// holdLocked returns the record of a future, which gets one if it has none. It returns nil if j has ended.
func (e *engine[T]) holdLocked(j *task.Job) *admit.Task {
	if e.eraseLocked(j) {
		e.promoteLocked(j.Position, slot[T]{job: j})
	} else if j.Record() == nil {
		e.begunLocked(j)
	}
	return j.Record()
}

// Withdraw implements [task.Engine].
func (e *engine[T]) Withdraw(j *task.Job, o task.Outcome) {
	e.lock()
	defer e.unlock()
	e.withdrawLocked(j, o)
}

func (e *engine[T]) withdrawLocked(j *task.Job, o task.Outcome) {
	if e.eraseLocked(j) {
		e.root.DropPlain(o.Result, queueAge(e.head))
		e.concludeLocked(j, o)
	} else if t := j.Record(); t != nil && !t.State().Begun() {
		e.dropLocked(recordOf[T](t), o)
	}
}

// Sweep implements [task.Engine].
func (e *engine[T]) Sweep(b *task.Batch, o task.Outcome) {
	e.lock()
	defer e.unlock()
	if spans := b.TakeSpans(); len(spans) > 0 && spans[len(spans)-1].End > e.head {
		e.freezeLocked()
		for _, s := range spans {
			for position := max(s.First, e.head); position < s.End; position++ {
				if j := e.queue.At(position).job; j != nil {
					e.withdrawLocked(j, o)
				}
			}
		}
	}
	for _, t := range b.Members().Unstarted() {
		e.dropLocked(recordOf[T](t), o)
	}
}

// Prompt starts.
//
// A job whose context ends must leave at once, behind a backlog or a pause too. Watching the context for that
// costs a small group a fifth of its time, and is for nothing while the root has a free place: a worker reaches
// the job in a moment, and skips it. So the engine may promise prompt starts, and a job that is pushed
// meanwhile has nobody watch its context. When the root runs out of places, the engine takes the promise back,
// and has the jobs in the queue watched.
//
// The two sides meet as they do on needsWake. The submitter publishes its job and then loads the promise; the
// lock's holder withdraws the promise and then looks at the queue.

// The states of the promise. It is made only on request, so a pool that has no use for it does not look
// through its queue.
const (
	unpromised uint32 = iota
	requested
	promised
)

// Pushed implements [task.Engine].
func (e *engine[T]) Pushed(ask bool) (prompt bool) {
	e.pushed()
	if !ask {
		return false
	}
	state := e.promise.Load()
	if state == unpromised {
		e.promise.CompareAndSwap(unpromised, requested)
	}
	return state == promised
}

// reviewPromiseLocked makes the promise only while every task in the queue has a place waiting, so those
// that are looked at later are paid for by as many starts.
func (e *engine[T]) reviewPromiseLocked() {
	r := e.root
	switch free := r.Open() && r.throttle == nil; {
	case e.promise.Load() == requested:
		if free && r.Plain() <= r.FreePlaces() {
			e.promise.Store(promised)
		}
	case !free:
		e.promise.Store(unpromised)
		e.freezeLocked()
		for s := range e.queue.Values(e.head, e.tail) {
			if s.job != nil {
				s.job.Batch().WatchSoon()
			}
		}
	}
}
