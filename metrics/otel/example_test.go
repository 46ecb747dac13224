package otel_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/metrics/otel"
)

func Example() {
	ctx := context.Background()
	reader := metric.NewManualReader() // a server would use a periodic one, with an exporter
	provider := metric.NewMeterProvider(metric.WithReader(reader))

	pool, err := workpool.New(8, workpool.WithName("thumbnails"))
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()

	observer, err := otel.NewObserver(provider) // or nil for the global provider
	if err != nil {
		log.Panic(err)
	}
	remove, err := otel.Register(observer, pool)
	if err != nil {
		log.Panic(err)
	}
	defer remove()

	if err := pool.Submit(ctx, func() {}); err != nil {
		log.Panic(err)
	}

	var collected metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &collected); err != nil {
		log.Panic(err)
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		if m.Name == "workpool.task.submitted" {
			point := m.Data.(metricdata.Sum[int64]).DataPoints[0]
			name, _ := point.Attributes.Value("workpool.name")
			fmt.Println(m.Name, name.AsString(), point.Value)
		}
	}
	// Output: workpool.task.submitted thumbnails 1
}

func ExampleProducer() {
	var histograms otel.Producer
	reader := metric.NewManualReader(metric.WithProducer(&histograms)) // or NewPeriodicReader
	observer, err := otel.NewObserver(metric.NewMeterProvider(metric.WithReader(reader)))
	if err != nil {
		log.Panic(err)
	}
	histograms.SetObserver(observer)

	pool, err := workpool.New(8, workpool.WithName("thumbnails"), workpool.WithTiming())
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()
	remove, err := otel.Register(observer, pool)
	if err != nil {
		log.Panic(err)
	}
	defer remove()

	ctx := context.Background()
	if err := workpool.Do(ctx, pool, func(context.Context) error { return nil }); err != nil {
		log.Panic(err)
	}

	var collected metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &collected); err != nil {
		log.Panic(err)
	}
	for _, m := range collected.ScopeMetrics[1].Metrics {
		fmt.Println(m.Name, m.Data.(metricdata.Histogram[float64]).DataPoints[0].Count)
	}
	// Output:
	// workpool.task.wait.duration 1
	// workpool.task.run.duration 1
}
