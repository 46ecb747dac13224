package admit

import "math"

// What a node can say of itself, to those who ask why work waits. Each answer takes a few steps, or one for each
// node above.

// A Hindrance is what keeps the next task of a node from starting.
type Hindrance uint8

// The hindrances.
const (
	Unhindered Hindrance = iota
	ByPause
	ByLimit
	ByBudget
	ByToll
	ByRate  // see SetHeld
	ByDelay // its tasks, or those that have its places, wait for a retry
	ByAbove
	ByBelow
)

// Hindrance returns why the queued tasks and the applicants of n do not start.
func (n *Node) Hindrance() Hindrance {
	c := &n.counts
	switch {
	case c.Queued+c.Waiting == 0:
		return Unhindered
	case n.paused:
		return ByPause
	case n.anyAbove((*Node).Paused):
		return ByAbove
	case n.lane.Demand > 0:
		own := n.ownHindrance()
		if own == Unhindered && n.anyAbove(func(at *Node) bool { return at.ownHindrance() != Unhindered }) {
			return ByAbove
		}
		return own
	case c.Queued > c.Delayed:
		return ByBelow
	case c.Delayed > 0:
		return ByDelay
	case n.anyAbove((*Node).isCrowded):
		return ByAbove
	case n.isCrowded():
		return ByLimit
	}
	return ByBelow
}

// ownHindrance returns what n itself has against the task that it would start next.
func (n *Node) ownHindrance() Hindrance {
	switch {
	case n.used >= n.limit && n.counts.Begun == 0 && n.counts.Delayed > 0:
		return ByDelay
	case n.used >= n.limit:
		return ByLimit
	case n.lane.Short && n.paying:
		return ByToll
	case n.lane.Short:
		return ByBudget
	case n.held:
		return ByRate
	}
	return Unhindered
}

func (n *Node) isCrowded() bool { return n.rare != nil && n.rare.crowded.Len() > 0 }

func (n *Node) anyAbove(holds func(*Node) bool) bool {
	n = n.parent
	for n != nil && !holds(n) {
		n = n.parent
	}
	return n != nil
}

// NextCost returns the cost that the first queued task of n needs.
func (n *Node) NextCost() int64 {
	if e := n.lane.First(); e != nil {
		return e.Value.needs()
	}
	return 0
}

// FirstDelayed returns the task of n itself that has waited longest for its retry, or nil.
func (n *Node) FirstDelayed() *Task {
	if n.rare == nil {
		return nil
	}
	return n.rare.delayed.Front()
}

// A Turn says when a task came: at a position in the root's queue, or otherwise with a serial number. The zero
// Turn is unknown.
type Turn struct{ Position, Serial uint64 }

// Turn returns that of the youngest task of each sort.
func (t *Tree) Turn() Turn { return Turn{t.Position, t.serial} }

// OldestTurn returns that of the oldest task that stands in the line of n, or else waits for its room.
func (n *Node) OldestTurn() Turn {
	switch e := n.lane.Oldest(); {
	case e != nil && e.Age.Minor == math.MaxUint64:
		return Turn{Position: e.Age.Major + 1}
	case e != nil:
		return Turn{Serial: e.Age.Minor}
	case n.owed > 0:
		return Turn{Serial: n.rare.applicants.Front().Age().Minor}
	}
	return Turn{}
}

// Parent returns the node above n, or nil. It never changes.
func (n *Node) Parent() *Node { return n.parent }

// Below returns how many nodes just below n are in use.
func (n *Node) Below() int { return n.below.Len() }

// Following returns the node after n, in a walk through top and the nodes below it that are in use, or nil. A walk
// may be interrupted while its node is pinned.
func (n *Node) Following(top *Node) *Node {
	if first := n.below.Front(); first != nil {
		return first
	}
	for ; n != top; n = n.parent {
		if next := n.inParent.Next(); next != nil {
			return next
		}
	}
	return nil
}
