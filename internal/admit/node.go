package admit

import (
	"math"
	"slices"

	"github.com/workpool/workpool/internal/line"
	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/offer"
	"github.com/workpool/workpool/internal/tally"
)

// A Config describes a node.
type Config struct {
	Limit    int
	Queue    int   // the room beyond the limit
	Priority int   // among its siblings, and its parent's own tasks, which have 0
	Key      bool  // its tasks keep their order, and keep its place through a Yield or a retry
	Fair     bool  // it is a tenant; see package offer
	Budget   int64 // or 0; a key has none
	Toll     bool  // likewise
}

// A Node is a limit and a bound on room. Its counts cover the nodes below it. Call Init before use.
type Node struct {
	// What each task of a key writes comes first, since that moves between the caches of two processors.
	used int // places

	inParent    list.Node[Node]
	changed     bool
	nextChanged *Node
	counts      tally.Counts
	lane        offer.Lane[Pick] // whose demand counts applicants too

	// Owner leads back to what the node is part of, whose type depends on the type of the tasks.
	Owner any

	// Waking is set by the owner while it has no use for news of free room here.
	Waking bool

	fussy             bool // it needs a refresh after each change, and not only when its supply or its best task changes
	key, paused, held bool
	toll, paying      bool // see cost.go
	idle              bool // it is short, and has no other task to offer

	parent *Node
	tree   *Tree
	rare   *nodeRare
	below  list.List[Node] // those that are in use; it does not keep the others alive

	limit           int // the one in force
	ceiling         int // the limit that the user set
	queueSize, room int
	owed, reserved  int32 // see room.go

	observers, pins, depth int32
	budget                 int64
	creditor               *Task // a queued task that its budget has refused, or nil
}

// nodeRare is what a node needs only once tasks wait there, for room or for each other.
type nodeRare struct {
	applicants list.List[Task] // that wait for its room
	crowded    list.List[Task] // applicants that could start, but for its bound on extra room
	ends       uint64          // of its tasks, when one of those last had a try
	delayed    list.List[Task] // of its own

	waiting    list.List[hold] // of its tasks that wait, or that are queued and have some place
	reclaiming list.List[hold] // of its tasks that want a place back

	blocked       [obstacles]line.Line[*claim]
	claimsBlocked int              // in all of those
	delegate      *claim           // the one of those that is due, since its obstacle has gone
	claims        list.List[claim] // of the tasks under it, if it is a key

	waits list.List[Wait] // for it
	claim claim           // on behalf of those, and of its claims
	walk  uint64          // see claimNextMember
	round uint64          // see claimElders
}

// more returns the rare part of n, to a caller who may change it.
func (n *Node) more() *nodeRare {
	n.fussy = true
	if n.rare == nil {
		n.rare = new(nodeRare)
	}
	return n.rare
}

// Init makes n an empty node below parent. It reads only what never changes in parent.
func (n *Node) Init(parent *Node, c Config) {
	n.parent, n.lane.Parent, n.depth = parent, &parent.lane, parent.depth+1
	n.init(parent.tree, c)
}

func (n *Node) init(t *Tree, c Config) {
	n.tree, n.key, n.budget, n.toll = t, c.Key, c.Budget, c.Toll
	n.lane.Priority, n.lane.Front.Value.Node = c.Priority, n
	n.setBounds(c.Limit, c.Queue)
	if c.Fair {
		n.lane.Tenant, n.fussy = new(offer.Tenant), true
	}
	if c.Budget > 0 || c.Toll || n.parent != nil && n.parent.lane.Twin != nil {
		n.lane.AddTwin()
		n.fussy = true
	}
}

// Renew makes n, which has gone out of use, as it was after Init with c.
func (n *Node) Renew(c Config) {
	n.counts = tally.Counts{}
	if n.limit != c.Limit || n.ceiling != c.Limit || n.queueSize != c.Queue {
		n.setBounds(c.Limit, c.Queue)
	}
}

