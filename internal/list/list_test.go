package list

import (
	"slices"
	"testing"
)

func TestRemovalFromAnyPlaceKeepsTheOrder(t *testing.T) {
	for gone := range 3 {
		var l List[int]
		var nodes [3]Node[int]
		values := []int{0, 1, 2}
		for i := range nodes {
			l.PushBack(&nodes[i], &values[i])
		}
		for v := range l.All() {
			if *v == gone {
				l.Remove(&nodes[gone])
			}
		}
		var got []int
		for v := range l.All() {
			got = append(got, *v)
		}
		want := slices.Delete([]int{0, 1, 2}, gone, gone+1)
		if !slices.Equal(got, want) || l.Len() != 2 || *l.Front() != want[0] || *l.Back() != want[1] || nodes[gone].Linked() {
			t.Errorf("without %d: got %v, want %v", gone, got, want)
		}
	}
}
