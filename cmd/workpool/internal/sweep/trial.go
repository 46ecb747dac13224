package sweep

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cmd/workpool/internal/result"
)

const sampleInterval = 100 * time.Millisecond

// A load is a round's work: a number of tasks, or as many as start in a time.
type load struct {
	tasks int
	time  time.Duration
}

// A trial is one round.
type trial struct {
	*sweeper
	step      Step
	load      load
	latencies *latencies

	// For the self-tuning pool, which outlives its rounds.
	parent *workpool.Of[job]
	sample func(soFar result.Round) // may be nil

	pool  *workpool.Of[job]
	start time.Time
}

// A job is the nth task of a trial.
type job struct {
	*trial
	n int
}

func newPool(limit int, options ...workpool.Option) (*workpool.Of[job], error) {
	return workpool.NewWorkers(limit, func(id int) (workpool.Worker[job], error) { return worker(id), nil }, options...)
}

// run returns what the round measured, even if ctx cuts it short.
func (t *trial) run(ctx context.Context) (round result.Round, err error) {
	var firstError string
	var once sync.Once
	onError := workpool.WithErrorHandler(func(err error) { once.Do(func() { firstError = err.Error() }) })
	if t.parent != nil {
		// A child has its own counts, and its queue can be dropped.
		t.pool, err = t.parent.Child(t.step.Workers, onError)
	} else {
		t.pool, err = newPool(t.step.Workers, workpool.WithQueue(t.Queue), onError)
	}
	if err != nil {
		return round, err
	}
	t.start = time.Now()

	fed := make(chan struct{})
	go func() {
		defer close(fed)
		t.feed(ctx)
	}()
	t.watch(fed)

	// Let the running tasks end, and drop the queue of a round whose time is up. Pause
	// fails only if ctx ends, and then Stop cancels the running tasks too.
	_, _ = t.pool.Pause(ctx)
	round = t.soFar()
	t.pool.Stop()
	err = t.pool.Close()
	t.next += int(t.pool.Stats().Completed)
	if round.Failed > 0 {
		round.FirstError = firstError
	}
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return round, err
	}
	t.Observer.Finished(t.step, round)
	return round, nil
}

// feed submits the load. It returns when a batch has ended, or the time is up.
func (t *trial) feed(ctx context.Context) {
	total := t.load.tasks
	if total == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.load.time)
		defer cancel()
		total = math.MaxInt
	}
	chunk := make([]job, 0, 256)
	for n := 0; n < total; {
		if t.Rate > 0 {
			select {
			case <-time.After(t.arrival(n) - time.Since(t.start)):
			case <-ctx.Done():
				return
			}
		}
		elapsed := time.Since(t.start)
		for chunk = chunk[:0]; len(chunk) < cap(chunk) && n < total && t.arrival(n) <= elapsed; n++ {
			chunk = append(chunk, job{t, n})
		}
		if _, err := t.pool.SubmitAll(ctx, chunk); err != nil {
			return
		}
	}
	_ = t.pool.Wait(ctx) // run reports the end of ctx
}

// arrival returns when the nth task of a round is due.
func (c *Config) arrival(n int) time.Duration {
	if c.Rate == 0 {
		return 0
	}
	return time.Duration(float64(n+1) / c.Rate * float64(time.Second))
}

// watch reports on the round until done is closed.
func (t *trial) watch(done <-chan struct{}) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		round := t.soFar()
		t.Observer.Running(t.step, round)
		if t.sample != nil {
			t.sample(round)
		}
	}
}

func (t *trial) soFar() result.Round {
	stats := t.pool.Stats()
	failed := stats.Failed + stats.Panicked
	return result.Round{
		Seconds: time.Since(t.start).Seconds(),
		Counts: result.Counts{
			Succeeded:   int(stats.Completed - failed),
			Failed:      int(failed),
			PeakRunning: stats.PeakRunning,
			PeakQueued:  stats.PeakQueued,
		},
	}
}

// A worker is its id.
type worker int

// Do returns the task's error to the pool, so that the pool does not count a
// failure as work done when it tunes itself.
func (w worker) Do(ctx context.Context, j job) error {
	started := time.Since(j.start)
	took, err := j.attempt(ctx, j.next+j.n)
	if err == nil {
		var waited time.Duration
		if j.Rate > 0 {
			waited = started - j.arrival(j.n)
		}
		j.latencies.record(took, waited)
	}
	if j.Log != nil {
		w.log(ctx, j, started, took, err)
	}
	return err
}

func (w worker) log(ctx context.Context, j job, started, took time.Duration, err error) {
	level, failure := slog.LevelInfo, slog.Attr{}
	if err != nil {
		level, failure = slog.LevelError, slog.String("error", err.Error())
	}
	j.Log.LogAttrs(ctx, level, "task",
		slog.String("phase", string(j.step.Phase)),
		slog.Int("round", j.step.Round),
		slog.Int("workers", j.step.Workers),
		slog.Bool("tuned", j.step.Tuned),
		slog.Int("worker", int(w)),
		slog.Int("task", j.next+j.n),
		slog.Float64("start_ms", milliseconds(started)),
		slog.Float64("latency_ms", milliseconds(took)),
		failure)
}
