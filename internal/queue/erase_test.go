package queue

import (
	"slices"
	"testing"
)

// gatedWith returns a queue whose gate is shut, and that has each position up to values as its value.
func gatedWith(values int) *owned {
	q := newOwned(0)
	for v := range values {
		q.add(v)
	}
	q.SetGate(true)
	return q
}

func TestErasedValuesNeverComeOutAndTheOthersKeepTheirOrder(t *testing.T) {
	const values = 3 * maxCells
	q := gatedWith(values)
	var want, got []int
	for v := range values {
		if v%7 < 3 {
			q.Erase(uint64(v))
		} else {
			want = append(want, v)
		}
	}
	q.SetGate(false)
	r := q.NewReader()
	for v, ok := q.remove(&r); ok; v, ok = q.remove(&r) {
		got = append(got, v)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%d values came out, want %d in order", len(got), len(want))
	}
	if head, tail := q.Ends(); head != values || tail != values {
		t.Errorf("ends = %d, %d, want %d", head, tail, values)
	}
}

func TestErasingAtTheHeadMovesItAndLeavesNoCell(t *testing.T) {
	q := gatedWith(4)
	if !q.Erase(1) || !q.Erase(2) {
		t.Error("an erasure behind the head has left no cell")
	}
	if q.Erase(0) {
		t.Error("an erasure at the head has left a cell")
	}
	r := q.NewReader()
	if v, cells, ok := q.Take(&r); v != 3 || cells != 3 || !ok {
		t.Errorf("Take = %d, %d, %t, want 3 after two erased cells", v, cells, ok)
	}
}

func TestSkipErasedStopsAtTheFirstValue(t *testing.T) {
	q := gatedWith(5)
	for _, position := range []uint64{4, 2, 1, 0} {
		q.Erase(position)
	}
	cells := q.SkipErased()
	if head, _ := q.Ends(); cells != 2 || head != 3 {
		t.Errorf("%d cells were skipped, to %d, want 2, to 3", cells, head)
	}
}
