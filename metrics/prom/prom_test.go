package prom_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/metrics/internal/pooltest"
	"github.com/workpool/workpool/metrics/prom"
)

func register[T any](t *testing.T, registry *prometheus.Registry, pool *workpool.Of[T]) (remove func()) {
	t.Helper()
	remove, err := prom.Register(registry, pool)
	pooltest.Must(t, err)
	return remove
}

// scrape lints registry, and returns the value of each series in its text format.
func scrape(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	t.Helper()
	if problems, err := testutil.GatherAndLint(registry); err != nil || len(problems) > 0 {
		t.Fatalf("lint: %v, %v", problems, err)
	}
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	series := make(map[string]float64)
	for line := range strings.Lines(page.Body.String()) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); name != "#" {
			v, err := strconv.ParseFloat(value, 64)
			pooltest.Must(t, err)
			series[name] = v
		}
	}
	return series
}

func expect(t *testing.T, got, want map[string]float64) {
	t.Helper()
	for name, w := range want {
		if g, ok := got[name]; !ok || g != w {
			t.Errorf("%s is %v (present: %v), want %v", name, g, ok, w)
		}
	}
}

func TestEveryCountIsExportedAndNoTimingWhenItIsOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, pool := prometheus.NewPedanticRegistry(), pooltest.Busy(t)
		register(t, registry, pool)
		want := map[string]float64{
			`workpool_tasks_limit{pool="p"}`:                             1,
			`workpool_workers{pool="p"}`:                                 float64(pool.Stats().Workers),
			`workpool_tasks_running{pool="p"}`:                           2,
			`workpool_tasks_queued{pool="p"}`:                            4,
			`workpool_tasks_running_peak{pool="p"}`:                      3,
			`workpool_tasks_queued_peak{pool="p"}`:                       11,
			`workpool_tasks_submitted_total{pool="p"}`:                   34,
			`workpool_tasks_completed_total{outcome="success",pool="p"}`: 5,
			`workpool_tasks_completed_total{outcome="error",pool="p"}`:   10,
			`workpool_tasks_completed_total{outcome="panic",pool="p"}`:   6,
			`workpool_tasks_rejected_total{pool="p"}`:                    8,
			`workpool_submitters_waiting{pool="p"}`:                      0,
			`workpool_cost_in_use{pool="p"}`:                             0,
			`workpool_oldest_running_task_age_seconds{pool="p"}`:         0,
			`workpool_attempts_retried_total{pool="p"}`:                  0,
			`workpool_attempts_throttled_total{pool="p"}`:                0,
			`workpool_tasks_dropped_total{pool="p"}`:                     7,
		}
		if got := scrape(t, registry); !maps.Equal(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	})
}

func TestTimingIsExportedAsSummaries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, pool := prometheus.NewPedanticRegistry(), pooltest.Timed(t)
		register(t, registry, pool)
		run := pool.Stats().Timing.Run
		expect(t, scrape(t, registry), map[string]float64{
			`workpool_first_task_done_seconds{pool="p"}`:          1,
			`workpool_task_wait_seconds_count{pool="p"}`:          2,
			`workpool_task_wait_seconds_sum{pool="p"}`:            1,
			`workpool_task_wait_seconds{pool="p",quantile="1"}`:   1,
			`workpool_task_run_seconds_count{pool="p"}`:           2,
			`workpool_task_run_seconds_sum{pool="p"}`:             4,
			`workpool_task_run_seconds{pool="p",quantile="0.5"}`:  run.P50.Seconds(),
			`workpool_task_run_seconds{pool="p",quantile="0.99"}`: run.P99.Seconds(),
			`workpool_task_run_seconds{pool="p",quantile="1"}`:    3,
		})
	})
}