func (n *Node) setBounds(limit, queueSize int) {
	n.limit, n.ceiling, n.queueSize, n.room = limit, limit, queueSize, addCapped(limit, queueSize)
}

func addCapped(a, b int) int { return a + min(b, math.MaxInt-a) }

// Limit returns the number of places.
func (n *Node) Limit() int { return n.limit }

// Ceiling returns the limit that the user set. A tuner may keep Limit below it.
func (n *Node) Ceiling() int { return n.ceiling }

// QueueSize returns the room beyond the ceiling.
func (n *Node) QueueSize() int { return n.queueSize }

// FreePlaces returns how many places of n are free. After a lower limit it may be negative.
func (n *Node) FreePlaces() int { return n.limit - n.used }

// Startable returns how many queued tasks could start on free places, if those above n had them too.
func (n *Node) Startable() int {
	if n.lane.Supply == 0 {
		return 0
	}
	return n.wanting(max(n.limit-n.used, 1))
}

// wanting returns how many queued tasks could start if n were no obstacle, or most if that is less. It takes
// fewer than most steps in each node, and none at rest, when a node with a free place has no offers.
func (n *Node) wanting(most int) int {
	if n.lane.Short && n.keepsPlace() {
		return most
	} else if n.lane.Short {
		return min(n.lane.Twin.Demand, most)
	}
	tasks := n.lane.Demand
	if tasks == n.lane.Plain || tasks >= most {
		return min(tasks, most)
	}
	for e := range n.lane.Line.All() {
		if child := e.Value.Node; child != n {
			tasks += child.ancestorBelow(n).Startable() - 1
		}
	}
	for _, child := range n.lane.Ranked() {
		tasks += child.Front.Value.Node.Startable() - 1
	}
	return min(tasks, most)
}

func (n *Node) ancestorBelow(top *Node) *Node {
	for n.parent != top {
		n = n.parent
	}
	return n
}

// Wanted reports whether any queued task could start if n had a place for it.
func (n *Node) Wanted() bool { return n.lane.Demand > 0 && !n.idle }

// Open reports whether n would let a new task have a free place.
func (n *Node) Open() bool { return n.used < n.limit && !n.paused && !n.held }

// Paused reports what SetPaused has set.
func (n *Node) Paused() bool { return n.paused }

// Exclusive reports whether n is a key with one place.
func (n *Node) Exclusive() bool { return n.key && n.limit == 1 }

// SetLimit changes the limit, and leaves the room as it is.
func (n *Node) SetLimit(limit int) {
	n.limit = limit
	n.refresh()
}

// Resize changes the limit, the ceiling and the room.
func (n *Node) Resize(limit, queueSize int) {
	n.setBounds(limit, queueSize)
	n.refresh()
	n.tree.wakeProducers()
}

// SetPaused makes n hand out no free place, except to a task that returns from a Yield.
func (n *Node) SetPaused(paused bool) {
	n.paused = paused
	n.refresh()
}

// SetHeld makes n start no task, on a free place or a lent one, for want of a rate's leave. A task that
// returns from a Yield has had that.
func (n *Node) SetHeld(held bool) {
	if n.held != held {
		n.held = held
		n.refresh()
	}
}

// Observe adds delta to the number of reasons for [Tree.Changed] to return n after each change.
func (n *Node) Observe(delta int32) {
	n.observers += delta
	n.fussy = true
}

// Pin keeps n in use until Unpin.
func (n *Node) Pin() {
	n.pins++
	for ; n.parent != nil && !n.inParent.Linked(); n = n.parent {
		n.track()
	}
}

// Unpin undoes Pin.
func (n *Node) Unpin() {
	n.pins--
	for ; n.parent != nil; n = n.parent {
		n.track()
	}
}

// InUse reports whether n has a task or an applicant, or is pinned.
func (n *Node) InUse() bool { return n.inParent.Linked() }

// track keeps n listed in its parent while it is in use.
func (n *Node) track() {
	c := &n.counts
	inUse := c.Queued|c.Begun|c.Waiting|int(n.pins)|n.below.Len() != 0
	if inUse != n.inParent.Linked() {
		n.relist()
	}
}

