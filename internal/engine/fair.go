package engine

import (
	"math"
	"time"

	"github.com/workpool/workpool/internal/sched"
)

// Fair shares.
//
// A tenant is a key or a child pool that shares its parent's time evenly with the others. The one
// with the fewest tasks running goes next, and of those the one that has used the least time. The
// first rule acts before any long task has ended; the second serves more tenants than permits.
//
// Idleness earns no credit. The parent has a clock, which follows the least time used by a tenant
// that is waiting, and no tenant starts a task with less.

// tenancy is a tenant's part.
type tenancy struct {
	used   time.Duration // by all its tasks together
	since  time.Duration // when that was brought up to date
	active bool          // it had tasks at its last update
	calls  int           // its queued tasks that have a waiter
}

// sharing is the parent's part.
type sharing struct {
	clock time.Duration
	calls int
}

// updateShare tells the scheduler what the tenant n has had.
func (e *engine[T]) updateShare(n *node[T]) {
	t, last := &n.more().tenancy, n.lane.Share()
	running, clock := n.quota.Running(), &n.parent.more().sharing.clock
	if running != last.Running {
		now := e.now()
		t.used, t.since = t.used+time.Duration(last.Running)*(now-t.since), now
	}
	if running > last.Running || !t.active {
		t.used = max(t.used, *clock)
	}
	t.active = n.quota.Unfinished() > 0
	if n.lane.SetShare(sched.Share{Running: running, Used: int64(t.used)}); running > last.Running {
		*clock = max(*clock, min(t.used, time.Duration(n.parent.lane.LeastUsed())))
	}
}

// countCall counts a task with a waiter that joins or leaves the queue of n.
func (n *node[T]) countCall(delta int) {
	for ; n != nil; n = n.parent {
		if n.lane.Fair {
			n.more().tenancy.calls += delta
			n.parent.more().sharing.calls += delta
		}
	}
}

// tenant returns the lowest of n and the nodes above it that is a tenant, or nil.
func (n *node[T]) tenant() *node[T] {
	for n != nil && !n.lane.Fair {
		n = n.parent
	}
	return n
}

func (n *node[T]) load() int { return n.quota.Unfinished() + n.quota.Waiting() }

// quiet reports whether the tenant n would still have less work than the mean, with one task more.
func (n *node[T]) quiet() bool { return (n.load()+1)*n.parent.below.Len() <= n.parent.load() }

// borrowsRoom reports whether r may enter though the pool above its tenant is full. The scheduler
// can be fair only to what it sees, and a call whose caller is blocked takes the same memory in the
// queue as out of it. So such a call enters if its tenant is quiet or has nothing queued, and a
// quiet tenant's other tasks borrow the room of the calls that other tenants have queued.
func (n *node[T]) borrowsRoom(r *request[T]) bool {
	t := n.tenant()
	if t == nil {
		return false
	}
	for ; n != t.parent; n = n.parent {
		if n.quota.SpareRoom() <= 0 {
			return false
		}
	}
	if r.blocks() {
		return t.quota.Queued() == 0 || t.quiet()
	}
	free := math.MaxInt
	for ; n != nil; n = n.parent {
		free = min(free, n.quota.FreeRoom())
	}
	return t.quiet() && -free < t.parent.more().sharing.calls-t.more().tenancy.calls
}

// debtSlots is how many idle keys' used time is remembered, at best.
const debtSlots = 512

// debts keep a key that has one long task at a time from starting afresh with each.
type debts [debtSlots]struct {
	hash uint64
	used time.Duration
}

func (d *debts) keep(hash uint64, used, clock time.Duration) {
	if slot := &d[hash%debtSlots]; used > clock && used > slot.used {
		slot.hash, slot.used = hash, used
	}
}

func (d *debts) of(hash uint64) time.Duration {
	if slot := &d[hash%debtSlots]; slot.hash == hash {
		return slot.used
	}
	return 0
}
