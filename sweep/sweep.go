package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool"
)

// A sweep first warms up its sizes, which search.go chooses unless they are given, and lets the
// self-tuning pool settle (tuned.go). Only then does it measure: each pass gives every pool one
// round (trial.go), in shuffled order. The speed of a shared machine drifts by far more than the
// tolerance, and this way the drift falls on all of them alike. For the same reason no size
// joins late.
//
// The rounds give an estimate of the knee with its bounds (knee.go). Holds put that to the test
// (hold.go, sustain.go), and answer.go words the outcome.

// A round of no stated length lasts for roundSpan lone tasks in a row, within these bounds. Tasks
// take longer at a size beyond the knee, and its rounds are stretched to leastSpan of those.
const (
	roundSpan = 40
	leastSpan = 10
	minRound  = 200 * time.Millisecond
	maxRound  = 3 * time.Second
)

// How long a target at which nothing succeeds has to come back. A quota by the minute needs the
// longer time.
const (
	patience          = 3 * time.Second
	throttledPatience = 70 * time.Second
)

type sweeper struct {
	config
	task   func(context.Context) error
	values context.Context // the caller's, and never ends
	random *rand.Rand

	lone       time.Duration // that a task takes by itself
	stretch    bool          // the length of a round was not stated
	started    atomic.Int64  // tasks
	countsRows atomic.Bool

	result Result
}

// Run sweeps task, which is called from many goroutines at once. Its context has the values of
// ctx, and ends with ctx or the timeout. Only tasks that return nil count as throughput; a panic
// is a failure too. Mark a refusal by a quota or a cap with [workpool.Throttled].
//
// If an option is bad or the task cannot succeed at all, Run returns only an error. If ctx ends
// or the task stops working part way, it returns what was measured too. A finished sweep has a
// nil error even if it found no answer: see [Answer.Kind].
func Run(ctx context.Context, task func(context.Context) error, opts ...Option) (*Result, error) {
	if task == nil {
		return nil, errors.New("sweep: the task is nil")
	}
	c, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	started := time.Now()
	s := &sweeper{
		config: c, task: task, values: context.WithoutCancel(ctx),
		random: rand.New(rand.NewPCG(uint64(started.UnixNano()), 0)), // so virtual time repeats
	}
	if err := s.timeTask(ctx); err != nil {
		return nil, fmt.Errorf("the first task failed: %w", err)
	}

	s.result = Result{
		Format:  format,
		Version: version,
		Started: started.UTC().Truncate(time.Second),
		Machine: Machine{
			OS: runtime.GOOS, Arch: runtime.GOARCH, Go: runtime.Version(),
			Cores: runtime.NumCPU(), GOMAXPROCS: runtime.GOMAXPROCS(0),
		},
		Target: describe(task),
		Plan: Plan{
			Rounds: s.rounds, Tasks: s.tasks, RoundSeconds: s.roundTime.Seconds(),
			Queue: s.queue, Rate: s.rate, P99Goal: milliseconds(s.goal),
		},
		Sizes: []Size{},
	}
	if err = s.measureAll(ctx); err == nil {
		s.result.Answer, err = s.conclude(ctx)
	}
	s.result.CountsRows = s.countsRows.Load()
	if err != nil {
		s.result.Incomplete = true
		s.result.Answer = noAnswer(Incomplete, "the sweep was cut short")
	}
	return &s.result, err
}

func describe(task func(context.Context) error) Target {
	return Target{Name: "Go function", Task: runtime.FuncForPC(reflect.ValueOf(task).Pointer()).Name()}
}

// timeTask finds out how long a task takes, and so how long a round should be.
func (s *sweeper) timeTask(ctx context.Context) (err error) {
	if s.tasks > 0 || s.roundTime > 0 {
		s.lone, err = s.try(ctx, fewTries)
		return err
	}
	s.lone, err = s.try(ctx, 4*fewTries)
	s.stretch = s.rate == 0
	s.roundTime = min(max(roundSpan*s.lone, minRound), maxRound).Round(10 * time.Millisecond)
	s.roundTime = max(s.roundTime, s.arrival(roundSpan))
	return err
}

// roundLoad returns the load of one round at a size.
func (s *sweeper) roundLoad(workers int) load {
	l := load{s.tasks, s.roundTime}
	if sizes, _ := healthy(s.result.Sizes); s.stretch && len(sizes) > 0 {
		latency := float64(workers) / fastest(sizes).Throughput // at least, by Little's law
		l.time = max(l.time, min(seconds(leastSpan*latency), maxRound))
	}
	return l
}

const fewTries = 5

