package prom_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/workpool/workpool/metrics/internal/pooltest"
	"github.com/workpool/workpool/metrics/prom"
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

func TestQueueIsExportedUntilItIsRemoved(t *testing.T) {
	registry := prometheus.NewRegistry()
	remove, err := prom.RegisterQueue(registry, gauges{"queued": 4501, "oldest_seconds": 1.5, "from a later release": 1})
	pooltest.Must(t, err)
	want := map[string]float64{
		`workpool_queue_up{queue="emails"}`:                 1,
		`workpool_queue_queued_tasks{queue="emails"}`:       4501,
		`workpool_queue_oldest_age_seconds{queue="emails"}`: 1.5,
	}
	if got := scrape(t, registry); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, err := prom.RegisterQueue(registry, gauges{}); !errors.As(err, new(prometheus.AlreadyRegisteredError)) {
		t.Errorf("a second of that name got %v", err)
	}
	remove()
	if got := scrape(t, registry); len(got) > 0 {
		t.Errorf("got %v after remove", got)
	}
}

func TestSilentQueueIsDownAndFailsNoScrape(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewRegistry()
		_, err := prom.RegisterQueue(registry, gauges(nil))
		pooltest.Must(t, err)
		if got := scrape(t, registry); !maps.Equal(got, map[string]float64{`workpool_queue_up{queue="emails"}`: 0}) {
			t.Errorf("got %v", got)
		}
	})
}

func ExampleRegisterQueue() {
	var q prom.Queue = gauges{"queued": 4501} // from cluster.Open
	registry := prometheus.NewRegistry()
	remove, err := prom.RegisterQueue(registry, q)
	if err != nil {
		log.Panic(err)
	}
	defer remove()

	families, err := registry.Gather()
	fmt.Println(families[0].GetName(), families[0].GetMetric()[0].GetGauge().GetValue(), err)
	// Output: workpool_queue_queued_tasks 4501 <nil>
}
