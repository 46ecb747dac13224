package offer

import (
	"time"

	"github.com/workpool/workpool/internal/line"
)

// The best task of a lane is the oldest at the highest priority, where its own tasks have priority 0
// and tenants go by their share rather than by age. But after Patience tasks in a row have overtaken
// the oldest, that one goes, unless all have one priority.

// Patience bounds starvation: under constant urgent load, one task in Patience+1 is still the oldest.
const Patience = 15

// A ranking holds the offers of the children that do not simply go by age.
type ranking[V comparable] struct {
	byAge       line.Line[V]
	byRank      []*Lane[V] // a heap
	prioritised int        // offers whose priority is not 0
	overtakes   int
	clock       time.Duration // see fair.go
}

func (l *Lane[V]) ranks() *ranking[V] {
	if l.ranking == nil {
		l.ranking = new(ranking[V])
	}
	return l.ranking
}

// HasRanks reports whether any child of l has had a rank.
func (l *Lane[V]) HasRanks() bool { return l.ranking != nil }

// Ranked returns the children of l that have a rank and an offer. The first has the highest rank.
func (l *Lane[V]) Ranked() []*Lane[V] {
	if l.ranking == nil {
		return nil
	}
	return l.ranking.byRank
}

// choose returns the best of the ranked offers and unranked, which may be nil.
func (r *ranking[V]) choose(unranked *line.Entry[V]) *line.Entry[V] {
	if len(r.byRank) == 0 {
		return unranked
	}
	if r.overtakes >= Patience && r.prioritised > 0 {
		return line.Older(unranked, r.byAge.First())
	}
	switch top := r.byRank[0]; {
	case top.Priority == 0:
		return line.Older(unranked, &top.Offer)
	case unranked == nil || top.Priority > 0:
		return &top.Offer
	}
	return unranked
}

// CountOvertake notes that p, which is still queued, takes a free place of l, which has ranks.
func (l *Lane[V]) CountOvertake(p V) {
	r := l.ranking
	if oldest := line.Older(l.Oldest(), r.byAge.First()); oldest == nil || oldest.Value == p {
		r.overtakes = 0
	} else {
		r.overtakes = min(r.overtakes+1, Patience)
	}
}

// rerank follows a change to the offer of the child l, which had one if offered is true.
func (r *ranking[V]) rerank(l *Lane[V], offered bool) {
	delta := 0
	switch {
	case !offered:
		r.byRank = append(r.byRank, l)
		r.sift(l, len(r.byRank)-1)
		delta = 1
	case l.Offer.Linked():
		r.sift(l, l.rankIndex)
	default:
		last := r.byRank[len(r.byRank)-1]
		r.byRank[len(r.byRank)-1] = nil
		r.byRank = line.Shrunk(r.byRank[:len(r.byRank)-1])
		if last != l {
			r.sift(last, l.rankIndex)
		}
		delta = -1
	}
	if l.Priority != 0 {
		r.prioritised += delta
	}
}

// sift puts l where it belongs in the heap, starting from the vacant index i.
func (r *ranking[V]) sift(l *Lane[V], i int) {
	h := r.byRank
	for ; i > 0 && l.Outranks(h[(i-1)/2]); i = (i - 1) / 2 {
		h[i] = h[(i-1)/2]
		h[i].rankIndex = i
	}
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) && h[child+1].Outranks(h[child]) {
			child++
		}
		if !h[child].Outranks(l) {
			break
		}
		h[i] = h[child]
		h[i].rankIndex = i
		i = child
	}
	h[i], l.rankIndex = l, i
}

// Outranks reports whether the offer of l goes before that of its sibling.
func (l *Lane[V]) Outranks(sibling *Lane[V]) bool {
	if l.Priority != sibling.Priority {
		return l.Priority > sibling.Priority
	}
	return l.outranksEqual(sibling)
}

func (l *Lane[V]) outranksEqual(sibling *Lane[V]) bool {
	switch a, b := l.Tenant.standing(), sibling.Tenant.standing(); {
	case a.running != b.running:
		return a.running < b.running
	case a.used != b.used:
		return a.used < b.used
	}
	return l.Offer.Age.Before(sibling.Offer.Age)
}
