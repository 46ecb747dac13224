package otel

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/workpool/workpool"
)

// A Producer reports queue wait and run time as cumulative histograms, for the pools of an
// [Observer] that have [workpool.WithTiming].
//
// The metric API has no histogram that is read at collection, so these go straight to the SDK's
// reader: pass the Producer to its WithProducer option. The SDK's views do not apply to them.
//
// The zero value is ready to use, and safe for concurrent use.
type Producer struct {
	mu       sync.Mutex
	observer *Observer
}

// SetObserver makes p report the pools of observer, as they come and go, or none if it is nil. It is
// a step of its own because a reader is made before its provider, and so before the observer.
func (p *Producer) SetObserver(observer *Observer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.observer = observer
}

// Produce implements the SDK's Producer interface.
func (p *Producer) Produce(context.Context) ([]metricdata.ScopeMetrics, error) {
	p.mu.Lock()
	observer := p.observer
	p.mu.Unlock()
	if observer == nil {
		return nil, nil
	}

	var waits, runs []metricdata.HistogramDataPoint[float64]
	for name, pool := range observer.registered() {
		if wait, run := pool.histograms(); run.Counts != nil {
			waits, runs = append(waits, point(name, pool.since, wait)), append(runs, point(name, pool.since, run))
		}
	}
	if runs == nil {
		return nil, nil
	}
	return []metricdata.ScopeMetrics{{
		Scope: instrumentation.Scope{Name: scope},
		Metrics: []metricdata.Metrics{
			histogram("workpool.task.wait.duration", "Time from a task's acceptance to its start.", waits),
			histogram("workpool.task.run.duration", "Time from a task's start to its end.", runs),
		},
	}}, nil
}

func histogram(name, description string, points []metricdata.HistogramDataPoint[float64]) metricdata.Metrics {
	return metricdata.Metrics{
		Name: name, Description: description, Unit: "s",
		Data: metricdata.Histogram[float64]{Temporality: metricdata.CumulativeTemporality, DataPoints: points},
	}
}

func point(pool string, since time.Time, h workpool.Histogram) metricdata.HistogramDataPoint[float64] {
	p := metricdata.HistogramDataPoint[float64]{
		Attributes: attribute.NewSet(nameKey.String(pool)), StartTime: since, Time: time.Now(),
		BucketCounts: h.Counts, Sum: h.Seconds,
	}
	for _, bound := range h.Bounds {
		p.Bounds = append(p.Bounds, bound.Seconds())
	}
	for _, n := range h.Counts {
		p.Count += n
	}
	return p
}
