package sweep

import (
	"context"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cmd/workpool/internal/result"
)

// maxPathSamples bounds the path of a long cold start.
const maxPathSamples = 200

// A tuner is the self-tuning pool. It keeps what it has learnt from round to round.
type tuner struct {
	*sweeper
	pool      *workpool.Of[job]
	tuned     *result.Tuned
	latencies *latencies
}

func (s *sweeper) newTuner() (*tuner, error) {
	tuned := &result.Tuned{Ceiling: s.MaxWorkers, Path: []result.Sample{}, Limits: []int{}}
	tuned.Rounds = []result.Round{}
	if end := s.result.ClimbEnd; end == result.AtErrors || end == result.AtLatency {
		// The target is known to suffer there, so it is spared anything worse.
		tuned.Ceiling = s.result.Sizes[len(s.result.Sizes)-1].Workers
	}
	s.result.Tuned = tuned
	pool, err := newPool(tuned.Ceiling, workpool.WithAutoTune(), workpool.WithQueue(s.Queue))
	return &tuner{s, pool, tuned, newLatencies()}, err
}

// settle runs the pool from a cold start under continuous load, and notes its path.
func (t *tuner) settle(ctx context.Context) (err error) {
	// Ticks that come late are followed too closely to give a throughput.
	least := max(sampleInterval/2, t.TuneTime/maxPathSamples).Seconds()
	var last result.Round
	t.tuned.ColdStart, err = t.play(ctx, trial{
		step:      Step{Phase: WarmingUp, Workers: t.tuned.Ceiling, Tuned: true},
		load:      load{time: t.TuneTime},
		latencies: newLatencies(),
		parent:    t.pool,
		sample: func(now result.Round) {
			if span := now.Seconds - last.Seconds; span >= least {
				t.tuned.Path = append(t.tuned.Path, result.Sample{
					Seconds:    now.Seconds,
					Limit:      t.pool.Stats().Limit,
					Throughput: float64(now.Succeeded-last.Succeeded) / span,
				})
				last = now
			}
		},
	})
	return err
}

func (t *tuner) measure(ctx context.Context, round int) error {
	step := Step{Phase: Measuring, Round: round, Workers: t.tuned.Ceiling, Tuned: true}
	if err := t.sweeper.measure(ctx, &t.tuned.Figures, trial{step: step, latencies: t.latencies, parent: t.pool}); err != nil {
		return err
	}
	t.tuned.Limits = append(t.tuned.Limits, t.pool.Stats().Limit)
	return nil
}
