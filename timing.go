package workpool

import (
	"math/rand/v2"
	"time"

	"github.com/workpool/workpool/internal/histogram"
)

// WithTiming fills in [Stats.Timing], in fixed memory.
//
// Every task is timed, unless nearly all take under 2 µs. Reading the clock would
// multiply the cost of those, so after the first 4,096 a random sample stands for the
// rest, down to one in 256. A rare slow task among them may then be missed.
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
	timedInFull = 4096 // so that a small run is exact
	quickTask   = 2 * time.Microsecond
	plainlySlow = 100 * time.Microsecond

	// The stride grows by one for each strideStep quick tasks in a row.
	strideStep = 8
	maxStride  = 256
)

// A stamp goes with a task that is timed or logged. Such a task is accepted, started
// and ended under the lock, so the fast paths know nothing of clocks. Its worker reads the
// clock outside the lock, so that the run time is the task's alone.
type stamp struct {
	weight   uint64 // how many tasks it stands for; 0 if there is no stamp
	serial   uint64
	accepted time.Duration
	started  time.Duration
	ended    time.Duration
}

// A stopwatch is an engine's timing. The lock guards it.
type stopwatch struct {
	wait, run     histogram.Histogram
	firstAccepted time.Duration
	firstDone     time.Duration
	begun         bool

	timed  uint64 // how many tasks have been
	streak int    // of quick ones
	due    uint64 // the position of the next to be timed
}

// stride returns n if one task in n is to be timed.
func (w *stopwatch) stride() int {
	if w.timed < timedInFull {
		return 1
	}
	return 1 + w.streak/strideStep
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

// pushStamped is queue.Open for an engine that stamps tasks. It stamps this one if that is
// due, and allows no push past the next that is.
func (e *engine[T]) pushStamped(s slot[T], more int) {
	position, skip := e.tail, 0
	if w := e.stopwatch; w != nil && w.stride() > 1 && !e.debug.Load() {
		if position < w.due {
			e.queue.Open(s, min(more, int(w.due-position-1)), false)
			return
		}
		skip = rand.IntN(2*w.stride() - 1) // a fixed stride could fall in step with the tasks
		w.due = position + 1 + uint64(skip)
	}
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
func (w *stopwatch) record(s stamp, o outcome) {
	if w.run.Count() == 0 {
		w.firstDone = s.ended - w.firstAccepted
	}
	tasks := uint64(o.extra) + 1
	run := (s.ended - s.started) / time.Duration(tasks)
	w.wait.Add(s.started-s.accepted, s.weight)
	w.run.Add(run, s.weight*tasks)

	switch w.timed++; {
	case run < quickTask:
		w.streak = min(w.streak+1, (maxStride-1)*strideStep)
	case run < plainlySlow:
		w.streak /= 2
	default:
		w.streak = 0
	}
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
