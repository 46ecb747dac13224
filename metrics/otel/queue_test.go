package otel_test

import (
	"context"
	"fmt"
	"log"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/workpool/workpool/metrics/internal/pooltest"
	"github.com/workpool/workpool/metrics/otel"
)

// gauges stands in for a queue. A nil one never answers. The tests of
// dev/examples/webhooks export a real queue.
type gauges map[string]float64

func (gauges) Name() string { return "emails" }

func (g gauges) Gauges(ctx context.Context) (map[string]float64, error) {
	if g == nil {
		<-ctx.Done()
	}
	return g, ctx.Err()
}

func TestQueueIsReportedUntilItIsRemoved(t *testing.T) {
	reader := metric.NewManualReader()
	remove, err := otel.RegisterQueue(metric.NewMeterProvider(metric.WithReader(reader)),
		gauges{"queued": 4501, "oldest_seconds": 1.5, "from a later release": 1})
	pooltest.Must(t, err)
	want := series{
		"gauge workpool.queue.up  workpool.queue.name=emails":           1,
		"gauge workpool.queue.queued {task} workpool.queue.name=emails": 4501,
		"gauge workpool.queue.oldest.age s workpool.queue.name=emails":  1.5,
	}
	if got := collect(t, reader); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	remove()
	remove()
	if got := collect(t, reader); len(got) > 0 {
		t.Errorf("got %v after remove", got)
	}
}

func TestSilentQueueIsDownAndFailsNoCollection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := metric.NewManualReader()
		_, err := otel.RegisterQueue(metric.NewMeterProvider(metric.WithReader(reader)), gauges(nil))
		pooltest.Must(t, err)
		if got := collect(t, reader); !maps.Equal(got, series{"gauge workpool.queue.up  workpool.queue.name=emails": 0}) {
			t.Errorf("got %v", got)
		}
	})
}

type namedGauges struct {
	gauges
	name string
}

func (g namedGauges) Name() string { return g.name }

func TestSilentQueuesShareOneTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := metric.NewManualReader()
		provider, want := metric.NewMeterProvider(metric.WithReader(reader)), make(series)
		for name, g := range map[string]gauges{"a": nil, "b": nil, "c": nil, "d": nil, "healthy": {}, "removed": {}} {
			remove, err := otel.RegisterQueue(provider, namedGauges{g, name})
			pooltest.Must(t, err)
			defer remove()
			switch key := "gauge workpool.queue.up  workpool.queue.name=" + name; name {
			case "removed":
				remove()
			case "healthy":
				want[key] = 1
			default:
				want[key] = 0
			}
		}
		start := time.Now()
		if got := collect(t, reader); !maps.Equal(got, want) || time.Since(start) != 3*time.Second {
			t.Errorf("got %v after %v", got, time.Since(start))
		}
	})
}

func ExampleRegisterQueue() {
	var q otel.Queue = gauges{"queued": 4501} // from cluster.Open
	reader := metric.NewManualReader()
	remove, err := otel.RegisterQueue(metric.NewMeterProvider(metric.WithReader(reader)), q)
	if err != nil {
		log.Panic(err)
	}
	defer remove()

	var collected metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &collected); err != nil {
		log.Panic(err)
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		if m.Name == "workpool.queue.queued" {
			fmt.Println(m.Data.(metricdata.Gauge[float64]).DataPoints[0].Value)
		}
	}
	// Output: 4501
}
