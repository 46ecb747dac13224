package workpool

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool/internal/queue"
	"github.com/workpool/workpool/internal/sched"
)

// The engine.
//
// Every decision is made under one lock, and a busy pool hardly takes it,
// because the lock's holder hands out two standing permissions:
//
//   - Submitters may push as many tasks as there was room for (queue.Open).
//   - A worker that has finished a task may pop the next, while the gate is
//     open. One task ends and one starts, so the number running stays the same
//     and the limit cannot be passed.
//
// Whatever needs more care takes a permission back: closing seals the queue;
// a pause, a lower limit, a waiting submitter or a task that must go first
// shuts the gate. The fast paths then fail, and their callers come to the lock.
// What they did meanwhile is read from the queue's two ends (catchUp), so they
// keep no counters.
//
// Waking a goroutine costs as much as dozens of empty tasks, so it is rare too.
// At most one worker, the scout, is on its way to the queue. Submitters do not
// wake another; the scout does, if it takes a task and sees more. A backlog of
// blocking tasks thus starts one worker after another, while a backlog of quick
// ones is drained by those already running. Waiting submitters are woken in the
// same way (line.go).
//
// The race to fear is between a push and the last worker giving up. Each side
// writes, then reads what the other writes: the submitter publishes its task and
// then loads hungry; the lock's holder stores hungry and then looks at the queue
// once more. At least one sees the other. A submitter that goes to sleep and a
// worker that frees room meet in the same way, on the gate.
//
// Designs that were rejected:
//
//   - A queue per worker, or popping in batches, strands tasks behind one that
//     blocks, and gives up their order.
//   - Waking a submitter for each free place forms a convoy: the pool stays
//     full, and every task pays for a sleep.
//   - Waking submitters only when the queue is half empty leaves them asleep
//     for ever behind long tasks.
//
// No method that takes the lock needs to know who should wake next. It changes
// the state, and unlock works that out (settle).
type engine[T any] struct {
	// Read for every task, and seldom written.
	handle  func(T) // set, or else factory is
	factory *workshop[T]
	plain   bool        // made by New
	hungry  atomic.Bool // a push must call for a worker
	nesting atomic.Bool // some context may belong to one of our tasks

	interrupts atomic.Uint32 // changes when long batches should come to the lock

	debug  atomic.Bool // the logger wants debug logs
	epoch  time.Time
	spares *spares[T]

	queue queue.Queue[slot[T]]

	mu         sync.Mutex
	root       *lane[T]
	head, tail uint64               // the queue's ends, as of catchUp
	queueItem  sched.Item[entry[T]] // stands for the queue's head in the scheduler
	entries    uint64               // how many there have been
	benched    bool                 // some entry may be
	woken      *waiter[T]           // to be woken by unlock
	crew       crew[T]

	// Each is nil or empty unless an option asks for it.
	tickers   []*ticker
	tuning    *tuning[T]
	stopwatch *stopwatch
	stamps    []stamp // of the marked tasks in the queue, in order
	stampedTo uint64  // the position after the last of them

	gone entry[T] // its address marks a job that has ended
}

// A slot is a task as it is queued.
type slot[T any] struct {
	task T
	call *call[T] // or nil, for a plain task
}

// queueAge returns the age of the task at a position in the queue. An entry has the
// position that the tail had when it was accepted, and is older than the task there.
func queueAge(position uint64) sched.Age { return sched.Age{Major: position, Minor: math.MaxUint64} }

func (e *engine[T]) init(limit int, c *config) {
	e.queue.Init()
	e.root = newPoolLane(e, nil, limit, c)
	e.spares = new(spares[T])
	e.epoch = time.Now()
	e.crew.keep, e.crew.timeout = c.minWorkers, c.idleTimeout
	e.hungry.Store(true)
	e.checkDebug()
	if c.timing {
		e.stopwatch = new(stopwatch)
	}
	if c.autoTune {
		e.tuning = newTuning(e, c)
		e.tickers = append(e.tickers, &ticker{sampler: e.tuning})
	}
	if c.reportEvery > 0 {
		e.tickers = append(e.tickers, &ticker{sampler: &progress[T]{engine: e, interval: c.reportEvery, fn: c.onReport}})
	}
}