func TestTimingIsExportedAsHistograms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, pool := prometheus.NewPedanticRegistry(), pooltest.Timed(t)
		register(t, registry, pool)
		register(t, registry, pooltest.New(t, "new", 1, workpool.WithTiming()))
		pooltest.Must(t, pool.Submit(t.Context(), func() { time.Sleep(2 * time.Hour) }))
		pooltest.Must(t, pool.Wait(t.Context()))
		expect(t, scrape(t, registry), map[string]float64{
			`workpool_task_wait_duration_seconds_bucket{pool="p",le="1e-05"}`: 2,
			`workpool_task_wait_duration_seconds_bucket{pool="p",le="1"}`:     3,
			`workpool_task_wait_duration_seconds_sum{pool="p"}`:               1,
			`workpool_task_run_duration_seconds_bucket{pool="p",le="0.5"}`:    0,
			`workpool_task_run_duration_seconds_bucket{pool="p",le="1"}`:      1,
			`workpool_task_run_duration_seconds_bucket{pool="p",le="2.5"}`:    1,
			`workpool_task_run_duration_seconds_bucket{pool="p",le="5000"}`:   2,
			`workpool_task_run_duration_seconds_bucket{pool="p",le="+Inf"}`:   3,
			`workpool_task_run_duration_seconds_sum{pool="p"}`:                7204,
			`workpool_task_run_duration_seconds_count{pool="p"}`:              3,
			`workpool_task_run_duration_seconds_count{pool="new"}`:            0,
		})
	})
}

func TestSignsOfTroubleAreExported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewPedanticRegistry()
		register(t, registry, pooltest.Troubled(t))
		expect(t, scrape(t, registry), map[string]float64{
			`workpool_submitters_waiting{pool="p"}`:              2,
			`workpool_oldest_running_task_age_seconds{pool="p"}`: 90,
			`workpool_attempts_retried_total{pool="p"}`:          3,
			`workpool_attempts_throttled_total{pool="p"}`:        4,
		})
	})
}

func TestPaceIsExported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, pool := prometheus.NewPedanticRegistry(), pooltest.Paced(t)
		register(t, registry, pool)
		expect(t, scrape(t, registry), map[string]float64{`workpool_pace_tasks_per_second{pool="p"}`: pool.Stats().Pace})
	})
}

func TestCostsAreExported(t *testing.T) {
	registry, pool := prometheus.NewPedanticRegistry(), pooltest.New(t, "p", 1, workpool.WithBudget(10))
	register(t, registry, pool)
	done, err := pool.Costing(7).Acquire(t.Context())
	pooltest.Must(t, err)
	defer done(nil)
	expect(t, scrape(t, registry), map[string]float64{`workpool_cost_in_use{pool="p"}`: 7, `workpool_cost_budget{pool="p"}`: 10})
}

func TestPoolsOfAnyTypeAndTheirChildrenShareARegistry(t *testing.T) {
	registry, parent := prometheus.NewPedanticRegistry(), pooltest.New(t, "parent", 4)
	child, err := parent.Child(2, workpool.WithName("child"))
	pooltest.Must(t, err)
	typed, err := workpool.NewFunc(3, func(int) {}, workpool.WithName("typed"))
	pooltest.Must(t, err)
	register(t, registry, parent)
	register(t, registry, child)
	register(t, registry, typed)
	pooltest.Must(t, errors.Join(parent.TrySubmit(func() {}), child.TrySubmit(func() {}), typed.TrySubmit(1), typed.Close()))
	expect(t, scrape(t, registry), map[string]float64{
		`workpool_tasks_submitted_total{pool="parent"}`: 2,
		`workpool_tasks_submitted_total{pool="child"}`:  1,
		`workpool_tasks_submitted_total{pool="typed"}`:  1,
	})
}

