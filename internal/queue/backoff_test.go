package queue

import (
	"math"
	"slices"
	"testing"
)

// chase has r find q empty just before a value arrives, and returns for how long it then
// stands back.
func chase(q *owned, r *Reader[int], room int) int {
	r.Pop()
	q.add(1)
	q.Take(r)
	r.KeepDistance(room)
	return r.tailPause
}

func TestReaderOnAProducersHeelsStandsBackEverLonger(t *testing.T) {
	q := newOwned(0)
	r := q.NewReader()
	q.add(1)
	q.Take(&r)
	var got []int
	for range 9 {
		got = append(got, chase(q, &r, math.MaxInt))
	}
	if want := []int{64, 192, 448, 960, 1984, 4032, 8128, maxPause, maxPause}; !slices.Equal(got, want) {
		t.Errorf("pauses = %v, want %v", got, want)
	}
	if got := chase(q, &r, 10); got != 10*turnsPerPush {
		t.Errorf("pause with room for 10 = %d, want no longer than filling it takes", got)
	}
	if got := chase(q, &r, math.MinInt); got != 0 {
		t.Errorf("pause with no room = %d", got)
	}
}

func TestReaderThatRestedOrWasHeldBackDoesNotPause(t *testing.T) {
	for name, stop := range map[string]func(*owned, *Reader[int]){
		"rested": func(q *owned, r *Reader[int]) { r.Pop(); r.Release(); q.add(1) },
		"gate":   func(q *owned, r *Reader[int]) { q.SetGate(true); r.Pop(); q.add(1) },
		"mark":   func(q *owned, r *Reader[int]) { q.Seal(); q.Open(1, 0, true); r.Pop() },
	} {
		q := newOwned(0)
		r := q.NewReader()
		q.add(1)
		q.Take(&r)
		stop(q, &r)
		if _, _, ok := q.Take(&r); !ok {
			t.Fatalf("%s: nothing to take", name)
		}
		if r.KeepDistance(math.MaxInt); r.tailPause != 0 {
			t.Errorf("%s: paused for %d turns", name, r.tailPause)
		}
	}
}
