// Package sweep measures a task's throughput at several worker counts.
//
// A sweep first warms up its sizes, which search.go chooses unless they are given,
// and lets the self-tuning pool settle (tuned.go). Only then does it measure: each
// pass gives every pool one round (trial.go), in shuffled order. The speed of a
// shared machine drifts by far more than the tolerance, and this way the drift falls
// on all of them alike. For the same reason no size joins late.
package sweep

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/workpool/workpool/cmd/workpool/internal/result"
)

// A round of no stated length lasts for roundSpan tasks in a row, within these
// bounds. Its ragged end, when some workers have nothing left, then costs it about
// half of the tolerance at most.
const (
	roundSpan = 40
	minRound  = 200 * time.Millisecond
	maxRound  = 3 * time.Second
)

// A Task is the work to be measured. It is called from many goroutines, with n
// counting up from 0 through the whole sweep.
type Task func(ctx context.Context, n int) error

// Config says how to sweep.
type Config struct {
	Workers    []int // rising; nil to search for the knee
	MaxWorkers int   // for the search and the self-tuning pool
	Rounds     int

	// A round is Tasks tasks, or lasts RoundTime. If both are 0, the time is
	// chosen from the task's latency.
	Tasks     int
	RoundTime time.Duration

	Queue    int
	Rate     float64       // arrivals a second; 0 for a burst
	Timeout  time.Duration // of a task
	TuneTime time.Duration // 0 to leave out the self-tuning pool

	Observer Observer
	Log      *slog.Logger // gets a record for each task; may be nil
}

// An Observer follows a sweep. It is called from one goroutine.
type Observer interface {
	// Running is called several times a second with the round so far.
	Running(Step, result.Round)
	Finished(Step, result.Round)
}

// A Step identifies a round.
type Step struct {
	Phase   Phase
	Round   int // from 1, when Measuring
	Workers int // or the ceiling
	Tuned   bool
}

// A Phase is the purpose of a round.
type Phase string

// The phases of a sweep.
const (
	WarmingUp Phase = "warm-up"
	Measuring Phase = "round"
)

type sweeper struct {
	Config
	task Task
	next int // the number of the next task

	result result.Result
}

// Run sweeps task. If the task cannot succeed at all, Run returns only an error. If
// ctx ends or the task stops working part way, it returns what was measured too.
func Run(ctx context.Context, config Config, task Task) (*result.Result, error) {
	s := &sweeper{Config: config, task: task}
	started := time.Now()
	latency, err := s.try(ctx)
	if err != nil {
		return nil, fmt.Errorf("the first task failed: %w", err)
	}
	if s.Tasks == 0 && s.RoundTime == 0 {
		s.RoundTime = min(max(roundSpan*latency, minRound), maxRound).Round(10 * time.Millisecond)
		if s.Rate > 0 {
			s.RoundTime = max(s.RoundTime, s.arrival(roundSpan))
		}
	}

	s.result = result.Result{
		Format:  result.Format,
		Version: result.Version,
		Started: started.UTC().Truncate(time.Second),
		Machine: result.Machine{
			OS: runtime.GOOS, Arch: runtime.GOARCH, Go: runtime.Version(),
			Cores: runtime.NumCPU(), GOMAXPROCS: runtime.GOMAXPROCS(0),
		},
		Plan:  result.Plan{Rounds: s.Rounds, Tasks: s.Tasks, RoundSeconds: s.RoundTime.Seconds(), Queue: s.Queue, Rate: s.Rate},
		Sizes: []result.Size{},
	}
	err = s.run(ctx)
	s.result.Incomplete = err != nil
	s.result.Answer = s.result.Conclude()
	return &s.result, err
}

// try runs a few tasks one after another, for about a second at most. It returns
// the latency of the quickest success, or the first error if there was none.
func (s *sweeper) try(ctx context.Context) (time.Duration, error) {
	var successes []time.Duration
	var firstErr error
	for tries, start := 0, time.Now(); tries < 5 && time.Since(start) < time.Second; tries++ {
		took, err := s.attempt(ctx, s.next)
		s.next++
		if err == nil {
			successes = append(successes, took)
		}
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		firstErr = cmp.Or(firstErr, err)
	}
	if len(successes) == 0 {
		return 0, firstErr
	}
	return slices.Min(successes), nil
}

