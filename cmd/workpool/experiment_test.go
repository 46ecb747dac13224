//go:build experiment

package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// TestSixteenSlots takes minutes of real time, so it runs on request:
//
//	go test -tags experiment -run SixteenSlots -v ./cmd/workpool
func TestSixteenSlots(t *testing.T) {
	slots := make(chan struct{}, 16)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		slots <- struct{}{}
		time.Sleep(5 * time.Millisecond) // the work
		<-slots
	}))
	defer server.Close()

	hits := 0
	for range 10 {
		saved, _ := workpool(t, t.TempDir(), 0, "sweep", server.URL, "--tune-time=0", "--json=-")
		answer := parse(t, saved).Answer
		t.Log(answer.Sentence)
		if answer.Workers >= 14 && answer.Workers <= 20 {
			hits++
		}
	}
	if hits < 9 {
		t.Errorf("%d runs of 10 answered 14 to 20", hits)
	}
}
