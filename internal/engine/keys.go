package engine

import (
	"context"
	"fmt"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/bypass"
	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/offer"
	"github.com/workpool/workpool/internal/table"
)

// Keys are nodes below one pool, each of which exists only while it is in use.
type Keys[K comparable, T any] struct {
	pool   Pool[T]
	limits admit.Config
	hasher table.Hasher[K]

	// Under the lock.
	_     linePad
	nodes table.Table[K, keyNode[K, T]]
	debts *offer.Debts // nil unless the keys are tenants
}

type keyNode[K comparable, T any] struct {
	node[T]
	inTable table.Entry[K, keyNode[K, T]]
	keys    *Keys[K, T]
}

// A keyEntry is a keyNode of whichever type of key.
type keyEntry interface {
	forgetLocked()
	value() any
}

// NewKeys returns keys on p, which is not a key itself.
func NewKeys[K comparable, T any](p *Pool[T], c *Config) *Keys[K, T] {
	k := &Keys[K, T]{pool: *p, hasher: table.NewHasher[K]()}
	k.limits = admit.Config{Limit: c.Limit, Queue: c.Queue, Key: true, Fair: c.Fair}
	if c.Fair {
		k.debts = new(offer.Debts)
		p.with(func(*node[T]) { p.engine.timed = true })
	}
	return k
}

// checkKey refuses NaN, and an interface that holds a slice or the like. A table would never find the one,
// and cannot hash the other.
func checkKey[K comparable](key K) error {
	if !fault.Equal(key, key) {
		return fmt.Errorf("workpool: key %v cannot be compared with itself", key)
	}
	return nil
}

// Submit is [Pool.Submit] under a key. With no ctx it never waits.
func (k *Keys[K, T]) Submit(ctx context.Context, key K, t T) error {
	e, s := k.pool.engine, bypass.Slot[T]{Task: t}
	subtask, err := k.pool.prepare(ctx, &s)
	if err == nil {
		err = checkKey(key)
	}
	if err != nil {
		return err
	}
	hash := k.hasher.Hash(key)
	if !subtask && k.pool.cost == 0 {
		e.lockForRing()
		pushed := e.tryPushLocked(k.nodeLocked(key, hash), t, s.Labels)
		e.unlockCalm()
		if pushed {
			return nil
		}
	}
	return k.pool.submitPlain(ctx, target[T]{key: &boundKey[K, T]{k, key, hash}}, s)
}

func (k *Keys[K, T]) nodeLocked(key K, hash uint64) *node[T] {
	kn := k.nodes.Get(key, hash)
	if kn != nil {
		if kn.phase == open || kn.Counts().Unfinished() > 0 {
			return &kn.node
		}
		k.nodes.Remove(&kn.inTable) // it has closed and drained, though someone still has it pinned
	}
	kn = k.nodes.Spare()
	if kn == nil {
		kn = &keyNode[K, T]{keys: k}
		kn.key = kn
		kn.init(k.pool.node, k.limits)
	} else {
		kn.Renew(k.limits)
	}
	if k.debts != nil {
		kn.Lane().RestoreDebt(k.debts, hash)
	}
	k.nodes.Add(&kn.inTable, key, hash, kn)
	if k.pool.engine.factory != nil {
		kn.ownHome() // for the context of its Worker
	}
	return &kn.node
}

func (kn *keyNode[K, T]) value() any { return kn.inTable.Key() }

func (kn *keyNode[K, T]) forgetLocked() {
	k := kn.keys
	if k.debts != nil {
		kn.Lane().KeepDebt(k.debts, kn.inTable.Hash())
	}
	if kn.inTable.Linked() {
		k.nodes.Remove(&kn.inTable)
	}
	if kn.phase != open || kn.home != nil || kn.rare != nil { // a store would take the line from other caches
		kn.phase, kn.home, kn.rare = open, nil, nil
	}
	k.nodes.Recycle(&kn.inTable, kn)
}

// A keyHandle is a key of whichever type, as its Pool holds it.
type keyHandle[T any] interface{ nodeLocked() *node[T] }

type boundKey[K comparable, T any] struct {
	keys *Keys[K, T]
	key  K
	hash uint64
}

func (b *boundKey[K, T]) nodeLocked() *node[T] { return b.keys.nodeLocked(b.key, b.hash) }

// For returns the pool of key. For a key that cannot be compared, that refuses every task.
func (k *Keys[K, T]) For(key K) Pool[T] {
	p := Pool[T]{engine: k.pool.engine, state: k.pool.state, cost: k.pool.cost}
	err := checkKey(key)
	if err == nil {
		p.key = &boundKey[K, T]{k, key, k.hasher.Hash(key)}
		return p
	}
	k.pool.with(func(parent *node[T]) {
		p.node = p.engine.newPoolNode(parent, &Config{Limit: k.limits.Limit, Log: p.state.Log})
	})
	p.state, p.node.phase, p.node.more().refusal = p.node.pool, stopped, err
	return p
}
