package observe

import (
	"cmp"
	"slices"
	"time"

	"github.com/workpool/workpool/internal/admit"
)

// A look shows this many of the nodes that are in use, with those above them.
const (
	busiestPools = 24
	busiestKeys  = 10 // and groups
)

// A Glimpse is what a walk through the tree notes of each node.
type Glimpse struct {
	node             *admit.Node
	isPool, isParent bool
	backlog, begun   int
	turn             admit.Turn
}

// GlimpseOf returns one of n. It needs the engine's lock.
func GlimpseOf(n *admit.Node, kind Kind) Glimpse {
	c := n.Counts()
	return Glimpse{n, kind == KindPool, n.Below() > 0, c.Queued + c.Waiting, c.Begun, n.OldestTurn()}
}

// A Survey finds the busiest of the nodes below one, and how long their work has waited, in little memory.
type Survey struct {
	top         *admit.Node
	timeline    *Timeline
	pools, keys []Glimpse                     // the busiest first
	oldest      map[*admit.Node]time.Duration // of the nodes that have others below them
}

// NewSurvey returns one of top.
func NewSurvey(top *admit.Node, timeline *Timeline) *Survey {
	return &Survey{top: top, timeline: timeline, oldest: make(map[*admit.Node]time.Duration)}
}

// Add takes in g. It reads only what never changes in its node.
func (s *Survey) Add(g Glimpse) {
	if age := s.timeline.Age(g.turn); age > 0 {
		n := g.node
		if !g.isParent && n != s.top {
			n = n.Parent()
		}
		for ; n != s.top.Parent() && age > s.oldest[n]; n = n.Parent() {
			s.oldest[n] = age
		}
	}
	switch {
	case g.node == s.top:
	case g.isPool:
		s.pools = rank(s.pools, g, busiestPools)
	default:
		s.keys = rank(s.keys, g, busiestKeys)
	}
}

// rank adds g to ranked, which keeps the busiest. Among equals those are the first to come.
func rank(ranked []Glimpse, g Glimpse, most int) []Glimpse {
	i := len(ranked)
	for i > 0 && cmp.Or(cmp.Compare(g.backlog, ranked[i-1].backlog), cmp.Compare(g.begun, ranked[i-1].begun)) > 0 {
		i--
	}
	if i == most {
		return ranked
	}
	return slices.Insert(ranked[:min(len(ranked), most-1)], i, g)
}

// Busiest returns the nodes to show.
func (s *Survey) Busiest() (nodes []*admit.Node) {
	for _, g := range slices.Concat(s.pools, s.keys) {
		nodes = append(nodes, g.node)
	}
	return nodes
}

// OldestWaiting returns how long the work of n has waited at most, or 0. It needs the engine's lock.
func (s *Survey) OldestWaiting(n *admit.Node) time.Duration {
	if c := n.Counts(); c.Queued-c.Delayed+c.Waiting == 0 {
		return 0
	}
	return max(s.oldest[n], s.timeline.Age(n.OldestTurn()))
}
