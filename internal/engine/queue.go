package engine

import (
	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/bypass"
	"github.com/workpool/workpool/internal/task"
)

// pushed follows every push that was made without the lock.
func (e *engine[T]) pushed() {
	if e.needsWake.Load() {
		e.callWorker()
	}
}

// Push implements [task.Engine].
func (e *engine[T]) Push(j *task.Job) bool {
	return e.queue.Cells.Push(bypass.Cell[T]{Tag: j}, &j.Position)
}

// Pushed implements [task.Engine].
func (e *engine[T]) Pushed(ask bool) (prompt bool) {
	e.pushed()
	return ask && e.queue.Prompt()
}

// tidyQueueLocked ends a turn of the lock, if the queue is not empty.
func (e *engine[T]) tidyQueueLocked() {
	if r := e.root; r.Owes() && !r.Waking && r.FreeRoom() <= 0 {
		e.queue.Freeze() // a pop just before the gate shut has freed room
	}
	if e.queue.Sparse() {
		e.queue.Drain(e.promoteLocked)
	}
}

// promoteLocked gives a record to a task that has been taken out of the queue.
func (e *engine[T]) promoteLocked(position uint64, s bypass.Slot[T]) {
	rec := e.recordFor(e.root, s, s.Kind())
	rec.sample = e.sampling.Find(position)
	if s.Job != nil {
		s.Job.SetRecord(&rec.Task)
	}
	s.Batch().WatchSoon()
	rec.Promote(&e.root.Node, bypass.Age(position), e.queue.First(), s.Batch().Members())
}

// holdLocked returns the record of a future, which gets one if it has none. It returns nil if j has ended.
func (e *engine[T]) holdLocked(j *task.Job) *admit.Task {
	if e.queue.Erase(j) {
		e.promoteLocked(j.Position, bypass.Slot[T]{Job: j})
	} else {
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
	if e.queue.Erase(j) {
		e.root.DropPlain(o.Result, e.queue.First())
		e.concludeLocked(j, o)
	} else if t := j.Record(); t != nil && !t.State().Begun() {
		e.dropLocked(recordOf[T](t), o)
	}
}

// Sweep implements [task.Engine].
func (e *engine[T]) Sweep(b *task.Batch, o task.Outcome) {
	e.lock()
	defer e.unlock()
	e.queue.EachJob(b.TakeSpans(), func(j *task.Job) { e.withdrawLocked(j, o) })
	for _, t := range b.Members().Unstarted() {
		e.dropLocked(recordOf[T](t), o)
	}
}
