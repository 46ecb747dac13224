package engine

import (
	"sync/atomic"
	"time"

	"github.com/workpool/workpool/internal/queue"
	"github.com/workpool/workpool/internal/quota"
)

// A Pool is a handle on a pool, a child pool or a key. It is never written, so its fields stay
// in every core's cache.
type Pool[T any] struct {
	engine *engine[T]
	node   *node[T]      // nil for a key, whose node comes and goes
	state  *poolState[T] // for a key, that of its pool
	key    keyHandle[T]
	queue  *atomic.Pointer[queue.Queue[slot[T]]] // its state's, or for a key one that stays nil
	isRoot bool
}

// lock takes the lock and returns the pool's node, which stays until unlock.
func (p *Pool[T]) lock() *node[T] {
	p.engine.lock()
	n := p.node
	if n == nil {
		n = p.key.resolve()
	}
	n.pin()
	return n
}

func (p *Pool[T]) unlock(n *node[T]) {
	p.engine.unpin(n)
	p.engine.unlock()
}

// pin returns the pool's node, which stays until unpin. It needs the lock only for a key.
func (p *Pool[T]) pin() *node[T] {
	if p.node != nil {
		return p.node
	}
	n := p.lock()
	p.engine.unlock()
	return n
}

func (p *Pool[T]) unpin(n *node[T]) {
	if p.node == nil {
		p.engine.lock()
		p.unlock(n)
	}
}

// IsKey reports whether p is a key's pool.
func (p *Pool[T]) IsKey() bool { return p.node == nil }

// Child returns a pool below p, which is not a key.
func (p *Pool[T]) Child(c *Config) (Pool[T], error) {
	e := p.engine
	n := e.newPoolNode(p.node, c)
	e.mu.Lock()
	defer e.mu.Unlock()
	if p.node.closed() {
		return Pool[T]{}, ErrClosed
	}
	// The order of starts, and a tuner's view of its backlog, would be wrong otherwise.
	e.eager = e.eager || c.Priority != 0 || n.lane.Fair || n.observer != nil
	return Pool[T]{engine: e, node: n, state: n.pool, queue: &n.pool.queue}, nil
}

// Resize sets the limit, or a tuned pool's ceiling.
func (p *Pool[T]) Resize(limit int) {
	p.reshape(func(n *node[T]) {
		if n.quota.SetCeiling(limit); n.observer != nil {
			n.observer.resize()
		}
	})
}

// ResizeQueue sets the room beyond the limit.
func (p *Pool[T]) ResizeQueue(size int) {
	p.reshape(func(n *node[T]) {
		n.quota.SetQueueSize(size)
		p.engine.barFromInbox(n)
	})
}

func (p *Pool[T]) reshape(change func(*node[T])) {
	n := p.lock()
	defer p.unlock(n)
	p.engine.seal()
	change(n)
	p.engine.changes.Add(1)
}

// A Snapshot describes a pool at one moment.
type Snapshot struct {
	quota.Counts
	Limit   int
	Ceiling int
	Workers int
	Oldest  time.Duration // the age of the oldest task, if the pool watches for slow ones
	Delayed int           // of the queued, those that wait for a retry

	// Only a Sampler gets these. The sums are over the pool's life.
	Now         time.Duration // since the root was made
	RunningTime float64       // the integral of running tasks, in nanoseconds
	BoundTime   time.Duration // for which work waited, and the limit was reached
	PacedTime   time.Duration // for which work waited only for the pace
}

// Snapshot returns the counts of p.
func (p *Pool[T]) Snapshot() Snapshot {
	n := p.lock()
	defer p.unlock(n)
	if p.engine.inboxes.open {
		p.engine.drainInbox()
	}
	return p.engine.snapshot(n)
}

func (e *engine[T]) snapshot(n *node[T]) Snapshot {
	w := &e.workers
	return Snapshot{
		Counts: n.quota.Counts(), Limit: n.quota.Limit(), Ceiling: n.quota.Ceiling(), Delayed: n.delayed, Oldest: e.oldest(n),
		Workers: w.size - w.inState[opening] - w.inState[asking],
	}
}

// Closed reports whether p refuses new tasks.
func (p *Pool[T]) Closed() bool {
	n := p.lock()
	defer p.unlock(n)
	return n.closed()
}
