// Package sched decides which of many waiting items goes next.
//
// Items wait in a tree of lanes. Each lane offers its parent one item, the best
// among its own and its children's offers, so a lane that is held back costs
// the others nothing, however long its backlog. The best item is:
//
//  1. the deepest, if any has a depth above 0;
//  2. else the oldest at the highest priority, a lane's own items having
//     priority 0;
//  3. but after [Patience] items in a row have overtaken the oldest, that one.
//
// Nothing here is safe for concurrent use.
package sched

import (
	"iter"
	"math"
	"slices"

	"github.com/workpool/workpool/internal/list"
)

// Patience bounds starvation: under constant urgent load, one item in
// Patience+1 is still the oldest.
const Patience = 15

const (
	// Benched is the depth of an item that is never offered.
	Benched = -1
	// Shut is the floor of a lane that offers nothing.
	Shut = math.MaxInt64
)

// An Age orders items: by Major, then Minor. The lower is the older.
type Age struct{ Major, Minor uint64 }

// Before reports whether a is older than b.
func (a Age) Before(b Age) bool {
	return a.Major < b.Major || a.Major == b.Major && a.Minor < b.Minor
}

// An Item is an owner's place in a lane. Its fields must not change while it
// is there.
type Item[V any] struct {
	Owner *V
	Depth int64
	Age   Age

	node list.Node[Item[V]]
	slot slot[V]
}

// ahead returns whichever of a and b is deeper, or else older. Nil comes last.
func ahead[V any](a, b *Item[V]) *Item[V] {
	if a == nil || b != nil && (b.Depth > a.Depth || b.Depth == a.Depth && b.Age.Before(a.Age)) {
		return b
	}
	return a
}

// A Lane holds items and offers the best to its parent. The zero Lane is a root.
type Lane[V any] struct {
	Parent   *Lane[V] // set before use
	Priority int      // among the parent's children; set before use

	floor     int64
	inOrder   list.List[Item[V]] // items of depth 0 that came in order of age
	others    heap[V]
	levels    []level[V]
	offer     slot[V] // in the parent's level for Priority
	overtakes int
}

// A level holds the offers of the children that share a priority.
type level[V any] struct {
	priority int
	offers   heap[V]
}

// Push adds it to l.
func (l *Lane[V]) Push(it *Item[V]) {
	if last := l.inOrder.Back(); it.Depth == 0 && (last == nil || last.Age.Before(it.Age)) {
		l.inOrder.PushBack(&it.node, it)
	} else {
		l.others.set(&it.slot, it)
	}
	l.refresh()
}

// Remove takes it out of l.
func (l *Lane[V]) Remove(it *Item[V]) {
	if it.node.Linked() {
		l.inOrder.Remove(&it.node)
	} else {
		l.others.set(&it.slot, nil)
	}
	l.refresh()
}

// Move gives an item of l another depth.
func (l *Lane[V]) Move(it *Item[V], depth int64) {
	l.Remove(it)
	it.Depth = depth
	l.Push(it)
}

// SetFloor makes l offer only items of at least that depth.
func (l *Lane[V]) SetFloor(depth int64) {
	if l.floor != depth {
		l.floor = depth
		l.refresh()
	}
}

// Unused reports, at little cost, that l has nothing to offer. It may miss that if
// l has had children.
func (l *Lane[V]) Unused() bool { return l.inOrder.Len()|len(l.others)|len(l.levels) == 0 }

// Next returns the item that l offers, or nil. A rival, if there is one,
// competes as if it were in l; it lets the caller keep items elsewhere.
func (l *Lane[V]) Next(rival *Item[V]) *Item[V] {
	if best := l.Best(rival); best != nil && best.Depth >= l.floor {
		return best
	}
	return nil
}

// Best is Next without regard to l's own floor.
func (l *Lane[V]) Best(rival *Item[V]) *Item[V] {
	oldest, urgent := l.candidates(rival)
	if oldest == nil || oldest.Depth > 0 || l.overtakes >= Patience {
		return oldest
	}
	return urgent
}

func (l *Lane[V]) candidates(rival *Item[V]) (oldest, urgent *Item[V]) {
	own := ahead(l.inOrder.Front(), rival)
	if top := l.others.top(); top != nil && top.Depth != Benched {
		own = ahead(own, top)
	}
	oldest, urgent = own, own
	priority := 0
	for _, lv := range l.levels {
		top := lv.offers.top()
		switch {
		case top == nil:
		case urgent == nil || lv.priority > priority:
			urgent, priority = top, lv.priority
		case lv.priority == priority:
			urgent = ahead(urgent, top)
		}
		oldest = ahead(oldest, top)
	}
	return oldest, urgent
}

// Chose records that it, which the root's Next returned for that rival, is about
// to leave l. Call it before Remove.
func (l *Lane[V]) Chose(it, rival *Item[V]) {
	for ; l != nil && it.Depth == 0; l = l.Parent {
		if len(l.levels) == 0 {
			continue
		}
		var here *Item[V]
		if l.Parent == nil {
			here = rival
		}
		if oldest, _ := l.candidates(here); oldest == it {
			l.overtakes = 0
		} else {
			l.overtakes++
		}
	}
}

// Owners yields the owners of l's own items, in no order. The loop's body must
// not change l.
func (l *Lane[V]) Owners() iter.Seq[*V] {
	return func(yield func(*V) bool) {
		for it := range l.inOrder.All() {
			if !yield(it.Owner) {
				return
			}
		}
		for _, s := range l.others {
			if !yield(s.item.Owner) {
				return
			}
		}
	}
}

// refresh renews the offers from l up to the root.
func (l *Lane[V]) refresh() {
	for ; l.Parent != nil; l = l.Parent {
		if next := l.Next(nil); next != l.offer.item {
			l.Parent.level(l.Priority).set(&l.offer, next)
		}
	}
}

func (l *Lane[V]) level(priority int) *heap[V] {
	for i := range l.levels {
		if l.levels[i].priority == priority {
			return &l.levels[i].offers
		}
	}
	// Empty levels are kept for their memory, until another priority comes.
	l.levels = slices.DeleteFunc(l.levels, func(lv level[V]) bool { return len(lv.offers) == 0 })
	l.levels = append(l.levels, level[V]{priority: priority})
	return &l.levels[len(l.levels)-1].offers
}
