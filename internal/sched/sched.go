// Package sched decides which of many waiting items goes next.
//
// Items wait in a tree of lanes. Each lane offers its parent one item, the best among its own
// and its children's offers, so a lane that is held back costs the others nothing, however
// long its backlog. The best item is:
//
//  1. of the highest [Class], and then the deepest, unless all are Outside;
//  2. else the oldest at the highest priority, a lane's own items having priority 0, and fair
//     lanes going by their [Share] rather than by age;
//  3. but after [Patience] items in a row have overtaken the oldest, that one, unless all
//     have one priority.
//
// No operation costs more than a logarithm of the number of items, lanes or priorities.
// Nothing here is safe for concurrent use.
package sched

import (
	"iter"
	"math"
)

// Patience bounds starvation: under constant urgent load, one item in Patience+1 is still the
// oldest.
const Patience = 15

// A Class is a kind of item. Higher classes go first.
type Class uint8

// The classes.
const (
	Outside  Class = iota // submitted from outside the pool
	Nested                // a task depends on it
	Resuming              // a started task that wants its permit back
	None                  // above all items: a lane that admits None offers nothing
)

// An Age orders items: by Major, then Minor. The lower is the older.
type Age struct{ Major, Minor uint64 }

// Never is younger than every item.
var Never = Age{math.MaxUint64, math.MaxUint64}

// Before reports whether a is older than b.
func (a Age) Before(b Age) bool {
	return a.Major < b.Major || a.Major == b.Major && a.Minor < b.Minor
}

// An Item is an owner's place in a lane. Its fields must not change while it is there.
type Item[V any] struct {
	Owner *V
	Age   Age
	Depth uint32 // of a Nested item
	Class Class

	offer      bool  // it stands for the best item of a child lane
	index      int32 // in a set's heap, or inList
	prev, next *Item[V]
}

func (it *Item[V]) rank() uint64 { return uint64(it.Class)<<32 | uint64(it.Depth) }

// before reports whether it goes first by class, depth and age.
func (it *Item[V]) before(other *Item[V]) bool {
	a, b := it.rank(), other.rank()
	return a > b || a == b && it.Age.Before(other.Age)
}

// first returns whichever of a and b goes before the other. Nil comes last.
func first[V any](a, b *Item[V]) *Item[V] {
	if a == nil || b != nil && b.before(a) {
		return b
	}
	return a
}

// A Lane holds items and offers the best to its parent. The zero Lane is a root.
type Lane[V any] struct {
	Parent   *Lane[V] // set before use
	Priority int      // among the parent's children; set before use
	Fair     bool     // it goes by its Share among those that do; set before use

	admits          Class
	share           Share
	items           set[V]      // its own, and the offers of its children of priority 0
	ranked          *ranking[V] // the offers of the other children, or nil
	offer           Item[V]     // in the parent; its Owner is nil if there is none
	index, useIndex int32       // in the parent's ranking
}

// Push adds it to l.
func (l *Lane[V]) Push(it *Item[V]) {
	if l.items.push(it); l.Parent != nil && l.items.first() == it {
		l.refresh()
	}
}

// Remove takes it out of l.
func (l *Lane[V]) Remove(it *Item[V]) {
	l.items.remove(it)
	l.refresh()
}

// Admit makes l offer only items of class c and above.
func (l *Lane[V]) Admit(c Class) {
	if l.admits != c {
		l.admits = c
		l.refresh()
	}
}

// A Share is what a fair lane has had. The lane with the least goes first.
type Share struct {
	Running int
	Used    int64
}

// Share returns what SetShare has set.
func (l *Lane[V]) Share() Share { return l.share }

// LeastUsed returns the least that a fair child with an offer has used, or the most possible.
func (l *Lane[V]) LeastUsed() int64 {
	if l.ranked == nil || len(l.ranked.byUse) == 0 {
		return math.MaxInt64
	}
	return l.ranked.byUse[0].share.Used
}

// SetShare changes the share of a fair lane.
func (l *Lane[V]) SetShare(s Share) {
	if s == l.share {
		return
	}
	if l.share = s; l.offer.Owner != nil {
		l.Parent.ranked.byPriority.sift(l, int(l.index))
		l.Parent.ranked.byUse.sift((*user[V])(l), int(l.useIndex))
		l.Parent.refresh()
	}
}

// Admits returns the lowest class that l offers.
func (l *Lane[V]) Admits() Class { return l.admits }

// Empty reports whether l has neither items nor offers.
func (l *Lane[V]) Empty() bool {
	return l.items.empty() && (l.ranked == nil || l.ranked.byAge.empty())
}

// Next returns the item that l offers, or nil. If that is in a child lane, the result is a
// copy. A rival, if there is one, competes as if it were in l; it lets the caller keep items
// elsewhere.
func (l *Lane[V]) Next(rival *Item[V]) *Item[V] {
	best := l.items.front
	if rival != nil || len(l.items.others) > 0 {
		best = first(l.items.first(), rival)
	}
	if l.ranked != nil {
		best = l.ranked.choose(best)
	}
	if best != nil && best.Class >= l.admits {
		return best
	}
	return nil
}

// Chose records that it, which the root's Next returned for that rival, is about to leave l.
// Call it before Remove.
func (l *Lane[V]) Chose(it, rival *Item[V]) {
	for ; l != nil && it.Class == Outside; l = l.Parent {
		if r := l.ranked; r != nil {
			oldest := first(l.items.first(), r.byAge.first())
			if l.Parent == nil {
				oldest = first(oldest, rival)
			}
			if r.overtakes = min(r.overtakes+1, Patience); oldest.Owner == it.Owner {
				r.overtakes = 0
			}
		}
	}
}

// Owners yields the owners of l's own items, in no order. The loop's body must not change l.
func (l *Lane[V]) Owners() iter.Seq[*V] { return l.OwnersBefore(Never) }

// OwnersBefore is Owners without the Outside items of that age or younger. It does not visit those
// that came in order.
func (l *Lane[V]) OwnersBefore(age Age) iter.Seq[*V] {
	return func(yield func(*V) bool) {
		for it := range l.items.before(&Item[V]{Age: age}) {
			if !it.offer && !yield(it.Owner) {
				return
			}
		}
	}
}

// refresh renews the offers from l up to the root.
func (l *Lane[V]) refresh() {
	for ; l.Parent != nil; l = l.Parent {
		next, o := l.Next(nil), &l.offer
		if next == nil && o.Owner == nil || next != nil && next.Owner == o.Owner && next.rank() == o.rank() {
			continue
		}
		if o.Owner != nil {
			l.withdraw()
		}
		if next != nil {
			o.Owner, o.Age, o.Depth, o.Class, o.offer = next.Owner, next.Age, next.Depth, next.Class, true
			l.submit()
		}
	}
}

func (l *Lane[V]) submit() {
	p := l.Parent
	if l.Priority == 0 && !l.Fair {
		p.items.push(&l.offer)
		return
	}
	if p.ranked == nil {
		p.ranked = new(ranking[V])
	}
	p.ranked.push(l)
}

func (l *Lane[V]) withdraw() {
	if l.Priority == 0 && !l.Fair {
		l.Parent.items.remove(&l.offer)
	} else {
		l.Parent.ranked.remove(l)
	}
	l.offer.Owner = nil
}
