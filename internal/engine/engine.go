// Package engine runs tasks. It has the lock, the workers, the waiters and the timers. It asks package admit
// who goes next, and wakes whom it is told to. That package defines places, room and lending, and package
// task defines jobs and batches. To those it adds:
//
//   - A worker is a goroutine of the pool's. A call, of Do or Acquire, brings its own. Package runner is
//     what they do without the lock.
//   - The queue is the root's lock-free one, for its plain tasks and its jobs from outside.
//   - A ring holds the plain tasks of any other node, under the lock.
//   - A record is any other task, or one that something needs a hold on.
//
// Every decision is made under one lock, and a busy root hardly takes it, because the lock's holder hands out
// standing permissions (package bypass):
//
//   - Submitters may push as many tasks into the queue as there was room for.
//   - A worker that has finished a task may pop the next from the queue, while the gate is open. One task ends
//     and one starts, so the limit cannot be passed.
//   - One worker may sleep with its last task's end uncounted, until the next push (nap.go).
//   - Calls may take and return the places that were spare.
//   - A job may be pushed with nobody watching its context, while starts are prompt.
//
// Whatever needs more care takes a permission back. The fast paths then fail, and their callers come to the
// lock. What they did meanwhile is read from a few words, so they keep no counters. No method needs to know
// who should wake next: it changes the state, and unlock works out the rest (dispatchLocked). No code of a
// user's runs under the lock, not even a method of a context or an error.
//
// Waking a goroutine costs as much as dozens of empty tasks, so it is rare too. At most one searching worker
// is on its way. Submitters do not wake another; the searching worker does, if it takes a task and sees more.
// A backlog of blocking tasks thus starts one worker after another, while a backlog of quick ones is drained
// by those already running. Waiting submitters are woken in the same way (room.go). If they pile up before
// the searching worker has come, one more is sent.
//
// The race to fear is between a push and the last worker giving up. Each side writes, then reads what the
// other writes: the submitter publishes its task and then loads needsWake; the lock's holder stores needsWake
// and then looks at the queue once more. At least one sees the other. A submitter that goes to sleep and a
// worker that frees room meet in the same way, on the gate.
//
// Designs that were rejected:
//
//   - A queue per worker, or popping in batches, strands tasks behind one that blocks, and gives up their order.
//   - A lock-free queue per child pool loses the order between them, and has to split the parent's room. One
//     that passes to the busiest child serves a single tenant, and slows two.
//   - Waking a submitter for each unit of room forms a convoy: the pool stays full, and every task pays for
//     a sleep.
//   - Waking submitters only when the queue is half empty leaves them asleep for ever behind long tasks.
package engine

import (
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/bypass"
	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/park"
	"github.com/workpool/workpool/internal/queue"
	"github.com/workpool/workpool/internal/runner"
	"github.com/workpool/workpool/internal/task"
)

// A linePad keeps its neighbours on separate cache lines.
type linePad [64]byte

// An engine is a root pool with all that shares its workers.
type engine[T any] struct {
	// Read for every task, and seldom written.
	task.Common
	tasks     runner.Tasks[T]
	factory   *factory // or nil
	root      *node[T]
	epoch     time.Time
	records   *sync.Pool  // apart, since the runtime lists them
	needsWake atomic.Bool // a push must call for a worker
	watched   atomic.Bool // all its pools are

	queue bypass.Queue[T]

	mu          park.Mutex
	nap         bypass.Nap[worker[T]]
	lot         park.Lot
	after       []func()    // to be called by unlock
	offered     *node[T]    // whose spare places are on offer
	offering    *node[T]    // whose unlock should offer
	offeringNap bool        // likewise, a nap
	rings       bool        // the last plain task that came to the lock was for a ring
	timed       bool        // it has tenants, or a tuner at the root, so each turn reads the clock
	calm        bool        // no permission is out, and only plain tasks are queued; see unlockCalm
	costs       bool        // some task has had one
	reviewed    bool        // this turn is a review that found nothing
	review      *time.Timer // see deadlock.go
	tree        admit.Tree
	crew        runner.Crew[worker[T]]
	idle        *time.Timer // pending while an idle worker may time out, or nil
	buffers     queue.Buffers[cell[T]]

	// Each is idle unless a feature needs it.
	tickers  observe.Tickers
	sampling observe.Sampling
	watcher  observe.Watcher

	// See look.go.
	newlyWatched   bool                   // some workers may not know
	watchedWorkers int                    // that have a watched task in hand
	recorders      list.List[recorder[T]] // that have a timer
	remembered     []weak.Pointer[node[T]]
	children       int // that have been made
}

func (e *engine[T]) lock() {
	e.mu.Lock()
	if !e.calm {
		e.catchUpLocked()
	}
}

// lockForRing is lock for the push or the end of a task of a ring.
func (e *engine[T]) lockForRing() {
	e.mu.LockOften()
	if !e.calm {
		e.catchUpLocked()
	}
}

