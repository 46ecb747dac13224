package sched

import "slices"

// An element of a heap knows its order, and is told its index so that it can be removed.
type element[E any] interface {
	before(E) bool
	setIndex(int)
}

// A heap is a binary heap, with the element that goes first on top.
type heap[E element[E]] []E

func (h *heap[E]) push(e E) {
	*h = append(*h, e)
	h.sift(e, len(*h)-1)
}

func (h *heap[E]) remove(i int) {
	var none E
	n := len(*h) - 1
	last := (*h)[n]
	if (*h)[n], *h = none, (*h)[:n]; i < n {
		h.sift(last, i)
	}
	if cap(*h) > 256 && n < cap(*h)/4 {
		*h = slices.Clone(*h)
	}
}

// sift puts e where it belongs, starting from the vacant index i.
func (h heap[E]) sift(e E, i int) {
	for i > 0 && e.before(h[(i-1)/2]) {
		i = h.move((i-1)/2, i)
	}
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) && h[child+1].before(h[child]) {
			child++
		}
		if !h[child].before(e) {
			break
		}
		i = h.move(child, i)
	}
	h[i] = e
	e.setIndex(i)
}

// move fills the vacant index to, and returns the index that this leaves vacant.
func (h heap[E]) move(from, to int) int {
	h[to] = h[from]
	h[to].setIndex(to)
	return from
}
