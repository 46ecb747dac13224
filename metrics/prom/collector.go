package prom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/workpool/workpool"
)

// A collector exports one pool. The name is a constant label of its descriptors,
// which lets the registry tell pools apart and refuse a duplicate.
type collector struct {
	stats      func() workpool.Stats
	histograms func() (wait, run workpool.Histogram)
	all        []*prometheus.Desc

	limit, workers, running, queued, peakRunning, peakQueued *prometheus.Desc
	submitted, completed, rejected, dropped                  *prometheus.Desc
	oldest, waiting, retried, throttled                      *prometheus.Desc
	cost, budget, pace                                       *prometheus.Desc
	waitBuckets, runBuckets                                  *prometheus.Desc
	firstDone, wait, run                                     *prometheus.Desc
}

func newCollector(pool string, stats func() workpool.Stats, histograms func() (wait, run workpool.Histogram)) *collector {
	c := &collector{stats: stats, histograms: histograms}
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		d := prometheus.NewDesc(name, help, labels, prometheus.Labels{"pool": pool})
		c.all = append(c.all, d)
		return d
	}
	c.limit = desc("workpool_tasks_limit", "The most tasks that may run at a time.")
	c.workers = desc("workpool_workers", "Live workers, busy or idle.")
	c.running = desc("workpool_tasks_running", "Tasks that hold a place under the limit.")
	c.queued = desc("workpool_tasks_queued", "Tasks accepted and not started, or waiting for a retry.")
	c.oldest = desc("workpool_oldest_running_task_age_seconds", "Age of the oldest running task; 0 without WithSlowTask.")
	c.waiting = desc("workpool_submitters_waiting", "Submitters that wait for room.")
	c.cost = desc("workpool_cost_in_use", "The costs of started tasks, and of the results that streams hold.")
	c.budget = desc("workpool_cost_budget", "The most cost that may be in use; absent without WithBudget.")
	c.pace = desc("workpool_pace_tasks_per_second", "The most tasks that the tuner lets start in a second; absent if it sets no pace.")
	c.peakRunning = desc("workpool_tasks_running_peak", "The most tasks that have run at a time.")
	c.peakQueued = desc("workpool_tasks_queued_peak", "The most tasks that have been seen queued.")
	c.submitted = desc("workpool_tasks_submitted_total", "Tasks accepted.")
	c.completed = desc("workpool_tasks_completed_total", "Tasks that have ended, by outcome.", "outcome")
	c.rejected = desc("workpool_tasks_rejected_total", "Tasks refused because the pool was full.")
	c.dropped = desc("workpool_tasks_dropped_total", "Tasks accepted and never started.")
	c.retried = desc("workpool_attempts_retried_total", "Attempts that failed and were not the last.")
	c.throttled = desc("workpool_attempts_throttled_total", "Attempts that a backend refused because it wants less load.")
	c.firstDone = desc("workpool_first_task_done_seconds", "Time from the first task's acceptance until a task had ended.")
	c.wait = desc("workpool_task_wait_seconds", "Time from a task's acceptance to its start, over the pool's life.")
	c.run = desc("workpool_task_run_seconds", "Time from a task's start to its end, over the pool's life.")
	c.waitBuckets = desc("workpool_task_wait_duration_seconds", "Time from a task's acceptance to its start.")
	c.runBuckets = desc("workpool_task_run_duration_seconds", "Time from a task's start to its end.")
	return c
}

func (c *collector) Describe(ch chan<- *prometheus.Desc) {
	for _, d := range c.all {
		ch <- d
	}
}

func (c *collector) Collect(ch chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, v float64) {
		ch <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, v)
	}
	counter := func(d *prometheus.Desc, n uint64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(n), labels...)
	}
	summary := func(d *prometheus.Desc, t workpool.Durations) {
		ch <- prometheus.MustNewConstSummary(d, t.Count, t.Seconds,
			map[float64]float64{0.5: t.P50.Seconds(), 0.99: t.P99.Seconds(), 1: t.Max.Seconds()})
	}

	s := c.stats()
	gauge(c.limit, float64(s.Limit))
	gauge(c.workers, float64(s.Workers))
	gauge(c.running, float64(s.Running))
	gauge(c.queued, float64(s.Queued))
	gauge(c.oldest, s.OldestRunning.Seconds())
	gauge(c.waiting, float64(s.Waiting))
	gauge(c.cost, float64(s.Cost))
	if s.Budget > 0 {
		gauge(c.budget, float64(s.Budget))
	}
	if s.Pace > 0 {
		gauge(c.pace, s.Pace)
	}
	gauge(c.peakRunning, float64(s.PeakRunning))
	gauge(c.peakQueued, float64(s.PeakQueued))
	counter(c.submitted, s.Submitted)
	counter(c.completed, s.Completed-s.Failed-s.Panicked, "success")
	counter(c.completed, s.Failed, "error")
	counter(c.completed, s.Panicked, "panic")
	counter(c.rejected, s.Rejected)
	counter(c.dropped, s.Dropped)
	counter(c.retried, s.Retried)
	counter(c.throttled, s.Throttled)
	if t := s.Timing; t.Run.Count > 0 {
		gauge(c.firstDone, t.FirstDone.Seconds())
		summary(c.wait, t.Wait)
		summary(c.run, t.Run)
	}
	// These start at zero, so that a rate sees the first tasks too.
	if wait, run := c.histograms(); run.Counts != nil {
		ch <- histogram(c.waitBuckets, wait)
		ch <- histogram(c.runBuckets, run)
	}
}

func histogram(d *prometheus.Desc, h workpool.Histogram) prometheus.Metric {
	var count uint64
	atMost := make(map[float64]uint64, len(h.Bounds))
	for i, n := range h.Counts {
		if count += n; i < len(h.Bounds) {
			atMost[h.Bounds[i].Seconds()] = count
		}
	}
	return prometheus.MustNewConstHistogram(d, count, h.Seconds, atMost)
}
