// Package line keeps values in the order of their ages.
package line

import (
	"cmp"
	"iter"
	"slices"
)

// An Age orders tasks: by Major, then Minor. The lower is the older.
type Age struct{ Major, Minor uint64 }

// Before reports whether a is older than b.
func (a Age) Before(b Age) bool {
	return a.Major < b.Major || a.Major == b.Major && a.Minor < b.Minor
}

// Compare is Before, for sorting.
func (a Age) Compare(b Age) int {
	return cmp.Or(cmp.Compare(a.Major, b.Major), cmp.Compare(a.Minor, b.Minor))
}

// An Entry is a value's position in at most one line. Its age must not change while it is there.
type Entry[V any] struct {
	Age        Age
	Value      V
	prev, next *Entry[V]
	index      int // 0 if it is in no line, inList, or 1 more than its index in the heap
}

const inList = -1

// Linked reports whether e is in a line.
func (e *Entry[V]) Linked() bool { return e.index != 0 }

// Older returns the older of a and b. Nil is the youngest.
func Older[V any](a, b *Entry[V]) *Entry[V] {
	if a == nil || b != nil && b.Age.Before(a.Age) {
		return b
	}
	return a
}

// A Line keeps entries by age. Most arrive in that order, and join a list at no cost. Only the others
// need the heap.
type Line[V any] struct {
	front, back *Entry[V]
	heap        []*Entry[V]
}

// Empty reports whether l has no entry.
func (l *Line[V]) Empty() bool { return l.front == nil && len(l.heap) == 0 }

// First returns the oldest entry, or nil.
func (l *Line[V]) First() *Entry[V] {
	if len(l.heap) == 0 {
		return l.front
	}
	return Older(l.front, l.heap[0])
}

// Push adds e, which is in no line.
func (l *Line[V]) Push(e *Entry[V]) {
	switch {
	case l.back == nil:
		l.front, l.back = e, e
	case !e.Age.Before(l.back.Age):
		e.prev, l.back.next = l.back, e
		l.back = e
	default:
		l.heap = append(l.heap, e)
		l.sift(e, len(l.heap)-1)
		return
	}
	e.index = inList
}

// Remove takes e out of l.
func (l *Line[V]) Remove(e *Entry[V]) {
	if e.index != inList {
		l.removeFromHeap(e.index - 1)
		e.index = 0
		return
	}
	if e.prev == nil {
		l.front = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		l.back = e.prev
	} else {
		e.next.prev = e.prev
	}
	e.prev, e.next, e.index = nil, nil, 0
}

// Move gives e, which is in l, another age.
func (l *Line[V]) Move(e *Entry[V], age Age) {
	back := l.back
	switch {
	case e == back && e.Age.Before(age):
		e.Age = age
	case e == l.front && e != back && !age.Before(back.Age):
		l.front, e.next.prev = e.next, nil
		e.Age, e.prev, e.next = age, back, nil
		back.next, l.back = e, e
	default:
		l.Remove(e)
		e.Age = age
		l.Push(e)
	}
}

func (l *Line[V]) removeFromHeap(i int) {
	n := len(l.heap) - 1
	last := l.heap[n]
	l.heap[n] = nil
	l.heap = Shrunk(l.heap[:n])
	if i < n {
		l.sift(last, i)
	}
}

// Shrunk returns s, in less memory if it has far too much.
func Shrunk[E any](s []E) []E {
	if cap(s) > 2048 && len(s) < cap(s)/4 {
		return slices.Clone(s)
	}
	return s
}

// sift puts e where it belongs in the heap, starting from the vacant index i.
func (l *Line[V]) sift(e *Entry[V], i int) {
	h := l.heap
	for i > 0 && e.Age.Before(h[(i-1)/2].Age) {
		h[i] = h[(i-1)/2]
		h[i].index = i + 1
		i = (i - 1) / 2
	}
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) && h[child+1].Age.Before(h[child].Age) {
			child++
		}
		if !h[child].Age.Before(e.Age) {
			break
		}
		h[i] = h[child]
		h[i].index = i + 1
		i = child
	}
	h[i], e.index = e, i+1
}

// All yields the entries in no order. The loop's body must not change l.
func (l *Line[V]) All() iter.Seq[*Entry[V]] {
	return func(yield func(*Entry[V]) bool) {
		for e := l.front; e != nil; e = e.next {
			if !yield(e) {
				return
			}
		}
		for _, e := range l.heap {
			if !yield(e) {
				return
			}
		}
	}
}
