package otel_test

import (
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/workpool/workpool/metrics/internal/pooltest"
	"github.com/workpool/workpool/metrics/otel"
)

// histograms returns the points of pool "p", the only one that may have any, by metric.
func histograms(t *testing.T, reader metric.Reader) map[string]metricdata.HistogramDataPoint[float64] {
	t.Helper()
	var collected metricdata.ResourceMetrics
	pooltest.Must(t, reader.Collect(t.Context(), &collected))
	points := make(map[string]metricdata.HistogramDataPoint[float64])
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			h, _ := m.Data.(metricdata.Histogram[float64])
			for _, p := range h.DataPoints {
				name, _ := p.Attributes.Value("workpool.name")
				if name.AsString() != "p" || m.Unit != "s" || h.Temporality != metricdata.CumulativeTemporality || len(p.BucketCounts) != len(p.Bounds)+1 {
					t.Errorf("got %+v", m)
				}
				points[m.Name] = p
			}
		}
	}
	return points
}

func expectBuckets(t *testing.T, p metricdata.HistogramDataPoint[float64], count uint64, sum float64, want map[float64]uint64) {
	t.Helper()
	got := make(map[float64]uint64)
	for i, n := range p.BucketCounts {
		if n > 0 {
			got[p.Bounds[i]] = n
		}
	}
	if p.Count != count || p.Sum != sum || !maps.Equal(got, want) {
		t.Errorf("got %d in %v s: %v; want %d in %v s: %v", p.Count, p.Sum, got, count, sum, want)
	}
}

func TestProducerReportsHistogramsOfTimedPools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var producer otel.Producer
		reader := metric.NewManualReader(metric.WithProducer(&producer))
		observer, err := otel.NewObserver(metric.NewMeterProvider(metric.WithReader(reader)))
		pooltest.Must(t, err)
		pool := pooltest.Timed(t)
		remove := register(t, observer, pool)
		register(t, observer, pooltest.New(t, "untimed", 1))
		if got := histograms(t, reader); len(got) > 0 {
			t.Errorf("with no observer: %v", got)
		}

		producer.SetObserver(observer)
		first := histograms(t, reader)
		expectBuckets(t, first["workpool.task.wait.duration"], 2, 1, map[float64]uint64{10e-6: 1, 1: 1})
		expectBuckets(t, first["workpool.task.run.duration"], 2, 4, map[float64]uint64{1: 1, 5: 1})

		pooltest.Must(t, pool.Submit(t.Context(), func() { time.Sleep(time.Minute) }))
		pooltest.Must(t, pool.Wait(t.Context()))
		before, after := first["workpool.task.run.duration"], histograms(t, reader)["workpool.task.run.duration"]
		expectBuckets(t, after, 3, 64, map[float64]uint64{1: 1, 5: 1, 100: 1})
		if !after.StartTime.Equal(before.StartTime) || after.Time.Sub(before.Time) != time.Minute {
			t.Errorf("a point from %v to %v, and then one from %v to %v", before.StartTime, before.Time, after.StartTime, after.Time)
		}

		remove()
		if got := histograms(t, reader); len(got) > 0 {
			t.Errorf("still exported: %v", got)
		}
	})
}
