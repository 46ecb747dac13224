package workpool

import (
	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/sched"
)

// An entry is a task that the lock-free queue cannot serve: it is in a lane
// below the root, is nested, waits for a rate limit, or has a waiter and so may
// be cancelled. Entries wait in the scheduler, under the lock, and are reused.
type entry[T any] struct {
	item  sched.Item[entry[T]]
	lane  *lane[T]
	state entryState

	task T // or else:
	job  job
	call *call[T]
	node list.Node[entry[T]] // in its scope, while queued

	depth     int64      // 0, or one more than the task that submitted it
	nest      *lane[T]   // the lowest lane that it shares with that task
	waits     int        // goroutines that wait through its context
	reclaimer *waiter[T] // the last of them, once it wants to go on
}

type entryState uint8

const (
	queued entryState = iota
	running
	lending
	reclaiming
)

// A job is a task that has a waiter.
type job interface {
	// run calls the user's function, on a worker.
	run() outcome

	// end is called once, under the lock and after the job's room is free,
	// whether or not the job ran.
	end(outcome)
}

// An outcome is how a task ended.
type outcome struct {
	err   error
	kind  outcomeKind
	extra int // tasks that succeeded before this one, in a job that runs many
}

type outcomeKind uint8

const (
	returned  outcomeKind = iota
	cancelled             // it returned its context's error
	panicked
	skipped // it never started
)

// newEntry returns an entry for l that is younger than every task so far. The
// queue must be sealed.
func (e *engine[T]) newEntry(l *lane[T], parent *entry[T]) *entry[T] {
	en := pop(&e.spare.entries)
	if en == nil {
		en = new(entry[T])
	}
	e.entries++
	en.lane, en.item.Owner, en.item.Age = l, en, sched.Age{Major: e.tail, Minor: e.entries}
	if parent != nil {
		en.nestIn(parent)
	}
	return en
}

// enqueue accepts en, for which admit has found room.
func (e *engine[T]) enqueue(en *entry[T]) {
	for l := en.lane; l != nil; l = l.parent {
		l.submitted++
		l.queued++
		l.peakQueued = max(l.peakQueued, l.queued)
	}
	en.nest.addNested(1)
	en.item.Depth = en.depth
	en.lane.order.Push(&en.item)
	e.review(en.lane)
}

// enqueueJob accepts j, whose context is c.
func (e *engine[T]) enqueueJob(l *lane[T], parent *entry[T], j job, c *call[T]) {
	if !e.nesting.Load() {
		e.nesting.Store(true)
	}
	en := e.newEntry(l, parent)
	en.job, en.call, c.entry = j, c, en
	c.scope.queued.PushBack(&en.node, en)
	e.enqueue(en)
}

func (e *engine[T]) dequeue(en *entry[T]) {
	en.lane.order.Remove(&en.item)
	en.nest.addNested(-1)
	if en.call != nil {
		en.call.scope.queued.Remove(&en.node)
	}
	for l := en.lane; l != nil; l = l.parent {
		l.queued--
	}
}

// start gives a queued entry its place under the limits.
func (e *engine[T]) start(en *entry[T]) {
	en.lane.order.Chose(&en.item, e.rival())
	e.dequeue(en)
	en.state = running
	for l := en.lane; l != nil; l = l.parent {
		l.occupy()
		if l.throttle != nil {
			l.throttle.granted = false
		}
	}
	e.review(en.lane)
}

// finish ends an entry that has run.
func (e *engine[T]) finish(en *entry[T], o outcome) {
	if en.state != running {
		e.endLoan(en)
	}
	for l := en.lane; l != nil; l = l.parent {
		l.complete(o)
	}
	e.dispose(en, o)
}

// drop ends a queued entry without running it.
func (e *engine[T]) drop(en *entry[T], err error) {
	e.dequeue(en)
	for l := en.lane; l != nil; l = l.parent {
		l.dropped++
	}
	e.dispose(en, outcome{err: err, kind: skipped})
}

// withdraw ends a queued job whose work others have done.
func (e *engine[T]) withdraw(en *entry[T]) {
	e.dequeue(en)
	for l := en.lane; l != nil; l = l.parent {
		l.completed++
	}
	e.dispose(en, outcome{})
}

func (e *engine[T]) dispose(en *entry[T], o outcome) {
	l, j := en.lane, en.job
	if j != nil {
		en.call.entry = nil
	}
	*en = entry[T]{}
	push(&e.spare.entries, en)
	if j != nil {
		j.end(o)
	}
	e.review(l)
}

// occupy counts one more task as running in l.
func (l *lane[T]) occupy() {
	l.running++
	l.peakRunning = max(l.peakRunning, l.running)
}

// complete counts the end of a task that was running in l.
func (l *lane[T]) complete(o outcome) {
	l.running--
	l.submitted += uint64(o.extra)
	l.completed += uint64(o.extra) + 1
	if o.kind == panicked {
		l.panicked++
	} else if o.err != nil {
		l.failed++
	}
}
