package histogram

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestQuantilesAreWithinTwoPercent(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var h Histogram
	all := []time.Duration{0, math.MaxInt64}
	for range 998 {
		all = append(all, time.Duration(rng.Int64()>>rng.IntN(63)))
	}
	for _, d := range all {
		h.Add(d, 3)
	}
	slices.Sort(all)
	for i, want := range all {
		q := (float64(i) + 0.5) / float64(len(all))
		if got := h.Quantile(q); (got - want).Abs() > want/50 {
			t.Errorf("quantile %v = %d, want %d", q, got, want)
		}
	}
	if h.Count() != 3000 || h.Max() != math.MaxInt64 {
		t.Errorf("count, max = %d, %d", h.Count(), h.Max())
	}
}

func TestEmptyHistogramIsAllZero(t *testing.T) {
	var h Histogram
	h.Add(time.Second, 0)
	if got := [3]time.Duration{h.Mean(), h.Quantile(0.5), h.Max()}; got != [3]time.Duration{} {
		t.Errorf("mean, median, max = %v", got)
	}
}

func TestExportedBucketsAreExactAtTheirBounds(t *testing.T) {
	var h Histogram
	upper, _ := h.Buckets()
	h.Add(0, 1)
	for _, bound := range upper {
		h.Add(bound, 2)
		h.Add(bound+1, 1)
	}
	want := append(slices.Repeat([]uint64{3}, len(upper)), 1)
	if _, counts := h.Buckets(); !slices.Equal(counts, want) {
		t.Errorf("got %v, want %v", counts, want)
	}
}
