package sweep

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/workpool/workpool/cmd/workpool/internal/result"
)

// longest is the longest latency told apart from others.
const longest = 24 * time.Hour

// latencies gathers any number of tasks' times in constant memory, to three
// significant digits. It is safe for concurrent use.
type latencies struct {
	mu           sync.Mutex
	took, waited *hdrhistogram.Histogram
}

func newLatencies() *latencies {
	return &latencies{took: hdrhistogram.New(1, int64(longest), 3), waited: hdrhistogram.New(1, int64(longest), 3)}
}

func (l *latencies) record(took, waited time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Only a value out of range is an error.
	_ = l.took.RecordValue(int64(min(took, longest)))
	_ = l.waited.RecordValue(int64(min(waited, longest)))
}

func (l *latencies) summary() result.Latency {
	l.mu.Lock()
	defer l.mu.Unlock()
	return result.Latency{
		P50:     milliseconds(time.Duration(l.took.ValueAtPercentile(50))),
		P99:     milliseconds(time.Duration(l.took.ValueAtPercentile(99))),
		WaitP99: milliseconds(time.Duration(l.waited.ValueAtPercentile(99))),
	}
}

func milliseconds(d time.Duration) float64 {
	return float64(d) / float64(time.Millisecond)
}
