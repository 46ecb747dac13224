package engine

import (
	"slices"
	"sync"
	"weak"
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

// freeRun is how many values move between the two parts of a freeList at a time.
const freeRun = 8

// A freeList holds values for reuse under the lock, at a fraction of a sync.Pool's cost. It keeps a
// few. The rest are held weakly, so a backlog of any size is served from the last one, and yet the
// garbage collector takes what is left of it.
type freeList[V any] struct {
	kept    [2 * freeRun]*V
	n       int
	surplus weak.Pointer[surplus[V]]
}

// A surplus that is in constant use is never collected, so it drops the values that it has had no
// need of while it served twice its capacity.
type surplus[V any] struct {
	values []*V
	unused int // of those, since served was 0
	served int
}

func (f *freeList[V]) get() *V {
	if f.n == 0 && !f.refill() {
		return new(V)
	}
	f.n--
	v := f.kept[f.n]
	f.kept[f.n] = nil
	return v
}

func (f *freeList[V]) put(v *V) {
	if f.n == len(f.kept) {
		f.spill()
	}
	f.kept[f.n] = v
	f.n++
}

func (f *freeList[V]) refill() bool {
	s := f.surplus.Value()
	if s == nil || len(s.values) == 0 {
		return false
	}
	rest := len(s.values) - freeRun
	f.n = copy(f.kept[:], s.values[rest:])
	s.values, s.unused = slices.Delete(s.values, rest, len(s.values)), min(s.unused, rest)
	if s.served += freeRun; s.served > 2*cap(s.values) {
		if s.unused > cap(s.values)/4 {
			s.values = slices.Clone(s.values[s.unused:])
		}
		s.unused, s.served = len(s.values), 0
	}
	return true
}

func (f *freeList[V]) spill() {
	s := f.surplus.Value()
	if s == nil {
		s = new(surplus[V])
		f.surplus = weak.Make(s)
	}
	s.values, f.n = append(s.values, f.kept[freeRun:]...), freeRun
	clear(f.kept[freeRun:])
}
