// Package histogram summarises durations in fixed memory.
package histogram

import (
	"math"
	"math/bits"
	"time"
)

// Each doubling of the duration has 32 buckets, so a bucket's middle is within 1.6%
// of all that it holds.
const (
	subBits = 5
	buckets = (64 - subBits) << subBits
)

// A Histogram is empty as a zero value. It is not safe for concurrent use.
type Histogram struct {
	counts   [buckets]uint64
	coarse   [len(bounds) + 1]uint64
	count    uint64
	nanos    float64 // an integer would overflow after 100 days of 1,000 workers
	min, max time.Duration
}

// Add records n occurrences of d.
func (h *Histogram) Add(d time.Duration, n uint64) {
	if n == 0 {
		return
	}
	d = max(d, 0)
	if h.count == 0 || d < h.min {
		h.min = d
	}
	h.max = max(h.max, d)
	h.counts[bucket(d)] += n
	h.coarse[coarseBucket(d)] += n
	h.count += n
	h.nanos += float64(d) * float64(n)
}

// Count returns the number of durations.
func (h *Histogram) Count() uint64 { return h.count }

// Seconds returns their sum.
func (h *Histogram) Seconds() float64 { return h.nanos / 1e9 }

// Max returns the longest, or 0.
func (h *Histogram) Max() time.Duration { return h.max }

// Mean returns their mean, or 0.
func (h *Histogram) Mean() time.Duration {
	return time.Duration(math.Round(h.nanos / float64(max(h.count, 1))))
}

// Quantile returns the least duration that a share q of them do not exceed, or 0.
func (h *Histogram) Quantile(q float64) time.Duration {
	rank := uint64(math.Ceil(q * float64(h.count)))
	var seen uint64
	for b, last := bucket(h.min), bucket(h.max); b <= last; b++ {
		if seen += h.counts[b]; seen >= rank {
			return min(max(middle(b), h.min), h.max)
		}
	}
	return h.max
}

func bucket(d time.Duration) int {
	shift := max(bits.Len64(uint64(d))-subBits-1, 0)
	return shift<<subBits + int(d>>shift)
}

func middle(b int) time.Duration {
	shift := max(b>>subBits-1, 0)
	return time.Duration(b-shift<<subBits)<<shift + time.Duration(1)<<shift>>1
}
