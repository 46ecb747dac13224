package sched

// A ranking holds the offers of the child lanes that do not simply go by age.
type ranking[V any] struct {
	byAge       set[V]
	byPriority  heap[*Lane[V]]
	byUse       heap[*user[V]] // of the fair lanes
	prioritised int            // offers whose priority is not 0
	overtakes   int
}

func (r *ranking[V]) push(l *Lane[V]) {
	r.byAge.push(&l.offer)
	if r.byPriority.push(l); l.Priority != 0 {
		r.prioritised++
	}
	if l.Fair {
		r.byUse.push((*user[V])(l))
	}
}

func (r *ranking[V]) remove(l *Lane[V]) {
	r.byAge.remove(&l.offer)
	if r.byPriority.remove(int(l.index)); l.Priority != 0 {
		r.prioritised--
	}
	if l.Fair {
		r.byUse.remove(int(l.useIndex))
	}
}

// choose returns the best of the ranked offers and plain, which has priority 0 and may be nil.
func (r *ranking[V]) choose(plain *Item[V]) *Item[V] {
	oldest := first(plain, r.byAge.first())
	if len(r.byPriority) == 0 || oldest.Class != Outside || r.overtakes >= Patience && r.prioritised > 0 {
		return oldest
	}
	switch top := r.byPriority[0]; {
	case top.Priority == 0:
		return first(plain, &top.offer)
	case plain == nil || top.Priority > 0:
		return &top.offer
	}
	return plain
}

func (l *Lane[V]) before(other *Lane[V]) bool {
	switch a, b := l.share, other.share; {
	case l.Priority != other.Priority:
		return l.Priority > other.Priority
	case a.Running != b.Running:
		return a.Running < b.Running
	case a.Used != b.Used:
		return a.Used < b.Used
	}
	return l.offer.before(&other.offer)
}

func (l *Lane[V]) setIndex(i int) { l.index = int32(i) }

// A user is a lane, ordered by what it has used.
type user[V any] Lane[V]

func (u *user[V]) before(other *user[V]) bool { return u.share.Used < other.share.Used }
func (u *user[V]) setIndex(i int)             { u.useIndex = int32(i) }
