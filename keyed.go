package workpool

import (
	"context"
	"fmt"
	"maps"
)

// Keyed submits tasks to a pool under keys. Tasks with the same key run one at a
// time, in the order accepted. A key's backlog holds no worker and delays no other
// key, and a key with no unfinished task takes no memory.
//
// The tasks are the pool's: its limit, room, Wait, Pause, Stop and Stats cover
// them. A Keyed is safe for concurrent use, and needs no closing.
type Keyed[K comparable, T any] struct {
	pool      *Of[T]
	queueSize int

	// Under the lock.
	lanes map[K]*lane[T]
	peak  int // the most keys that this map has held
}

// NewKeyed returns a Keyed on pool, as in NewKeyed[string](pool). Its one option,
// [WithQueue], bounds how many tasks may wait behind each key's current one, so that
// a hot key cannot fill the pool.
func NewKeyed[K comparable, T any](pool *Of[T], opts ...Option) (*Keyed[K, T], error) {
	if pool == nil {
		return nil, errNil("pool")
	}
	c := config{queue: Unbounded}
	if err := c.apply(forKeys, opts); err != nil {
		return nil, err
	}
	return &Keyed[K, T]{pool: pool, queueSize: c.queue, lanes: make(map[K]*lane[T])}, nil
}

// Submit is [Of.Submit] under a key. It waits for room in the key's queue and in the
// pool. A task that passes its own context never waits for room, but what it submits keeps
// its place in the key's order, and is held by a pause like outside work.
func (k *Keyed[K, T]) Submit(ctx context.Context, key K, task T) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return k.submit(request[T]{ctx: ctx, caller: k.pool.engine.caller(ctx)}, key, task)
}

// TrySubmit is [Of.TrySubmit] under a key.
func (k *Keyed[K, T]) TrySubmit(key K, task T) error {
	return k.submit(request[T]{try: true}, key, task)
}

func (k *Keyed[K, T]) submit(r request[T], key K, task T) error {
	if isNil(task) {
		return errNil("task")
	}
	if !selfEqual(key) {
		return fmt.Errorf("workpool: key %v cannot be compared with itself", key)
	}
	e := k.pool.engine
	e.lock()
	defer e.unlock()
	l := k.lane(key)
	if _, err := e.admit(l, &r); err != nil {
		return err
	}
	// A nested task needs no room, but keeps its place in the key's order.
	e.accept(l, nil, slot[T]{task: task})
	return nil
}

// selfEqual is false for NaN, and for an interface that holds a slice or the like.
// A map would never find the one, and panics at the other.
func selfEqual[K comparable](key K) (equal bool) {
	defer func() { _ = recover() }()
	other := key
	return key == other
}

func (k *Keyed[K, T]) lane(key K) *lane[T] {
	l := k.lanes[key]
	if l == nil {
		l = newLane(k.pool.lane, 1, k.queueSize)
		l.onIdle = func() { k.forget(key) }
		k.lanes[key] = l
		k.peak = max(k.peak, len(k.lanes))
	}
	return l
}

func (k *Keyed[K, T]) forget(key K) {
	delete(k.lanes, key)
	// A map never gives memory back.
	if k.peak > 64 && len(k.lanes) < k.peak/4 {
		k.lanes, k.peak = maps.Collect(maps.All(k.lanes)), len(k.lanes)
	}
}
