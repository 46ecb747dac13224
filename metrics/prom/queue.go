package prom

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// queueTimeout keeps a queue whose servers are away from holding up a scrape.
const queueTimeout = 3 * time.Second

// A Queue is a durable queue of package cluster, which this package does not import.
type Queue interface {
	Name() string
	Gauges(ctx context.Context) (map[string]float64, error)
}

// queueGauges are the metrics by their keys in Gauges.
var queueGauges = map[string]struct{ name, help string }{
	"queued":                {"queued_tasks", "Tasks that no worker has taken yet."},
	"taken":                 {"taken_tasks", "Tasks that are with a worker, given back, or in back-off."},
	"delayed":               {"delayed_tasks", "Tasks that have a start time, and are not in the queue yet."},
	"retrying":              {"retrying_tasks", "Taken tasks that have failed, or are running on a later delivery."},
	"suspects":              {"suspect_tasks", "Tasks not yet cleared of repeated crashes."},
	"dead":                  {"dead_letters", "Tasks that were given up on."},
	"capacity":              {"capacity_tasks", "The most queued and taken tasks that the queue holds."},
	"bytes":                 {"size_bytes", "What the unfinished tasks take up on each replica."},
	"paused":                {"paused", "1 if the queue is paused."},
	"oldest_seconds":        {"oldest_age_seconds", "Age of the oldest queued or taken task."},
	"oldest_queued_seconds": {"oldest_queued_age_seconds", "Age of the oldest task that no worker has taken yet."},
}

// RegisterQueue exports a durable queue through registerer until remove is called. Its
// series have the label "queue". Remove is never nil, and may be called more than once.
// If the name is taken, the error wraps a [prometheus.AlreadyRegisteredError].
//
// Each scrape asks the queue's servers. If they do not answer in 3 seconds, it has only
// workpool_queue_up, which is then 0. The figures are the whole queue's, so do not add
// up those of several processes.
func RegisterQueue(registerer prometheus.Registerer, queue Queue) (remove func(), err error) {
	remove = func() {}
	switch {
	case registerer == nil:
		return remove, errors.New("workpool/prom: registerer is nil")
	case queue == nil:
		return remove, errors.New("workpool/prom: queue is nil")
	}
	desc := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("workpool_queue_"+name, help, nil, prometheus.Labels{"queue": queue.Name()})
	}
	c := &queueCollector{queue, desc("up", "1 if the queue's servers answered."), make(map[string]*prometheus.Desc)}
	for key, gauge := range queueGauges {
		c.gauges[key] = desc(gauge.name, gauge.help)
	}
	if err := registerer.Register(c); err != nil {
		return remove, fmt.Errorf("workpool/prom: queue %q: %w", queue.Name(), err)
	}
	return sync.OnceFunc(func() { registerer.Unregister(c) }), nil
}

type queueCollector struct {
	queue  Queue
	up     *prometheus.Desc
	gauges map[string]*prometheus.Desc
}

func (c *queueCollector) Describe(ch chan<- *prometheus.Desc) {
	ch <- c.up
	for _, d := range c.gauges {
		ch <- d
	}
}

// Collect reports no error, which would fail the scrape of every other metric.
func (c *queueCollector) Collect(ch chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), queueTimeout)
	defer cancel()
	values, err := c.queue.Gauges(ctx)
	if err != nil {
		ch <- prometheus.MustNewConstMetric(c.up, prometheus.GaugeValue, 0)
		return
	}
	ch <- prometheus.MustNewConstMetric(c.up, prometheus.GaugeValue, 1)
	for key, d := range c.gauges {
		if value, ok := values[key]; ok {
			ch <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value)
		}
	}
}
