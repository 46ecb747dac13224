package otel

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/workpool/workpool"
)

const (
	nameKey  = attribute.Key("workpool.name")
	stateKey = attribute.Key("workpool.task.state")
	errorKey = attribute.Key("error.type") // by convention, absent on success
)

type instruments struct {
	limit, workers, tasks, peak             metric.Int64Observable
	submitted, completed, rejected, dropped metric.Int64Observable
	waiting, retried, throttled             metric.Int64Observable
	cost, budget                            metric.Int64Observable
	firstDone, oldest, pace                 metric.Float64Observable
	wait, run                               durations
}

func newInstruments(b *builder) *instruments {
	return &instruments{
		limit:     b.upDownCounter("workpool.task.limit", "{task}", "The most tasks that may run at a time."),
		workers:   b.upDownCounter("workpool.worker.count", "{worker}", "Live workers, busy or idle."),
		tasks:     b.upDownCounter("workpool.task.count", "{task}", "Tasks that are running or queued."),
		peak:      b.gauge("workpool.task.peak", "{task}", "The most tasks that have been seen running or queued."),
		submitted: b.counter("workpool.task.submitted", "{task}", "Tasks accepted."),
		completed: b.counter("workpool.task.completed", "{task}", "Tasks that have ended."),
		rejected:  b.counter("workpool.task.rejected", "{task}", "Tasks refused because the pool was full."),
		dropped:   b.counter("workpool.task.dropped", "{task}", "Tasks accepted and never started."),
		oldest:    b.secondsGauge("workpool.task.oldest_running.age", "Age of the oldest running task; 0 without WithSlowTask."),
		waiting:   b.upDownCounter("workpool.submitter.waiting", "{submitter}", "Submitters that wait for room."),
		cost:      b.upDownCounter("workpool.cost.usage", "{cost}", "The costs of started tasks, and of the results that streams hold."),
		budget:    b.upDownCounter("workpool.cost.limit", "{cost}", "The most cost that may be in use; absent without WithBudget."),
		pace:      b.floatGauge("workpool.task.pace", "{task}/s", "The most tasks that the tuner lets start in a second; absent if it sets no pace."),
		retried:   b.counter("workpool.attempt.retried", "{attempt}", "Attempts that failed and were not the last."),
		throttled: b.counter("workpool.attempt.throttled", "{attempt}", "Attempts that a backend refused because it wants less load."),
		firstDone: b.secondsGauge("workpool.task.first_done", "Time from the first task's acceptance until a task had ended."),
		wait:      newDurations(b, "workpool.task.wait", "time from a task's acceptance to its start"),
		run:       newDurations(b, "workpool.task.run", "time from a task's start to its end"),
	}
}

func (in *instruments) observe(o metric.Observer, name string, s workpool.Stats) {
	with := func(attrs ...attribute.KeyValue) metric.ObserveOption {
		return metric.WithAttributes(append(attrs, nameKey.String(name))...)
	}
	pool, running, queued := with(), with(stateKey.String("running")), with(stateKey.String("queued"))

	o.ObserveInt64(in.limit, int64(s.Limit), pool)
	o.ObserveInt64(in.workers, int64(s.Workers), pool)
	o.ObserveInt64(in.tasks, int64(s.Running), running)
	o.ObserveInt64(in.tasks, int64(s.Queued), queued)
	o.ObserveInt64(in.peak, int64(s.PeakRunning), running)
	o.ObserveInt64(in.peak, int64(s.PeakQueued), queued)
	o.ObserveInt64(in.submitted, int64(s.Submitted), pool)
	o.ObserveInt64(in.completed, int64(s.Completed-s.Failed-s.Panicked), pool)
	o.ObserveInt64(in.completed, int64(s.Failed), with(errorKey.String("error")))
	o.ObserveInt64(in.completed, int64(s.Panicked), with(errorKey.String("panic")))
	o.ObserveInt64(in.rejected, int64(s.Rejected), pool)
	o.ObserveInt64(in.dropped, int64(s.Dropped), pool)
	o.ObserveFloat64(in.oldest, s.OldestRunning.Seconds(), pool)
	o.ObserveInt64(in.waiting, int64(s.Waiting), pool)
	o.ObserveInt64(in.cost, s.Cost, pool)
	if s.Budget > 0 {
		o.ObserveInt64(in.budget, s.Budget, pool)
	}
	if s.Pace > 0 {
		o.ObserveFloat64(in.pace, s.Pace, pool)
	}
	o.ObserveInt64(in.retried, int64(s.Retried), pool)
	o.ObserveInt64(in.throttled, int64(s.Throttled), pool)
	if t := s.Timing; t.Run.Count > 0 {
		o.ObserveFloat64(in.firstDone, t.FirstDone.Seconds(), pool)
		in.wait.observe(o, t.Wait, pool)
		in.run.observe(o, t.Run, pool)
	}
}

// durations summarises a histogram, for a reader that has no [Producer].
type durations struct {
	timed               metric.Int64Observable
	time, p50, p99, max metric.Float64Observable
}

func newDurations(b *builder, prefix, what string) durations {
	return durations{
		timed: b.counter(prefix+".timed", "{task}", "Tasks counted in "+prefix+".time."),
		time:  b.secondsCounter(prefix+".time", "Total "+what+"."),
		p50:   b.secondsGauge(prefix+".p50", "Median "+what+", over the pool's life."),
		p99:   b.secondsGauge(prefix+".p99", "99th percentile of the "+what+", over the pool's life."),
		max:   b.secondsGauge(prefix+".max", "Longest "+what+", over the pool's life."),
	}
}

func (in durations) observe(o metric.Observer, d workpool.Durations, pool metric.ObserveOption) {
	o.ObserveInt64(in.timed, int64(d.Count), pool)
	o.ObserveFloat64(in.time, d.Seconds, pool)
	o.ObserveFloat64(in.p50, d.P50.Seconds(), pool)
	o.ObserveFloat64(in.p99, d.P99.Seconds(), pool)
	o.ObserveFloat64(in.max, d.Max.Seconds(), pool)
}
