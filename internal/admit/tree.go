// Package admit decides which task may start, and on whose place. It is a data structure, with no
// lock, goroutine or clock. Its owner makes a change, and then asks [Tree.Next] who goes,
// [Tree.Released] whose wait has ended, and [Tree.Changed] which nodes need a look.
//
// Its words:
//
//   - A node is a limit and a bound on room: a pool, a child pool, a key, or a group with a limit.
//     Nodes form a tree.
//   - A place is one unit of a node's limit. A task has one in its own node and in each above it,
//     from its start to its end.
//   - Room is what an unfinished task takes, started or not. An applicant is a task that waits for it.
//   - A cost is what a task takes of a node's budget, or pays to its toll (cost.go).
//   - A task that waits may lend its places to the work that it waits for, and to no other.
//   - A plain task has no [Task] here. Its node's owner keeps it in a ring or a queue, and a node knows
//     only how many it has and how old the first is. It gets a Task if it comes to wait or to borrow. The jobs
//     in the root's queue count as plain.
//   - A node's line has its other queued tasks, by age.
//
// There are two ways to a place. Free places go by offers (package offer): each node offers its parent the
// best of its tasks that it has a free place for, so the root's best can start, and a backlog that is
// held back costs the others nothing. Lent places go by claims (claim.go): a queued task that is waited
// for has a claim, which lies at whatever blocks it until that changes.
//
// No operation on offers or room costs more than a logarithm of the number of tasks, nodes or
// priorities. Lending and the search for deadlocks take time in step with the waits that they follow.
package admit

import (
	"time"

	"github.com/workpool/workpool/internal/line"
	"github.com/workpool/workpool/internal/list"
)

// A Tree is a root node with all those below it. Call Init before use.
type Tree struct {
	// Position is the Major of new ages. The owner sets it if the root has a queue of its own making.
	Position uint64

	// Now is the time by which fair shares are counted. The owner sets it if it has any.
	Now time.Duration

	root    *Node
	serial  uint64 // of the youngest task
	changed *Node  // the first in a chain

	waits     int // that have begun and have not been released
	nodeWaits int // of those, the ones for a node
	released  list.List[Wait]

	keepers, parked list.List[Keeper] // that have any cost, and that have nothing but a parked one
	carried         list.List[Task]   // see keeper.go

	due     line.Line[*claim] // claims to examine
	lenders []*Task           // whose awaited work is to be claimed again
	stack   []*Task           // of the walk under way
	walk    uint64            // its number
	walks   uint64            // the highest number given out
}

// Init makes root the only node of t.
func (t *Tree) Init(root *Node, c Config) {
	t.root = root
	root.init(t, c)
}

// An Age orders tasks.
type Age = line.Age

// NewAge returns an age that is younger than all before it.
func (t *Tree) NewAge() Age {
	t.serial++
	return Age{Major: t.Position, Minor: t.serial}
}

// A Pick is a task that may start.
type Pick struct {
	Node *Node
	Task *Task // nil for the first of the node's plain tasks
}

// Next returns the task that goes next, or the zero Pick. It starts nothing. If lent is true the task
// needs a lent place, so a plain one must first become a Task, by [Task.Promote].
func (t *Tree) Next() (p Pick, lent bool) {
	for {
		p, lent = Pick{}, false
		if t.HasClaims() {
			p, lent = t.nextClaimed()
		}
		if p.Node == nil && t.root.lane.Supply > 0 {
			p = t.root.lane.Best().Value
		}
		if p.Task == nil || p.Task.state != Applying || p.Task.fits() {
			return p, lent
		}
	}
}

// HasClaims reports whether Next has more to look at than the root's offer.
func (t *Tree) HasClaims() bool { return len(t.lenders) > 0 || !t.due.Empty() }

// HasNews reports whether Changed or Released has anything to return.
func (t *Tree) HasNews() bool { return t.changed != nil || t.released.Len() > 0 }

// Changed returns a node that needs its owner's attention, or nil. That is one that is observed and
// has changed, one that has room for an applicant, or a key that has gone out of use.
func (t *Tree) Changed() *Node {
	n := t.changed
	if n != nil {
		t.changed = n.nextChanged
		n.nextChanged, n.changed = nil, false
	}
	return n
}

// Changed reports whether [Tree.Changed] is yet to return n.
func (n *Node) Changed() bool { return n.changed }

// Touch has [Tree.Changed] return n.
func (n *Node) Touch() {
	if !n.changed {
		n.changed, n.nextChanged = true, n.tree.changed
		n.tree.changed = n
	}
}

// Released returns a wait that is over and whose task may go on, or nil.
func (t *Tree) Released() *Wait {
	w := t.released.Front()
	if w != nil {
		t.released.Remove(&w.inWaiter)
		w.waiter = nil
	}
	return w
}

// Waits returns how many waits are under way. A Keeper that has some cost counts as one.
func (t *Tree) Waits() int { return t.waits + t.keepers.Len() }

// OnlyPlain reports whether there is no news, and all that [Tree.Next] could pick is plain tasks.
func (t *Tree) OnlyPlain() bool { return t.root.counts.Calls == 0 && !t.HasNews() && !t.HasClaims() }

// HasOffer reports whether any task could start on free places.
func (t *Tree) HasOffer() bool { return t.root.lane.Supply > 0 }

// NextPlain returns the node of the pick of Next, if that has no Task and needs no claim. Otherwise it may
// return nil.
func (t *Tree) NextPlain() *Node {
	if t.root.lane.Supply == 0 || t.HasClaims() {
		return nil
	}
	if p := t.root.lane.Best().Value; p.Task == nil {
		return p.Node
	}
	return nil
}

// Contested reports whether the place and the room of a task of the root that ends must not simply go to the
// root's next plain task. An applicant comes after that, unless it has a rank.
func (t *Tree) Contested() bool {
	root := t.root
	if first := root.lane.Line.First(); first != nil && first.Age.Major != applicantsMajor {
		return true
	}
	if len(root.lane.Ranked()) > 0 {
		return true
	}
	if root.used > root.limit || root.paused || root.owed > 0 && !root.Waking {
		return true
	}
	r := root.rare
	return !t.due.Empty() || r != nil && (r.reclaiming.Len() > 0 || !r.blocked[noPlace].Empty())
}
