//go:build explore

package explore_test

import (
	"slices"

	"github.com/workpool/workpool/cluster/dev/verify/stepper/sync"
	"github.com/workpool/workpool/internal/queue"
)

// laps uses the queue alone, and goes round its segments so often that a goroutine can be
// held at one step while the segment that it has loaded is reused.
func laps(w *world) {
	var (
		owner       sync.Mutex
		q           queue.Queue[int]
		added, took []int
	)
	q.Init()
	add := func() {
		v := len(added)
		added = append(added, v)
		if v%4 == 0 {
			if run := q.Claim(1); run.Len() == 1 {
				*run.At(0) = v
				run.Publish()
				return
			}
		}
		if !q.Put(v) {
			owner.Lock()
			defer owner.Unlock()
			q.Seal()
			q.Open(v, 2, false)
		}
	}
	remove := func(r *queue.Reader[int]) bool {
		v, ok := r.Pop()
		if !ok {
			owner.Lock()
			defer owner.Unlock()
			v, _, ok = q.Take(r)
		}
		if ok {
			took = append(took, v)
		}
		return ok
	}
	cycle := func() {
		r := q.NewReader()
		defer r.Release()
		for range 12 {
			add()
			remove(&r)
		}
	}
	w.together(cycle, cycle, cycle)
	last := q.NewReader()
	for range len(added) - len(took) {
		remove(&last)
	}
	slices.Sort(took)
	w.expect(slices.Equal(took, added), "of %d values, these came out: %v", len(added), took)
}
