package admit

import "github.com/workpool/workpool/internal/tally"

// These methods are for tasks that have no Task: plain ones, and calls that start at once. Only their
// number is known here, so they cost no allocation.

// Push accepts a plain task, for which there is room.
func (n *Node) Push(age Age) {
	stale := n.lane.Plain == 0
	if stale {
		n.lane.Front.Age = age
	}
	n.lane.Plain++
	n.lane.Demand++
	for at := n; at != nil; at = at.parent {
		at.counts.Accept()
		stale = stale || at.fussy
	}
	if stale {
		n.refresh()
	}
}

// StartPlain starts the first plain task of n, which [Tree.Next] has picked, on free places. Next is the
// age of the one after it, if there is one.
func (n *Node) StartPlain(next Age) {
	stale := n.lane.Plain == 1
	for at := n; at != nil; at = at.parent {
		if at.lane.HasRanks() {
			at.lane.CountOvertake(Pick{Node: n})
		}
		at.take()
		at.counts.Queued--
		at.counts.Begun++
		stale = stale || at.used == at.limit || at.fussy
	}
	n.lane.RemovePlain(1, next)
	if stale {
		n.refresh()
		return
	}
	if parent := n.parent; parent != nil && n.lane.Demand == n.lane.Plain && n.lane.Priority == 0 {
		parent.lane.Line.Move(&n.lane.Offer, next)
		n = parent
	}
	for ; n.parent != nil; n = n.parent {
		n.lane.Renew()
	}
}

// DropPlain ends a plain task of n, which has not started. First is the age of the first that
// is left, if any is.
func (n *Node) DropPlain(r tally.Result, first Age) {
	for at := n; at != nil; at = at.parent {
		at.counts.Queued--
		at.counts.End(r, 0)
	}
	n.lane.RemovePlain(1, first)
	n.refresh()
}

// Plain returns how many plain tasks of its own n has queued.
func (n *Node) Plain() int { return n.lane.Plain }

// Flow counts what went through the root's lock-free queue, where each pop ended one task and started
// another. First is the age of the task at its head.
func (t *Tree) Flow(pushed, popped uint64, first Age) {
	n := t.root
	c, more := &n.counts, int(pushed-popped)
	c.Submitted += pushed
	c.Completed += popped
	c.Queued += more
	c.PeakQueued = max(c.PeakQueued, c.Queued)
	n.lane.RemovePlain(-more, first)
	n.refresh()
}

// StartsAtOnce reports whether a new task of n would find a free place in each node, and leave one for
// each queued task that can start.
func (n *Node) StartsAtOnce() bool {
	for ; n != nil; n = n.parent {
		if free := n.limit - n.used; !n.Open() || n.lane.Demand > 0 && n.wanting(free) >= free {
			return false
		}
	}
	return true
}

// Begin accepts and starts a task for which StartsAtOnce holds.
func (n *Node) Begin() { n.Settle(1, 1) }

// Spare returns how many calls may begin in n while nobody counts them, or -1 if a place that comes
// free must not simply be taken again. None of them sets a new peak, so the peaks stay exact.
func (n *Node) Spare() int {
	if c := &n.tree.root.counts; c.Queued+c.Waiting > 0 || n.tree.Contested() {
		return -1
	}
	spare := n.Admits()
	for ; n != nil; n = n.parent {
		if n.used > n.limit || n.FreeRoom() < 0 || n.paused || n.observers > 0 || n.lane.Tenant != nil || n.isAwaited() {
			return -1
		}
		spare = min(spare, n.limit-n.used, n.counts.PeakRunning-n.used)
	}
	return spare
}

// isAwaited reports whether a task that has begun needs a place of n.
func (n *Node) isAwaited() bool {
	r := n.rare
	return r != nil && (r.reclaiming.Len() > 0 || r.claimsBlocked > 0)
}

// Settle counts calls that began on free places, and the rise in the number of those that have not
// ended. The others succeeded.
func (n *Node) Settle(begun uint64, rise int) {
	for at := n; at != nil; at = at.parent {
		c := &at.counts
		c.Submitted += begun
		c.Completed += begun - uint64(rise)
		c.Begun += rise
		at.used += rise
		c.PeakRunning = max(c.PeakRunning, at.used)
	}
	n.refresh()
}

// Finish ends a running task that has no Task. Extra is the number of further tasks that it stood for,
// all of which succeeded.
func (n *Node) Finish(r tally.Result, extra int) {
	stale := n.counts.Unfinished() == 1
	for at := n; at != nil; at = at.parent {
		at.used--
		at.counts.Begun--
		at.counts.End(r, extra)
		stale = stale || at.used+1 == at.limit || at.fussy || at.hasRoomToGive()
	}
	if stale {
		n.refresh()
	}
}
