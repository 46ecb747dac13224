package otel

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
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
	"suspects":              {"suspects", "{task}", "Tasks not yet cleared of repeated crashes."},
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
// Each collection asks the servers of all its queues at once. A queue whose servers do not
// answer in 3 seconds has only workpool.queue.up, which is then 0. The figures are the whole
// queue's, so do not add up those of several processes.
func RegisterQueue(provider metric.MeterProvider, queue Queue) (remove func(), err error) {
	remove = func() {}
	if queue == nil {
		return remove, errors.New("workpool/otel: queue is nil")
	}
	if provider == nil {
		provider = global.GetMeterProvider()
	}
	meter := provider.Meter(scope)
	queueSets.Lock()
	defer queueSets.Unlock()
	var key any = meter
	if !reflect.ValueOf(meter).Comparable() {
		key = new(byte)
	}
	set := queueSets.byMeter[key]
	if set == nil {
		set, err = newQueueSet(meter)
		if err != nil {
			return remove, fmt.Errorf("workpool/otel: %w", err)
		}
		queueSets.byMeter[key] = set
	}
	member := &namedQueue{queue, metric.WithAttributes(queueKey.String(queue.Name()))}
	set.change(func(queues []*namedQueue) []*namedQueue { return append(queues, member) })
	return sync.OnceFunc(func() {
		queueSets.Lock()
		left := set.change(func(queues []*namedQueue) []*namedQueue {
			return slices.DeleteFunc(queues, func(q *namedQueue) bool { return q == member })
		})
		if left == 0 {
			delete(queueSets.byMeter, key)
		}
		queueSets.Unlock()
		if left > 0 {
			return
		}
		if err := set.registration.Unregister(); err != nil {
			global.Handle(err)
		}
	}), nil
}

// queueSets has a set for each meter that has queues. The SDK runs callbacks one after another, so queues
// must share one to be asked at the same time.
var queueSets = struct {
	sync.Mutex
	byMeter map[any]*queueSet
}{byMeter: make(map[any]*queueSet)}

type queueSet struct {
	gauges       map[string]metric.Float64Observable
	registration metric.Registration

	mu     sync.Mutex
	queues []*namedQueue // replaced, never changed
}

type namedQueue struct {
	Queue
	named metric.ObserveOption
}

func newQueueSet(meter metric.Meter) (s *queueSet, err error) {
	s = &queueSet{gauges: make(map[string]metric.Float64Observable)}
	b := &builder{meter: meter}
	for key, g := range queueGauges {
		s.gauges[key], err = meter.Float64ObservableGauge("workpool.queue."+g.name, metric.WithUnit(g.unit), metric.WithDescription(g.description))
		b.keep(s.gauges[key], err)
	}
	if b.err != nil {
		return nil, b.err
	}
	s.registration, err = meter.RegisterCallback(s.observe, b.made...)
	return s, err
}

// change returns how many queues there then are.
func (s *queueSet) change(f func([]*namedQueue) []*namedQueue) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues = f(slices.Clone(s.queues))
	return len(s.queues)
}

// observe reports no error, which could cost the collection of every other metric.
func (s *queueSet) observe(ctx context.Context, o metric.Observer) error {
	s.mu.Lock()
	queues := s.queues
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	values, errs := make([]map[string]float64, len(queues)), make([]error, len(queues))
	var asking sync.WaitGroup
	for i, q := range queues {
		asking.Go(func() { values[i], errs[i] = q.Gauges(ctx) })
	}
	asking.Wait()

	for i, q := range queues {
		if errs[i] != nil {
			o.ObserveFloat64(s.gauges["up"], 0, q.named)
			continue
		}
		o.ObserveFloat64(s.gauges["up"], 1, q.named)
		for key, gauge := range s.gauges {
			if value, ok := values[i][key]; ok {
				o.ObserveFloat64(gauge, value, q.named)
			}
		}
	}
	return nil
}
