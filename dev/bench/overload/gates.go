package main

import (
	"context"
	"net/http"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/poolhttp"
)

// A gate lets at most limit requests through to a handler.
type gate struct {
	name string
	wrap func(next http.Handler) (http.Handler, error)
}

var gates = []gate{
	{"workpool", func(next http.Handler) (http.Handler, error) {
		pool, err := workpool.New(limit, workpool.WithMaxWait(maxWait))
		if err != nil {
			return nil, err
		}
		return poolhttp.Handler(pool, next), nil
	}},
	{"semaphore", semaphore(time.Hour)}, // waits for as long as the client does
	{"semaphore with timeout", semaphore(maxWait)},
}

func semaphore(patience time.Duration) func(http.Handler) (http.Handler, error) {
	return func(next http.Handler) (http.Handler, error) {
		slots := make(chan struct{}, limit)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), patience)
			defer cancel()
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
				next.ServeHTTP(w, r)
			case <-ctx.Done():
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}), nil
	}
}
