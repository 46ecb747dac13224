package engine

import (
	"sync"
	"weak"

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
	maxFreeValues  = 2048
)

// A freeList holds values for reuse under the lock, at a fraction of a sync.Pool's cost. When the
// pool is idle a long one is held weakly, so that the garbage collector can take it.
type freeList[V any] struct {
	values *[]*V // nil while they are held weakly
	weakly weak.Pointer[[]*V]
	node   freeListNode
}

// A freeListNode is a free list's place among the long ones.
type freeListNode struct {
	list.Node[freeListNode]
	loosen func()
}

func (f *freeList[V]) hold(long *list.List[freeListNode]) {
	if f.values = f.weakly.Value(); f.values == nil {
		f.values, f.weakly = new([]*V), weak.Pointer[[]*V]{}
	} else {
		long.PushBack(&f.node.Node, &f.node)
	}
}

func (f *freeList[V]) get(long *list.List[freeListNode]) *V {
	if f.values == nil {
		f.hold(long)
	}
	values := *f.values
	n := len(values) - 1
	if n < 0 {
		return new(V)
	}
	v := values[n]
	values[n] = nil
	*f.values = (*f.values)[:n]
	return v
}

func (f *freeList[V]) put(v *V, long *list.List[freeListNode]) {
	if f.values == nil {
		f.hold(long)
	}
	if n := len(*f.values); n >= idleFreeValues {
		if n >= maxFreeValues {
			return
		}
		if !f.node.Linked() {
			f.weakly, f.node.loosen = weak.Make(f.values), func() { f.values = nil }
			long.PushBack(&f.node.Node, &f.node)
		}
	}
	*f.values = append(*f.values, v)
}

func (e *engine[T]) loosenFreeLists() {
	for f := range e.longLists.All() {
		e.longLists.Remove(&f.Node)
		f.loosen()
	}
}