// catchUpLocked counts what the fast paths have done since the last turn of the lock.
func (e *engine[T]) catchUpLocked() {
	if n := e.offered; n != nil {
		e.offered = nil
		n.pool.spares.Close(&n.Node)
		n.pool.spareBudget.Close(&n.Node)
	}
	if e.nap.Offered() { // before the queue is read, or a pop could come between the two and never be counted
		e.closeNapLocked()
	}
	popped := !e.queue.Still() && e.queue.Sync()
	if e.timed {
		e.readClockLocked(popped)
	}
}

func (e *engine[T]) unlock() {
	e.dispatchLocked()
	woken, after := e.lot.Take(), e.after
	if after != nil {
		e.after = nil
	}
	e.mu.Unlock()
	for _, f := range after {
		f()
	}
	woken.Go()
}

// unlockCalm is unlock for a turn that began calm, and has only pushed, started or ended tasks of rings. That
// seldom leaves anything to do, since a worker is on its way already or none is needed.
func (e *engine[T]) unlockCalm() {
	if e.calm && !e.tree.HasNews() && (e.crew.In(runner.Searching) > 0 || !e.tree.HasOffer()) {
		e.mu.Unlock()
	} else {
		e.unlock()
	}
}

// dispatchLocked ends a turn of the lock. It starts and wakes whatever can go on, and renews the fast paths'
// permissions.
func (e *engine[T]) dispatchLocked() {
	r := e.root
	if !e.queue.Empty() {
		e.tidyQueueLocked()
	}
	if e.crew.In(runner.Searching) == 0 || !e.tree.OnlyPlain() { // or else that worker will see to it all
		e.findWorkerLocked()
	} else if e.needsWake.Load() {
		e.needsWake.Store(false)
	}
	if e.queue.Promising() {
		e.queue.ReviewPromise(r.Open() && r.throttle == nil)
	}
	if r.phase != open || e.crew.Size() > r.Ceiling() {
		e.retireSurplusLocked()
	}
	if e.tree.Waits() > 0 || e.review != nil {
		e.planReviewLocked()
	}
	if e.offering != nil {
		e.offerLocked()
	}
	if e.offeringNap {
		e.offerNapLocked()
	}
	permitted := !e.queue.Still() || e.offered != nil || e.nap.Offered()
	e.calm = e.rings && !permitted && !e.timed && !e.costs && e.tree.OnlyPlain() && e.tree.Waits() == 0
	if e.calm || r.Counts().Begun > 0 { // or else nobody pops
		e.queue.Cells.SetGate(e.calm || e.tree.Contested() || !r.throttle.LetsPop() || e.newlyWatched && e.hasUnwatchedWorkerLocked())
	}
}

// findWorkerLocked sends a worker if one is needed, and otherwise has the next push ask again.
func (e *engine[T]) findWorkerLocked() {
	for {
		p, lent := e.nextLocked()
		if p.Node != nil && e.canWakeLocked(lent) {
			e.wakeForLocked(p)
		}
		needsWake := e.root.Open() && e.canWakeLocked(false)
		if needsWake == e.needsWake.Load() {
			return
		}
		e.needsWake.Store(needsWake)
		if !needsWake {
			return
		}
		e.queue.Sync() // a push just before the store did not see it
		if e.queue.Empty() && !e.tree.HasNews() {
			return
		}
	}
}

// nextLocked returns what a worker should take now, as [admit.Tree.Next] does. On the way it deals with
// everything that needs no worker.
func (e *engine[T]) nextLocked() (p admit.Pick, lent bool) {
	for {
		if e.tree.HasNews() {
			e.attendLocked()
		}
		p, lent = e.tree.Next()
		switch {
		case e.tree.HasNews():
		case p.Task != nil:
			if !e.serveLocked(recordOf[T](p.Task)) {
				return p, lent
			}
		case p.Node == nil || !e.askLocked(nodeOf[T](p.Node)):
			return p, lent
		}
	}
}

// offerLocked offers the spare places of e.offering, unless something needs to see them come and go.
func (e *engine[T]) offerLocked() {
	n := e.offering
	e.offering = nil
	if n.key == nil && e.queue.Still() && !e.sampling.On() && !n.closed() && n.pool.spares.Open(&n.Node) {
		e.offered = n
		if e.costs {
			n.pool.spareBudget.Open(&n.Node)
		}
	}
}

// attendLocked deals with the nodes that have changed, and the waits that have ended.
func (e *engine[T]) attendLocked() {
	for e.tree.HasNews() {
		if n := e.tree.Changed(); n != nil {
			e.attendToLocked(nodeOf[T](n))
		} else {
			e.calm = false
			e.lot.Wake(park.Of(e.tree.Released()))
		}
	}
}

func (e *engine[T]) attendToLocked(n *node[T]) {
	if r := n.rare; r != nil {
		e.calm = false
		if r.watching > 0 {
			e.notifyLocked(n)
		}
		if n.throttle != nil {
			e.reviewThrottleLocked(n)
		}
		if r.observer != nil {
			e.observeLocked(n)
		}
		if r.record != nil {
			r.record()
		}
	}
	if n.Counts().Waiting > 0 {
		e.calm = false
		e.admitLocked(n)
		n.Uncrowd()
	} else if n.key != nil && !n.InUse() && !n.Changed() {
		n.key.forgetLocked()
	}
}
