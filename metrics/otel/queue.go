package otel

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const (
	queueKey = attribute.Key("workpool.queue.name")

	// queueTimeout keeps a queue whose servers are away from holding up a collection.
	queueTimeout = 3 * time.Second
)

// A Queue is a durable queue of package cluster, which this package does not import.
type Queue interface {
	Name() string
	Gauges(ctx context.Context) (map[string]float64, error)
}

// queueGauges are the metrics by their keys in Gauges, which has no "up".
var queueGauges = map[string]struct{ name, unit, description string }{
	"up":                    {"up", "", "1 if the queue's servers answered."},
	"queued":                {"queued", "{task}", "Tasks that no worker has taken yet."},
	"taken":                 {"taken", "{task}", "Tasks that are with a worker, given back, or in back-off."},
	"delayed":               {"delayed", "{task}", "Tasks that have a start time, and are not in the queue yet."},
	"retrying":              {"retrying", "{task}", "Taken tasks that have failed, or are running on a later delivery."},
	"suspects":              {"suspects", "{task}", "Tasks that run alone, after repeated crashes."},
	"dead":                  {"dead_letters", "{task}", "Tasks that were given up on."},
	"capacity":              {"capacity", "{task}", "The most queued and taken tasks that the queue holds."},
	"bytes":                 {"size", "By", "What the unfinished tasks take up on each replica."},
	"paused":                {"paused", "", "1 if the queue is paused."},
	"oldest_seconds":        {"oldest.age", "s", "Age of the oldest queued or taken task."},
	"oldest_queued_seconds": {"oldest_queued.age", "s", "Age of the oldest task that no worker has taken yet."},
}

// RegisterQueue reports a durable queue to provider, or to the global one if that is
// nil, until remove is called. Its series have the attribute "workpool.queue.name".
// Remove is never nil, and may be called more than once.
//
// Each collection asks the queue's servers. If they do not answer in 3 seconds, it has
// only workpool.queue.up, which is then 0. The figures are the whole queue's, so do not
// add up those of several processes.
func RegisterQueue(provider metric.MeterProvider, queue Queue) (remove func(), err error) {
	remove = func() {}
	if queue == nil {
		return remove, errors.New("workpool/otel: queue is nil")
	}
	if provider == nil {
		provider = global.GetMeterProvider()
	}
	b := &builder{meter: provider.Meter(scope)}
	gauges := make(map[string]metric.Float64Observable)
	for key, g := range queueGauges {
		gauges[key], err = b.meter.Float64ObservableGauge("workpool.queue."+g.name, metric.WithUnit(g.unit), metric.WithDescription(g.description))
		b.keep(gauges[key], err)
	}
	if b.err != nil {
		return remove, fmt.Errorf("workpool/otel: %w", b.err)
	}
	named := metric.WithAttributes(queueKey.String(queue.Name()))
	// It reports no error, which could cost the collection of every other metric.
	registration, err := b.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		ctx, cancel := context.WithTimeout(ctx, queueTimeout)
		defer cancel()
		values, err := queue.Gauges(ctx)
		if err != nil {
			o.ObserveFloat64(gauges["up"], 0, named)
			return nil
		}
		o.ObserveFloat64(gauges["up"], 1, named)
		for key, gauge := range gauges {
			if value, ok := values[key]; ok {
				o.ObserveFloat64(gauge, value, named)
			}
		}
		return nil
	}, b.made...)
	if err != nil {
		return remove, fmt.Errorf("workpool/otel: %w", err)
	}
	return sync.OnceFunc(func() {
		if err := registration.Unregister(); err != nil {
			global.Handle(err)
		}
	}), nil
}
