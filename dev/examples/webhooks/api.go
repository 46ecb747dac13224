package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/propagation"

	"github.com/workpool/workpool/cluster"
)

const (
	maxBody        = 512 << 10
	maxListed      = 100
	requestTimeout = 10 * time.Second
)

var (
	errBadRequest = errors.New("bad request")

	validTopic  = regexp.MustCompile(`^[\w-]{1,64}$`)
	validHeader = regexp.MustCompile(`^[ -~]{0,256}$`)
)

type api struct{ q *cluster.Queue[hook] }

func (a api) routes(metrics prometheus.Gatherer) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /hooks/{topic}", endpoint(a.accept)) // ?delay=10m
	mux.Handle("GET /hooks", endpoint(func(r *http.Request) ([]cluster.Task, error) { return first(a.q.Tasks(r.Context())) }))
	mux.Handle("DELETE /hooks/{handle}", endpoint(func(r *http.Request) (map[string]bool, error) {
		stopped, err := a.q.Cancel(r.Context(), cluster.Handle(r.PathValue("handle")))
		return map[string]bool{"stopped": stopped}, err
	}))
	mux.Handle("GET /dead", endpoint(func(r *http.Request) ([]cluster.DeadLetter, error) { return first(a.q.DeadLetters(r.Context())) }))
	mux.Handle("POST /dead/{seq}/retry", a.control(func(r *http.Request) error {
		seq, _ := strconv.ParseUint(r.PathValue("seq"), 10, 64) // 0 is not found
		return a.q.RetryDead(r.Context(), seq)
	}))
	mux.Handle("POST /pause", a.control(func(r *http.Request) error { return a.q.Pause(r.Context()) }))
	mux.Handle("POST /resume", a.control(func(r *http.Request) error { return a.q.Resume(r.Context()) }))
	mux.Handle("PUT /capacity/{n}", a.control(func(r *http.Request) error {
		n, err := strconv.Atoi(r.PathValue("n"))
		if err != nil || n < 1 {
			return fmt.Errorf("%w: the capacity must be a number from 1", errBadRequest)
		}
		return a.q.Update(r.Context(), cluster.WithCapacity(n))
	}))
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	return mux
}

type receipt struct {
	Handle    cluster.Handle `json:"handle"`
	Duplicate bool           `json:"duplicate"`
}

func (a api) accept(r *http.Request) (got receipt, err error) {
	h := hook{Key: r.Header.Get("Idempotency-Key"), Topic: r.PathValue("topic")}
	contentType := cmp.Or(r.Header.Get("Content-Type"), "application/json")
	if !validTopic.MatchString(h.Topic) || !validHeader.MatchString(h.Key) || !validHeader.MatchString(contentType) {
		return got, fmt.Errorf("%w: want a topic of up to 64 letters, digits, - and _, and headers of up to 256 ASCII characters", errBadRequest)
	}
	var start time.Time
	if text := r.URL.Query().Get("delay"); text != "" {
		delay, err := time.ParseDuration(text)
		if err != nil || delay > 365*24*time.Hour {
			return got, fmt.Errorf("%w: want a delay such as 10m, of at most a year", errBadRequest)
		}
		start = time.Now().Add(delay)
	}
	if h.Body, err = io.ReadAll(r.Body); err != nil {
		return got, fmt.Errorf("%w: %w", errBadRequest, err)
	}
	ctx := propagator.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	got.Handle, got.Duplicate, err = a.q.Enqueue(ctx, h, cluster.WithStart(start), cluster.WithHeader("Content-Type", contentType))
	return got, err
}

// control answers a change with the queue's status.
func (a api) control(change func(*http.Request) error) http.Handler {
	return endpoint(func(r *http.Request) (cluster.Status, error) {
		if err := change(r); err != nil {
			return cluster.Status{}, err
		}
		return a.q.Status(r.Context())
	})
}

func endpoint[V any](answer func(*http.Request) (V, error)) http.Handler {
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		switch value, err := answer(r.WithContext(ctx)); {
		case errors.Is(err, errBadRequest):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case errors.Is(err, cluster.ErrNotFound):
			http.Error(w, err.Error(), http.StatusNotFound)
		case err != nil: // the queue is full, or its disk is
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(value) // the client may have gone
		}
	}), maxBody)
}

func first[V any](all iter.Seq2[V, error]) ([]V, error) {
	some := []V{}
	for v, err := range all {
		if some = append(some, v); err != nil || len(some) == maxListed {
			return some, err
		}
	}
	return some, nil
}
