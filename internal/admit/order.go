package admit

import (
	"time"

	"github.com/workpool/workpool/internal/line"
)

// The best task of a node is the oldest at the highest priority, where its own tasks have priority 0
// and tenants go by their share rather than by age. But after Patience tasks in a row have overtaken
// the oldest, that one goes, unless all have one priority.

// Patience bounds starvation: under constant urgent load, one task in Patience+1 is still the oldest.
const Patience = 15

// A ranking holds the offers of the children that do not simply go by age.
type ranking struct {
	byAge       line.Line[Pick]
	byRank      []*Node // a heap
	prioritised int     // offers whose priority is not 0
	overtakes   int
	clock       time.Duration // see fair.go
}

func (n *Node) ranks() *ranking {
	if n.ranking == nil {
		n.ranking = new(ranking)
	}
	return n.ranking
}

// best returns the task that n would start first on free places, or nil.
func (n *Node) best() *line.Entry[Pick] {
	if n.short {
		n = n.twin
	}
	return n.first()
}

// first is best, were n not short.
func (n *Node) first() *line.Entry[Pick] {
	best := n.oldestUnranked()
	if n.ranking != nil {
		return n.ranking.choose(best)
	}
	return best
}

func (n *Node) oldestUnranked() *line.Entry[Pick] {
	first := n.line.First()
	if n.plain > 0 && (first == nil || n.front.Age.Before(first.Age)) {
		return &n.front
	}
	return first
}

// choose returns the best of the ranked offers and unranked, which may be nil.
func (r *ranking) choose(unranked *line.Entry[Pick]) *line.Entry[Pick] {
	if len(r.byRank) == 0 {
		return unranked
	}
	if r.overtakes >= Patience && r.prioritised > 0 {
		return line.Older(unranked, r.byAge.First())
	}
	switch top := r.byRank[0]; {
	case top.priority == 0:
		return line.Older(unranked, &top.offer)
	case unranked == nil || top.priority > 0:
		return &top.offer
	}
	return unranked
}

// countOvertake notes that p, which is still queued, takes a free place of n, which has a ranking.
func (n *Node) countOvertake(p Pick) {
	r := n.ranking
	if oldest := line.Older(n.oldestUnranked(), r.byAge.First()); oldest == nil || oldest.Value == p {
		r.overtakes = 0
	} else {
		r.overtakes = min(r.overtakes+1, Patience)
	}
}

// renewOffer makes the offer of n its best task, or withdraws it if n can start none.
func (n *Node) renewOffer() {
	offers, ranked := &n.parent.line, n.priority != 0 || n.tenant != nil
	if ranked {
		offers = &n.parent.ranks().byAge
	}
	o := &n.offer
	offered := o.Linked()
	if n.supply == 0 {
		offers.Remove(o)
		o.Value = Pick{}
	} else {
		best := &n.front
		if n.demand != n.plain {
			best = n.best()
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
		n.parent.ranking.rerank(n, offered)
	}
}

// rerank follows a change to the offer of the child n, which had one if offered is true.
func (r *ranking) rerank(n *Node, offered bool) {
	delta := 0
	switch {
	case !offered:
		r.byRank = append(r.byRank, n)
		r.sift(n, len(r.byRank)-1)
		delta = 1
	case n.offer.Linked():
		r.sift(n, n.rankIndex)
	default:
		last := r.byRank[len(r.byRank)-1]
		r.byRank[len(r.byRank)-1] = nil
		r.byRank = line.Shrunk(r.byRank[:len(r.byRank)-1])
		if last != n {
			r.sift(last, n.rankIndex)
		}
		delta = -1
	}
	if n.priority != 0 {
		r.prioritised += delta
	}
}

// sift puts n where it belongs in the heap, starting from the vacant index i.
func (r *ranking) sift(n *Node, i int) {
	h := r.byRank
	for ; i > 0 && n.outranks(h[(i-1)/2]); i = (i - 1) / 2 {
		h[i] = h[(i-1)/2]
		h[i].rankIndex = i
	}
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) && h[child+1].outranks(h[child]) {
			child++
		}
		if !h[child].outranks(n) {
			break
		}
		h[i] = h[child]
		h[i].rankIndex = i
		i = child
	}
	h[i], n.rankIndex = n, i
}

// outranks reports whether the offer of n goes before that of its sibling.
func (n *Node) outranks(sibling *Node) bool {
	if n.priority != sibling.priority {
		return n.priority > sibling.priority
	}
	return n.outranksEqual(sibling)
}

func (n *Node) outranksEqual(sibling *Node) bool {
	switch a, b := n.tenant.standing(), sibling.tenant.standing(); {
	case a.running != b.running:
		return a.running < b.running
	case a.used != b.used:
		return a.used < b.used
	}
	return n.offer.Age.Before(sibling.offer.Age)
}
