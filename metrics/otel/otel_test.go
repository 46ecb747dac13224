package otel_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/metrics/internal/pooltest"
	"github.com/workpool/workpool/metrics/otel"
)

func newObserver(t *testing.T) (*otel.Observer, metric.Reader) {
	t.Helper()
	reader := metric.NewManualReader()
	observer, err := otel.NewObserver(metric.NewMeterProvider(metric.WithReader(reader)))
	pooltest.Must(t, err)
	return observer, reader
}

func register[T any](t *testing.T, observer *otel.Observer, pool *workpool.Of[T]) (remove func()) {
	t.Helper()
	remove, err := otel.Register(observer, pool)
	pooltest.Must(t, err)
	return remove
}

// series maps "kind name unit key=value..." to a value.
type series map[string]float64

func collect(t *testing.T, reader metric.Reader) series {
	t.Helper()
	var collected metricdata.ResourceMetrics
	pooltest.Must(t, reader.Collect(t.Context(), &collected))
	s := make(series)
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			addPoints[int64](s, m)
			addPoints[float64](s, m)
		}
	}
	return s
}

func addPoints[N int64 | float64](s series, m metricdata.Metrics) {
	var kind string
	var points []metricdata.DataPoint[N]
	switch data := m.Data.(type) {
	case metricdata.Gauge[N]:
		kind, points = "gauge", data.DataPoints
	case metricdata.Sum[N]:
		if kind, points = "updown", data.DataPoints; data.IsMonotonic {
			kind = "counter"
		}
	}
	for _, p := range points {
		key := []string{kind, m.Name, m.Unit}
		for _, attr := range p.Attributes.ToSlice() {
			key = append(key, string(attr.Key)+"="+attr.Value.AsString())
		}
		s[strings.Join(key, " ")] = float64(p.Value)
	}
}

func limitOf(name string) string { return "updown workpool.task.limit {task} workpool.name=" + name }

func expect(t *testing.T, got, want series) {
	t.Helper()
	for name, w := range want {
		if g, ok := got[name]; !ok || g != w {
			t.Errorf("%s is %v (present: %v), want %v", name, g, ok, w)
		}
	}
}

func TestEveryCountIsExportedAndNoTimingWhenItIsOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		observer, reader := newObserver(t)
		pool := pooltest.Busy(t)
		register(t, observer, pool)
		want := series{
			"updown workpool.task.limit {task} workpool.name=p":                             1,
			"updown workpool.worker.count {worker} workpool.name=p":                         float64(pool.Stats().Workers),
			"updown workpool.task.count {task} workpool.name=p workpool.task.state=running": 2,
			"updown workpool.task.count {task} workpool.name=p workpool.task.state=queued":  4,
			"gauge workpool.task.peak {task} workpool.name=p workpool.task.state=running":   3,
			"gauge workpool.task.peak {task} workpool.name=p workpool.task.state=queued":    11,
			"counter workpool.task.submitted {task} workpool.name=p":                        34,
			"counter workpool.task.completed {task} workpool.name=p":                        5,
			"counter workpool.task.completed {task} error.type=error workpool.name=p":       10,
			"counter workpool.task.completed {task} error.type=panic workpool.name=p":       6,
			"counter workpool.task.rejected {task} workpool.name=p":                         8,
			"updown workpool.submitter.waiting {submitter} workpool.name=p":                 0,
			"updown workpool.cost.usage {cost} workpool.name=p":                             0,
			"gauge workpool.task.oldest_running.age s workpool.name=p":                      0,
			"counter workpool.attempt.retried {attempt} workpool.name=p":                    0,
			"counter workpool.attempt.throttled {attempt} workpool.name=p":                  0,
			"counter workpool.task.dropped {task} workpool.name=p":                          7,
		}
		if got := collect(t, reader); !maps.Equal(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	})
}

func TestTimingIsExportedInSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		observer, reader := newObserver(t)
		pool := pooltest.Timed(t)
		register(t, observer, pool)
		run := pool.Stats().Timing.Run
		expect(t, collect(t, reader), series{
			"gauge workpool.task.first_done s workpool.name=p":        1,
			"counter workpool.task.wait.timed {task} workpool.name=p": 2,
			"counter workpool.task.wait.time s workpool.name=p":       1,
			"gauge workpool.task.wait.max s workpool.name=p":          1,
			"counter workpool.task.run.timed {task} workpool.name=p":  2,
			"counter workpool.task.run.time s workpool.name=p":        4,
			"gauge workpool.task.run.p50 s workpool.name=p":           run.P50.Seconds(),
			"gauge workpool.task.run.p99 s workpool.name=p":           run.P99.Seconds(),
			"gauge workpool.task.run.max s workpool.name=p":           3,
		})
	})
}

func TestSignsOfTroubleAreExported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		observer, reader := newObserver(t)
		register(t, observer, pooltest.Troubled(t))
		expect(t, collect(t, reader), series{
			"updown workpool.submitter.waiting {submitter} workpool.name=p": 2,
			"gauge workpool.task.oldest_running.age s workpool.name=p":      90,
			"counter workpool.attempt.retried {attempt} workpool.name=p":    3,
			"counter workpool.attempt.throttled {attempt} workpool.name=p":  4,
		})
	})
}

