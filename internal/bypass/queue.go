// Package bypass has the ways round the engine's lock: the root's queue, a worker's nap, the promise of prompt starts,
// and spare places. Each is a permission that the lock's holder gives and takes back, and each keeps the counts of
// package admit exact whenever the lock is held. Methods need the lock, unless they say otherwise.
package bypass

import (
	"math"
	"sync/atomic"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/queue"
	"github.com/workpool/workpool/internal/task"
)

// minCompaction is the fewest erased cells that are worth moving tasks for.
const minCompaction = 64

// A Slot is a task as it is queued: a plain one with its labels, which may be nil, or else a job.
type Slot[T any] struct {
	Task   T
	Labels *task.Labels
	Job    *task.Job
}

// Kind returns what the task in s is to its submitter.
func (s *Slot[T]) Kind() admit.Kind {
	if s.Job == nil {
		return admit.Plain
	}
	return admit.Call
}

// Batch returns the batch that the task in s is in, or nil.
func (s *Slot[T]) Batch() *task.Batch {
	if s.Job == nil {
		return nil
	}
	return s.Job.Batch()
}

// A Cell is a Slot in one word less, so that a flood takes fewer cache lines from processor to processor.
type Cell[T any] struct {
	Task T
	Tag  *task.Job // its job, the tag of its labels, or nil
}

// Cell returns s as a Cell.
func (s *Slot[T]) Cell() Cell[T] {
	if s.Job != nil {
		return Cell[T]{Tag: s.Job}
	}
	return Cell[T]{s.Task, s.Labels.Tag()}
}

// Slot returns c as a Slot.
func (c Cell[T]) Slot() Slot[T] {
	j, labels := c.Tag.Untag()
	return Slot[T]{c.Task, labels, j}
}

// A Queue holds the root's plain tasks, and its jobs from outside. To package admit, all are plain.
type Queue[T any] struct {
	promise atomic.Uint32 // see promise.go

	// Cells needs no lock for Put, Push and a reader's Pop.
	Cells queue.Queue[Cell[T]]

	head, tail uint64 // as of Sync
	erased     int    // cells between them that hold no task
	tree       *admit.Tree
	root       *admit.Node
	sampling   *observe.Sampling
}

// Init makes q the queue of root.
func (q *Queue[T]) Init(tree *admit.Tree, root *admit.Node, sampling *observe.Sampling) {
	q.tree, q.root, q.sampling = tree, root, sampling
	q.Cells.Init()
}

// Age returns the age of the task at a position. Any other task has the position that the tail had when it
// was accepted, and is older than the task there.
func Age(position uint64) admit.Age { return admit.Age{Major: position, Minor: math.MaxUint64} }

// PutAll pushes the first of tasks, as many as it may, and returns their number. It needs no lock.
func (q *Queue[T]) PutAll(tasks []T, labels *task.Labels) int {
	run := q.Cells.Claim(len(tasks))
	for i, t := range tasks[:run.Len()] {
		run.At(i).Task = t
	}
	for i := 0; labels != nil && i < run.Len(); i++ {
		run.At(i).Tag = labels.Tag()
	}
	run.Publish()
	return run.Len()
}

// Empty reports whether q had no cell in use at the last Sync.
func (q *Queue[T]) Empty() bool { return q.head == q.tail }

// Still reports whether nothing can have gone through q since the last Sync.
func (q *Queue[T]) Still() bool { return q.head == q.tail && !q.Cells.Opened() }

// Sync adds what went through q to the root's counts, and reports whether any task was popped.
func (q *Queue[T]) Sync() (popped bool) {
	head, tail := q.Cells.Ends()
	tail, popped = max(tail, q.tail), head != q.head
	if popped || tail != q.tail {
		pushes, pops := tail-q.tail, head-q.head
		q.head, q.tail, q.tree.Position = head, tail, tail
		q.tree.Flow(pushes, pops, q.First())
	}
	return popped
}

// Seal stops all pushes and counts those that were made. The room in use can then only fall.
func (q *Queue[T]) Seal() {
	if q.Cells.Seal() {
		q.Sync()
	}
}

// Freeze stops all pops, until the gate is next set, and counts those that were made.
func (q *Queue[T]) Freeze() {
	q.Cells.SetGate(true)
	q.Sync()
}

// Open puts s in the sealed queue, and lets submitters follow it for as long as there is room.
func (q *Queue[T]) Open(s Slot[T]) {
	if s.Job != nil {
		s.Job.Position = q.tail
	}
	if b := s.Batch(); b != nil {
		b.NotePush(q.tail, q.head)
	}
	more, sampled := max(q.root.Admits()-1, 0), false
	if q.sampling.On() {
		var unsampled int
		sampled, unsampled = q.sampling.Push(q.tail, q.root.Counts().Submitted+1)
		more = min(more, unsampled)
	}
	q.Cells.Open(s.Cell(), more, sampled)
	q.Sync()
}

// Start starts the first task, for the worker that reads with r. It fails if that task's push is under way.
func (q *Queue[T]) Start(r *queue.Reader[Cell[T]], sample *observe.Sample) (s Slot[T], ok bool) {
	c, cells, ok := q.Cells.Take(r)
	q.head += uint64(cells) // so that they are not counted as pops, which end a task each
	if !ok {
		q.erased -= cells
		return s, false
	}
	q.erased -= cells - 1
	*sample = q.sampling.Take(r.Position())
	q.root.StartPlain(q.First())
	return c.Slot(), true
}

// First returns the age of the first task.
func (q *Queue[T]) First() admit.Age {
	if q.erased > 0 {
		cells := q.Cells.SkipErased()
		q.head += uint64(cells)
		q.erased -= cells
	}
	return Age(q.head)
}

// Erase takes an accepted job out of q, and reports whether it was there. No other task moves. The caller then
// takes it off the root's plain tasks.
func (q *Queue[T]) Erase(j *task.Job) bool {
	if j.Ended() || j.Record() != nil {
		return false
	}
	q.Freeze()
	switch {
	case j.Position < q.head:
		return false
	case q.Cells.Erase(j.Position):
		q.erased++
	default:
		q.sampling.ForgetBefore(q.head)
		q.head++
	}
	return true
}

// EachJob calls f for the jobs that are still in q at spans. It may erase them.
func (q *Queue[T]) EachJob(spans []task.Span, f func(*task.Job)) {
	if len(spans) == 0 || spans[len(spans)-1].End <= q.head {
		return
	}
	q.Freeze()
	for _, s := range spans {
		for position := max(s.First, q.head); position < s.End; position = max(position+1, q.head) {
			if j, _ := q.Cells.At(position).Tag.Untag(); j != nil {
				f(j)
			}
		}
	}
}

// Sparse reports whether erased cells outnumber the tasks. Then q is to be drained, so that memory follows what
// is queued, at a cost that the cancellations have paid for.
func (q *Queue[T]) Sparse() bool {
	return q.erased > 0 && (q.root.Plain() == 0 || q.erased > max(q.root.Plain(), minCompaction))
}

// Drain empties q into f, which takes each task off the root's plain ones.
func (q *Queue[T]) Drain(f func(position uint64, s Slot[T])) {
	q.Seal()
	q.Freeze()
	q.head, q.erased = q.tail, 0
	q.Cells.Drain(func(position uint64, c Cell[T]) { f(position, c.Slot()) })
	q.sampling.ForgetBefore(q.head)
}
