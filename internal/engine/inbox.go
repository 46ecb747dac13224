package engine

import (
	"math"

	"github.com/workpool/workpool/internal/queue"
)

// The inbox.
//
// Plain tasks for many child pools or keys have to go through the scheduler, but a submitter
// need not. It pushes the task and its address into a lock-free queue, and whoever holds the
// lock sorts a run of them into their nodes. Submitters and workers then share no cache line
// but the queue's own.
//
// An engine has one inbox, and it is open only while the queue is sealed. So there is one permission
// to account for, and tasks keep their order. It serves one client: the keys of one Keys, or all the
// pools that only the root's room bounds. A pool that must no longer use it is barred by abandoning
// the inbox for good.

// inboxStreak is how many submits in a row earn a client the inbox. A child pool that is used
// once is not worth one.
const inboxStreak = 8

// An inbox holds tasks that have been accepted, and are not yet counted. A is their address.
type inbox[T, A any] struct {
	queue queue.Queue[letter[T, A]]
	sort  func(position uint64, l letter[T, A])
}

type letter[T, A any] struct {
	to A
	slot[T]
}

// An anyInbox is an inbox of whichever kind of address.
type anyInbox interface {
	allow(pushes int)
	ready() bool
	sortReady() bool
	drain()
	shrink()
	trim()
}

// inboxes is an engine's inbox, and who has it.
type inboxes[T any] struct {
	current anyInbox
	open    bool                // it may hold tasks
	pools   *inbox[T, *node[T]] // current, if the client is pools
	client  *client

	watchers int // in Wait or the like, who must see every task that has been accepted

	candidate *client
	streak    int
	fruitless int // times in a row that a submitter sorted it, and no task could start

	unbounded client
}

// A client is the identity of a user of the inbox.
type client struct{ _ byte }

func newInbox[T, A any](e *engine[T], resolve func(A) *node[T]) *inbox[T, A] {
	in := new(inbox[T, A])
	in.queue.Init(0)
	in.sort = func(_ uint64, l letter[T, A]) {
		n := resolve(l.to)
		behind := n.quota.Queued() > n.delayed && n.throttle == nil
		if e.enqueue(e.newEntry(n, l.slot)); !behind { // else update would find nothing to do
			e.updateBelowRoot(n)
		}
	}
	return in
}

// push needs no lock, and in may be nil.
func (in *inbox[T, A]) push(to A, s slot[T]) bool {
	return in != nil && in.queue.Put(letter[T, A]{to, s})
}

func (in *inbox[T, A]) allow(pushes int) { in.queue.Allow(pushes) }
func (in *inbox[T, A]) ready() bool      { return in.queue.Ready() }
func (in *inbox[T, A]) sortReady() bool  { return in.queue.TakeReady(in.sort) }
func (in *inbox[T, A]) drain()           { in.queue.Drain(in.sort) }
func (in *inbox[T, A]) shrink()          { in.queue.Shrink() }
func (in *inbox[T, A]) trim()            { in.queue.Trim() }

// sortInbox moves the inbox's tasks to their nodes, and reports whether there were any.
func (e *engine[T]) sortInbox() bool {
	if !e.inboxes.open || !e.inboxes.current.sortReady() {
		return false
	}
	e.updateOne(e.root)
	return true
}

// drainInbox seals the inbox, and sorts it to its end.
func (e *engine[T]) drainInbox() {
	e.inboxes.open = false
	e.inboxes.current.drain()
	e.updateOne(e.root)
}

// maxFruitless is how often submitters sort the inbox in vain before a worker is started for it.
const maxFruitless = 64

// serveInbox sees to the inbox's tasks while a worker could be woken, and reports whether there
// were any. Sorting is best left to a worker, since submitters go on without the lock while
// it is on its way. But none is started until a task needs it, or a flood for one busy key has
// shown that submitters would otherwise do all the sorting.
func (e *engine[T]) serveInbox() bool {
	in := &e.inboxes
	switch {
	case !in.current.ready():
		return false
	case e.workers.idle.Len() > 0:
		e.unpark(e.workers.idle.Back(), searching)
	case in.fruitless >= maxFruitless && e.factory == nil:
		in.fruitless = 0
		e.startWorker()
	default:
		e.sortInbox()
		if in.fruitless++; e.root.lane.Next(nil) != nil {
			in.fruitless = 0
		}
	}
	return true
}

// earnsInbox notes a submit by c under the lock, and reports whether the inbox is for c. If
// fresh, the caller makes it. The inbox must be drained.
func (e *engine[T]) earnsInbox(c *client) (ok, fresh bool) {
	in := &e.inboxes
	switch {
	case e.sampled() || in.watchers > 0:
		return false, false
	case in.client == c:
		in.streak = 0
		return true, false
	case in.candidate != c:
		in.candidate, in.streak = c, 0
	}
	if in.streak++; in.streak < inboxStreak {
		return false, false
	}
	e.abandonInbox()
	in.client = c
	return true, true
}

// allowInbox opens the inbox for as many tasks as n has room for.
func (e *engine[T]) allowInbox(n *node[T]) {
	if room := n.quota.Admits(); room > 0 {
		e.inboxes.current.allow(room)
		e.inboxes.open = true
	}
}

// openPoolInbox follows a submit to the child pool n under the lock.
func (e *engine[T]) openPoolInbox(n *node[T]) {
	for at := n; at != e.root; at = at.parent {
		if at.quota.QueueSize() != math.MaxInt {
			return
		}
	}
	in := &e.inboxes
	ok, fresh := e.earnsInbox(&in.unbounded)
	if !ok {
		return
	}
	if fresh {
		in.pools = newInbox(e, func(n *node[T]) *node[T] { return n })
		in.current = in.pools
		e.root.pool.inbox.Store(in.pools)
	}
	if n.pool.inbox.Load() != in.pools {
		n.pool.inbox.Store(in.pools)
		for at := n; at != nil; at = at.parent {
			at.pool.inInbox = true
		}
	}
	e.allowInbox(n)
}

// barFromInbox keeps the tasks of n and its children out of the inbox, until each has come to
// the lock again. The inbox must be drained.
func (e *engine[T]) barFromInbox(n *node[T]) {
	if n.pool.inInbox && e.inboxes.pools != nil {
		e.abandonInbox()
	}
}

// abandonInbox leaves the inbox sealed for ever. It must be drained.
func (e *engine[T]) abandonInbox() {
	in := &e.inboxes
	if in.current != nil {
		in.current.trim()
	}
	in.current, in.pools, in.client, in.candidate, in.streak = nil, nil, nil, nil, 0
}
