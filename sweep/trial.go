package sweep

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/workpool/workpool"
)

const sampleInterval = 100 * time.Millisecond

// A load is a trial's work: a number of tasks, or as many as start in a time.
type load struct {
	tasks int
	time  time.Duration
}

// A trial is one round or hold.
type trial struct {
	*sweeper
	step Progress
	load load

	// A crowd is a few tasks that start together, whatever the rate of arrivals. It reports no progress.
	crowd bool

	also   *tally                        // gets the tasks too; may be nil
	sample func(soFar Round) (goOn bool) // called at each sampleInterval; may be nil
	parent *workpool.Of[job]             // the self-tuning pool, which outlives its rounds

	tally  tally
	steady steadyPart
	pool   *workpool.Of[job]
	start  time.Time
}

// A job is the nth task of a trial.
type job struct {
	*trial
	n int
}

func newPool(limit int, options ...workpool.Option) (*workpool.Of[job], error) {
	return workpool.NewWorkers(limit, func(id int) (workpool.Worker[job], error) { return worker(id), nil }, options...)
}

// run returns what the trial measured, even if ctx cuts it short.
func (t *trial) run(ctx context.Context) (round Round, err error) {
	var firstError string
	var once sync.Once
	onError := workpool.WithErrorHandler(func(err error) { once.Do(func() { firstError = err.Error() }) })
	if t.parent != nil {
		// A child has its own counts, and its queue can be dropped.
		t.pool, err = t.parent.Child(t.step.Workers, onError)
	} else {
		t.pool, err = newPool(t.step.Workers, workpool.WithQueue(t.queue), onError)
	}
	if err != nil {
		return round, err
	}
	if t.rate == 0 && t.step.Phase != Holding {
		t.steady.skip, t.steady.deadline = cmp.Or(t.parent, t.pool).Stats().Limit, t.load.time
	}
	t.start = time.Now()

	feeding, stopFeeding := context.WithCancel(ctx)
	defer stopFeeding()
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		t.feed(feeding)
	}()
	t.watch(fed)
	stopFeeding()
	<-fed

	// Let the running tasks end, and drop the queue of a round whose time is up. Pause
	// fails only if ctx ends, and then Stop cancels the running tasks too.
	_, _ = t.pool.Pause(ctx)
	round = t.soFar()
	t.pool.Stop()
	err = t.pool.Close()
	if round.Failed > 0 {
		round.FirstError = firstError
	}
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return round, err
	}
	t.report(round, true)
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
		if t.rate > 0 && !t.crowd && sleep(ctx, t.arrival(n)-time.Since(t.start)) != nil {
			return
		}
		elapsed := time.Since(t.start)
		for chunk = chunk[:0]; len(chunk) < cap(chunk) && n < total && (t.crowd || t.arrival(n) <= elapsed); n++ {
			chunk = append(chunk, job{t, n})
		}
		if _, err := t.pool.SubmitAll(ctx, chunk); err != nil {
			return
		}
	}
	_ = t.pool.Wait(ctx) // run reports the end of ctx
}

// arrival returns when the nth task of a trial is due.
func (c *config) arrival(n int) time.Duration {
	if c.rate == 0 {
		return 0
	}
	return seconds(float64(n+1) / c.rate)
}

// watch reports on the trial until done is closed, or its sampler has seen enough.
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
		t.report(round, false)
		if t.sample != nil && !t.sample(round) {
			return
		}
	}
}

func (t *trial) report(soFar Round, done bool) {
	if t.crowd {
		return
	}
	p := t.step
	p.SoFar, p.Done = soFar, done
	t.progress(p)
}

func (t *trial) soFar() Round {
	counts, _ := t.tally.read()
	stats := t.pool.Stats()
	counts.PeakRunning, counts.PeakQueued = stats.PeakRunning, stats.PeakQueued
	return Round{Seconds: time.Since(t.start).Seconds(), Steady: t.steady.throughput(), Counts: counts}
}

// A worker is its id.
type worker int

var errAborted = errors.New("the task panicked or called Goexit")

// Do returns the task's error to the pool, so that the pool does not count a failure as work
// done when it tunes itself.
func (w worker) Do(ctx context.Context, j job) error {
	started := time.Since(j.start)
	o := outcome{number: -1, err: errAborted}
	defer func() {
		w.record(ctx, j, started, o)
		j.restIfRefused(ctx, o)
	}()
	o = j.attempt(valuesOf{ctx, j.values})
	return o.err
}

// restIfRefused makes a refusal last about as long as a success. A target refuses far faster than it serves, so one
// worker too many would otherwise send it more than all the others together.
func (j job) restIfRefused(ctx context.Context, o outcome) {
	if _, refused := workpool.IsThrottled(o.err); refused {
		_, spread := math.Modf(float64(o.number) * math.Phi) // so that workers do not come back together
		_ = sleep(ctx, seconds((0.5+spread)*j.lone.Seconds())-o.took)
	}
}

// valuesOf is a worker's context with the values of the sweep's.
type valuesOf struct {
	context.Context
	values context.Context
}

func (c valuesOf) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.values.Value(key)
}

func (w worker) record(ctx context.Context, j job, started time.Duration, o outcome) {
	if j.rate > 0 && !j.crowd {
		o.waited = started - j.arrival(j.n)
	}
	j.tally.record(o, j.goal)
	j.steady.record(started+o.took, o.err)
	if j.also != nil {
		j.also.record(o, j.goal)
	}
	if j.log == nil {
		return
	}
	level, failure := slog.LevelInfo, slog.Attr{}
	if o.err != nil {
		level, failure = slog.LevelError, slog.String("error", o.err.Error())
	}
	j.log.LogAttrs(ctx, level, "task",
		slog.String("phase", string(j.step.Phase)),
		slog.Int("round", j.step.Round),
		slog.Int("workers", j.step.Workers),
		slog.Bool("tuned", j.step.Tuned),
		slog.Int("worker", int(w)),
		slog.Int("task", o.number),
		slog.Float64("start_ms", milliseconds(started)),
		slog.Float64("latency_ms", milliseconds(o.took)),
		failure)
}
