package sweep

import (
	"context"

	"github.com/workpool/workpool"
)

// maxPathSamples bounds the path of a long cold start.
const maxPathSamples = 200

// A tuner is the self-tuning pool. It keeps what it has learnt from round to round.
type tuner struct {
	*sweeper
	pool  *workpool.Of[job]
	tuned *Tuned
	seen  tally
}

func (s *sweeper) newTuner() (*tuner, error) {
	tuned := &Tuned{Ceiling: s.maxWorkers, Path: []Sample{}, Limits: []int{}}
	tuned.Rounds = []Round{}
	if end := s.result.ClimbEnd; end == AtErrors || end == AtLatency || end == AtGoal {
		// The target is known to suffer there, so it is spared anything worse.
		tuned.Ceiling = last(s.result.Sizes).Workers
	}
	s.result.Tuned = tuned
	pool, err := newPool(tuned.Ceiling, workpool.WithAutoTune(), workpool.WithQueue(s.queue))
	return &tuner{sweeper: s, pool: pool, tuned: tuned}, err
}

// settle runs the pool from a cold start under continuous load, and notes its path.
func (t *tuner) settle(ctx context.Context) (err error) {
	// Ticks that come late are followed too closely to give a throughput.
	least := max(sampleInterval/2, t.tuneTime/maxPathSamples).Seconds()
	var before Round
	t.tuned.ColdStart, err = t.play(ctx, &trial{
		step:   Progress{Phase: WarmingUp, Workers: t.tuned.Ceiling, Tuned: true},
		load:   load{time: t.tuneTime},
		parent: t.pool,
		sample: func(now Round) bool {
			if span := now.Seconds - before.Seconds; span >= least {
				t.tuned.Path = append(t.tuned.Path, Sample{
					Seconds:    now.Seconds,
					Limit:      t.pool.Stats().Limit,
					Throughput: float64(now.Succeeded-before.Succeeded) / span,
				})
				before = now
			}
			return true
		},
	})
	return err
}

func (t *tuner) measure(ctx context.Context, round int) error {
	step := Progress{Phase: Measuring, Round: round, Workers: t.tuned.Ceiling, Tuned: true}
	if err := t.sweeper.measure(ctx, &t.tuned.Figures, &trial{step: step, load: t.roundLoad(t.pool.Stats().Limit), also: &t.seen, parent: t.pool}); err != nil {
		return err
	}
	t.tuned.Limits = append(t.tuned.Limits, t.pool.Stats().Limit)
	return nil
}
