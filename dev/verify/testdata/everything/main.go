// A program that imports every published library module.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/embedded"
	"github.com/workpool/workpool/metrics/otel"
	"github.com/workpool/workpool/metrics/prom"
	"github.com/workpool/workpool/poolgrpc"
)

func must[V any](v V, err error) V {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	pool := must(workpool.New(2, workpool.WithName("demo")))
	registry := prometheus.NewRegistry()
	must(prom.Register(registry, pool))
	must(otel.Register(must(otel.NewObserver(nil)), pool))
	grpc.NewServer(grpc.UnaryInterceptor(poolgrpc.UnaryServerInterceptor(pool))).Stop()

	server := must(embedded.Start("data"))
	defer server.Close()
	q := must(cluster.Open[string](ctx, server.Conn(), "greetings"))
	var got string
	err := q.Submit(ctx, "hello")
	if err == nil {
		err = q.Work(ctx, pool, func(_ context.Context, s string) error { got = s; cancel(); return nil })
	}
	if families := must(registry.Gather()); err != nil || got != "hello" || len(families) == 0 {
		log.Fatal(err, got, families)
	}
	fmt.Println("cluster, metrics and gRPC modules:", pool.Stats())
}
