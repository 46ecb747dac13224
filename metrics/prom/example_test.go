package prom_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/metrics/prom"
)

func ExampleRegister() {
	pool, err := workpool.New(8, workpool.WithName("thumbnails"))
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()

	registry := prometheus.NewRegistry() // or prometheus.DefaultRegisterer
	remove, err := prom.Register(registry, pool)
	if err != nil {
		log.Panic(err)
	}
	defer remove()

	if err := pool.Submit(context.Background(), func() {}); err != nil {
		log.Panic(err)
	}

	// A server would hand the registry to promhttp.HandlerFor.
	text, err := testutil.CollectAndFormat(registry, expfmt.TypeTextPlain, "workpool_tasks_submitted_total")
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s", text)
	// Output:
	// # HELP workpool_tasks_submitted_total Tasks accepted.
	// # TYPE workpool_tasks_submitted_total counter
	// workpool_tasks_submitted_total{pool="thumbnails"} 1
}
