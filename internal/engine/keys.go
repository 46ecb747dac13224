package engine

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"sync/atomic"

	"github.com/workpool/workpool/internal/cancel"
	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/queue"
)

// Keys are strict nodes below one pool, each of which exists only while it is in use.
type Keys[K comparable, T any] struct {
	pool             Pool[T]
	limit, queueSize int
	inbox            atomic.Pointer[inbox[T, K]]
	hot              atomic.Pointer[hotKey[K, T]] // the key that owns the queue, or nil
	noQueue          atomic.Pointer[queue.Queue[slot[T]]]
	client           client

	// Under the lock.
	_       linePad
	nodes   map[K]*keyNode[K, T]
	peak    int // the most keys that this map has held
	closing int // keys that refuse tasks
	free    freeList[keyNode[K, T]]
	debts   *debts // nil unless the keys are tenants
	seed    maphash.Seed
}

type hotKey[K comparable, T any] struct {
	key   K
	queue *queue.Queue[slot[T]]
}

type keyNode[K comparable, T any] struct {
	node[T]
	keys *Keys[K, T]
	name K
}

// A keyEntry is a keyNode of whichever type of key.
type keyEntry[T any] interface {
	forget()
	noteClosing()
	publishQueue(*queue.Queue[slot[T]])
}

// NewKeys returns keys on p, which is not a key itself.
func NewKeys[K comparable, T any](p *Pool[T], c *Config) *Keys[K, T] {
	k := &Keys[K, T]{pool: *p, limit: c.Limit, queueSize: c.Queue, nodes: make(map[K]*keyNode[K, T])}
	if c.Fair {
		k.debts, k.seed = new(debts), maphash.MakeSeed()
		p.engine.mu.Lock()
		defer p.engine.mu.Unlock()
		p.engine.eager = true
	}
	return k
}

// checkKey refuses NaN, and an interface that holds a slice or the like. A map would never find
// the one, and panics at the other.
func checkKey[K comparable](key K) error {
	if !fault.Equal(key, key) {
		return fmt.Errorf("workpool: key %v cannot be compared with itself", key)
	}
	return nil
}

// Submit is [Pool.Submit] under a key.
func (k *Keys[K, T]) Submit(ctx context.Context, key K, task T) error {
	s := slot[T]{task: task}
	var caller *Job[T]
	if !cancel.IsBackground(ctx) {
		if err := ctx.Err(); err != nil {
			return err
		}
		caller, s.job = k.pool.engine.caller(ctx), k.pool.state.labelsOf(ctx)
	}
	return k.submit(ctx, key, caller, s)
}

// TrySubmit is [Pool.TrySubmit] under a key.
func (k *Keys[K, T]) TrySubmit(key K, task T) error {
	return k.submit(nil, key, nil, slot[T]{task: task}) //nolint:staticcheck // it does not wait, so it has no context
}

func (k *Keys[K, T]) submit(ctx context.Context, key K, caller *Job[T], s slot[T]) error {
	if isNil(s.task) {
		return errNilTask
	}
	if err := checkKey(key); err != nil {
		return err
	}
	e := k.pool.engine
	if k.hot.Load().push(key, s) || k.inbox.Load().push(key, s) { // a nested task too, since it keeps its turn
		e.pushed()
		return nil
	}
	r := request[T]{inOrder: true}
	r.initPlain(ctx, caller, s)
	e.lock()
	e.seal()
	err := e.submit(k.resolve(key), &r)
	if r.handedOff {
		return nil
	}
	if err == nil && !r.pushed && k.queueSize == math.MaxInt {
		k.openInbox()
	}
	e.unlock()
	return r.plainError(err)
}

func (k *Keys[K, T]) openInbox() {
	e, n := k.pool.engine, k.pool.node
	if k.closing > 0 {
		return
	}
	ok, fresh := e.earnsInbox(&k.client)
	if fresh {
		in := newInbox(e, k.resolve)
		k.inbox.Store(in)
		e.inboxes.current = in
	}
	if ok {
		e.allowInbox(n)
	}
}

