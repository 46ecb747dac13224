package main

import (
	"slices"

	"github.com/aclements/go-moremath/stats"
	"golang.org/x/perf/benchmath"
)

// confidence is that of the interval around each median. Five rounds are enough for 90%, and not
// for benchstat's 95%.
const confidence = 0.9

// quantile returns the value below which the share q of xs lies.
func quantile(xs []float64, q float64) float64 { return stats.Sample{Xs: xs}.Quantile(q) }

// A sample is the outcome of one trial. Times are in nanoseconds, and all but
// goroutines, p50, p99 and kept are per task.
type sample struct {
	time, cpu     float64
	allocs, bytes float64
	goroutines    int
	p50, p99      float64
	kept          float64 // heap rows: how many bytes the live heap and the stacks grew by
}

// A score sums up one contender's rounds on one row.
type score struct {
	contender
	sample // the medians; for goroutines, the highest
	tasks  int

	times  *benchmath.Sample // of each round
	spread benchmath.Summary // the confidence interval of their median
}

func summarize(c contender, tasks int, samples []sample) score {
	values := func(field func(sample) float64) []float64 {
		xs := make([]float64, len(samples))
		for i, s := range samples {
			xs[i] = field(s)
		}
		return xs
	}
	median := func(field func(sample) float64) float64 { return quantile(values(field), 0.5) }
	times := benchmath.NewSample(values(func(s sample) float64 { return s.time }), &benchmath.DefaultThresholds)
	spread := benchmath.AssumeNothing.Summary(times, confidence)
	return score{contender: c, tasks: tasks, times: times, spread: spread, sample: sample{
		time:       spread.Center,
		cpu:        median(func(s sample) float64 { return s.cpu }),
		allocs:     median(func(s sample) float64 { return s.allocs }),
		bytes:      median(func(s sample) float64 { return s.bytes }),
		goroutines: int(slices.Max(values(func(s sample) float64 { return float64(s.goroutines) }))),
		p50:        median(func(s sample) float64 { return s.p50 }),
		p99:        median(func(s sample) float64 { return s.p99 }),
		kept:       median(func(s sample) float64 { return s.kept }),
	}}
}

// noise returns a mark if the rounds cannot tell the two times apart, by benchstat's test.
func noise(a, b score) string {
	if c := benchmath.AssumeNothing.Compare(a.times, b.times); c.P > c.Alpha {
		return "≈"
	}
	return ""
}

// A result is a row with the scores of the contenders that ran it.
type result struct {
	row
	scores []score
}

// fastest returns the quickest of the contenders that r picks.
func (res result) fastest(r rival) (best score, ok bool) {
	for _, s := range res.scores {
		if r.picks(s.contender) && (!ok || s.time < best.time) {
			best, ok = s, true
		}
	}
	return best, ok
}
