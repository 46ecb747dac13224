package graph

import (
	"slices"
	"testing"
)

func TestAKnotIsACycleWithNoWayOut(t *testing.T) {
	for name, c := range map[string]struct {
		edges map[rune]string
		want  []string
	}{
		"a chain":                   {map[rune]string{'a': "b", 'b': "c"}, nil},
		"a loop":                    {map[rune]string{'a': "a"}, []string{"a"}},
		"a cycle with a way out":    {map[rune]string{'a': "b", 'b': "ac"}, nil},
		"a chain into a cycle":      {map[rune]string{'a': "b", 'b': "c", 'c': "b"}, []string{"bc"}},
		"a cycle into another":      {map[rune]string{'a': "b", 'b': "ac", 'c': "d", 'd': "c"}, []string{"cd"}},
		"two cycles from one root":  {map[rune]string{'a': "bd", 'b': "c", 'c': "b", 'd': "d"}, []string{"bc", "d"}},
		"a cycle that no root sees": {map[rune]string{'x': "y", 'y': "x"}, nil},
	} {
		knots, _ := Knots([]rune("ab"), func(v rune) []rune { return []rune(c.edges[v]) })
		var got []string
		for _, knot := range knots {
			got = append(got, string(knot))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: knots = %q, want %q", name, got, c.want)
		}
	}
}
