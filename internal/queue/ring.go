package queue

import "reflect"

// A Ring is a first-in, first-out queue under its owner's lock. Its memory follows its length, and the
// zero Ring is empty.
type Ring[T any] struct {
	cells     []T // none, or a power of two
	head, len int
}

// Buffers are the large buffers of rings that have run empty. A ring that keeps filling and emptying gets
// its own back, and any number of idle ones keep only these few. The zero value holds none.
type Buffers[T any] struct {
	spare [8][]T
	len   int
}

// smallRing is the most cells that an empty ring keeps.
const smallRing = 4

// Len returns the number of values in r.
func (r *Ring[T]) Len() int { return r.len }

// Front returns the first value of r, which is not empty.
func (r *Ring[T]) Front() *T { return &r.cells[r.head] }

// Push adds v to r.
func (r *Ring[T]) Push(v T, b *Buffers[T]) {
	if r.len == len(r.cells) {
		r.grow(b)
	}
	r.cells[(r.head+r.len)&(len(r.cells)-1)] = v
	r.len++
}

// Pop removes the first value of r, which is not empty.
func (r *Ring[T]) Pop(b *Buffers[T]) {
	var none T
	r.cells[r.head] = none
	r.head = (r.head + 1) & (len(r.cells) - 1)
	r.len--
	if r.len < len(r.cells)/8 {
		r.shrink(b)
	}
}

func (r *Ring[T]) grow(b *Buffers[T]) {
	if r.len >= smallRing && b.len > 0 && len(b.spare[b.len-1]) > r.len {
		b.len--
		r.moveTo(b.spare[b.len])
		b.spare[b.len] = nil
		return
	}
	r.moveTo(make([]T, max(2*r.len, 1)))
}

func (r *Ring[T]) shrink(b *Buffers[T]) {
	switch {
	case len(r.cells)*int(reflect.TypeFor[T]().Size()) > maxBytes:
		r.moveTo(make([]T, len(r.cells)/2))
	case r.len == 0:
		if b.len < len(b.spare) {
			b.spare[b.len] = r.cells
			b.len++
		}
		r.cells, r.head = nil, 0
	}
}

func (r *Ring[T]) moveTo(cells []T) {
	for i := range r.len {
		cells[i] = r.cells[(r.head+i)&(len(r.cells)-1)]
	}
	r.cells, r.head = cells, 0
}
