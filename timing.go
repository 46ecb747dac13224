package workpool

import (
	"math/rand/v2"
	"time"

	"github.com/workpool/workpool/internal/histogram"
)

// WithTiming fills in [Stats.Timing], in fixed memory.
//
// Every task is timed while tasks take more than about 5 µs on average. Reading the
// clock would double the cost of quicker ones, so after 4,096 of those a random
// sample stands for the rest, down to one in 128. A rare slow task among them may
// then be missed.
func WithTiming() Option {
	return Option{"WithTiming", forRoot, func(c *config) error {
		c.timing = true
		return nil
	}}
}

// Timing describes the tasks that a pool has run since it was made.
type Timing struct {
	FirstDone time.Duration // from the first task's acceptance until a task had ended
	Wait      Durations     // from a task's acceptance to its start
	Run       Durations     // from its start to its end
}

// Durations summarises many. The percentiles are right to within 2%.
type Durations struct {
	Count   uint64
	Seconds float64 // their sum

	Mean, P50, P99, Max time.Duration
}

const (
	sampleWindow = 4096                  // timed tasks between choices of the stride
	timedEvery   = 10 * time.Microsecond // of run time: what the stride aims for
	maxStride    = 128
	plainlySlow  = 100 * time.Microsecond // one such task ends the sampling
)

// A stamp goes with a task that is timed or logged. Such a task is accepted, started
// and ended under the lock, so the fast paths know nothing of clocks.
type stamp struct {
	weight   uint64 // how many tasks it stands for; 0 if there is no stamp
	serial   uint64
	accepted time.Duration
	started  time.Duration
}

// A stopwatch is an engine's timing. The lock guards it.
type stopwatch struct {
	wait, run     histogram.Histogram
	firstAccepted time.Duration
	firstDone     time.Duration
	begun         bool

	stride int // one task in this many is timed
	window struct {
		n   int
		run time.Duration
	}
}

func (e *engine[T]) now() time.Duration { return time.Since(e.epoch) }

func (e *engine[T]) stamping() bool { return e.stopwatch != nil || e.debug.Load() }

// newStamp returns the stamp for a task that has just been counted as submitted.
func (e *engine[T]) newStamp(weight uint64) stamp {
	s := stamp{weight: weight, serial: e.root.submitted, accepted: e.now()}
	if w := e.stopwatch; w != nil && !w.begun {
		w.begun, w.firstAccepted = true, s.accepted
	}
	return s
}

// pushStamped adds a stamped task to the lock-free queue, and allows up to more
// unstamped ones after it.
func (e *engine[T]) pushStamped(s slot[T], more int) {
	skip := 0
	if w := e.stopwatch; w != nil && w.stride > 1 && !e.debug.Load() {
		skip = rand.IntN(2*w.stride - 1) // a fixed stride could fall in step with the tasks
	}
	position := e.tail
	e.queue.Open(s, min(more, skip), true)
	st := e.newStamp(position + 1 - e.stampedTo)
	st.serial++ // catchUp has yet to count it
	e.stamps, e.stampedTo = append(e.stamps, st), position+1
}

// nextStamp returns the stamp of a marked task that has just left the queue.
func (e *engine[T]) nextStamp() stamp {
	s := e.stamps[0]
	e.stamps = e.stamps[1:]
	return s
}

// record adds a task that has just ended.
func (w *stopwatch) record(s stamp, o outcome, now time.Duration) {
	if w.run.Count() == 0 {
		w.firstDone = now - w.firstAccepted
	}
	tasks := uint64(o.extra) + 1
	run := (now - s.started) / time.Duration(tasks)
	w.wait.Add(s.started-s.accepted, s.weight)
	w.run.Add(run, s.weight*tasks)

	w.window.n++
	w.window.run += run
	switch {
	case run >= plainlySlow && w.stride > 1:
		w.stride = 1
	case w.window.n == sampleWindow:
		w.stride = int(min(timedEvery/max(w.window.run/sampleWindow, 1), maxStride))
	default:
		return
	}
	w.window.n, w.window.run = 0, 0
}

func (w *stopwatch) timing() Timing {
	return Timing{FirstDone: w.firstDone, Wait: summarise(&w.wait), Run: summarise(&w.run)}
}

func summarise(h *histogram.Histogram) Durations {
	return Durations{
		Count: h.Count(), Seconds: h.Seconds(),
		Mean: h.Mean(), P50: h.Quantile(0.5), P99: h.Quantile(0.99), Max: h.Max(),
	}
}
