package workpool

import (
	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/sched"
)

// An entry is a task that the lock-free queue cannot serve: it is in a lane below
// the root, is nested, or waits for a rate limit. Entries wait in the scheduler,
// under the lock, and are reused.
type entry[T any] struct {
	item  sched.Item[entry[T]]
	lane  *lane[T]
	state entryState

	slot[T]
	stamp stamp
	node  list.Node[entry[T]] // in its scope, while queued

	depth     int64        // 0, or one more than the task that submitted it
	above     *ancestry[T] // but for the pools that its own lane is within
	nest      *lane[T]     // the lowest of its lanes that has one of those tasks
	waits     int          // goroutines that wait through its context
	reclaimer *waiter[T]   // the last of them, once it wants to go on
}

type entryState uint8

const (
	unused entryState = iota
	queued
	running
	lending
	reclaiming
)

func (e *engine[T]) blankEntry(l *lane[T], s slot[T]) *entry[T] {
	en := e.spares.entries.get()
	en.lane, en.slot, en.item.Owner = l, s, en
	return en
}

// newEntry returns an entry for l that is younger than every task so far. The
// queue must be sealed.
func (e *engine[T]) newEntry(l *lane[T], parent *entry[T], s slot[T]) *entry[T] {
	en := e.blankEntry(l, s)
	e.entries++
	en.item.Age = sched.Age{Major: e.tail, Minor: e.entries}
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
	if e.stamping() {
		en.stamp = e.newStamp(1)
	}
	e.schedule(en)
	e.review(en.lane)
}

func (e *engine[T]) schedule(en *entry[T]) {
	if c := en.call; c != nil {
		c.entry.Store(en)
		c.scope.queued.PushBack(&en.node, en)
	}
	en.nest.addNested(1)
	en.state, en.item.Depth = queued, en.depth
	en.lane.order.Push(&en.item)
}

// spill moves the tasks in the lock-free queue to the scheduler, which can take
// one out of the middle. A task is moved at most once, so cancellations cost no
// more per task however long the queue is.
func (e *engine[T]) spill() {
	e.drain(e.spillOne)
}

func (e *engine[T]) spillOne(age sched.Age, s slot[T], st stamp) {
	en := e.blankEntry(e.root, s)
	en.item.Age, en.stamp = age, st
	e.schedule(en)
}

// drain empties the lock-free queue into f. The tasks still count as queued.
func (e *engine[T]) drain(f func(sched.Age, slot[T], stamp)) {
	n := 0
	e.queue.Drain(func(position uint64, s slot[T], marked bool) {
		var st stamp
		if n++; marked {
			st = e.nextStamp()
		}
		f(queueAge(position), s, st)
	})
	e.catchUp()
	e.root.completed -= uint64(n) // catchUp took them for pops
	e.root.queued += n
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
	l, c := en.lane, en.call
	*en = entry[T]{}
	e.spares.entries.put(en)
	if c != nil {
		e.conclude(c, o)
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
	if o.kind == skipped { // its scope ended just as it left the queue
		l.dropped++
		return
	}
	l.submitted += uint64(o.extra)
	l.completed += uint64(o.extra) + 1
	if o.kind == panicked {
		l.panicked++
	} else if o.err != nil {
		l.failed++
	}
}
