package engine

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/workpool/workpool/internal/cancel"
	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/queue"
	"github.com/workpool/workpool/internal/quota"
	"github.com/workpool/workpool/internal/retry"
	"github.com/workpool/workpool/internal/sched"
)

// A node is a quota, with the tasks and goroutines that wait on it. The lock guards whatever
// changes. A key's is within 512 bytes, up to which the garbage collector is much quicker.
type node[T any] struct {
	parent *node[T]
	pool   *poolState[T] // its own, or that of the nearest node above that has one
	quota  quota.Quota
	lane   sched.Lane[entry[T]]

	strict   bool // see strict.go
	unlisted bool // it is a key that has left its map
	phase    phase
	pauses   int32
	watchers int32  // in Wait, Pause or Shutdown
	refs     int32  // callers that need it to stay in its parent's list
	id       uint64 // see ownership

	key      keyEntry[T]  // nil unless it is a key
	throttle *throttle    // nil unless a limiter or a tuner paces it
	observer *observer[T] // nil unless it is tuned or reports

	below    list.List[node[T]] // those that are in use; it does not keep the others alive
	inParent list.Node[node[T]]

	submitters list.List[waiter[T]] // the wait queue for its room
	delayed    int                  // queued tasks that wait for a retry
	nested     int                  // queued tasks that a pause of it would wait for

	rare *nodeRare[T]
}

// nodeRare is what few nodes need, kept apart so that keys stay small.
type nodeRare[T any] struct {
	inbound  list.List[waiter[T]] // submitters of its own tasks, in whichever wait queue
	watchers [goals]list.List[waiter[T]]
	waiters  list.List[waiter[T]] // those of the watchers that are tasks
	aside    list.List[entry[T]]  // its own unstarted entries that are nested or delayed
	paused   list.List[entry[T]]  // nested work that its pause holds
	seatless sched.Lane[entry[T]] // nested work that its strict limit holds
	refusal  error                // if not ErrClosed
	shedding shedding
	tenancy  tenancy
	sharing  sharing
}

func (n *node[T]) more() *nodeRare[T] {
	if n.rare == nil {
		n.rare = new(nodeRare[T])
		n.rare.seatless.Parent = &n.lane
	}
	return n.rare
}

type phase uint8

const (
	open phase = iota
	draining
	stopped
)

// settings are what a pool's keys share with it.
type settings struct {
	name   string
	labels context.Context // for pprof
	log    Logger

	// Each may be nil.
	retry    *retry.Policy
	patience *patience
	slow     SlowWatch
}

// poolState is what a pool has beyond its node. It needs no lock.
type poolState[T any] struct {
	settings
	direct bool // its jobs may go through the queue
	fair   bool // its children are tenants

	stop, closing *cancel.Signal
	background    Scope[T] // of the work whose context never ends
	forWorkers    workerContext[T]

	queue    atomic.Pointer[queue.Queue[slot[T]]] // if it is the owner, or nil
	inbox    atomic.Pointer[inbox[T, *node[T]]]   // that its plain tasks may use, or nil
	recent   atomic.Pointer[Batch[T]]             // see shared.go
	lastDone atomic.Uint64                        // likewise
	labelled atomic.Pointer[carrier[T]]           // see labels.go
	inInbox  bool                                 // under the lock: it or a child may use the inbox

	_      linePad
	spares quota.Spares
}

func (n *node[T]) init(parent *node[T], limit, queueSize int) {
	if parent == nil {
		n.quota.Init(nil, limit, queueSize)
		return
	}
	n.quota.Init(&parent.quota, limit, queueSize)
	n.parent, n.pool, n.lane.Parent = parent, parent.pool, &parent.lane
}

// newPoolNode needs no lock.
func (e *engine[T]) newPoolNode(parent *node[T], c *Config) *node[T] {
	n := &node[T]{strict: c.Strict}
	n.init(parent, c.Limit, c.Queue)
	n.lane.Priority = c.Priority
	p := &poolState[T]{fair: c.Fair}
	if parent != nil {
		p.settings, n.lane.Fair = parent.pool.settings, parent.pool.fair
	}
	p.name, p.labels, p.log = c.Name, poolLabels(c.Name), c.Log
	p.retry, p.slow = cmp.Or(c.Retry, p.retry), cmp.Or(c.Slow, p.slow)
	if c.MaxWait > 0 {
		p.patience = newPatience(c.MaxWait)
	}
	p.direct = parent == nil && p.patience == nil
	e.attach(n, p)
	if c.Limiter != nil {
		n.throttle = newThrottle(c.Limiter)
	}
	if c.Tuner != nil || c.Reporter != nil {
		n.observer = newObserver(n, c)
	}
	return n
}

