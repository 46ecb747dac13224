// Package list is a doubly linked list whose nodes live inside their owners,
// so that joining and leaving it allocates nothing.
package list

import "iter"

// A Node is a value's place in at most one List.
type Node[V any] struct {
	prev, next *Node[V]
	owner      *V
}

// Linked reports whether n is in a list.
func (n *Node[V]) Linked() bool { return n.owner != nil }

// A List is empty as a zero value. It is not safe for concurrent use.
type List[V any] struct {
	front, back *Node[V]
	len         int
}

// Len returns the number of values in l.
func (l *List[V]) Len() int { return l.len }

// Front returns the value that was added first, or nil.
func (l *List[V]) Front() *V {
	if l.front == nil {
		return nil
	}
	return l.front.owner
}

// Back returns the value that was added last, or nil.
func (l *List[V]) Back() *V {
	if l.back == nil {
		return nil
	}
	return l.back.owner
}

// PushBack adds owner to the back of l, through its unlinked node n.
func (l *List[V]) PushBack(n *Node[V], owner *V) {
	n.owner, n.prev = owner, l.back
	if l.back == nil {
		l.front = n
	} else {
		l.back.next = n
	}
	l.back = n
	l.len++
}

// PushFront is PushBack for the front.
func (l *List[V]) PushFront(n *Node[V], owner *V) {
	n.owner, n.next = owner, l.front
	if l.front == nil {
		l.back = n
	} else {
		l.front.prev = n
	}
	l.front = n
	l.len++
}

// Remove unlinks n, which must be in l.
func (l *List[V]) Remove(n *Node[V]) {
	if n.prev == nil {
		l.front = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		l.back = n.prev
	} else {
		n.next.prev = n.prev
	}
	*n = Node[V]{}
	l.len--
}

// All yields the values from front to back. The loop's body may remove the
// value that it was given, and no other.
func (l *List[V]) All() iter.Seq[*V] {
	return func(yield func(*V) bool) {
		for n := l.front; n != nil; {
			next := n.next
			if !yield(n.owner) {
				return
			}
			n = next
		}
	}
}

// Next returns the value after that of n, or nil.
func (n *Node[V]) Next() *V {
	if n.next == nil {
		return nil
	}
	return n.next.owner
}
