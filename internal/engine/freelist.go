package engine

import (
	"reflect"
	"sync"

	"github.com/workpool/workpool/internal/list"
)

// spares holds what an engine reuses outside the lock. Each engine has its own, since a
// waiter's channel cannot pass from one synctest bubble to another. It is allocated apart,
// since the runtime keeps a sync.Pool alive for a while.
type spares[T any] struct{ waiters bin[waiter[T]] }

// A bin is a sync.Pool of *V.
type bin[V any] struct{ pool sync.Pool }

func (b *bin[V]) get() *V {
	if v, ok := b.pool.Get().(*V); ok {
		return v
	}
	return new(V)
}

func (b *bin[V]) put(v *V) { b.pool.Put(v) }

const (
	idleFreeValues = 8
	maxFreeBytes   = 1 << 20
)

// A freeList holds values for reuse under the lock, at a fraction of a sync.Pool's cost. When
// the pool is idle a long one is stashed in a bin, where the garbage collector can take it.
type freeList[V any] struct {
	values []*V
	most   int
	bin    *bin[[]*V]
	node   freeListNode
}

// A freeListNode is a free list's place among those that need stashing.
type freeListNode struct {
	list.Node[freeListNode]
	stash func()
}

func (f *freeList[V]) get(stale *list.List[freeListNode]) *V {
	if len(f.values) == 0 && f.bin != nil && !f.node.Linked() {
		f.values = *f.bin.get()
		stale.PushBack(&f.node.Node, &f.node)
	}
	n := len(f.values) - 1
	if n < 0 {
		return new(V)
	}
	v := f.values[n]
	f.values[n], f.values = nil, f.values[:n]
	return v
}

func (f *freeList[V]) put(v *V, stale *list.List[freeListNode]) {
	if len(f.values) >= idleFreeValues && !f.node.Linked() {
		if f.bin == nil {
			f.most, f.bin, f.node.stash = maxFreeBytes/int(reflect.TypeFor[V]().Size()), new(bin[[]*V]), f.stash
		}
		stale.PushBack(&f.node.Node, &f.node)
	}
	if len(f.values) < max(f.most, idleFreeValues) {
		f.values = append(f.values, v)
	}
}

func (f *freeList[V]) stash() {
	if len(f.values) > idleFreeValues {
		values := f.values
		f.values = nil
		f.bin.put(&values)
	}
}

func (e *engine[T]) stashFreeLists() {
	for f := range e.stale.All() {
		e.stale.Remove(&f.Node)
		f.stash()
	}
}
