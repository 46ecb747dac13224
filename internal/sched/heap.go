package sched

import "slices"

// A slot is a place in a heap. It is in one exactly while it has an item.
type slot[V any] struct {
	item  *Item[V]
	index int
}

// A heap is a binary heap of slots, with the item that is ahead on top.
type heap[V any] []*slot[V]

func (h heap[V]) top() *Item[V] {
	if len(h) == 0 {
		return nil
	}
	return h[0].item
}

// set gives s another item, or none, and adds, moves or removes s to match.
func (h *heap[V]) set(s *slot[V], it *Item[V]) {
	if s.item == nil {
		s.index = len(*h)
		*h = append(*h, s)
	}
	if s.item = it; it != nil {
		h.sift(s)
		return
	}
	n := len(*h) - 1
	last := (*h)[n]
	(*h)[n], *h = nil, (*h)[:n]
	if last != s {
		last.index = s.index
		h.sift(last)
	}
	if cap(*h) > 256 && n < cap(*h)/4 {
		*h = slices.Clone(*h)
	}
}

// sift moves s from its index to where it belongs.
func (h heap[V]) sift(s *slot[V]) {
	leads := func(a, b *slot[V]) bool { return ahead(b.item, a.item) != b.item }
	i := s.index
	pull := func(from int) {
		h[i] = h[from]
		h[i].index, i = i, from
	}
	for i > 0 && leads(s, h[(i-1)/2]) {
		pull((i - 1) / 2)
	}
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) && leads(h[child+1], h[child]) {
			child++
		}
		if !leads(h[child], s) {
			break
		}
		pull(child)
	}
	h[i], s.index = s, i
}