func (n *Node) relist() {
	if !n.inParent.Linked() {
		n.parent.below.PushBack(&n.inParent, n)
		return
	}
	n.parent.below.Remove(&n.inParent)
	if n.key {
		n.Touch()
	}
}

// Subtree returns n, and the nodes below it that are in use.
func (n *Node) Subtree() []*Node {
	nodes := []*Node{n}
	for i := 0; i < len(nodes); i++ {
		nodes = slices.AppendSeq(nodes, nodes[i].below.All())
	}
	return nodes
}

// Within reports whether n is outer or lies below it.
func (n *Node) Within(outer *Node) bool {
	for n != nil && n != outer {
		n = n.parent
	}
	return n != nil
}

// Key returns the key that n is or lies below, or nil.
func (n *Node) Key() *Node {
	for n != nil && !n.key {
		n = n.parent
	}
	return n
}

// refresh follows every change to n. It brings n and the nodes above it up to date.
func (n *Node) refresh() {
	for {
		last := n.lane.Supply
		if n.fussy {
			n.refreshFussy()
		} else {
			n.lane.Supply = n.startable()
		}
		if n.hasRoomToGive() {
			n.Touch()
		}
		parent := n.parent
		if parent == nil {
			return
		}
		parent.lane.Demand += n.lane.Supply - last
		if n.lane.Tenant != nil {
			n.lane.CountShare(n.tree.Now, n.Running(), n.counts.Unfinished()+n.counts.Waiting > 0, parent.below.Len())
		}
		if n.lane.Twin != nil {
			n.renewTwin()
		}
		if last|n.lane.Supply != 0 {
			n.lane.Renew()
		}
		n.track()
		n = parent
	}
}

func (n *Node) hasRoomToGive() bool { return n.owed > 0 && !n.Waking && n.FreeRoom() > 0 }

func (n *Node) startable() int {
	if n.Wanted() && n.Open() {
		return 1
	}
	return 0
}

func (n *Node) refreshFussy() {
	if n.lane.Twin != nil {
		n.reviewCosts()
	}
	r := n.rare
	n.fussy = r != nil && (r.waiting.Len()|r.waits.Len()|r.claims.Len()|r.claimsBlocked|r.crowded.Len() != 0 || r.claim.live())
	if n.fussy {
		n.refreshRare()
	} else {
		n.lane.Supply = n.startable()
	}
	if n.observers > 0 {
		n.Touch()
	}
	n.fussy = n.fussy || n.observers > 0 || n.lane.Tenant != nil || n.lane.Twin != nil
}

func (n *Node) refreshRare() {
	r := n.rare
	for r.reclaiming.Len() > 0 && n.used < n.limit && !n.paused {
		r.reclaiming.Front().moveToFreePlace()
	}
	n.lane.Supply = n.startable()
	if r.waiting.Len() > 0 && n.lane.Supply == 0 && n.Wanted() && !n.paused && !n.held && n.lane.Best().Value.keeps(n) {
		n.lane.Supply = 1
	}
	if r.crowded.Len() > 0 {
		n.Touch()
	}
	if r.claimsBlocked > 0 {
		n.passBaton()
	}
	if r.waits.Len()+r.claims.Len() > 0 || r.claim.live() {
		n.renewClaim()
	}
}

// Lane returns the lane of n, for the debts of a tenant.
func (n *Node) Lane() *offer.Lane[Pick] { return &n.lane }

// Counts returns the counts of n, which the caller must not change.
func (n *Node) Counts() *tally.Counts { return &n.counts }

// Running returns the number of places that begun tasks have. One that is lent counts once.
func (n *Node) Running() int { return min(n.used, n.counts.Begun) }

// take uses a free place of n.
func (n *Node) take() {
	n.used++
	n.counts.PeakRunning = max(n.counts.PeakRunning, n.used)
}

// Reject counts a task that was refused as the pool was full.
func (n *Node) Reject() {
	for ; n != nil; n = n.parent {
		n.counts.Rejected++
	}
}
