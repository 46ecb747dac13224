package workpool

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/sched"
)

// A lane is a limit and a bound on room over some of an engine's tasks. A pool
// is one, and so are a child pool, a key and a group with a limit. Lanes form a
// tree, and a task counts in its own lane and in all above it.
//
// The engine's lock guards whatever changes.
type lane[T any] struct {
	parent *lane[T]
	pool   *poolState[T] // of the nearest lane that is a pool
	direct bool          // its tasks may go through the lock-free queue
	order  sched.Lane[entry[T]]
	below  list.List[lane[T]] // those that are in use; the others it does not keep alive
	node   list.Node[lane[T]] // in its parent's
	onIdle func()             // called when it is first out of use

	ceiling   int // the limit that the user set
	limit     int // the one in force
	queueSize int
	pauses    int
	phase     phase
	throttle  *throttle // or nil

	queued   int
	running  int
	lent     int // tasks that wait for others, and have lent their place
	nested   int // of the queued, those that a pause of this lane waits for
	reserved int // room held for submitters that wait in a lane above

	submitters list.List[waiter[T]] // waiting for room
	watchers   list.List[waiter[T]] // in Wait, Pause or Shutdown

	peakRunning, peakQueued int

	submitted, completed, failed, panicked, rejected, dropped uint64
}

type phase uint8

const (
	open phase = iota
	draining
	stopped
)

// poolState is what a pool or child pool has beyond its lane.
type poolState[T any] struct {
	reporter
	labels context.Context // for pprof
	lane   *lane[T]
	base   scope[T]            // ends only with Stop
	scopes list.List[scope[T]] // the others

	// See shared.go.
	shared   map[<-chan struct{}]*scope[T]
	recent   atomic.Pointer[scope[T]] // the last of them to be asked for
	pruneAt  int
	detached bool
}

func newLane[T any](parent *lane[T], limit, queueSize int) *lane[T] {
	l := &lane[T]{parent: parent, ceiling: limit, limit: limit, queueSize: queueSize}
	if parent != nil {
		l.pool, l.order.Parent = parent.pool, &parent.order
	}
	return l
}

func newPoolLane[T any](e *engine[T], parent *lane[T], limit int, c *config) *lane[T] {
	l := newLane(parent, limit, c.queue)
	l.order.Priority = c.priority
	l.direct = parent == nil && c.limiter == nil
	if c.limiter != nil {
		l.throttle = &throttle{limiter: c.limiter}
	}
	l.pool = &poolState[T]{reporter: c.reporter, labels: profileLabels(c.name), lane: l}
	l.pool.base.init(context.Background(), e, l.pool)
	return l
}

// held returns the number of unfinished tasks.
func (l *lane[T]) held() int { return l.queued + l.running + l.lent }

// within reports whether l is outer or lies below it.
func (l *lane[T]) within(outer *lane[T]) bool {
	for l != nil && l != outer {
		l = l.parent
	}
	return l != nil
}

// closed reports whether l, or a lane above it, is no longer open.
func (l *lane[T]) closed() bool {
	for l != nil && l.phase == open {
		l = l.parent
	}
	return l != nil
}

func (l *lane[T]) paused() bool { return l.pauses > 0 && !l.closed() }

// restrained reports whether a running task of l could not simply be followed by
// another: l or a lane above it is paused, over its limit or has a rate limit.
func (l *lane[T]) restrained() bool {
	for l != nil && !l.paused() && l.running <= l.limit && l.throttle == nil {
		l = l.parent
	}
	return l != nil
}

// floor returns the least depth of an entry that l lets start now.
func (l *lane[T]) floor() int64 {
	switch {
	case l.running >= l.limit:
		return sched.Shut
	case l.paused():
		return 1
	}
	return 0
}

// review follows every change to the counts or settings of l. It brings l and
// the lanes above it up to date, and wakes their waiters that can go on.
func (e *engine[T]) review(l *lane[T]) {
	for at := l; at != nil; at = at.parent {
		e.reviewOne(at)
	}
	l.track()
}

// track keeps l, and the lanes above it, listed in their parents while they are in use.
func (l *lane[T]) track() {
	for ; l.parent != nil; l = l.parent {
		used := l.held()+l.reserved+l.submitters.Len()+l.watchers.Len()+l.below.Len() > 0 ||
			l.pool.lane == l && l.pool.scopes.Len() > 0
		switch {
		case used && !l.node.Linked():
			l.parent.below.PushBack(&l.node, l)
		case !used && l.node.Linked():
			l.parent.below.Remove(&l.node)
		}
		if !used && l.onIdle != nil {
			l.onIdle()
			l.onIdle = nil
		}
	}
}

func (e *engine[T]) reviewOne(l *lane[T]) {
	floor := l.floor()
	if l.throttle != nil {
		floor = e.pace(l, floor)
	}
	l.order.SetFloor(floor)
	if l.submitterAsleep() && l.free() > 0 {
		e.signal(l.submitters.Front())
	}
	if l.watchers.Len() > 0 && (l.running == 0 || l.closed()) {
		e.notify(l)
	}
	if l.phase != open && l.held() == 0 && !l.pool.detached {
		e.detach(l)
	}
}

// inUse returns l, and the lanes below it that have tasks, waiters or scopes.
func (l *lane[T]) inUse() []*lane[T] {
	lanes := []*lane[T]{l}
	for i := 0; i < len(lanes); i++ {
		lanes = slices.AppendSeq(lanes, lanes[i].below.All())
	}
	return lanes
}
