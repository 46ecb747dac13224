package sweep

import (
	"context"
	"math"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cmd/workpool/internal/result"
)

// pathSamples is about how many points the self-tuning pool's path has.
const pathSamples = 80

// runTuned runs the self-tuning pool from a cold start, under continuous load.
func (s *sweeper) runTuned(ctx context.Context) error {
	tuned := &result.Tuned{Ceiling: s.MaxWorkers, Path: []result.Sample{}}
	if end := s.result.ClimbEnd; end == result.AtErrors || end == result.AtLatency {
		// The target is known to suffer there, so it is spared anything worse.
		tuned.Ceiling = s.result.Sizes[len(s.result.Sizes)-1].Workers
	}
	s.result.Tuned = tuned

	interval := max(s.TuneTime/pathSamples, time.Millisecond)
	seen := newLatencies()
	var last time.Duration
	var lastSuccesses, firstHalf int
	t := &trial{
		sweeper:   s,
		step:      Step{Tuning, tuned.Ceiling, 0},
		load:      load{time: s.TuneTime},
		latencies: seen,
		options:   []workpool.Option{workpool.WithAutoTune()},
		interval:  interval,
		sample: func(elapsed time.Duration, stats workpool.Stats) {
			if elapsed-last < interval/2 {
				return // too short a time to give a throughput
			}
			tuned.Path = append(tuned.Path, result.Sample{
				Seconds:    elapsed.Seconds(),
				Limit:      stats.Limit,
				Throughput: float64(successes(stats)-lastSuccesses) / (elapsed - last).Seconds(),
			})
			if last < s.TuneTime/2 {
				firstHalf = len(tuned.Path)
				seen.reset()
			}
			last, lastSuccesses = elapsed, successes(stats)
		},
	}

	var err error
	if tuned.Round, err = t.run(ctx); err == nil && firstHalf < len(tuned.Path) {
		tuned.Settled = settle(tuned.Path[firstHalf-1].Seconds, tuned.Path[firstHalf:])
		tuned.Settled.Latency = seen.summary()
	}
	return err
}

// settle averages the samples that follow a moment, each by the time that it covers.
func settle(from float64, path []result.Sample) *result.Settled {
	s := &result.Settled{FromSeconds: from, ToSeconds: path[len(path)-1].Seconds, MinLimit: math.MaxInt}
	for _, sample := range path {
		weight := (sample.Seconds - from) / (s.ToSeconds - s.FromSeconds)
		s.Throughput += weight * sample.Throughput
		s.MeanLimit += weight * float64(sample.Limit)
		s.MinLimit, s.MaxLimit = min(s.MinLimit, sample.Limit), max(s.MaxLimit, sample.Limit)
		from = sample.Seconds
	}
	return s
}
