package main

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"sync/atomic"
	"time"
)

// newBackend returns a stand-in for somebody else's catalog service. It makes up a price for
// any sku, and refuses requests beyond its capacity.
func newBackend(capacity int, latency time.Duration) http.Handler {
	var serving atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer serving.Add(-1)
		if serving.Add(1) > int64(capacity) {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "slow down", http.StatusTooManyRequests)
			return
		}
		time.Sleep(latency)
		fmt.Fprintln(w, listPrice(r.FormValue("sku")))
	})
}

func listPrice(sku string) (cents int) { return 100 + int(crc32.ChecksumIEEE([]byte(sku))%9900) }
