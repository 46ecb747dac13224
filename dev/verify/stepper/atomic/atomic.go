// Package atomic stands in for sync/atomic under the stepper. There is a point before each
// operation, and one after each write, since plain accesses may follow it.
package atomic

import "github.com/workpool/workpool/cluster/dev/verify/stepper"

// Bool stands in for atomic.Bool.
type Bool = value[bool]

// Pointer stands in for atomic.Pointer.
type Pointer[T any] = value[*T]

// Int32 stands in for atomic.Int32.
type Int32 = number[int32]

// Int64 stands in for atomic.Int64.
type Int64 = number[int64]

// Uint32 stands in for atomic.Uint32.
type Uint32 = number[uint32]

// Uint64 stands in for atomic.Uint64.
type Uint64 = number[uint64]

type value[V comparable] struct{ v V }

func (x *value[V]) update(f func(old V) V) (old V) {
	stepper.Point(nil)
	old = x.v
	x.v = f(old)
	stepper.Point(nil)
	return old
}

func (x *value[V]) Load() V {
	stepper.Point(nil)
	return x.v
}

func (x *value[V]) Store(v V)  { x.Swap(v) }
func (x *value[V]) Swap(v V) V { return x.update(func(V) V { return v }) }

func (x *value[V]) CompareAndSwap(old, v V) bool {
	return old == x.update(func(now V) V {
		if now == old {
			return v
		}
		return now
	})
}

type number[N int32 | int64 | uint32 | uint64] struct{ value[N] }

func (x *number[N]) Add(n N) N { return x.update(func(old N) N { return old + n }) + n }
func (x *number[N]) And(n N) N { return x.update(func(old N) N { return old & n }) }
func (x *number[N]) Or(n N) N  { return x.update(func(old N) N { return old | n }) }
