package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool"
)

// The settings of examples/etl, but with a fixed limit, since rill has no other kind.
const (
	etlLimit     = 32
	etlBatch     = 500
	batchWait    = 50 * time.Millisecond
	attempts     = 10
	firstDelay   = 10 * time.Millisecond
	longestDelay = 2 * time.Second
)

// A batcher gathers in into batches, and passes each to write.
type batcher func(in iter.Seq2[int, error], size int, write func([]int) error) error

// batching returns the entrant that batches n items which are ready at once.
func batching(c contender, size int, b batcher) entrant {
	return entrant{contender: c, prepare: func(n int) (trial, error) {
		in := func(yield func(int, error) bool) {
			for id := range ringIDs(n) {
				if !yield(trivial(id), nil) {
					return
				}
			}
		}
		var results resultChecker
		write := func(batch []int) error {
			for _, result := range batch {
				results.add(result, ringSize-1)
			}
			return checkBatch(batch, size)
		}
		return trial{run: func() error { return b(in, size, write) }, finish: func() error { return results.check(n) }}, nil
	}}
}

func checkBatch(batch []int, size int) error {
	if len(batch) == 0 || len(batch) > size {
		return fmt.Errorf("a batch has %d items, want 1 to %d", len(batch), size)
	}
	return nil
}

// A job is the three steps that a pipeline joins.
type job struct {
	rows  iter.Seq2[int, error]
	fetch func(ctx context.Context, row int) (int, error)
	write func(batch []int) error
}

// etl returns the entrant that parses n rows, sends each to a server on loopback, and takes the
// answers in batches. The server refuses the first request for one row in a hundred.
func etl(c contender, latency time.Duration, pipeline func(context.Context, job) error) entrant {
	return entrant{contender: c, prepare: func(n int) (trial, error) {
		var file bytes.Buffer
		for id := range n {
			fmt.Fprintln(&file, id)
		}
		server := httptest.NewServer(refusingEcho(n, latency))
		client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: etlLimit}}
		l := newExactLedger(n)
		j := job{
			rows:  parseRows(&file),
			fetch: func(ctx context.Context, row int) (int, error) { return fetchRow(ctx, client, server.URL, row) },
			write: func(batch []int) error {
				for _, id := range batch {
					l.mark(id)
				}
				return checkBatch(batch, etlBatch)
			},
		}
		return trial{run: func() error { return pipeline(context.Background(), j) }, finish: func() error {
			client.CloseIdleConnections()
			server.Close()
			return l.check()
		}}, nil
	}}
}

func refusingEcho(n int, latency time.Duration) http.Handler {
	asked := make([]atomic.Bool, n)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.URL.RawQuery) // the ledger catches a wrong one
		if id%100 == 0 && !asked[id].Swap(true) {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		time.Sleep(latency)
		fmt.Fprint(w, id)
	})
}

func parseRows(file io.Reader) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for lines := bufio.NewScanner(file); lines.Scan(); {
			if !yield(strconv.Atoi(lines.Text())) {
				return
			}
		}
	}
}

var errRefused = errors.New("refused")

func fetchRow(ctx context.Context, client *http.Client, url string, row int) (int, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"?"+strconv.Itoa(row), nil)
	if err != nil {
		return 0, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusTooManyRequests {
		return 0, workpool.Throttled(errRefused, 0)
	}
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(body))
}
