// Command webhooks accepts webhooks over HTTP, and delivers them through crashes,
// restarts and their receivers' outages.
//
//	go run . -to http://127.0.0.1:9000
//	curl -i localhost:8080/hooks/orders -H 'Idempotency-Key: order-17' -d '{"paid":true}'
//
// It has no authentication, and so listens on loopback. Its routes are in api.go.
// Hooks may also come from a SQL transaction, in outbox.go, or a schedule, in schedule.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/propagation"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/embedded"
	"github.com/workpool/workpool/metrics/prom"
)

// A hook is a task.
type hook struct {
	Key   string // the sender's, which makes it safe to send again
	Topic string
	Body  []byte
}

var (
	propagator  = propagation.TraceContext{}
	jsonContent = cluster.WithHeader("Content-Type", "application/json")
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("webhooks", flag.ExitOnError)
	dir := flags.String("dir", "webhooks-data", "where the queue is kept")
	listen := flags.String("listen", "127.0.0.1:8080", "the address of the API")
	natsAddress := flags.String("nats", "127.0.0.1:4222", "the address for \"workpool queue --url\"")
	to := flags.String("to", "", "the receiver's URL; a hook goes to its topic under it")
	database := flags.String("outbox", "", "a SQLite file, whose table \"outbox\" has hooks to send")
	heartbeat := flags.String("heartbeat", "", "when to send the hook \"heartbeat\", as in \"*/5 * * * *\"")
	_ = flags.Parse(args) // it exits on an error
	receiver, err := url.Parse(*to)
	if err != nil || receiver.Host == "" {
		return errors.New("-to must be the receiver's URL, such as http://127.0.0.1:9000")
	}

	server, err := embedded.Start(*dir, embedded.WithListen(*natsAddress))
	if err != nil {
		return err
	}
	defer server.Close()
	q, err := cluster.Open[hook](ctx, server.Conn(), "webhooks",
		cluster.WithCapacity(100_000),
		cluster.WithID(func(h hook) string { return h.Key }),
		cluster.WithTimeout(10*time.Second),
		cluster.WithPropagator(
			func(ctx context.Context, headers map[string]string) {
				propagator.Inject(ctx, propagation.MapCarrier(headers))
			},
			func(ctx context.Context, headers map[string]string) context.Context {
				return propagator.Extract(ctx, propagation.MapCarrier(headers))
			}),
	)
	if err != nil {
		return err
	}
	pool, err := workpool.New(64, workpool.WithName("deliveries"))
	if err != nil {
		return err
	}
	defer pool.Close()

	registry := prometheus.NewRegistry()
	if _, err := prom.Register(registry, pool); err != nil {
		return err
	}
	if _, err := prom.RegisterQueue(registry, q); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	var sources sync.WaitGroup
	defer sources.Wait()
	defer stop()
	if *database != "" {
		box, err := openOutbox(ctx, *database, q)
		if err != nil {
			return err
		}
		sources.Go(func() {
			defer box.db.Close()
			box.relay(ctx)
		})
	}
	if *heartbeat != "" {
		schedule, err := parseSchedule(*heartbeat)
		if err != nil {
			return err
		}
		sources.Go(func() { keepSchedule(ctx, q, schedule) })
	}

	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	fmt.Printf("listening at http://%s\n", listener.Addr())

	web := &http.Server{Handler: api{q}.routes(registry), ReadTimeout: time.Minute}
	served := make(chan error, 1)
	go func() {
		defer stop()
		served <- web.Serve(listener)
	}()
	err = errors.Join(q.Work(ctx, pool, newSender(receiver).deliver), web.Shutdown(context.WithoutCancel(ctx)))
	if serveErr := <-served; !errors.Is(serveErr, http.ErrServerClosed) {
		err = errors.Join(err, serveErr)
	}
	return err
}
