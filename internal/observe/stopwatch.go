package observe

import (
	"sync"
	"time"

	"github.com/workpool/workpool/internal/histogram"
)

const (
	timedInFull = 4096 // so that a small run is exact
	quickTask   = 2 * time.Microsecond
	plainlySlow = 100 * time.Microsecond

	// The stride grows by one for each strideStep quick tasks in a row.
	strideStep = 8
	maxStride  = 256
)

// A Stopwatch keeps histograms of the times of tasks. It times every task, unless nearly
// all are so quick that reading the clock would multiply their cost.
type Stopwatch struct {
	// Under the engine's lock.
	firstAccepted time.Duration
	begun         bool
	timed         uint64 // how many tasks have been
	streak        int    // of quick ones

	mu        sync.Mutex
	wait, run histogram.Histogram
	firstDone time.Duration
}

// accepted is told when a task that will be timed was accepted.
func (w *Stopwatch) accepted(at time.Duration) {
	if !w.begun {
		w.begun, w.firstAccepted = true, at
	}
}

// stride returns n if one task in n is to be timed.
func (w *Stopwatch) stride() int {
	if w.timed < timedInFull {
		return 1
	}
	return 1 + w.streak/strideStep
}

// record takes the times of a task that stands for s.weight tasks, each of so many items.
func (w *Stopwatch) record(s *Sample, items uint64) {
	run := (s.ended - s.started) / time.Duration(items)
	w.timed++
	switch {
	case run < quickTask:
		w.streak = min(w.streak+1, (maxStride-1)*strideStep)
	case run < plainlySlow:
		w.streak /= 2
	default:
		w.streak = 0
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.run.Count() == 0 {
		w.firstDone = s.ended - w.firstAccepted
	}
	w.wait.Add(s.started-s.accepted, s.weight)
	w.run.Add(run, s.weight*items)
}

// Read calls f with the times so far, which it must not keep.
func (w *Stopwatch) Read(f func(firstDone time.Duration, wait, run *histogram.Histogram)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f(w.firstDone, &w.wait, &w.run)
}
