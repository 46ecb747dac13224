// Package engine decides which task runs when, and on which goroutine.
//
// Its words:
//
//   - A node is a limit and a bound on room: a pool, a child pool, a key or a group with a
//     limit. Nodes form a tree, and a task counts in its own and in all above it.
//   - A permit is the right to run under those limits. A worker is a goroutine. Most tasks
//     need both. A caller of Acquire needs only a permit, and a task that waits for another
//     lends its permit and keeps its worker.
//   - A job is a task that has a context and a waiter, as those of futures and groups have.
//   - An entry is the record of a task that the lock-free queue cannot serve.
//
// Every decision is made under one lock, and a busy pool hardly takes it, because the lock's
// holder hands out standing permissions:
//
//   - Submitters may push as many tasks as there was room for: into the queue, which holds
//     one node's tasks (owner.go), or into the inbox, which serves many (inbox.go).
//   - A worker that has finished a task may pop the next from the queue, while the gate is
//     open. One task ends and one starts, so the limit cannot be passed.
//   - Callers of Acquire may take and return the permits that were spare (permit.go).
//   - A job may be queued with nobody watching its context, while starts are prompt (prompt.go).
//
// Whatever needs more care takes a permission back. The fast paths then fail, and their callers
// come to the lock. What they did meanwhile is read from a few words (syncCounts), so they keep
// no counters. No method needs to know who should wake next: it changes the state and calls
// update, and unlock works out the rest (dispatch). No code of a user's runs under the lock,
// not even a method of a context or an error.
//
// Waking a goroutine costs as much as dozens of empty tasks, so it is rare too. At most one
// searching worker is on its way to the queue. Submitters do not wake another; the searching
// worker does, if it takes a task and sees more. A backlog of blocking tasks thus starts one
// worker after another, while a backlog of quick ones is drained by those already running.
// Waiting submitters are woken in the same way (room.go). If they pile up before the searching
// worker has come, one more is sent.
//
// The race to fear is between a push and the last worker giving up. Each side writes, then
// reads what the other writes: the submitter publishes its task and then loads needsWake; the
// lock's holder stores needsWake and then looks at the queue and the inbox once more. At least
// one sees the other. A submitter that goes to sleep and a worker that frees room meet in the
// same way, on the gate.
//
// Designs that were rejected:
//
//   - A queue per worker, or popping in batches, strands tasks behind one that blocks, and
//     gives up their order.
//   - A lock-free queue per child pool loses the order between them, and has to split the
//     parent's room.
//   - Waking a submitter for each free place forms a convoy: the pool stays full, and every
//     task pays for a sleep.
//   - Waking submitters only when the queue is half empty leaves them asleep for ever behind
//     long tasks.
package engine

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool/internal/cancel"
	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/queue"
	"github.com/workpool/workpool/internal/sched"
)

// A linePad keeps its neighbours on separate cache lines.
type linePad [64]byte

// An engine is a root pool with all that shares its workers.
type engine[T any] struct {
	// Read for every task, and seldom written.
	handle     func(T) // set, or else factory is
	callsTasks bool    // handle only calls its task, so a flood may go round it
	factory    *factory[T]
	root       *node[T]
	catch      fault.Catcher
	epoch      time.Time
	links      *cancel.Links
	spares     *spares[T]
	ended      *entry[T]     // marks a job that has ended; apart, as the collector marks small objects faster
	stopwatch  Stopwatch     // or nil
	needsWake  atomic.Bool   // a push must call for a worker
	promise    atomic.Uint32 // see prompt.go
	hasJobs    atomic.Bool   // some context may belong to one of our tasks
	debug      atomic.Bool   // the logger wants debug logs
	changes    atomic.Uint32 // see Interrupt

	_     linePad
	mu    sync.Mutex
	queue *queue.Queue[slot[T]]
	ownership[T]
	head, tail uint64 // the queue's ends, as of syncCounts
	erased     int    // cells between them that hold no task
	serial     uint64 // of the youngest entry
	rival      sched.Item[entry[T]]
	workers    workers[T]
	inboxes    inboxes[T]
	entries    freeList[entry[T]]
	offering   *node[T]   // whose spare permits unlock should offer
	offered    *node[T]   // whose are on offer
	woken      *waiter[T] // to be woken by unlock
	after      []func()   // to be called by unlock

	// Each is zero unless a feature needs it.
	eager     bool // tasks cannot wait in the inbox until a worker is short of work
	sampling  sampling
	observers observers[T]
	nesting   nestingState[T]
	slow      slowState[T]

	tombstone Job[T] // its address marks an erased cell
}

// A slot is a task as it is queued.
type slot[T any] struct {
	task T
	job  *Job[T] // nil for a plain task, or only its labels (labels.go)
}

// isJob reports whether s has a waiter.
func (s *slot[T]) isJob() bool { return s.job != nil && s.job.work != nil }

// queueAge returns the age of the task at a position in the queue. An entry has the position
// that the tail had when it was accepted, and is older than the task there.
func queueAge(position uint64) sched.Age { return sched.Age{Major: position, Minor: math.MaxUint64} }

func (e *engine[T]) lock() {
	e.mu.Lock()
	e.sync()
}

