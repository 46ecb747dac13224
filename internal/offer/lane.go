// Package offer finds the task that goes next in a tree of queues, by age, priority and fair share. Each lane
// offers its parent one task, its best, so a backlog that is held back costs the others nothing. Whether a lane
// has a place for that task is for its owner to say. No operation costs more than a logarithm of the number of
// tasks, lanes or priorities.
package offer

import "github.com/workpool/workpool/internal/line"

// A Lane holds the tasks of one node, and the offers of its children. A V names a task.
type Lane[V comparable] struct {
	// Supply is 1 if it could start any task, and otherwise 0. Demand counts its own tasks, and the supply of
	// each child. The owner keeps both.
	Demand, Supply int

	Plain int           // of its own tasks, those that are only counted
	Offer line.Entry[V] // its best, in the parent
	Front line.Entry[V] // the first plain task
	Short bool          // it offers only what its twin has

	Parent *Lane[V]
	Twin   *Lane[V]     // has some of its tasks, and the offers of its children's twins; or nil
	Tenant *Tenant      // nil unless it is one
	Line   line.Line[V] // its own other tasks, and the offers of the children that have no rank

	ranking             *ranking[V] // the offers of the other children, or nil
	Priority, rankIndex int
}

// Best returns the task that l would start first, or nil.
func (l *Lane[V]) Best() *line.Entry[V] {
	if l.Short {
		l = l.Twin
	}
	return l.First()
}

// First is Best, were l not short.
func (l *Lane[V]) First() *line.Entry[V] {
	first := l.Oldest()
	if l.ranking != nil {
		return l.ranking.choose(first)
	}
	return first
}

// Oldest returns the oldest of the tasks of l, and of the offers of its children that have no rank, or nil.
func (l *Lane[V]) Oldest() *line.Entry[V] {
	first := l.Line.First()
	if l.Plain > 0 && (first == nil || l.Front.Age.Before(first.Age)) {
		return &l.Front
	}
	return first
}

// RemovePlain takes so many off the plain tasks of l. First is the age of the first that is left.
func (l *Lane[V]) RemovePlain(tasks int, first line.Age) {
	l.Plain -= tasks
	l.Demand -= tasks
	l.Front.Age = first
}

// Renew makes the offer of l its best task, or withdraws it if l has no supply.
func (l *Lane[V]) Renew() {
	offers, ranked := &l.Parent.Line, l.Priority != 0 || l.Tenant != nil
	if ranked {
		offers = &l.Parent.ranks().byAge
	}
	o := &l.Offer
	offered := o.Linked()
	if l.Supply == 0 {
		offers.Remove(o)
		var none V
		o.Value = none
	} else {
		best := &l.Front
		if l.Demand != l.Plain {
			best = l.Best()
		}
		if offered && best.Age == o.Age && best.Value == o.Value {
			return
		}
		o.Value = best.Value
		if offered {
			offers.Move(o, best.Age)
		} else {
			o.Age = best.Age
			offers.Push(o)
		}
	}
	if ranked {
		l.Parent.ranking.rerank(l, offered)
	}
}

// AddTwin gives l a twin, below that of its parent if there is one.
func (l *Lane[V]) AddTwin() {
	l.Twin = &Lane[V]{Priority: l.Priority, Tenant: l.Tenant}
	l.Twin.Front.Value = l.Front.Value
	if l.Parent != nil {
		l.Twin.Parent = l.Parent.Twin
	}
}

// RenewTwin sets whether the twin of l offers a task, if it has any.
func (l *Lane[V]) RenewTwin(open bool) {
	twin, last := l.Twin, l.Twin.Supply
	twin.Supply = 0
	if open && twin.Demand > 0 {
		twin.Supply = 1
	}
	if twin.Parent == nil || last|twin.Supply == 0 {
		return
	}
	twin.Parent.Demand += twin.Supply - last
	twin.Renew()
	if twin.Tenant != nil && twin.Supply > 0 {
		twin.Parent.ranking.sift(twin, twin.rankIndex)
	}
}
