//go:build experiment

package main

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

// TestSixteenSlots takes over a minute and wants an idle machine, so it runs on
// request:
//
//	go test -tags experiment -run SixteenSlots -parallel 2 -v ./cmd/workpool
func TestSixteenSlots(t *testing.T) {
	var hits atomic.Int64
	t.Cleanup(func() {
		if hits.Load() < 9 {
			t.Errorf("%d runs of 10 answered 14 to 20", hits.Load())
		}
	})
	for run := range 10 {
		t.Run(strconv.Itoa(run), func(t *testing.T) {
			t.Parallel()
			slots := make(chan struct{}, 16)
			server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				slots <- struct{}{}
				time.Sleep(5 * time.Millisecond) // the work
				<-slots
			}))
			defer server.Close()

			saved, _ := workpool(t, t.TempDir(), 0, "sweep", server.URL, "--tune-time=0", "--json=-")
			answer := parse(t, saved).Answer
			t.Log(answer.Sentence)
			if answer.Workers >= 14 && answer.Workers <= 20 {
				hits.Add(1)
			}
		})
	}
}
