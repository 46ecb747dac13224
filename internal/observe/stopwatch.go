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

// A Stopwatch is an [engine.Stopwatch] that keeps histograms. It times every task, unless nearly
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

// Accepted implements [engine.Stopwatch].
func (w *Stopwatch) Accepted(at time.Duration) {
	if !w.begun {
		w.begun, w.firstAccepted = true, at
	}
}

// Stride implements [engine.Stopwatch].
func (w *Stopwatch) Stride() int {
	if w.timed < timedInFull {
		return 1
	}
	return 1 + w.streak/strideStep
}

// Rest implements [engine.Stopwatch].
func (w *Stopwatch) Rest() { w.streak = 0 }

// Record implements [engine.Stopwatch].
func (w *Stopwatch) Record(accepted, started, ended time.Duration, weight, items uint64) {
	run := (ended - started) / time.Duration(items)
	switch w.timed++; {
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
		w.firstDone = ended - w.firstAccepted
	}
	w.wait.Add(started-accepted, weight)
	w.run.Add(run, weight*items)
}

// Read calls f with the times so far, which it must not keep.
func (w *Stopwatch) Read(f func(firstDone time.Duration, wait, run *histogram.Histogram)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f(w.firstDone, &w.wait, &w.run)
}
