package otel_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/metrics/internal/pooltest"
	"github.com/workpool/workpool/metrics/otel"
)

func newDeltaObserver(t *testing.T) (*otel.Observer, metric.Reader) {
	t.Helper()
	reader := metric.NewManualReader(metric.WithTemporalitySelector(func(metric.InstrumentKind) metricdata.Temporality { return metricdata.DeltaTemporality }))
	observer, err := otel.NewObserver(metric.NewMeterProvider(metric.WithReader(reader)))
	pooltest.Must(t, err)
	return observer, reader
}

func having(t *testing.T, tasks int) *workpool.Pool {
	t.Helper()
	pool, err := workpool.New(1, workpool.WithName("p"), workpool.WithTiming())
	pooltest.Must(t, err)
	for range tasks {
		pooltest.Must(t, pool.Submit(t.Context(), func() {}))
	}
	pooltest.Must(t, pool.Close())
	return pool
}

func TestDeltasCountEachTaskOnceAsPoolsAreReplaced(t *testing.T) {
	observer, reader := newDeltaObserver(t)
	expectDelta := func(n float64) {
		t.Helper()
		expect(t, collect(t, reader), series{
			"counter workpool.task.submitted {task} workpool.name=p": n,
			"counter workpool.task.run.timed {task} workpool.name=p": n,
		})
	}
	remove := register(t, observer, having(t, 50))
	expectDelta(50)
	remove()
	register(t, observer, having(t, 3))()
	third := having(t, 7)
	remove = register(t, observer, third)
	expectDelta(10)
	remove()
	remove = register(t, observer, third)
	expectDelta(0)
	remove()
	collect(t, reader)
	register(t, observer, having(t, 2))
	expectDelta(2)
}

func TestNoCounterGoesBackWhenAPoolIsReplaced(t *testing.T) {
	for _, old := range []func(*testing.T) *workpool.Pool{pooltest.Busy, pooltest.Timed, pooltest.Troubled} {
		synctest.Test(t, func(t *testing.T) {
			observer, reader := newDeltaObserver(t)
			remove := register(t, observer, old(t))
			collect(t, reader)
			remove()
			register(t, observer, having(t, 1))
			for name, delta := range collect(t, reader) {
				if strings.HasPrefix(name, "counter") && delta < 0 {
					t.Errorf("%s is %v", name, delta)
				}
			}
		})
	}
}
