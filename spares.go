package workpool

import "sync"

// spares holds what an engine reuses, until the garbage collector takes it. Each
// engine has its own, since a waiter's channel cannot pass from one synctest bubble to
// another. It is allocated apart, since the runtime keeps a sync.Pool alive for a while.
type spares[T any] struct {
	entries bin[entry[T]]
	waiters bin[waiter[T]]
}

// A bin is a sync.Pool of *V.
type bin[V any] struct{ pool sync.Pool }

func (b *bin[V]) get() *V {
	if v, ok := b.pool.Get().(*V); ok {
		return v
	}
	return new(V)
}

func (b *bin[V]) put(v *V) { b.pool.Put(v) }
