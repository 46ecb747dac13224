package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// A tally is of the requests that ended in the measured time. Its waits are of all that started,
// since the longest may come while the overload sets in.
type tally struct {
	mu       sync.Mutex
	served   int
	timedOut int
	refusals []time.Duration // how long each took, for the client
	waits    []time.Duration // at the gate
	stall    time.Duration   // the latest that a request was sent
	err      error
}

type arrivalKey struct{}

// offer sends rate requests a second to a server of its own, behind g.
func offer(g gate, rate float64, warmUp, measured time.Duration) (*tally, error) {
	t := new(tally)
	gated, err := g.wrap(http.HandlerFunc(t.work))
	if err != nil {
		return nil, err
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		gated.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), arrivalKey{}, time.Now())))
	}))
	defer server.Close()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: int(rate)}}
	defer client.CloseIdleConnections()

	var requests sync.WaitGroup
	random, start := rand.New(rand.NewPCG(1, 1)), time.Now()
	for at := time.Duration(0); at < warmUp+measured; at += time.Duration(random.ExpFloat64() / rate * float64(time.Second)) {
		time.Sleep(at - time.Since(start))
		t.stall = max(t.stall, time.Since(start)-at)
		work := meanWork/2 + time.Duration(random.Int64N(int64(meanWork)))
		requests.Go(func() {
			sent := time.Now()
			status, err := get(client, fmt.Sprintf("%s?%dns", server.URL, work))
			if ended := time.Since(start); ended >= warmUp && ended < warmUp+measured {
				t.count(status, err, time.Since(sent))
			}
		})
	}
	requests.Wait()
	return t, t.err
}

// work takes as long as the request says, and stops if the client leaves.
func (t *tally) work(w http.ResponseWriter, r *http.Request) {
	waited := time.Since(r.Context().Value(arrivalKey{}).(time.Time))
	t.mu.Lock()
	t.waits = append(t.waits, waited)
	t.mu.Unlock()
	d, err := time.ParseDuration(r.URL.RawQuery)
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	select {
	case <-time.After(d):
	case <-r.Context().Done():
	}
}

func get(client *http.Client, url string) (status int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}

func (t *tally) count(status int, err error, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		t.timedOut++
	case err == nil && status == http.StatusOK:
		t.served++
	case err == nil && status == http.StatusServiceUnavailable:
		t.refusals = append(t.refusals, took)
	default:
		t.err = cmp.Or(t.err, err, fmt.Errorf("status %d", status))
	}
}

func quantile(times []time.Duration, q float64) time.Duration {
	if len(times) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(times))[int(q*float64(len(times)-1))].Round(10 * time.Microsecond)
}