// attempt runs the nth task under the timeout.
func (s *sweeper) attempt(ctx context.Context, n int) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	start := time.Now()
	err := s.task(ctx, n)
	took := time.Since(start)
	if took >= s.Timeout {
		err = fmt.Errorf("no result within the --timeout of %v", s.Timeout)
	}
	return took, err
}

// A contestant is a pool that runs rounds.
type contestant func(ctx context.Context, round int) error

func (s *sweeper) run(ctx context.Context) error {
	if err := s.chooseSizes(ctx); err != nil {
		return err
	}
	sizes := s.result.Sizes
	if s.Workers == nil { // a search does not go on loading the target where it fails
		sizes, _ = result.Split(sizes)
	}
	var contestants []contestant
	for _, size := range sizes {
		contestants = append(contestants, s.fixed(&s.result.Sizes[s.index(size.Workers)]))
	}
	if s.TuneTime > 0 {
		tuner, err := s.newTuner()
		if err != nil {
			return err
		}
		defer tuner.pool.Close()
		if err := tuner.settle(ctx); err != nil {
			return err
		}
		contestants = append(contestants, tuner.measure)
	}

	for round := range s.Rounds {
		for _, measure := range shuffled(contestants) {
			if err := measure(ctx, round+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func shuffled[T any](items []T) []T {
	items = slices.Clone(items)
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func (s *sweeper) fixed(size *result.Size) contestant {
	seen := newLatencies()
	return func(ctx context.Context, round int) error {
		return s.measure(ctx, &size.Figures, trial{step: Step{Phase: Measuring, Round: round, Workers: size.Workers}, latencies: seen})
	}
}

// measure runs t as the next of a pool's rounds.
func (s *sweeper) measure(ctx context.Context, figures *result.Figures, t trial) error {
	t.load = load{s.Tasks, s.RoundTime}
	round, err := s.play(ctx, t)
	if err != nil {
		return err
	}
	figures.Rounds = append(figures.Rounds, round)
	figures.Summarize(figures.Rounds)
	figures.Latency = t.latencies.summary()
	return nil
}

// warmUp runs a round that does not count, and adds the size if it is new.
func (s *sweeper) warmUp(ctx context.Context, workers int) error {
	t := trial{step: Step{Phase: WarmingUp, Workers: workers}, load: load{time: s.RoundTime}, latencies: newLatencies()}
	if s.Tasks > 0 {
		t.load.tasks = max(s.Tasks, 4*workers) // enough to make every worker open its connection
	}
	round, err := s.play(ctx, t)
	if err != nil {
		return err
	}
	i := s.index(workers)
	if i == len(s.result.Sizes) || s.result.Sizes[i].Workers != workers {
		s.result.Sizes = slices.Insert(s.result.Sizes, i, result.Size{Workers: workers})
	}
	size := &s.result.Sizes[i]
	size.WarmUps, size.Rounds = append(size.WarmUps, round), []result.Round{}
	// The first paid for opening connections, so any others are a better guide.
	size.Summarize(size.WarmUps[min(1, len(size.WarmUps)-1):])
	size.Latency = t.latencies.summary()
	return nil
}

// play runs a round. If nothing succeeds, it finds out whether the size is to blame
// or the target has gone.
func (s *sweeper) play(ctx context.Context, t trial) (result.Round, error) {
	t.sweeper = s
	round, err := t.run(ctx)
	switch {
	case err != nil || round.Succeeded > 0:
		return round, err
	case round.Failed == 0: // the time was up before any task had started
		t.load.time *= 2
		return s.play(ctx, t)
	}
	if _, err := s.try(ctx); err != nil {
		return round, fmt.Errorf("the target stopped working: %w", err)
	}
	return round, nil
}

// index returns where a size is, or belongs, in the result.
func (s *sweeper) index(workers int) int {
	i, _ := slices.BinarySearchFunc(s.result.Sizes, workers, func(size result.Size, n int) int {
		return cmp.Compare(size.Workers, n)
	})
	return i
}
