package engine

import (
	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/bypass"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/runner"
	"github.com/workpool/workpool/internal/task"
)

// A Pool is a handle on a pool, a child pool or a key. It is never written, so its fields stay in every
// core's cache.
type Pool[T any] struct {
	engine *engine[T]
	queue  *bypass.Queue[T] // nil unless it is the root, with no cost
	state  *poolState       // for a key, that of its pool
	cost   int64
	target[T]
}

// A target is where a task goes.
type target[T any] struct {
	node *node[T] // nil for a key, whose node comes and goes
	key  keyHandle[T]
}

// nodeLocked returns the node of t. That of a key stays until unlock, or for as long as it is in use.
func (t *target[T]) nodeLocked() *node[T] {
	if t.key != nil {
		n := t.key.nodeLocked()
		n.Touch()
		return n
	}
	return t.node
}

// with calls f with the node of p, under the lock.
func (p *Pool[T]) with(f func(n *node[T])) {
	p.engine.lock()
	defer p.engine.unlock()
	f(p.nodeLocked())
}

// IsKey reports whether p is a key's pool.
func (p *Pool[T]) IsKey() bool { return p.node == nil }

// Home returns the home for jobs of p. The caller must release it.
func (p *Pool[T]) Home() *task.Home {
	if p.node != nil {
		return p.node.home
	}
	return p.keysHome()
}

func (p *Pool[T]) keysHome() (h *task.Home) {
	p.with(func(n *node[T]) {
		n.Pin()
		h = n.ownHome()
	})
	return h
}

// Unpin implements [task.Engine].
func (e *engine[T]) Unpin(h *task.Home) {
	e.lock()
	defer e.unlock()
	h.Node.Unpin()
}

// Limited implements [task.Engine].
func (e *engine[T]) Limited(h *task.Home, limit int) *admit.Node {
	n := new(node[T])
	n.init(nodeOf[T](h.Node), admit.Config{Limit: limit, Queue: limit})
	return &n.Node
}

// Child returns a pool below p, which is not a key.
func (p *Pool[T]) Child(c *Config) (Pool[T], error) {
	e := p.engine
	e.lock()
	defer e.unlock()
	if p.node.closed() {
		return Pool[T]{}, ErrClosed
	}
	n := e.newPoolNode(p.node, c)
	e.timed = e.timed || c.Fair
	e.rememberLocked(n)
	return Pool[T]{engine: e, target: target[T]{node: n}, state: n.pool, cost: p.cost}, nil
}

// Resize sets the limit, or a tuned pool's ceiling.
func (p *Pool[T]) Resize(limit int) {
	p.reshape(func(n *node[T]) {
		n.Resize(limit, n.QueueSize())
		if tuner := n.tuner(); tuner != nil {
			tuner.SetCeiling(limit)
			n.applyTuning()
		}
	})
}

// ResizeQueue sets the room beyond the limit.
func (p *Pool[T]) ResizeQueue(size int) {
	p.reshape(func(n *node[T]) {
		limit := n.Limit()
		n.Resize(n.Ceiling(), size)
		n.SetLimit(limit)
	})
}

func (p *Pool[T]) reshape(change func(*node[T])) {
	p.with(func(n *node[T]) {
		p.engine.queue.Seal()
		change(n)
		p.engine.Changes.Add(1)
	})
}

// Snapshot returns the counts of p.
func (p *Pool[T]) Snapshot() (s observe.Snapshot) {
	var at *node[T]
	p.with(func(n *node[T]) { s, at = p.engine.snapshotLocked(n), n })
	if p.state.Subject.Slow != nil && s.Begun > 0 {
		s.Oldest = p.engine.watcher.Oldest(&at.Node)
	}
	return s
}

func (e *engine[T]) snapshotLocked(n *node[T]) observe.Snapshot {
	s := observe.Snapshot{Counts: *n.Counts(), Running: n.Running(), Limit: n.Limit(), Budget: n.Budget(), Workers: e.crew.Size() - e.crew.In(runner.Opening)}
	s.Reason = e.reasonLocked(n)
	if tuner := n.tuner(); tuner != nil {
		_, s.Pace = tuner.Setting()
	}
	return s
}

// Closed reports whether p refuses new tasks.
func (p *Pool[T]) Closed() (closed bool) {
	p.with(func(n *node[T]) { closed = n.closed() })
	return closed
}

// View implements [task.Engine].
func (e *engine[T]) View(b *task.Batch) task.View {
	n := nodeOf[T](b.Node)
	e.lock()
	defer e.unlock()
	subtasks := b.Owner() != nil && !b.Owner().Ended()
	v := task.View{Limit: n.Limit(), QueueSize: n.QueueSize(), Closed: n.closed(), Refuses: n.refusal(subtasks) != nil}
	for ; n != nil; n = n.parent {
		v.Restrained = v.Restrained || n.FreePlaces() < 0 || n.Paused() || n.throttle != nil || n.phase == stopped
	}
	return v
}
