package main

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

// newBackend returns a stand-in for somebody else's stock service. Requests beyond its capacity
// wait, and one for the sku "stuck" is never answered. While a request for /slow lasts, the others
// take ten times as long.
func newBackend(capacity int, latency time.Duration) http.Handler {
	slots := make(chan struct{}, capacity)
	var slowed atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("GET /units", func(w http.ResponseWriter, r *http.Request) {
		sku, takes := r.FormValue("sku"), latency
		if sku == "stuck" {
			<-r.Context().Done()
			return
		}
		if slowed.Load() > 0 {
			takes *= 10
		}
		slots <- struct{}{}
		time.Sleep(takes)
		<-slots
		fmt.Fprintln(w, len(sku))
	})
	mux.HandleFunc("GET /slow", func(_ http.ResponseWriter, r *http.Request) {
		slowed.Add(1)
		defer slowed.Add(-1)
		<-r.Context().Done()
	})
	return mux
}
