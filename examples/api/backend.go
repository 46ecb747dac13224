package main

import (
	"fmt"
	"net/http"
	"time"
)

// newBackend returns a stand-in for somebody else's stock service. Requests beyond its capacity
// wait, and one for the sku "stuck" is never answered.
func newBackend(capacity int, latency time.Duration) http.Handler {
	slots := make(chan struct{}, capacity)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sku := r.FormValue("sku")
		if sku == "stuck" {
			<-r.Context().Done()
			return
		}
		slots <- struct{}{}
		time.Sleep(latency)
		<-slots
		fmt.Fprintln(w, len(sku))
	})
}