// resolve returns the node of key. The caller pins it or gives it a task, and updates it.
func (k *Keys[K, T]) resolve(key K) *node[T] {
	kn := k.nodes[key]
	if kn != nil {
		if kn.phase == open || kn.quota.Unfinished() > 0 {
			return &kn.node
		}
		kn.unlist() // it has closed and drained, though someone still has it pinned
	}
	e := k.pool.engine
	if kn = k.free.get(); kn.keys == nil {
		kn.keys, kn.key, kn.strict = k, kn, true
	}
	kn.name, kn.id, kn.unlisted = key, 0, false
	kn.init(k.pool.node, k.limit, k.queueSize)
	if kn.lane.Fair = k.debts != nil; kn.lane.Fair {
		kn.more().tenancy.used = k.debts.of(maphash.Comparable(k.seed, key))
	}
	k.nodes[key] = kn
	if k.peak = max(k.peak, len(k.nodes)); e.factory != nil {
		e.promote(&kn.node) // for the context of its Worker
	}
	return &kn.node
}

// promote gives a key the state of a pool, which most never need.
func (e *engine[T]) promote(n *node[T]) {
	if p := n.parent.pool; n.pool == p {
		e.attach(n, &poolState[T]{settings: p.settings})
	}
}

// minShrink is the fewest keys for which a map is worth rebuilding. It is above the default
// room, so that a flood does not rebuild it again and again.
const minShrink = 2048

func (kn *keyNode[K, T]) forget() {
	k := kn.keys
	if !kn.unlisted {
		kn.unlist()
	}
	var none K
	if kn.name = none; kn.pool == kn.parent.pool { // else contexts may still refer to it
		k.free.put(kn)
	}
}

func (kn *keyNode[K, T]) unlist() {
	k := kn.keys
	kn.unlisted = true
	delete(k.nodes, kn.name)
	if k.peak > minShrink && len(k.nodes) < k.peak/4 { // a map never gives memory back
		k.nodes, k.peak = maps.Collect(maps.All(k.nodes)), len(k.nodes)
	}
	if k.debts != nil {
		k.debts.keep(maphash.Comparable(k.seed, kn.name), kn.rare.tenancy.used, kn.parent.more().sharing.clock)
	}
	if kn.phase != open {
		k.closing--
	}
}

func (kn *keyNode[K, T]) noteClosing() { kn.keys.closing++ }

func (kn *keyNode[K, T]) publishQueue(q *queue.Queue[slot[T]]) {
	if q == nil {
		kn.keys.hot.Store(nil)
	} else {
		kn.keys.hot.Store(&hotKey[K, T]{kn.name, q})
	}
}

// push needs no lock, and h may be nil.
func (h *hotKey[K, T]) push(key K, s slot[T]) bool { return h != nil && h.key == key && h.queue.Put(s) }

// A keyHandle is a key of whichever type, as its Pool holds it.
type keyHandle[T any] interface {
	resolve() *node[T]
	submit(ctx context.Context, caller *Job[T], s slot[T]) error
}

type boundKey[K comparable, T any] struct {
	keys *Keys[K, T]
	key  K
}

// For returns the pool of key. For a key that cannot be compared, that refuses every task.
func (k *Keys[K, T]) For(key K) Pool[T] {
	p := Pool[T]{engine: k.pool.engine, state: k.pool.state, queue: &k.noQueue}
	if err := checkKey(key); err == nil {
		p.key = &boundKey[K, T]{k, key}
	} else {
		p.node = p.engine.newPoolNode(k.pool.node, &Config{Limit: k.limit, Log: p.state.log})
		p.state, p.node.phase, p.node.more().refusal = p.node.pool, stopped, err
	}
	return p
}

func (b *boundKey[K, T]) resolve() *node[T] {
	e := b.keys.pool.engine
	if e.seal(); e.owner.key != nil && e.owner.quota.Unfinished() == 0 {
		e.giveQueue(e.root) // so that an idle key starts afresh, whether or not it had the queue
	}
	n := b.keys.resolve(b.key)
	e.promote(n)
	return n
}

func (b *boundKey[K, T]) submit(ctx context.Context, caller *Job[T], s slot[T]) error {
	return b.keys.submit(ctx, b.key, caller, s)
}