func TestPaceIsExported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		observer, reader := newObserver(t)
		pool := pooltest.Paced(t)
		register(t, observer, pool)
		expect(t, collect(t, reader), series{"gauge workpool.task.pace {task}/s workpool.name=p": pool.Stats().Pace})
	})
}

func TestCostsAreExported(t *testing.T) {
	observer, reader := newObserver(t)
	pool := pooltest.New(t, "p", 1, workpool.WithBudget(10))
	register(t, observer, pool)
	done, err := pool.Costing(7).Acquire(t.Context())
	pooltest.Must(t, err)
	defer done(nil)
	expect(t, collect(t, reader), series{
		"updown workpool.cost.usage {cost} workpool.name=p": 7,
		"updown workpool.cost.limit {cost} workpool.name=p": 10,
	})
}

func TestPoolsOfAnyTypeAndTheirChildrenShareAnObserver(t *testing.T) {
	observer, reader := newObserver(t)
	parent := pooltest.New(t, "parent", 4)
	child, err := parent.Child(2, workpool.WithName("child"))
	pooltest.Must(t, err)
	typed, err := workpool.NewFunc(3, func(int) {}, workpool.WithName("typed"))
	pooltest.Must(t, err)
	register(t, observer, parent)
	register(t, observer, child)
	register(t, observer, typed)
	pooltest.Must(t, errors.Join(parent.TrySubmit(func() {}), child.TrySubmit(func() {}), typed.TrySubmit(1), typed.Close()))
	expect(t, collect(t, reader), series{
		"counter workpool.task.submitted {task} workpool.name=parent": 2,
		"counter workpool.task.submitted {task} workpool.name=child":  1,
		"counter workpool.task.submitted {task} workpool.name=typed":  1,
	})
}

func TestTakenNameIsRefused(t *testing.T) {
	observer, reader := newObserver(t)
	pool := pooltest.New(t, "p", 4)
	register(t, observer, pool)
	child, err := pool.Child(1)
	pooltest.Must(t, err)
	for _, duplicate := range []*workpool.Pool{pool, child, pooltest.New(t, "p", 2)} {
		remove, err := otel.Register(observer, duplicate)
		if err == nil || !strings.Contains(err.Error(), `already a pool named "p"`) {
			t.Errorf("got %v, want an error that names the pool", err)
		}
		remove()
	}
	expect(t, collect(t, reader), series{limitOf("p"): 4})
}

func TestRemoveFreesTheNameOnce(t *testing.T) {
	observer, reader := newObserver(t)
	remove := register(t, observer, pooltest.New(t, "p", 1))
	expect(t, collect(t, reader), series{limitOf("p"): 1})
	remove()
	if got := collect(t, reader); len(got) > 0 {
		t.Errorf("still exported: %v", got)
	}
	register(t, observer, pooltest.New(t, "p", 2))
	remove()
	expect(t, collect(t, reader), series{limitOf("p"): 2})
}

func TestAnyNameSurvives(t *testing.T) {
	observer, reader := newObserver(t)
	want := make(series)
	for i, name := range []string{"a.b", "a_b", `say "hi" {x=1}`, "back\\slash\nnewline", "日本", "bad\xffbyte"} {
		register(t, observer, pooltest.New(t, name, i+1))
		want[limitOf(strings.ReplaceAll(name, "\xff", "\uFFFD"))] = float64(i + 1)
	}
	expect(t, collect(t, reader), want)
}

func TestPoolsComeAndGoDuringCollection(t *testing.T) {
	observer, reader := newObserver(t)
	var wg sync.WaitGroup
	for i := range 4 {
		pool := pooltest.New(t, fmt.Sprint(i), 2)
		wg.Go(func() {
			for range 20 {
				remove, err := otel.Register(observer, pool)
				collectErr := reader.Collect(t.Context(), new(metricdata.ResourceMetrics))
				if err := errors.Join(err, collectErr, pool.TrySubmit(func() {})); err != nil {
					t.Error(err)
				}
				remove()
			}
		})
	}
	wg.Wait()
}

func TestNilProviderIsTheGlobalOne(t *testing.T) {
	reader := metric.NewManualReader()
	global.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(reader)))
	observer, err := otel.NewObserver(nil)
	pooltest.Must(t, err)
	register(t, observer, pooltest.New(t, "p", 3))
	expect(t, collect(t, reader), series{limitOf("p"): 3})
}

func TestBadArgumentsAreNamed(t *testing.T) {
	observer, _ := newObserver(t)
	for _, c := range []struct {
		observer *otel.Observer
		pool     *workpool.Pool
		want     string
	}{
		{nil, pooltest.New(t, "p", 1), "NewObserver"},
		{new(otel.Observer), pooltest.New(t, "p", 1), "NewObserver"},
		{observer, nil, "pool is nil"},
		{observer, pooltest.New(t, "", 1), "WithName"},
	} {
		remove, err := otel.Register(c.observer, c.pool)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		remove()
	}
}
