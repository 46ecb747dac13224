package admit

import "github.com/workpool/workpool/internal/list"

// A Keeper keeps the costs of tasks of one node after those have ended, for as long as their results are in use.
type Keeper struct {
	owner        KeeperOwner
	node         *Node
	held         int64 // by its tasks, ended or not
	kept, parked int64 // of that, for those that have ended; and of that
	inAll        list.Node[Keeper]
	inParked     list.Node[Keeper]
}

// A task is carried while it is queued, has a Keeper and needs no more budget. What is kept comes back only by way
// of such tasks, so they borrow from those who wait for a task that lacks that budget.

func (t *Task) noteCarried() {
	if tree := t.node.tree; t.pick().needs() == 0 {
		tree.carried.PushBack(&t.inCarried, t)
		if tree.waits > 0 {
			t.claimPlaces()
		}
	}
}

// throughDebtors goes to those who wait for a task that lacks what k keeps.
func (s *search) throughDebtors(k *Keeper) {
	for n := k.node; n != nil; n = n.parent {
		if n.firstDebtor() != nil {
			s.throughBlocked(n, noBudget)
			s.throughBlocked(n, overspent)
		}
	}
}

// A KeeperOwner is what has the results. Its methods must not call the tree.
type KeeperOwner interface {
	// Stalled returns the sets in the tree of n that it depends on, or nothing if it can go on by itself.
	Stalled(n *Node) []*Set

	// Wake tells it that some task lacks what is parked, and that no more will come. It reports whether
	// that sets anything going.
	Wake() bool
}

// NewKeeper returns a Keeper for tasks of n, which is under a budget.
func NewKeeper(n *Node, owner KeeperOwner) *Keeper { return &Keeper{node: n, owner: owner} }

// Change gives back some of what k keeps, and adds to how much of it is parked: held by choice, until more comes.
func (k *Keeper) Change(released, parked int64) {
	k.node.spend(-released)
	k.kept -= released
	k.count(-released, parked)
	k.node.refresh()
}

func (k *Keeper) count(held, parked int64) {
	tree := k.node.tree
	k.held += held
	k.parked += parked
	if k.inParked.Linked() {
		tree.parked.Remove(&k.inParked)
	}
	if k.held > 0 && k.parked >= k.held {
		tree.parked.PushBack(&k.inParked, k)
	}
	if k.held > 0 && !k.inAll.Linked() {
		tree.keepers.PushBack(&k.inAll, k)
		k.node.Pin()
	} else if k.held == 0 && k.inAll.Linked() {
		tree.keepers.Remove(&k.inAll)
		k.node.Unpin()
	}
}

func (n *Node) wakeKeepers() {
	for k := range n.tree.parked.All() {
		if k.node.Within(n) {
			n.tree.parked.Remove(&k.inParked)
			k.owner.Wake()
		}
	}
}

// SharesTree reports whether n and other have one root. It reads only what never changes.
func (n *Node) SharesTree(other *Node) bool { return n.tree == other.tree }
