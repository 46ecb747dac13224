package sched

import "iter"

// inList is the index of an item that is in a set's list.
const inList = -1

// A set keeps items in the order of [Item.before]. Most arrive in that order, and join a list
// at no cost. Only the others need the heap.
type set[V any] struct {
	front, back *Item[V]
	others      heap[*Item[V]]
}

func (s *set[V]) empty() bool { return s.front == nil && len(s.others) == 0 }

func (s *set[V]) first() *Item[V] {
	if len(s.others) == 0 {
		return s.front
	}
	return first(s.front, s.others[0])
}

func (s *set[V]) push(it *Item[V]) {
	switch {
	case s.back == nil:
		s.front, s.back = it, it
	case s.back.before(it):
		it.prev, s.back.next, s.back = s.back, it, it
	case it.before(s.front):
		it.next, s.front.prev, s.front = s.front, it, it
	default:
		s.others.push(it)
		return
	}
	it.index = inList
}

func (s *set[V]) remove(it *Item[V]) {
	if it.index != inList {
		s.others.remove(int(it.index))
		return
	}
	if it.prev == nil {
		s.front = it.next
	} else {
		it.prev.next = it.next
	}
	if it.next == nil {
		s.back = it.prev
	} else {
		it.next.prev = it.prev
	}
	it.prev, it.next = nil, nil
}

func (s *set[V]) before(end *Item[V]) iter.Seq[*Item[V]] {
	return func(yield func(*Item[V]) bool) {
		for it := s.front; it != nil && it.before(end); it = it.next {
			if !yield(it) {
				return
			}
		}
		for _, it := range s.others {
			if it.before(end) && !yield(it) {
				return
			}
		}
	}
}

func (it *Item[V]) setIndex(i int) { it.index = int32(i) }
