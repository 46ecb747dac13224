package histogram

import (
	"slices"
	"time"
)

// bounds are those of the buckets that are exported as metrics. They fall inside the fine buckets,
// so they have counts of their own. Queries and alerts name them: one may be added, but none moved.
var bounds = [...]time.Duration{
	10 * time.Microsecond, 25 * time.Microsecond, 50 * time.Microsecond,
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second,
	10 * time.Second, 25 * time.Second, 50 * time.Second,
	100 * time.Second, 250 * time.Second, 500 * time.Second,
	1000 * time.Second, 2500 * time.Second, 5000 * time.Second,
}

// Buckets returns round upper bounds, and how many durations are at most each and above the one
// before. A last count is of those above them all. The slices are the caller's.
func (h *Histogram) Buckets() (upper []time.Duration, counts []uint64) {
	return slices.Clone(bounds[:]), slices.Clone(h.coarse[:])
}

func coarseBucket(d time.Duration) int {
	i, _ := slices.BinarySearch(bounds[:], d)
	return i
}
