package livetest

import (
	"slices"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/tune/sim"
)

// A recorder keeps the part of an outcome that a backend cannot see.
type recorder struct {
	start time.Time

	mu    sync.Mutex
	steps []Step

	// Since begin.
	first  int // the index of the step that was then in force
	waits  []time.Duration
	bursts []time.Duration
}

func (r *recorder) limit(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = append(r.steps, Step{time.Since(r.start), n})
}

func (r *recorder) wait(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waits = append(r.waits, d)
}

func (r *recorder) burst(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bursts = append(r.bursts, d)
}

// begin starts the scored part of a phase.
func (r *recorder) begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.first, r.waits, r.bursts = max(len(r.steps)-1, 0), nil, nil
}

// outcome returns what has happened since begin.
func (r *recorder) outcome() sim.Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.steps) == 0 {
		return sim.Outcome{} // the pool could not be opened
	}
	o := sim.Outcome{FirstLimit: r.steps[r.first].Limit, Bursts: slices.Clone(r.bursts)}
	for _, s := range r.steps[r.first:] {
		o.MaxLimit = max(o.MaxLimit, s.Limit)
	}
	if len(r.waits) > 0 {
		slices.Sort(r.waits)
		o.WaitP99 = r.waits[len(r.waits)*99/100]
	}
	return o
}

func (r *recorder) limits() []Step {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.steps)
}
