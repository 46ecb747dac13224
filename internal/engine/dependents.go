package engine

import (
	"iter"
	"slices"
)

// watchersOf yields the tasks that wait for a pool that en is in to achieve g, or more.
func (e *engine[T]) watchersOf(en *entry[T], g goal) iter.Seq[*entry[T]] {
	return func(yield func(*entry[T]) bool) {
		for n := en.node; n != nil && e.nesting.watchers > 0; n = n.parent {
			if n.rare == nil {
				continue
			}
			for w := range n.rare.waiters.All() {
				if self := e.running(w.lender); self != nil && w.goal >= g && !yield(self) {
					return
				}
			}
		}
	}
}

// above yields the nearest tasks within n that wait for en, directly or through tasks outside n.
// With submitters, it follows those who only submitted too.
func (e *engine[T]) above(en *entry[T], n *node[T], submitters bool) iter.Seq[*entry[T]] {
	return func(yield func(*entry[T]) bool) {
		e.nesting.searches++
		var buffer [4]*entry[T]
		for stack := e.appendDependents(buffer[:0], en, submitters); len(stack) > 0; {
			up := stack[len(stack)-1]
			switch stack = stack[:len(stack)-1]; {
			case up.more().visited == e.nesting.searches:
			case !up.node.within(n):
				stack = e.appendSeatless(e.appendDependents(stack, up, submitters), up)
			case !yield(up):
				return
			}
			up.rare.visited = e.nesting.searches
		}
	}
}

func (e *engine[T]) appendDependents(to []*entry[T], en *entry[T], submitters bool) []*entry[T] {
	if e.nesting.watchers > 0 {
		to = slices.AppendSeq(to, e.watchersOf(en, quiet))
	}
	r := en.more()
	if j := e.own(r.parent.live()); submitters && j != nil {
		if up := e.running(j); up != nil {
			to = append(to, up)
		}
	}
	for _, j := range r.waiters {
		if up := e.running(j); up != nil {
			to = append(to, up)
		}
	}
	return to
}

// appendSeatless adds the tasks whose work waits for a seat that en has. Two keys whose tasks call
// each other's key thus wait for their own, and do not deadlock.
func (e *engine[T]) appendSeatless(to []*entry[T], en *entry[T]) []*entry[T] {
	for n := en.node; n != nil; n = n.parent {
		if n.strict && n.rare != nil {
			for held := range n.rare.awaited.All() {
				to = e.appendDependents(to, held, false)
			}
		}
	}
	return to
}

// needs reports whether an unfinished task within n depends on en.
func (e *engine[T]) needs(n *node[T], en *entry[T]) bool {
	for range e.above(en, n, true) {
		return true
	}
	return false
}
