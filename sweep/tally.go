package sweep

import (
	"sync"
	"time"

	"github.com/workpool/workpool/internal/histogram"
	"github.com/workpool/workpool/internal/retry"
)

// A tally adds up any number of tasks in constant memory. It is safe for concurrent use.
type tally struct {
	mu           sync.Mutex
	counts       Counts
	took, waited histogram.Histogram
}

// record counts a task against a latency goal, which is 0 if there is none.
func (t *tally) record(o outcome, goal time.Duration) {
	if o.err != nil {
		_, throttled := retry.IsThrottled(o.err) // an error's methods are the user's code
		t.mu.Lock()
		defer t.mu.Unlock()
		t.counts.Failed++
		if throttled {
			t.counts.Throttled++
		}
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Succeeded++
	t.counts.BusySeconds += o.took.Seconds()
	t.counts.Rows += o.rows
	if goal > 0 && o.waited+o.took > goal {
		t.counts.OverGoal++
	}
	t.took.Add(o.took, 1)
	t.waited.Add(o.waited, 1)
}

func (t *tally) read() (Counts, Latency) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts, t.latencyLocked()
}

// take is read, after which the tally starts again.
func (t *tally) take() (Counts, Latency) {
	t.mu.Lock()
	defer t.mu.Unlock()
	counts, latency := t.counts, t.latencyLocked()
	t.counts, t.took, t.waited = Counts{}, histogram.Histogram{}, histogram.Histogram{}
	return counts, latency
}

func (t *tally) latencyLocked() Latency {
	return Latency{
		P50:     milliseconds(t.took.Quantile(0.5)),
		P99:     milliseconds(t.took.Quantile(0.99)),
		WaitP99: milliseconds(t.waited.Quantile(0.99)),
	}
}

func milliseconds(d time.Duration) float64 {
	return float64(d) / float64(time.Millisecond)
}

func seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second))
}
