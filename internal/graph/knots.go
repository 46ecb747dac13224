// Package graph finds knots, which is what deadlocks are when any way out will do.
package graph

import "slices"

// Knots returns the knots that can be reached from roots, and how many vertices can. A knot is a strongly
// connected component that has an edge, and that no edge leaves. It calls edges once for each vertex, and
// takes time in step with what that returns.
func Knots[V comparable](roots []V, edges func(V) []V) (knots [][]V, reached int) {
	s := search[V]{edges: edges, visits: make(map[V]*visit)}
	for _, v := range roots {
		if s.visits[v] == nil {
			s.connect(v)
		}
	}
	return s.knots, len(s.visits)
}

// A search is Tarjan's algorithm.
type search[V comparable] struct {
	edges  func(V) []V
	visits map[V]*visit
	stack  []V
	knots  [][]V
}

type visit struct {
	index, low int
	onStack    bool
	escapes    bool // it has no edge, or one that leaves its component
}

func (s *search[V]) connect(v V) *visit {
	at := &visit{index: len(s.visits), low: len(s.visits), onStack: true}
	s.visits[v] = at
	first := len(s.stack)
	s.stack = append(s.stack, v)
	edges := s.edges(v)
	at.escapes = len(edges) == 0
	for _, to := range edges {
		next := s.visits[to]
		if next == nil {
			next = s.connect(to)
		}
		if next.onStack {
			at.low = min(at.low, next.low)
		} else {
			at.escapes = true
		}
	}
	if at.low == at.index {
		s.closeComponent(first)
	}
	return at
}

func (s *search[V]) closeComponent(first int) {
	component, escapes := s.stack[first:], false
	for _, v := range component {
		s.visits[v].onStack = false
		escapes = escapes || s.visits[v].escapes
	}
	if !escapes {
		s.knots = append(s.knots, slices.Clone(component))
	}
	s.stack = s.stack[:first]
}
