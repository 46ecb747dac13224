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

// A trial is one round, on a pool of its own. The pool's tasks are numbers from 0.
type trial struct {
	*sweeper
	step      Step
	load      load
	latencies *latencies

	// For the self-tuning pool. The last sample is taken as the load ends.
	options  []workpool.Option
	interval time.Duration
	sample   func(elapsed time.Duration, stats workpool.Stats)

	pool       *workpool.Of[int]
	start      time.Time
	firstError string
	failOnce   sync.Once
}

// run returns what the round measured, even if ctx cuts it short.
func (t *trial) run(ctx context.Context) (result.Round, error) {
	options := append(t.options, workpool.WithQueue(t.Queue), workpool.WithErrorHandler(t.fail))
	pool, err := workpool.NewWorkers(t.step.Workers, func(id int) (workpool.Worker[int], error) {
		return worker{t, id}, nil
	}, options...)
	if err != nil {
		return result.Round{}, err
	}
	t.pool, t.start = pool, time.Now()

	fed := make(chan struct{})
	go func() {
		defer close(fed)
		t.feed(ctx)
	}()
	t.watch(fed)

	// Let the running tasks end, and drop the queue of a round whose time is up. Pause
	// fails only if ctx ends, and then Stop cancels the running tasks too.
	_, _ = pool.Pause(ctx)
	round := t.soFar(pool.Stats())
	pool.Stop()
	closeErr := pool.Close()
	t.next += int(pool.Stats().Completed)
	if err := cmp.Or(ctx.Err(), closeErr); err != nil {
		return round, err
	}
	round.FirstError = t.firstError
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
	chunk := make([]int, 0, 256)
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
			chunk = append(chunk, n)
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
	ticker := time.NewTicker(cmp.Or(t.interval, sampleInterval))
	defer ticker.Stop()
	for over := false; !over; {
		select {
		case <-ticker.C:
		case <-done:
			over = true
		}
		stats := t.pool.Stats()
		if t.sample != nil {
			t.sample(time.Since(t.start), stats)
		}
		if !over {
			t.Observer.Running(t.step, t.soFar(stats))
		}
	}
}

func (t *trial) soFar(stats workpool.Stats) result.Round {
	return result.Round{
		Seconds: time.Since(t.start).Seconds(),
		Counts: result.Counts{
			Succeeded:   successes(stats),
			Failed:      int(stats.Failed + stats.Panicked),
			PeakRunning: stats.PeakRunning,
			PeakQueued:  stats.PeakQueued,
		},
	}
}

func successes(stats workpool.Stats) int {
	return int(stats.Completed - stats.Failed - stats.Panicked)
}

func (t *trial) fail(err error) {
	t.failOnce.Do(func() { t.firstError = err.Error() })
}

type worker struct {
	*trial
	id int
}

// Do returns the task's error to the pool, so that the pool does not count a
// failure as work done when it tunes itself.
func (w worker) Do(ctx context.Context, n int) error {
	started := time.Since(w.start)
	took, err := w.attempt(ctx, w.next+n)
	if err == nil {
		var waited time.Duration
		if w.Rate > 0 {
			waited = started - w.arrival(n)
		}
		w.latencies.record(took, waited)
	}
	if w.Log != nil {
		w.log(ctx, w.next+n, started, took, err)
	}
	return err
}

func (w worker) log(ctx context.Context, n int, started, took time.Duration, err error) {
	level, failure := slog.LevelInfo, slog.Attr{}
	if err != nil {
		level, failure = slog.LevelError, slog.String("error", err.Error())
	}
	w.Log.LogAttrs(ctx, level, "task",
		slog.String("phase", string(w.step.Phase)),
		slog.Int("workers", w.step.Workers),
		slog.Int("round", w.step.Round),
		slog.Int("worker", w.id),
		slog.Int("task", n),
		slog.Float64("start_ms", milliseconds(started)),
		slog.Float64("latency_ms", milliseconds(took)),
		failure)
}
