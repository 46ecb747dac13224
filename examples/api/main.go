// Api is an HTTP server that stays useful under overload, and is fair to its tenants.
//
// Usage:
//
//	api [-addr host:port] [-load n] [-limit n] [-max-wait duration] [-timeout duration] [-slow duration] [-grace duration]
//
// It gets its answers from a stock service, which it serves itself on loopback, and has a load of its own.
// Open http://127.0.0.1:8080/ for its live page, and for buttons that hang a request, pause a tenant and slow
// the stock service. Or try:
//
//	curl -H 'X-Tenant: acme' 127.0.0.1:8080/stock/kettle
//	curl -H 'X-Tenant: acme' 127.0.0.1:8080/stock/stuck   # hangs; see the log
//	curl 127.0.0.1:8080/stats
//
// It shows [poolhttp.Handler] on a pool for each tenant, with [workpool.WithFairShare],
// [workpool.WithMaxWait] and [workpool.WithSlowTask], a client whose limit tunes
// itself, by [poolhttp.Transport], and [pooldebug.Handler].
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type config struct {
	load, limit                   int
	maxWait, timeout, slow, grace time.Duration
}

func main() {
	var c config
	addr := flag.String("addr", "127.0.0.1:8080", "the address to listen on")
	flag.IntVar(&c.load, "load", 96, "how many clients of its own send requests")
	flag.IntVar(&c.limit, "limit", 64, "the most requests to work on at a time")
	flag.DurationVar(&c.maxWait, "max-wait", 100*time.Millisecond, "how long a request may wait for its turn")
	flag.DurationVar(&c.timeout, "timeout", 30*time.Second, "how long the stock service gets to answer")
	flag.DurationVar(&c.slow, "slow", 2*time.Second, "how long a request runs before it is logged")
	flag.DurationVar(&c.grace, "grace", 10*time.Second, "how long requests get to finish after Ctrl-C")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "api: unexpected argument %q\n", flag.Arg(0))
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once

	backend := httptest.NewServer(newBackend(32, 20*time.Millisecond))
	listener, err := net.Listen("tcp", *addr)
	if err == nil {
		err = serve(ctx, listener, backend.URL, c, slog.Default())
	}
	backend.Close()
	if err != nil {
		fmt.Fprintln(os.Stderr, "api:", err)
		os.Exit(1)
	}
}

// serve answers the clients of listener until ctx ends, and then drains them. It closes listener.
func serve(ctx context.Context, listener net.Listener, backendURL string, c config, log *slog.Logger) error {
	defer listener.Close()
	a, err := newAPI(backendURL, c, log)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	url, mux := "http://"+listener.Addr().String(), a.routes()
	d := newDemo(ctx, a, url, c.load)
	d.addRoutes(mux)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	log.Info("listening", "url", url)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	cancel()
	d.wait()

	// The server drains first: a closed pool would refuse the requests that are still on their way.
	log.Info("draining", "grace", c.grace)
	grace, endGrace := context.WithTimeout(context.Background(), c.grace)
	defer endGrace()
	if server.Shutdown(grace) != nil {
		server.Close() // ends the contexts of those that are left
	}
	err = errors.Join(err, a.requests.Close(), a.calls.Close())
	log.Info("stopped", "pool", a.requests.Stats())
	return err
}