// attach makes n a pool, which can be stopped by itself.
func (e *engine[T]) attach(n *node[T], p *poolState[T]) {
	signals := new([2]cancel.Signal) // apart, since contexts outlive pools
	p.stop, p.closing = &signals[0], &signals[1]
	if n.parent != nil {
		p.stop.Parent, p.closing.Parent = n.parent.pool.stop, n.parent.pool.closing
	}
	n.pool = p
	p.background.init(e, n)
	p.forWorkers = workerContext[T]{&p.background, p.labels, 1}
	p.background.source.Init(cancel.BaseOf(context.Background()), p.stop, e.links)
}

// within reports whether n is outer or lies below it.
func (n *node[T]) within(outer *node[T]) bool {
	for n != nil && n != outer {
		n = n.parent
	}
	return n != nil
}

// nearestKey returns the key that n is or lies below, or nil.
func (n *node[T]) nearestKey() *node[T] {
	for n != nil && n.key == nil {
		n = n.parent
	}
	return n
}

// closed reports whether n, or a node above it, is no longer open.
func (n *node[T]) closed() bool {
	for n != nil && n.phase == open {
		n = n.parent
	}
	return n != nil
}

func (n *node[T]) stopped() bool {
	for n != nil && n.phase != stopped {
		n = n.parent
	}
	return n != nil
}

func (n *node[T]) paused() bool { return n.pauses > 0 && !n.closed() }

// restrained reports whether the limit or a pause of n forbids that a running task is simply
// followed by another.
func (n *node[T]) restrained() bool {
	return n.quota.FreePermits() < 0 || n.paused() || n.strict && n.quota.FreeSeats() < 0
}

// admits returns the lowest class of task that n alone lets start now.
func (n *node[T]) admits() sched.Class {
	if class := n.limitAdmits(); class != sched.Outside || !n.paused() {
		return class
	}
	return sched.Nested
}

// limitAdmits is admits for a node that is not paused.
func (n *node[T]) limitAdmits() sched.Class {
	switch {
	case n.quota.FreePermits() <= 0:
		return sched.None
	case n.strict && n.quota.FreeSeats() <= 0:
		return sched.Nested
	}
	return sched.Outside
}

// update follows every change to the counts or settings of n. It brings n and the nodes above
// it up to date, and wakes their waiters that can go on. A key may be gone afterwards.
func (e *engine[T]) update(n *node[T]) {
	e.updateBelowRoot(n)
	e.updateOne(e.root)
}

// updateBelowRoot is update for a caller who will update the root before it is next consulted.
func (e *engine[T]) updateBelowRoot(n *node[T]) {
	for parent := n.parent; parent != nil; n, parent = parent, parent.parent {
		e.updateOne(n)
		n.track()
	}
}

func (e *engine[T]) updateOne(n *node[T]) {
	admits := n.limitAdmits()
	if n.pauses > 0 {
		admits = n.admits()
	}
	if n.throttle != nil {
		admits = e.throttled(n, admits)
	}
	if n.lane.Fair {
		e.updateShare(n)
	}
	n.lane.Admit(admits)
	if n.submitterAsleep() && n.quota.FreeRoom() > 0 {
		e.signal(n.submitters.Front())
	}
	if n.strict && n.rare != nil {
		n.updateSeatless()
	}
	if n.watchers > 0 && (n.quota.Unfinished() == 0 || n.pauses > 0 || e.factory != nil) { // else no wait can be over
		e.notify(n)
	}
	if o := n.observer; o != nil && !o.changed {
		e.observers.note(o)
	}
}

// track keeps n listed in its parent while it is in use, and forgets a key that is not.
func (n *node[T]) track() {
	used := n.quota.Unfinished() > 0 || n.refs > 0 || n.watchers > 0 || n.below.Len() > 0
	switch {
	case used == n.inParent.Linked():
	case used:
		n.parent.below.PushBack(&n.inParent, n)
	default:
		if n.parent.below.Remove(&n.inParent); n.key != nil {
			n.key.forget()
		}
	}
}

// pin keeps n in use until unpin.
func (n *node[T]) pin() {
	for n.refs++; n.parent != nil && !n.inParent.Linked(); n = n.parent {
		n.track()
	}
}

func (e *engine[T]) unpin(n *node[T]) {
	if n.refs--; n != e.root { // dispatch updates the root
		e.update(n)
	}
}

// inUse returns n, and the nodes below it that are in use.
func (n *node[T]) inUse() []*node[T] {
	nodes := []*node[T]{n}
	for i := 0; i < len(nodes); i++ {
		nodes = slices.AppendSeq(nodes, nodes[i].below.All())
	}
	return nodes
}