// sync begins a turn of the lock.
func (e *engine[T]) sync() {
	if e.offered != nil {
		e.closeOffer()
	}
	if e.head != e.tail || e.queue.Opened() {
		e.syncCounts()
	}
	if o := e.root.observer; o != nil {
		o.advance(e)
	}
	if e.eager {
		e.sortInbox()
	}
}

func (e *engine[T]) unlock() {
	e.dispatch()
	if e.woken == nil && e.after == nil {
		e.mu.Unlock()
		return
	}
	w, after := e.woken, e.after
	e.woken, e.after = nil, nil
	e.mu.Unlock()
	for _, f := range after {
		f()
	}
	// A wake-up may be a system call, so it is kept out of the lock.
	for w != nil {
		next := w.next
		w.next = nil
		w.wake <- struct{}{}
		w = next
	}
}

// pushed follows every push that was made without the lock.
func (e *engine[T]) pushed() {
	if e.needsWake.Load() {
		e.callWorker()
	}
}

// callWorker answers needsWake. To send a parked worker it needs neither the counts nor dispatch,
// since that worker's own turn of the lock is sure to follow.
func (e *engine[T]) callWorker() {
	e.mu.Lock()
	switch w := e.workers.idle.Back(); {
	case !e.needsWake.Load():
		e.mu.Unlock()
	case w != nil && e.queue.Ready():
		e.workers.leaveIdle(w, searching)
		e.needsWake.Store(false)
		e.mu.Unlock()
		w.parked.wake <- struct{}{}
	default:
		e.sync()
		e.unlock()
	}
}

// syncCounts adds what went through the queue to its owner's counts.
func (e *engine[T]) syncCounts() {
	head, tail := e.queue.Ends()
	tail = max(tail, e.tail)
	if head == e.head && tail == e.tail {
		return
	}
	e.owner.quota.Flow(tail-e.tail, head-e.head)
	if e.head, e.tail = head, tail; e.owner != e.root {
		e.updateOwner()
	} else {
		e.resumePace()
	}
}

// seal stops all pushes and counts those that were made. The room in use can then only fall.
func (e *engine[T]) seal() {
	if e.queue.Seal() {
		e.syncCounts()
	}
	if e.inboxes.open {
		e.drainInbox()
	}
}

// dispatch ends a turn of the lock. It starts and wakes whatever can go on, and renews the
// fast paths' permissions.
func (e *engine[T]) dispatch() {
	r := e.root
	if e.head != e.tail && r.quota.Waiting() > 0 && e.lacksRoom() {
		e.queue.SetGate(true)
		e.syncCounts() // a pop just before the gate shut has freed room
	}
	if e.erased > 0 {
		e.compact()
	}
	e.updateOne(r)
	e.findWorker()
	if e.promise.Load() != unpromised {
		e.reviewPromise()
	}
	if r.phase != open || e.workers.size > r.quota.Ceiling() {
		e.retireSurplus()
	}
	if e.observers.changed != nil || e.observers.ticking.Len() > 0 {
		e.armTimers()
	}
	if e.nesting.blocked.Len() > 0 {
		e.planReview()
	}
	if r.quota.Running() > 0 { // or else nobody pops
		e.queue.SetGate(!e.mayPop())
	}
	if e.offering != nil {
		e.openOffer()
	}
}

// findWorker sends a worker to the queue if one is needed, and otherwise has the next push
// ask again.
func (e *engine[T]) findWorker() {
	for {
		canWake := e.canWake()
		if canWake && e.head != e.tail || !e.root.lane.Empty() {
			if it := e.next(); it != nil && e.canWake() {
				e.wakeFor(it)
			}
			canWake = e.canWake()
		}
		needsWake := canWake && e.pushCouldStart()
		if needsWake && e.inboxes.open && e.serveInbox() {
			continue
		}
		if needsWake == e.needsWake.Load() {
			return
		}
		if e.needsWake.Store(needsWake); !needsWake {
			return
		}
		e.syncCounts() // a push just before the store did not see it
	}
}

// next returns what a worker should take now: an entry's item, one for the queue's head, or nil. On
// the way it deals with everything that needs no worker.
func (e *engine[T]) next() *sched.Item[entry[T]] {
	switch lane := &e.root.lane; {
	case !lane.Empty() || e.factory != nil:
		return e.nextScheduled()
	case lane.Admits() == sched.Outside:
		return e.front()
	}
	return nil
}

func (e *engine[T]) nextScheduled() *sched.Item[entry[T]] {
	for {
		it := e.root.lane.Next(e.front())
		if it == nil {
			return nil
		}
		switch en := it.Owner; {
		case en == nil:
			if e.factory == nil || !e.askAside(e.root, false) {
				return it
			}
		case en.state == resuming:
			e.resume(en)
		case en.state == held:
			e.requeue(en)
		case en.rare == nil && en.acquirer == nil && e.factory == nil:
			return it
		case en.acquirer != nil && cancel.IsClosed(en.acquirer.withdrawn):
			e.drop(en, skipped(errGaveUp))
		case e.overdue(en):
		case it.Class == sched.Nested && !e.hasSeats(en):
		case e.askAside(en.node, en.acquirer != nil):
		case en.acquirer != nil:
			e.grant(en)
		default:
			return it
		}
	}
}
