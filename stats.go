package workpool

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/words"
)

// Stats is a snapshot of a pool, its child pools and keys included.
//
// At rest it is exact, and Submitted == Completed + Dropped + Queued. Under load
// no gauge is negative and no counter goes back.
type Stats struct {
	Limit   int // the most tasks that may run at a time
	Workers int // live workers, busy or idle; a child pool shares its parent's
	Running int // tasks that hold a place under the limit
	Queued  int // tasks accepted and not started, or waiting for a retry
	Waiting int // submitters that wait for room

	// WaitReason says why the work that is queued, or waits for room, is not starting. It is empty if there
	// is none, or it is about to start. Later releases may have more words.
	//
	//   - "limit": every place is taken.
	//   - "pause": see [Of.Pause].
	//   - "rate", "cost rate", "budget": see [WithRateLimit], [WithCostRate] and [WithBudget].
	//   - "pace": see Pace.
	//   - "retry": it is backing off, or its key's task is.
	//   - "factory": that of [NewWorkers] is slow or failing, or a worker is slow to close.
	//   - "parent": a pool above holds it back, for one of those reasons.
	//   - "child": a child pool, a key or a group's limit does.
	WaitReason string

	Pace float64 // the most tasks that [WithAutoTune] lets start in a second, or 0 for any number

	Cost   int64 // in use by started tasks, and by the results of streams; see [Of.Costing]
	Budget int64 // the bound on that, or 0

	OldestRunning time.Duration // the age of the oldest started task; zero without [WithSlowTask]

	PeakRunning int
	PeakQueued  int // sampled; it never overstates

	Submitted uint64 // accepted
	Completed uint64 // ended, in any way
	Failed    uint64 // of the completed, those that returned an error
	Panicked  uint64 // of the completed, those that panicked or called Goexit
	Rejected  uint64 // refused or shed with ErrFull
	Dropped   uint64 // accepted, and cancelled, shed or taken by Stop while queued

	Retried   uint64 // attempts that failed and were not the last; see [WithRetry]
	Throttled uint64 // attempts, last or not, whose error was [Throttled]

	Timing Timing // zero without [WithTiming], and for a child pool
}

// Stats returns a snapshot of the pool. It is cheap, and safe to call from a task.
func (p *Of[T]) Stats() Stats { return statsOf(p.pool.Snapshot(), p.stopwatch) }

func statsOf(s observe.Snapshot, w *observe.Stopwatch) Stats {
	return Stats{
		Limit: s.Limit, Workers: s.Workers, Running: s.Running, Queued: s.Queued, Waiting: s.Waiting,
		WaitReason: string(s.Reason), Pace: s.Pace, Cost: s.Cost.Int64(), Budget: s.Budget,
		OldestRunning: s.Oldest, PeakRunning: s.PeakRunning, PeakQueued: s.PeakQueued,
		Submitted: s.Submitted, Completed: s.Completed, Failed: s.Failed, Panicked: s.Panicked,
		Rejected: s.Rejected, Dropped: s.Dropped, Retried: s.Retried, Throttled: s.Throttled,
		Timing: timingOf(w),
	}
}

// String returns s on one line, for people to read. It leaves out the kinds of trouble
// that have not happened, and timing that is off.
func (s Stats) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "running %d/%d (peak %d), queued %d (peak %d), workers %d, submitted %d, completed %d",
		s.Running, s.Limit, s.PeakRunning, s.Queued, s.PeakQueued, s.Workers, s.Submitted, s.Completed)
	if s.Budget > 0 {
		fmt.Fprintf(&b, ", cost %d/%d", s.Cost, s.Budget)
	} else if s.Cost > 0 {
		fmt.Fprintf(&b, ", cost %d", s.Cost)
	}
	for _, a := range s.trouble() {
		if a.Value.Uint64() > 0 {
			fmt.Fprintf(&b, ", %s %v", a.Key, a.Value)
		}
	}
	if s.WaitReason != "" {
		fmt.Fprintf(&b, ", held back by %s", s.WaitReason)
	}
	if s.Pace > 0 {
		fmt.Fprintf(&b, ", pace %s/s", words.Number(s.Pace))
	}
	if s.OldestRunning > 0 {
		fmt.Fprintf(&b, ", oldest running %v", rounded(s.OldestRunning))
	}
	if t := s.Timing; t.Run.Count > 0 {
		fmt.Fprintf(&b, "; first done after %v; wait %v; run %v", rounded(t.FirstDone), t.Wait, t.Run)
	}
	return b.String()
}

// LogValue returns s as a group, for [log/slog].
func (s Stats) LogValue() slog.Value {
	attrs := append([]slog.Attr{
		slog.Int("limit", s.Limit), slog.Int("workers", s.Workers),
		slog.Int("running", s.Running), slog.Int("queued", s.Queued),
		slog.Int("peak_running", s.PeakRunning), slog.Int("peak_queued", s.PeakQueued),
		slog.Uint64("submitted", s.Submitted), slog.Uint64("completed", s.Completed),
	}, s.trouble()...)
	if s.Cost > 0 || s.Budget > 0 {
		attrs = append(attrs, slog.Int64("cost", s.Cost), slog.Int64("budget", s.Budget))
	}
	if s.WaitReason != "" {
		attrs = append(attrs, slog.String("wait_reason", s.WaitReason))
	}
	if s.Pace > 0 {
		attrs = append(attrs, slog.Float64("pace", s.Pace))
	}
	if s.OldestRunning > 0 {
		attrs = append(attrs, slog.Duration("oldest_running", s.OldestRunning))
	}
	if t := s.Timing; t.Run.Count > 0 {
		attrs = append(attrs, slog.Duration("first_done", t.FirstDone), t.Wait.group("wait"), t.Run.group("run"))
	}
	return slog.GroupValue(attrs...)
}

func (s Stats) trouble() []slog.Attr {
	return []slog.Attr{
		slog.Uint64("failed", s.Failed), slog.Uint64("panicked", s.Panicked),
		slog.Uint64("rejected", s.Rejected), slog.Uint64("dropped", s.Dropped),
		slog.Uint64("retried", s.Retried), slog.Uint64("throttled", s.Throttled),
		slog.Uint64("waiting", uint64(s.Waiting)),
	}
}

// String returns the mean, percentiles and maximum, to three digits.
func (d Durations) String() string {
	return fmt.Sprintf("mean %v p50 %v p99 %v max %v", rounded(d.Mean), rounded(d.P50), rounded(d.P99), rounded(d.Max))
}

func (d Durations) group(key string) slog.Attr {
	return slog.GroupAttrs(key, slog.Duration("mean", d.Mean), slog.Duration("p50", d.P50),
		slog.Duration("p99", d.P99), slog.Duration("max", d.Max))
}

func rounded(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