func TestTakenNameIsRefused(t *testing.T) {
	registry, pool := prometheus.NewPedanticRegistry(), pooltest.New(t, "p", 4)
	register(t, registry, pool)
	child, err := pool.Child(1)
	pooltest.Must(t, err)
	for _, duplicate := range []*workpool.Pool{pool, child, pooltest.New(t, "p", 2)} {
		remove, err := prom.Register(registry, duplicate)
		if !errors.As(err, new(prometheus.AlreadyRegisteredError)) || !strings.Contains(err.Error(), `"p"`) {
			t.Errorf("got %v, want an error that names the pool", err)
		}
		remove()
	}
	expect(t, scrape(t, registry), map[string]float64{`workpool_tasks_limit{pool="p"}`: 4})
}

func TestRemoveFreesTheNameOnce(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	remove := register(t, registry, pooltest.New(t, "p", 1))
	remove()
	if got := scrape(t, registry); len(got) > 0 {
		t.Errorf("still exported: %v", got)
	}
	register(t, registry, pooltest.New(t, "p", 2))
	remove()
	expect(t, scrape(t, registry), map[string]float64{`workpool_tasks_limit{pool="p"}`: 2})
}

func TestAnyNameSurvivesAScrape(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	want := make(map[string]bool)
	for _, name := range []string{"a.b", "a_b", `say "hi" {x=1}`, "back\\slash\nnewline", "日本", "bad\xffbyte"} {
		register(t, registry, pooltest.New(t, name, 1))
		want[strings.ReplaceAll(name, "\xff", "\uFFFD")] = true
	}
	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	defer server.Close()
	resp, err := server.Client().Get(server.URL)
	pooltest.Must(t, err)
	defer resp.Body.Close()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(resp.Body)
	pooltest.Must(t, err)

	got := make(map[string]bool)
	for _, m := range families["workpool_tasks_limit"].GetMetric() {
		got[m.GetLabel()[0].GetValue()] = true
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPoolsComeAndGoDuringScrapes(t *testing.T) {
	registry := prometheus.NewRegistry()
	var wg sync.WaitGroup
	for i := range 4 {
		pool := pooltest.New(t, fmt.Sprint(i), 2)
		wg.Go(func() {
			for range 20 {
				remove, err := prom.Register(registry, pool)
				_, gatherErr := registry.Gather()
				if err := errors.Join(err, gatherErr, pool.TrySubmit(func() {})); err != nil {
					t.Error(err)
				}
				remove()
			}
		})
	}
	wg.Wait()
}

func TestBadArgumentsAreNamed(t *testing.T) {
	clashing := prometheus.NewRegistry()
	pooltest.Must(t, clashing.Register(prometheus.NewGauge(prometheus.GaugeOpts{Name: "workpool_workers"})))
	for _, c := range []struct {
		registerer prometheus.Registerer
		pool       *workpool.Pool
		want       string
	}{
		{nil, pooltest.New(t, "p", 1), "registerer is nil"},
		{prometheus.NewRegistry(), nil, "pool is nil"},
		{prometheus.NewRegistry(), pooltest.New(t, "", 1), "WithName"},
		{clashing, pooltest.New(t, "p", 1), "workpool_workers"},
	} {
		remove, err := prom.Register(c.registerer, c.pool)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		remove()
	}
}

// Successes are a difference of three counts. Prometheus would take a dip for a restart.
func TestSuccessesNeverGoBackUnderLoad(t *testing.T) {
	registry, pool := prometheus.NewRegistry(), pooltest.New(t, "p", 4, workpool.WithErrorHandler(func(error) {}))
	register(t, registry, pool)
	tasks := slices.Repeat([]func(){func() {}, func() { panic("boom") }}, 20)
	const successes = `workpool_tasks_completed_total{outcome="success",pool="p"}`
	var last float64
	for range 50 {
		_, err := pool.SubmitAll(t.Context(), tasks)
		pooltest.Must(t, err)
		now := scrape(t, registry)[successes]
		if now < last {
			t.Fatalf("went from %v to %v", last, now)
		}
		last = now
	}
	pooltest.Must(t, pool.Close())
	expect(t, scrape(t, registry), map[string]float64{successes: 1000})
}
