package admit

import "math"

// Room.
//
// An applicant takes room in each node from its own upward, and joins the wait queue of the first that
// has none. So one that its own node holds back takes nothing from the nodes that it shares. Each in a
// wait queue is owed one unit: none starves, and yet newcomers may have what is left over.
//
// An applicant also stands in its node's line, behind every accepted task. If [Tree.Next] picks it, it
// can start at once, and is let in though the room is full: a node takes up to its limit of such extra
// tasks. So one child's backlog cannot idle the pool, and ranks apply to those who wait for room too.

// applicantsMajor makes an applicant younger than every accepted task.
const applicantsMajor = math.MaxUint64

// Room returns how many unfinished tasks n may hold.
func (n *Node) Room() int { return n.room }

// FreeRoom returns the room of n alone that is not in use. Subtasks and extra tasks can make it negative.
func (n *Node) FreeRoom() int { return n.room - n.counts.Unfinished() - int(n.reserved) }

// Owes reports whether applicants wait for the room of n.
func (n *Node) Owes() bool { return n.owed > 0 }

func (n *Node) spareRoom() int { return n.FreeRoom() - int(n.owed) }

func (n *Node) hasExtraRoom() bool { return n.counts.Unfinished() < addCapped(n.room, n.ceiling) }

// Admits returns how many new tasks n and the nodes above it have spare room for.
func (n *Node) Admits() int {
	most := math.MaxInt
	for ; n != nil; n = n.parent {
		most = min(most, n.spareRoom())
	}
	return most
}

// HasRoom reports whether Admits is positive.
func (n *Node) HasRoom() bool {
	for n != nil && n.spareRoom() > 0 {
		n = n.parent
	}
	return n == nil
}

// AdmitsExtra reports whether a new task of n, for which there is no spare room, is let in all the same.
func (n *Node) AdmitsExtra(cost int64) bool {
	for at := n; at != nil; at = at.parent {
		if !at.hasExtraRoom() || at.rare != nil && at.rare.crowded.Len() > 0 {
			return false
		}
	}
	return n.StartsAtOnce() && n.Affords(cost) || n.isQuietTenant()
}

// isQuietTenant reports whether n is under a tenant that has no task, while others have calls queued.
// Those calls would take the same memory out of the queue, so their room may be shared.
func (n *Node) isQuietTenant() bool {
	for n != nil && n.lane.Tenant == nil {
		n = n.parent
	}
	return n != nil && !n.lane.Tenant.Active() && n.parent.counts.Calls > 0
}

// Apply makes t an applicant for the room of n, which admits no task. Set may be nil.
func (t *Task) Apply(n *Node, set *Set) {
	t.init(n, Age{Major: applicantsMajor, Minor: n.tree.NewAge().Minor})
	for at := n; at != nil; at = at.parent {
		at.counts.Waiting++
	}
	t.at = n
	t.reserve()
	t.join(inSet, set)
	t.countCall(1)
	t.enterLine()
	t.become(Applying)
	n.refresh()
}

// reserve takes room for t, up to the first node that has none to spare.
func (t *Task) reserve() {
	for ; t.at != nil && t.at.spareRoom() > 0; t.at = t.at.parent {
		t.at.reserved++
	}
	if t.at != nil {
		t.at.more().applicants.PushBack(&t.inNode, t)
		t.at.owed++
	}
}

func (t *Task) leaveQueue() {
	t.at.rare.applicants.Remove(&t.inNode)
	t.at.owed--
}

// Admitted hands the free room of n to its applicants in turn, and returns the first that then has all
// that it needs, or nil. The caller withdraws that one, and accepts its task.
func (n *Node) Admitted() *Task {
	for n.owed > 0 && n.FreeRoom() > 0 {
		t := n.rare.applicants.Front()
		t.leaveQueue()
		n.reserved++
		t.at = n.parent
		t.reserve()
		if t.at == nil {
			return t
		}
	}
	return nil
}

// Withdraw ends the application of t, and frees the room that it has reserved. Then t may be used again.
func (t *Task) Withdraw() {
	n := t.node
	if t.inNode.Linked() {
		t.leaveQueue()
	}
	for at := n; at != t.at; at = at.parent {
		at.reserved--
	}
	if t.crowdedAt != nil {
		t.crowdedAt.rare.crowded.Remove(&t.inCrowd)
	} else {
		t.leaveLine()
	}
	for at := n; at != nil; at = at.parent {
		at.counts.Waiting--
	}
	t.countCall(-1)
	t.become(Ended)
	t.at, t.crowdedAt = nil, nil
	n.refresh()
}

// fits reports whether the applicant t can have extra room. If not, it leaves its line until it can.
func (t *Task) fits() bool {
	n := t.node
	for n != nil && n.hasExtraRoom() {
		n = n.parent
	}
	if n == nil {
		return true
	}
	t.crowdedAt = n
	n.more().ends = n.counts.Completed + n.counts.Dropped
	n.more().crowded.PushBack(&t.inCrowd, t)
	t.leaveLine()
	t.node.refresh()
	return false
}

// Uncrowd lets one applicant that lacked extra room in n stand in its line again, for each task that has
// ended there since. It follows the return of n by [Tree.Changed].
func (n *Node) Uncrowd() {
	for r := n.rare; r != nil && r.crowded.Len() > 0 && r.ends < n.counts.Completed+n.counts.Dropped; r.ends++ {
		t := r.crowded.Front()
		r.crowded.Remove(&t.inCrowd)
		t.crowdedAt = nil
		t.enterLine()
		t.node.refresh()
	}
}

// Applicants returns those of n and of the nodes below it.
func (n *Node) Applicants() (tasks []*Task) {
	queues := n.Subtree()
	for above := n.parent; above != nil && n.counts.Waiting > 0; above = above.parent {
		queues = append(queues, above)
	}
	for _, at := range queues {
		if at.owed == 0 {
			continue
		}
		for t := range at.rare.applicants.All() {
			if t.node.Within(n) {
				tasks = append(tasks, t)
			}
		}
	}
	return tasks
}
