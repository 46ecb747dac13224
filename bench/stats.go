package main

import "slices"

// quantile returns the value below which the share q of xs lies, interpolating
// between neighbours. xs must not be empty.
func quantile(xs []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(xs))
	pos := q * float64(len(sorted)-1)
	i := int(pos)
	if i == len(sorted)-1 {
		return sorted[i]
	}
	return sorted[i] + (pos-float64(i))*(sorted[i+1]-sorted[i])
}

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

	// spread is the interquartile range of the time. The whole range would
	// let one disturbed round make any two contenders look level.
	spread   float64
	min, max float64
}

func summarize(c contender, tasks int, samples []sample) score {
	at := func(q float64, field func(sample) float64) float64 {
		xs := make([]float64, len(samples))
		for i, s := range samples {
			xs[i] = field(s)
		}
		return quantile(xs, q)
	}
	elapsed := func(s sample) float64 { return s.time }
	return score{
		contender: c,
		tasks:     tasks,
		sample: sample{
			time:       at(0.5, elapsed),
			cpu:        at(0.5, func(s sample) float64 { return s.cpu }),
			allocs:     at(0.5, func(s sample) float64 { return s.allocs }),
			bytes:      at(0.5, func(s sample) float64 { return s.bytes }),
			goroutines: int(at(1, func(s sample) float64 { return float64(s.goroutines) })),
			p50:        at(0.5, func(s sample) float64 { return s.p50 }),
			p99:        at(0.5, func(s sample) float64 { return s.p99 }),
			kept:       at(0.5, func(s sample) float64 { return s.kept }),
		},
		spread: at(0.75, elapsed) - at(0.25, elapsed),
		min:    at(0, elapsed),
		max:    at(1, elapsed),
	}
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
