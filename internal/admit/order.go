package admit

import (
	"container/heap"
	"time"
)

// The best task of a node is the oldest at the highest priority, where its own tasks have priority 0
// and tenants go by their share rather than by age. But after Patience tasks in a row have overtaken
// the oldest, that one goes, unless all have one priority.

// Patience bounds starvation: under constant urgent load, one task in Patience+1 is still the oldest.
const Patience = 15

// A ranking holds the offers of the children that do not simply go by age.
type ranking struct {
	byAge       line[Pick]
	byRank      rankHeap
	prioritised int // offers whose priority is not 0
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
func (n *Node) best() *entry[Pick] {
	best := n.oldestUnranked()
	if n.ranking != nil {
		return n.ranking.choose(best)
	}
	return best
}

func (n *Node) oldestUnranked() *entry[Pick] {
	first := n.line.first()
	if n.plain > 0 && (first == nil || n.front.age.Before(first.age)) {
		return &n.front
	}
	return first
}

// choose returns the best of the ranked offers and unranked, which may be nil.
func (r *ranking) choose(unranked *entry[Pick]) *entry[Pick] {
	if len(r.byRank) == 0 {
		return unranked
	}
	if r.overtakes >= Patience && r.prioritised > 0 {
		return older(unranked, r.byAge.first())
	}
	switch top := r.byRank[0]; {
	case top.priority == 0:
		return older(unranked, &top.offer)
	case unranked == nil || top.priority > 0:
		return &top.offer
	}
	return unranked
}

// countOvertake notes that p, which is still queued, takes a free place of n, which has a ranking.
func (n *Node) countOvertake(p Pick) {
	r := n.ranking
	if oldest := older(n.oldestUnranked(), r.byAge.first()); oldest == nil || oldest.value == p {
		r.overtakes = 0
	} else {
		r.overtakes = min(r.overtakes+1, Patience)
	}
}

// renewOffer makes the offer of n its best task, or withdraws it if n can start none.
func (n *Node) renewOffer() {
	var best *entry[Pick]
	if n.supply > 0 {
		best = n.best()
	}
	offered := n.offer.linked()
	if best != nil && offered && best.age == n.offer.age && best.value == n.offer.value {
		return
	}
	ranked := n.priority != 0 || n.tenant != nil
	line := &n.parent.line
	if ranked {
		line = &n.parent.ranks().byAge
	}
	if offered {
		line.remove(&n.offer)
	}
	if best == nil {
		n.offer.value = Pick{}
	} else {
		n.offer.age, n.offer.value = best.age, best.value
		line.push(&n.offer)
	}
	if ranked {
		n.parent.ranking.rerank(n, offered)
	}
}

// rerank follows a change to the offer of the child n, which had one if offered is true.
func (r *ranking) rerank(n *Node, offered bool) {
	delta := 0
	switch offers := n.offer.linked(); {
	case offered && offers:
		heap.Fix(&r.byRank, n.rankIndex)
	case offered:
		heap.Remove(&r.byRank, n.rankIndex)
		delta = -1
	case offers:
		heap.Push(&r.byRank, n)
		delta = 1
	}
	if n.priority != 0 {
		r.prioritised += delta
	}
}

// outranks reports whether the offer of n goes before that of its sibling.
func (n *Node) outranks(sibling *Node) bool {
	if n.priority != sibling.priority {
		return n.priority > sibling.priority
	}
	switch a, b := n.tenant.standing(), sibling.tenant.standing(); {
	case a.running != b.running:
		return a.running < b.running
	case a.used != b.used:
		return a.used < b.used
	}
	return n.offer.age.Before(sibling.offer.age)
}

// A rankHeap is a [heap.Interface].
type rankHeap []*Node

func (h *rankHeap) Len() int           { return len(*h) }
func (h *rankHeap) Less(i, j int) bool { return (*h)[i].outranks((*h)[j]) }

func (h *rankHeap) Swap(i, j int) {
	nodes := *h
	nodes[i], nodes[j] = nodes[j], nodes[i]
	nodes[i].rankIndex, nodes[j].rankIndex = i, j
}

func (h *rankHeap) Push(x any) {
	n := x.(*Node)
	n.rankIndex = len(*h)
	*h = append(*h, n)
}

func (h *rankHeap) Pop() any {
	last := len(*h) - 1
	(*h)[last] = nil
	*h = shrunk((*h)[:last])
	return nil
}
