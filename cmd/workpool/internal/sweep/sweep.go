// Package sweep measures a task's throughput at several worker counts.
//
// Sizes join the sweep with a warm-up. Pass p then brings every size up to p
// rounds, in shuffled order, so that a drift in the target's speed falls on all of
// them alike. Between passes search.go may add a size, which catches up in the
// next. The self-tuning pool runs last, in tuned.go.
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
	Workers int // the ceiling, when Tuning
	Round   int // from 1, when Measuring
}

// A Phase is the purpose of a round.
type Phase string

// The phases of a sweep.
const (
	WarmingUp Phase = "warm-up"
	Measuring Phase = "round"
	Tuning    Phase = "self-tuning"
)

type sweeper struct {
	Config
	task Task
	next int // the number of the next task

	result    result.Result
	latencies map[int]*latencies // of the rounds, by size
	refined   int                // sizes added near the knee
}

// Run sweeps task. If the task cannot succeed at all, Run returns only an error. If
// ctx ends or the task stops working part way, it returns what was measured too.
func Run(ctx context.Context, config Config, task Task) (*result.Result, error) {
	s := &sweeper{Config: config, task: task, latencies: map[int]*latencies{}}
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
	if err = s.runSizes(ctx); err == nil && s.TuneTime > 0 {
		err = s.runTuned(ctx)
	}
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

func (s *sweeper) runSizes(ctx context.Context) error {
	for _, workers := range s.Workers {
		if err := s.warmUp(ctx, workers); err != nil {
			return err
		}
	}
	for pass := 1; ; pass++ {
		if s.Workers == nil {
			if err := s.search(ctx); err != nil {
				return err
			}
		}
		due := s.due(min(pass, s.Rounds))
		if len(due) == 0 && pass > s.Rounds {
			return nil
		}
		rand.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
		for _, workers := range due {
			if err := s.measure(ctx, workers); err != nil {
				return err
			}
		}
	}
}

// due lists each size once for each round that it is short of rounds. A search
// does not go on loading the target at a size where tasks fail.
func (s *sweeper) due(rounds int) []int {
	sizes := s.result.Sizes
	if s.Workers == nil {
		sizes, _ = result.Split(sizes)
	}
	var due []int
	for _, size := range sizes {
		for range rounds - len(size.Rounds) {
			due = append(due, size.Workers)
		}
	}
	return due
}

// warmUp adds a size to the sweep.
func (s *sweeper) warmUp(ctx context.Context, workers int) error {
	load := load{s.Tasks, s.RoundTime}
	if load.tasks > 0 {
		// Enough to make every worker open its connection.
		load.tasks = max(load.tasks, 4*workers)
	}
	seen := newLatencies()
	round, err := s.runFixed(ctx, Step{WarmingUp, workers, 0}, load, seen)
	if err != nil {
		return err
	}
	size := result.Size{Workers: workers, WarmUp: round, Rounds: []result.Round{}, Latency: seen.summary()}
	size.Summarize()
	s.result.Sizes = slices.Insert(s.result.Sizes, s.index(workers), size)
	s.latencies[workers] = newLatencies()
	return nil
}

// measure runs a size's next round.
func (s *sweeper) measure(ctx context.Context, workers int) error {
	size := &s.result.Sizes[s.index(workers)]
	step := Step{Measuring, workers, len(size.Rounds) + 1}
	round, err := s.runFixed(ctx, step, load{s.Tasks, s.RoundTime}, s.latencies[workers])
	if err != nil {
		return err
	}
	size.Rounds = append(size.Rounds, round)
	size.Latency = s.latencies[workers].summary()
	size.Summarize()
	return nil
}

// runFixed runs a round at a fixed size. If nothing succeeds, it finds out whether
// the size is to blame or the target has gone.
func (s *sweeper) runFixed(ctx context.Context, step Step, load load, seen *latencies) (result.Round, error) {
	t := &trial{sweeper: s, step: step, load: load, latencies: seen}
	round, err := t.run(ctx)
	switch {
	case err != nil || round.Succeeded > 0:
		return round, err
	case round.Failed == 0: // the time was up before any task had started
		load.time *= 2
		return s.runFixed(ctx, step, load, seen)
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
