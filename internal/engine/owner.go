package engine

import (
	"github.com/workpool/workpool/internal/queue"
	"github.com/workpool/workpool/internal/sched"
)

// The queue's owner.
//
// The lock-free queue holds the tasks of one node, its owner, and a worker that has finished one of
// them may pop the next. The owner is the root, until a child pool or a key has been sent many plain
// tasks in a row. A flood then costs the same wherever it goes. Jobs use the queue only for the root.
//
// Each owner gets a new queue, and the old one stays sealed and shut for ever. So a submitter or a
// worker that is late can reach no other node's tasks, and need check nothing.

const (
	ownerStreak = 32   // tasks in a row that earn a node the queue
	maxMoved    = 4096 // tasks that may be moved out of it for that
)

// ownership is what the engine knows of that.
type ownership[T any] struct {
	owner   *node[T] // pinned
	standIn entry[T] // for the queue's head, in the lane of an owner that is not the root

	last   uint64 // the id of the node that was last sent a task,
	streak int    // and how many in a row
	ids    uint64
}

// noteTask counts a task for n towards its streak.
func (o *ownership[T]) noteTask(n *node[T]) {
	if n.id == 0 {
		o.ids++
		n.id = o.ids
	}
	if o.streak = min(o.streak+1, ownerStreak); o.last != n.id {
		o.last, o.streak = n.id, 0
	}
}

// mayPush reports whether a task for n goes into the queue, and gives n the queue if it has earned
// that. The queue must be sealed.
func (e *engine[T]) mayPush(n *node[T], isJob bool) bool {
	switch inStreak := n.id != 0 && e.last == n.id; {
	case n == e.owner && n.parent == nil:
		return true
	case !inStreak || n != e.root && (isJob || e.nesting.watchers > 0):
		return false
	case n == e.owner:
		return true
	case e.streak < ownerStreak || e.tail-e.head > maxMoved || n.tenant() != nil || e.sampled() && n != e.root:
		return false
	}
	e.giveQueue(n)
	return true
}

// giveQueue makes n the owner. The tasks of the last one become entries.
func (e *engine[T]) giveQueue(n *node[T]) {
	n.pin()
	if old := e.owner; old != nil {
		e.moveToEntries()
		e.queue.Trim()
		old.publishQueue(nil)
		defer e.unpin(old)
	}
	e.owner, e.standIn.node, e.queue = n, n, new(queue.Queue[slot[T]])
	e.queue.Init(e.tail)
	n.publishQueue(e.queue)
}

func (n *node[T]) publishQueue(q *queue.Queue[slot[T]]) {
	if n.key != nil {
		n.key.publishQueue(q)
	} else {
		n.pool.queue.Store(q)
	}
}

// takeQueueFrom gives the root the queue, if its owner is a node within top.
func (e *engine[T]) takeQueueFrom(top *node[T]) {
	if e.owner != e.root && e.owner.within(top) {
		e.giveQueue(e.root)
	}
}

// queued returns the number of tasks in the queue.
func (e *engine[T]) queued() int { return int(e.tail-e.head) - e.erased }

// front returns the item that stands for the head of the root's queue, or nil if there is none.
func (e *engine[T]) front() *sched.Item[entry[T]] {
	if e.owner != e.root || e.queued() == 0 {
		return nil
	}
	e.rival.Age = queueAge(e.head)
	return &e.rival
}

// updateOwner follows a move of the queue's ends, when the owner is not the root.
func (e *engine[T]) updateOwner() {
	it, lane := &e.standIn.item, &e.owner.lane
	if it.Owner != nil && (e.head == e.tail || it.Age != queueAge(e.head)) {
		lane.Remove(it)
		it.Owner = nil
	}
	if it.Owner == nil && e.head != e.tail {
		it.Owner, it.Age = &e.standIn, queueAge(e.head)
		lane.Push(it)
	}
	e.update(e.owner)
}

// inQueue reports whether it, which next has returned, stands for the queue's head.
func (e *engine[T]) inQueue(it *sched.Item[entry[T]]) bool {
	return it.Owner == nil || it.Owner == &e.standIn
}

// lacksRoom reports whether a submitter sleeps for room that a pop would free.
func (e *engine[T]) lacksRoom() bool {
	n := e.owner
	for n != nil && (!n.submitterAsleep() || n.quota.FreeRoom() > 0) {
		n = n.parent
	}
	return n != nil
}

// mayPop reports whether a task of the owner may simply be followed by the queue's next.
func (e *engine[T]) mayPop() bool {
	for n := e.owner; n != nil; n = n.parent {
		if n.submitterAsleep() || n.restrained() || n.throttle != nil && (n != e.owner || !n.throttle.letsPop()) {
			return false
		}
	}
	if r := e.root; e.owner != r {
		return !e.inboxes.open && r.quota.Queued()+r.quota.Lent() == e.queued()
	}
	return !e.inboxes.open && e.root.lane.Empty()
}

// pushCouldStart reports whether a task that is pushed now might start at once.
func (e *engine[T]) pushCouldStart() bool {
	n := e.owner
	if e.inboxes.open {
		n = e.root
	}
	for n != nil && n.lane.Admits() == sched.Outside {
		n = n.parent
	}
	return n == nil
}
