package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestEveryGateHoldsTheLimit(t *testing.T) {
	for _, g := range gates {
		synctest.Test(t, func(t *testing.T) {
			gated, err := g.wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(2 * deadline) }))
			if err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			var got tally
			var requests sync.WaitGroup
			for range limit + 3 {
				requests.Go(func() {
					w := httptest.NewRecorder()
					gated.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
					got.count(w.Code, nil, 0)
				})
			}
			requests.Wait()
			if got.served != limit || len(got.refusals) != 3 {
				t.Errorf("%s served %d and refused %d", g.name, got.served, len(got.refusals))
			}
		})
	}
}

func TestReportHasEveryGateAtBothLoads(t *testing.T) {
	var out strings.Builder
	shares, err := run(&out, 0, 20*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Count(shares, "%"); got != 2*len(gates) {
		t.Errorf("%d shares in:\n%s", got, shares)
	}
	if got := strings.Count(out.String(), "×"); got != 2*len(gates) {
		t.Errorf("%d rows in:\n%s", got, &out)
	}
}

func TestUnexpectedAnswerSpoilsTheRun(t *testing.T) {
	var got tally
	if got.count(http.StatusBadRequest, nil, 0); got.err == nil || got.served > 0 {
		t.Errorf("served %d, %v", got.served, got.err)
	}
}
