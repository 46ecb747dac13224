package engine

import (
	"time"

	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/quota"
	"github.com/workpool/workpool/internal/sched"
)

// An entry is a task that the queue cannot serve: it is not for the queue's owner, is
// nested, is a permit or is being retried. A task that came through that queue gets one only if
// something needs a hold on it. This is the life of every task:
//
//	           a pause, or no seat (nest.go, strict.go)
//	                  +-----> held
//	                  |        |          lend           reacquire
//	accept -------> queued <---+   +--> running ---> lending ---> resuming
//	                ^ | |          |     | | ^                       |
//	                | | +- start --+     | | +------- resume --------+
//	  (retry.go)    | |                  | |
//	              delayed <--------------+ +- finish -> ended
//	                  |
//	                  +-- drop: also from queued and held -> ended
type entry[T any] struct {
	item  sched.Item[entry[T]]
	node  *node[T]
	state entryState
	slot[T]

	acquirer *waiter[T]          // of a permit, until it has started
	inBatch  list.Node[entry[T]] // until it has started
	sample   *sample             // or nil
	rare     *entryRare[T]
}

// entryRare is what only nested, waiting and retried tasks need.
type entryRare[T any] struct {
	inAside list.Node[entry[T]]
	nesting[T]
	seating[T]

	attempts int // that have failed
	lastErr  error
	deadline deadline
	timer    *time.Timer // of its deadline or its retry
	run      *run[T]     // of a permit that is watched
}

func (en *entry[T]) more() *entryRare[T] {
	if en.rare == nil {
		en.rare = new(entryRare[T])
	}
	return en.rare
}

// setSample gives en the sample s, unless that stands for none.
func (en *entry[T]) setSample(s sample) {
	if s.weight > 0 {
		en.sample = new(sample)
		*en.sample = s
	}
}

type entryState uint8

const (
	unused entryState = iota
	queued
	held
	delayed
	running
	lending
	resuming
)

func (s entryState) started() bool { return s >= running }

// newEntry returns an entry for n that is younger than every task so far. The queue must
// be sealed.
func (e *engine[T]) newEntry(n *node[T], s slot[T]) *entry[T] {
	e.serial++
	return e.agedEntry(n, s, sched.Age{Major: e.tail, Minor: e.serial})
}

func (e *engine[T]) agedEntry(n *node[T], s slot[T], age sched.Age) *entry[T] {
	en := e.entries.get()
	en.node, en.slot, en.item.Owner, en.item.Age = n, s, en, age
	if s.isJob() {
		s.job.entry.Store(en)
	}
	return en
}

func (e *engine[T]) freeEntry(en *entry[T]) {
	*en = entry[T]{}
	e.entries.put(en)
}

// enqueue accepts en, for which there is room. The caller updates its node.
func (e *engine[T]) enqueue(en *entry[T]) {
	en.node.quota.Accept()
	e.noteTask(en.node)
	if e.sampled() {
		en.setSample(e.newSample(1))
	}
	if e.nesting.watchers > 0 {
		e.nestInWatchers(en)
	}
	e.schedule(en, true)
	e.resumePace()
}

// schedule lets an entry that counts as queued compete for a permit. It is fresh unless it has
// been out of the running, and a pause may have ceased to wait for it.
func (e *engine[T]) schedule(en *entry[T], fresh bool) {
	en.joinBatch()
	if en.item.Class == sched.Nested {
		en.node.more().aside.PushBack(&en.rare.inAside, en)
		if n := e.pausedAgainst(en, fresh); n != nil {
			e.holdForPause(en, n)
			return
		}
		en.node.addNested(1)
	}
	en.state = queued
	en.node.lane.Push(&en.item)
}

func (en *entry[T]) hasWaiter() bool { return en.isJob() || en.acquirer != nil }

func (en *entry[T]) joinBatch() {
	if en.hasWaiter() {
		en.node.countCall(1)
	}
	if !en.isJob() {
		return
	}
	s := en.job.scope
	if s.engine.noteDelay(en.job); s.batch != nil {
		s.batch.queued.PushBack(&en.inBatch, en)
	}
}

// unschedule takes an unstarted entry out of wherever it waits. It still counts as queued.
func (e *engine[T]) unschedule(en *entry[T]) {
	if en.hasWaiter() {
		en.node.countCall(-1)
	}
	if en.inBatch.Linked() {
		en.job.scope.batch.queued.Remove(&en.inBatch)
	}
	if en.rare != nil && en.rare.inAside.Linked() {
		en.node.rare.aside.Remove(&en.rare.inAside)
	}
	switch en.state {
	case queued:
		if en.node.lane.Remove(&en.item); en.item.Class == sched.Nested {
			en.node.addNested(-1)
		}
	case held:
		e.unhold(en)
	default:
		en.endDelay()
	}
}

// start gives a queued entry its permit. The caller updates the root.
func (e *engine[T]) start(en *entry[T]) {
	n := en.node
	n.lane.Chose(&en.item, e.front())
	e.unschedule(en)
	if en.state = running; en.item.Class == sched.Nested {
		e.borrowSeats(en)
		en.dropStartWaiters()
	}
	if en.rare != nil {
		en.meetDeadline()
	}
	n.quota.Start()
	e.useTokens(n)
	e.updateBelowRoot(n)
}

// finish ends an entry that has started.
func (e *engine[T]) finish(en *entry[T], o Outcome) {
	if en.rare != nil {
		e.leaveSeats(en)
	}
	en.node.quota.Finish(o.Result, o.Extra)
	e.dispose(en, o)
}

// drop ends an entry that has not.
func (e *engine[T]) drop(en *entry[T], o Outcome) {
	e.unschedule(en)
	if en.node.quota.Drop(o.Result); en.rare != nil {
		if en.clearDeadline(); en.rare.lastErr != nil && o.Err != nil {
			o.Err = &causedError{o.Err, en.rare.lastErr}
		}
	}
	if w := en.acquirer; w != nil {
		w.err = o.Err
		e.signal(w)
	}
	e.dispose(en, o)
}

func (e *engine[T]) dispose(en *entry[T], o Outcome) {
	n := en.node
	if en.isJob() {
		e.conclude(en.job, o)
	}
	e.freeEntry(en)
	e.update(n)
}

// An Outcome is how a task ended.
type Outcome struct {
	Err    error
	Result quota.Result
	Echo   bool // Err only repeats a cancellation, or the closing of the pool
	Extra  int  // tasks that succeeded before this one, in a job that runs many
}

// skipped is the outcome of a task that never started, because of a cancellation or closing.
func skipped(err error) Outcome { return Outcome{Err: err, Result: quota.Skipped, Echo: true} }

// Panicked reports whether Err stands for a panic or a Goexit.
func (o Outcome) Panicked() bool { return o.Result == quota.Panicked }