// try runs up to n tasks one after another, for about a second at most. It returns their mean
// latency, or the first error if none of the first few succeeded.
func (s *sweeper) try(ctx context.Context, n int) (time.Duration, error) {
	// A future turns a panic or a Goexit into an error, which may come before the wait for it.
	pool, err := workpool.New(1, workpool.WithErrorHandler(func(error) {}))
	if err != nil {
		return 0, err
	}
	defer pool.Close()

	var successes []float64
	var firstErr error
	for tries, start := 0, time.Now(); tries < n && time.Since(start) < time.Second; tries++ {
		if tries == fewTries && len(successes) == 0 {
			break
		}
		o, err := workpool.Go(ctx, pool, func(ctx context.Context) (outcome, error) {
			o := s.attempt(ctx)
			return o, o.err
		}).Wait(context.WithoutCancel(ctx))
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if err == nil {
			successes = append(successes, o.took.Seconds())
		} else if firstErr == nil {
			firstErr = err
		}
	}
	if len(successes) == 0 {
		return 0, firstErr
	}
	return seconds(mean(withoutFirst(successes))), nil
}

// withoutFirst drops the measurement that paid for opening connections, if there are others.
func withoutFirst[T any](measurements []T) []T {
	return measurements[min(1, len(measurements)-1):]
}

// A contestant is a pool that runs rounds.
type contestant func(ctx context.Context, round int) error

func (s *sweeper) measureAll(ctx context.Context) error {
	if err := s.chooseSizes(ctx); err != nil {
		return err
	}
	sizes := s.result.Sizes
	if s.workers == nil { // a search does not go on loading the target where it fails
		sizes, _ = healthy(sizes)
	}
	var contestants []contestant
	for _, size := range sizes {
		contestants = append(contestants, s.fixed(s.result.size(size.Workers)))
	}
	if s.tuneTime > 0 {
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

	for round := range s.rounds {
		for _, i := range s.random.Perm(len(contestants)) {
			if err := contestants[i](ctx, round+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sweeper) fixed(size *Size) contestant {
	seen, load := new(tally), s.roundLoad(size.Workers)
	return func(ctx context.Context, round int) error {
		return s.measure(ctx, &size.Figures, &trial{step: Progress{Phase: Measuring, Round: round, Workers: size.Workers}, load: load, also: seen})
	}
}

// measure runs t as the next of a pool's rounds. Its second tally has all of them.
func (s *sweeper) measure(ctx context.Context, figures *Figures, t *trial) error {
	round, err := s.play(ctx, t)
	if err != nil {
		return err
	}
	figures.Rounds = append(figures.Rounds, round)
	figures.summarize(figures.Rounds)
	_, figures.Latency = t.also.read()
	return nil
}

// warmUp runs a round that does not count, and adds the size if it is new.
func (s *sweeper) warmUp(ctx context.Context, workers int) error {
	t := &trial{step: Progress{Phase: WarmingUp, Workers: workers}, load: s.roundLoad(workers)}
	if s.tasks > 0 {
		t.load.tasks = max(s.tasks, 4*workers) // enough to make every worker open its connection
	}
	round, err := s.play(ctx, t)
	if err != nil {
		return err
	}
	size := s.result.size(workers)
	size.WarmUps = append(size.WarmUps, round)
	size.summarize(withoutFirst(size.WarmUps))
	_, size.Latency = t.tally.read()
	return nil
}

// play runs a round. If nothing succeeds, it finds out whether the size is to blame or the
// target has gone.
func (s *sweeper) play(ctx context.Context, t *trial) (Round, error) {
	t.sweeper = s
	round, err := t.run(ctx)
	switch {
	case err != nil || round.Succeeded > 0:
		return round, err
	case round.Failed == 0: // the time was up before any task had started
		t.load.time *= 2
		return s.play(ctx, t)
	}
	return round, s.awaitTarget(ctx)
}

// awaitTarget returns when a task succeeds, or patience runs out.
func (s *sweeper) awaitTarget(ctx context.Context) error {
	start := time.Now()
	for pause := sampleInterval; ; pause = min(2*pause, 5*time.Second) {
		_, err := s.try(ctx, fewTries)
		if err == nil {
			return nil
		}
		limit := patience
		after, throttled := workpool.IsThrottled(err)
		if throttled {
			limit = throttledPatience
		}
		wait := max(pause, after)
		if wait > limit-time.Since(start) {
			return fmt.Errorf("the target stopped working: %w", err)
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// size returns a size of the result, which it adds if it is new.
func (r *Result) size(workers int) *Size {
	i, found := slices.BinarySearchFunc(r.Sizes, workers, func(size Size, n int) int { return cmp.Compare(size.Workers, n) })
	if !found {
		r.Sizes = slices.Insert(r.Sizes, i, Size{Workers: workers, WarmUps: []Round{}, Figures: Figures{Rounds: []Round{}}})
	}
	return &r.Sizes[i]
}
