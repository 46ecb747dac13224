package admit

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

// An Age orders tasks: by Major, then Minor. The lower is the older.
type Age struct{ Major, Minor uint64 }

// applicantsMajor makes an applicant younger than every accepted task.
const applicantsMajor = math.MaxUint64

// Before reports whether a is older than b.
func (a Age) Before(b Age) bool {
	return a.Major < b.Major || a.Major == b.Major && a.Minor < b.Minor
}

// Compare is Before, for sorting.
func (a Age) Compare(b Age) int {
	return cmp.Or(cmp.Compare(a.Major, b.Major), cmp.Compare(a.Minor, b.Minor))
}

func (a Age) isApplicants() bool { return a.Major == applicantsMajor }

// An entry is a value's position in at most one line. Its age must not change while it is there.
type entry[V any] struct {
	age        Age
	value      V
	prev, next *entry[V]
	index      int // 0 if it is in no line, inList, or 1 more than its index in the heap
}

const inList = -1

func (e *entry[V]) linked() bool { return e.index != 0 }

// older returns the older of a and b. Nil is the youngest.
func older[V any](a, b *entry[V]) *entry[V] {
	if a == nil || b != nil && b.age.Before(a.age) {
		return b
	}
	return a
}

// A line keeps entries by age. Most arrive in that order, and join a list at no cost. Only the others
// need the heap.
type line[V any] struct {
	front, back *entry[V]
	heap        []*entry[V]
}

func (l *line[V]) empty() bool { return l.front == nil && len(l.heap) == 0 }

// first returns the oldest entry, or nil.
func (l *line[V]) first() *entry[V] {
	if len(l.heap) == 0 {
		return l.front
	}
	return older(l.front, l.heap[0])
}

func (l *line[V]) push(e *entry[V]) {
	switch {
	case l.back == nil:
		l.front, l.back = e, e
	case !e.age.Before(l.back.age):
		e.prev, l.back.next = l.back, e
		l.back = e
	default:
		l.heap = append(l.heap, e)
		l.sift(e, len(l.heap)-1)
		return
	}
	e.index = inList
}

func (l *line[V]) remove(e *entry[V]) {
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

// move gives e, which is in l, another age.
func (l *line[V]) move(e *entry[V], age Age) {
	back := l.back
	switch {
	case e == back && e.age.Before(age):
		e.age = age
	case e == l.front && e != back && !age.Before(back.age):
		l.front, e.next.prev = e.next, nil
		e.age, e.prev, e.next = age, back, nil
		back.next, l.back = e, e
	default:
		l.remove(e)
		e.age = age
		l.push(e)
	}
}

func (l *line[V]) removeFromHeap(i int) {
	n := len(l.heap) - 1
	last := l.heap[n]
	l.heap[n] = nil
	l.heap = shrunk(l.heap[:n])
	if i < n {
		l.sift(last, i)
	}
}

// shrunk returns s, in less memory if it has far too much.
func shrunk[E any](s []E) []E {
	if cap(s) > 2048 && len(s) < cap(s)/4 {
		return slices.Clone(s)
	}
	return s
}

// sift puts e where it belongs in the heap, starting from the vacant index i.
func (l *line[V]) sift(e *entry[V], i int) {
	h := l.heap
	for i > 0 && e.age.Before(h[(i-1)/2].age) {
		h[i] = h[(i-1)/2]
		h[i].index = i + 1
		i = (i - 1) / 2
	}
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) && h[child+1].age.Before(h[child].age) {
			child++
		}
		if !h[child].age.Before(e.age) {
			break
		}
		h[i] = h[child]
		h[i].index = i + 1
		i = child
	}
	h[i], e.index = e, i+1
}

// all yields the entries in no order. The loop's body must not change l.
func (l *line[V]) all() iter.Seq[*entry[V]] {
	return func(yield func(*entry[V]) bool) {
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
