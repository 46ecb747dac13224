package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/poolhttp"
)

const (
	serverCapacity = 64
	clientCeiling  = 512
)

// A gate serves serverCapacity requests at a time, and refuses the rest.
type gate struct {
	service time.Duration // the mean, of a range from half to one and a half times it
	slots   chan struct{}
	refused atomic.Int64
}

func (g *gate) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	select {
	case g.slots <- struct{}{}:
		time.Sleep(g.service/2 + rand.N(g.service))
		<-g.slots
	default:
		g.refused.Add(1)
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

func compareHTTP(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("http", flag.ExitOnError)
	rows := flags.Int("rows", 100_000, "how many rows to send")
	service := flags.Duration("service", 10*time.Millisecond, "how long the server takes over one, on average")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *rows < 1 || *service <= 0 {
		return errors.New("-rows and -service must be positive")
	}
	fixed, _, err := sendRows(ctx, "fixed", *rows, *service, serverCapacity)
	if err != nil {
		return err
	}
	tuned, refused, err := sendRows(ctx, "tuned", *rows, *service, clientCeiling, workpool.WithAutoTune())
	if err != nil {
		return err
	}
	ratio := tuned.Seconds() / fixed.Seconds()
	fmt.Printf("tuned took %.3f× the time\n", ratio)
	if ratio > 1.15 || refused > 0.03 {
		return errors.New("the score is 1.15× the time, with at most 3% refused")
	}
	return nil
}

// sendRows returns how long the rows took through one Map, and the share of requests that were refused.
func sendRows(ctx context.Context, name string, rows int, service time.Duration, limit int, opts ...workpool.Option) (took time.Duration, refused float64, err error) {
	g := &gate{service: service, slots: make(chan struct{}, serverCapacity)}
	server := httptest.NewServer(g)
	defer server.Close()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clientCeiling}}
	defer client.CloseIdleConnections()

	pool, err := workpool.New(limit, append(opts, workpool.WithRetry(10, 100*time.Millisecond, 10*time.Second))...)
	if err != nil {
		return 0, 0, err
	}
	defer pool.Close()
	in := func(yield func(int) bool) {
		for row := 0; row < rows && yield(row); {
			row++
		}
	}
	send := func(ctx context.Context, row int) (int, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, nil)
		if err != nil {
			return 0, err
		}
		resp, err := client.Do(req)
		if err != nil {
			return 0, err
		}
		if err := resp.Body.Close(); err != nil || resp.StatusCode == http.StatusOK {
			return row, err
		}
		return 0, workpool.Throttled(errors.New(resp.Status), poolhttp.RetryAfter(resp))
	}

	began := time.Now()
	for _, err := range workpool.Map(ctx, pool, in, send) {
		if err != nil {
			return 0, 0, err
		}
	}
	took, refused = time.Since(began), float64(g.refused.Load())/float64(g.refused.Load()+int64(rows))
	fmt.Printf("%s: %d rows in %.1f s, %.2f%% of requests refused\n", name, rows, took.Seconds(), 100*refused)
	return took, refused, nil
}
