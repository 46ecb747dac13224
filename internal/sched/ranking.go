package sched

// A ranking holds the offers of the child lanes that do not simply go by age.
type ranking[V any] struct {
	byAge      set[V]
	byPriority heap[*Lane[V]]
	overtakes  int
}

func (r *ranking[V]) push(l *Lane[V]) {
	r.byAge.push(&l.offer)
	r.byPriority.push(l)
}

func (r *ranking[V]) remove(l *Lane[V]) {
	r.byAge.remove(&l.offer)
	r.byPriority.remove(l.index)
}

// choose returns the best of the ranked offers and plain, which has priority 0 and may be nil.
func (r *ranking[V]) choose(plain *Item[V]) *Item[V] {
	oldest := first(plain, r.byAge.first())
	if len(r.byPriority) == 0 || oldest.Class != Outside || r.overtakes >= Patience {
		return oldest
	}
	if top := r.byPriority[0]; plain == nil || top.Priority > 0 {
		return &top.offer
	}
	return plain
}

func (l *Lane[V]) before(other *Lane[V]) bool {
	if l.Priority != other.Priority {
		return l.Priority > other.Priority
	}
	return l.offer.before(&other.offer)
}

func (l *Lane[V]) setIndex(i int) { l.index = i }
