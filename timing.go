package workpool

import (
	"fmt"
	"time"

	"github.com/workpool/workpool/internal/histogram"
	"github.com/workpool/workpool/internal/observe"
)

// WithTiming fills in [Stats.Timing] and [Of.Histograms], in fixed memory.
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

// Durations summarises a set of durations. The percentiles are right to within 2%.
type Durations struct {
	Count   uint64
	Seconds float64 // their sum

	Mean, P50, P99, Max time.Duration
}

func timingOf(w *observe.Stopwatch) (t Timing) {
	if w != nil {
		w.Read(func(firstDone time.Duration, wait, run *histogram.Histogram) {
			t = Timing{FirstDone: firstDone, Wait: summarise(wait), Run: summarise(run)}
		})
	}
	return t
}

func summarise(h *histogram.Histogram) Durations {
	return Durations{
		Count: h.Count(), Seconds: h.Seconds(),
		Mean: h.Mean(), P50: h.Quantile(0.5), P99: h.Quantile(0.99), Max: h.Max(),
	}
}

// A Histogram counts durations in buckets. The counts only grow, so the difference between two
// readings describes the tasks that ended between them.
type Histogram struct {
	// Bounds are the buckets' upper bounds, in rising order, and the same for every pool.
	Bounds []time.Duration

	// Counts[i] is the number of durations up to and including Bounds[i], and above the bound
	// before it. One more count, the last, is of those above every bound.
	Counts []uint64

	Seconds float64 // their sum
}

// Histograms returns how long tasks waited to start and how long they ran, which [Timing]
// summarises. A metrics system can work out recent percentiles from them. Both are zero
// without [WithTiming], and for a child pool.
func (p *Of[T]) Histograms() (wait, run Histogram) {
	if p.stopwatch != nil {
		p.pool.Snapshot() // takes in the tasks that have just ended
		p.stopwatch.Read(func(_ time.Duration, waits, runs *histogram.Histogram) {
			wait, run = histogramOf(waits), histogramOf(runs)
		})
	}
	return wait, run
}

func histogramOf(h *histogram.Histogram) Histogram {
	bounds, counts := h.Buckets()
	return Histogram{Bounds: bounds, Counts: counts, Seconds: h.Seconds()}
}

const minReportInterval = 20 * time.Millisecond

// A Report is a pool's progress; see [WithReport].
type Report struct {
	Stats Stats
	Rate  float64 // tasks completed per second since the last report
}

// WithReport calls fn at an interval of at least 20 ms while the pool has tasks, and
// once more after the last has ended. If fn is nil, reports go to the pool's logger at
// info level. Calls do not overlap, and [Of.Shutdown] waits for the last, so fn must
// not wait for it.
func WithReport(interval time.Duration, fn func(Report)) Option {
	return Option{"WithReport", forRoot, func(c *config) error {
		if interval < minReportInterval {
			return fmt.Errorf("workpool: report interval is %v, want at least %v", interval, minReportInterval)
		}
		c.reportEvery, c.onReport = interval, fn
		return nil
	}}
}

func (c *config) newProgress(w *observe.Stopwatch) *observe.Progress {
	report, log := c.onReport, &c.log
	if report == nil {
		report = func(r Report) {
			log.Named().Info("workpool: progress", "limit", r.Stats.Limit, "running", r.Stats.Running,
				"queued", r.Stats.Queued, "done", r.Stats.Completed, "rate", r.Rate)
		}
	}
	return &observe.Progress{Interval: c.reportEvery, Report: func(s observe.Snapshot, rate float64) {
		report(Report{Stats: statsOf(s, w), Rate: rate})
	}}
}