func (e *engine[T]) lock() {
	e.mu.Lock()
	e.catchUp()
	if e.tuning != nil {
		e.tuning.advance()
	}
}

func (e *engine[T]) unlock() {
	e.settle()
	w := e.woken
	e.woken = nil
	e.mu.Unlock()
	// A wake-up may be a system call, so it is kept out of the lock.
	for w != nil {
		next := w.nextWoken
		w.nextWoken = nil
		w.wake <- struct{}{}
		w = next
	}
}

// pushed follows every push that was made without the lock.
func (e *engine[T]) pushed() {
	if e.hungry.Load() {
		e.feed()
	}
}

func (e *engine[T]) feed() {
	e.lock()
	e.unlock() // settle does the work
}

// catchUp adds what the fast paths have done to the root's counts. Each of their
// pops ended one task and started another.
func (e *engine[T]) catchUp() {
	head, tail := e.queue.Ends()
	tail = max(tail, e.tail)
	popped, pushed := head-e.head, tail-e.tail
	e.head, e.tail = head, tail

	r := e.root
	r.submitted += pushed
	r.completed += popped
	r.queued += int(pushed - popped)
	r.peakQueued = max(r.peakQueued, r.queued)
}

// seal stops pushes, so that the room in use can only fall.
func (e *engine[T]) seal() {
	if e.queue.Seal() {
		e.catchUp()
	}
}

// settle wakes whoever can go on, and renews the fast paths' permissions.
func (e *engine[T]) settle() {
	r := e.root
	if r.submitterAsleep() && r.free() <= 0 {
		e.queue.SetGate(true)
		e.catchUp() // a pop just before the gate shut has freed room
	}
	e.reviewOne(r)
	e.callScout()
	if r.phase != open || e.crew.size > r.ceiling {
		e.shed()
	}
	if e.tickers != nil {
		e.tend()
	}
	e.queue.SetGate(r.submitterAsleep() || r.running > r.limit || r.paused() ||
		!r.order.Unused() && r.order.Best(nil) != nil)
}

// callScout sends a worker to the queue if one is needed, and otherwise has the
// next push ask again.
func (e *engine[T]) callScout() {
	for {
		hungry := e.scoutAvailable() && e.root.floor() == 0
		if hungry && e.head != e.tail || !e.root.order.Unused() {
			hungry = !e.sendScout() && e.scoutAvailable() && e.root.floor() == 0
		}
		if hungry == e.hungry.Load() {
			return
		}
		if e.hungry.Store(hungry); !hungry {
			return
		}
		e.catchUp() // a push just before the store did not see it
	}
}

// rival returns the item that stands for the queue's head, or nil if the queue
// is empty.
func (e *engine[T]) rival() *sched.Item[entry[T]] {
	if e.head == e.tail {
		return nil
	}
	e.queueItem.Age = queueAge(e.head)
	return &e.queueItem
}

// next returns what a worker should start now: an entry's item, e.queueItem or
// nil. On the way it deals with the entries that need no worker.
func (e *engine[T]) next() *sched.Item[entry[T]] {
	if e.root.order.Unused() && e.root.floor() == 0 {
		return e.rival()
	}
	for {
		it := e.root.order.Next(e.rival())
		if it == nil || it == &e.queueItem {
			return it
		}
		switch en := it.Owner; {
		case en.state == reclaiming:
			e.giveBack(en)
		case en.call != nil && en.call.scope.ended():
			e.sweep(en.call.scope)
		case en.heldByPause():
			en.lane.order.Move(it, sched.Benched)
			e.benched = true
			e.review(en.lane)
		default:
			return it
		}
	}
}
