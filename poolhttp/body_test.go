package poolhttp

import (
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func TestDroppedBodyIsClosedAndReportedOnceCollected(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		reports, left := make(chan error, 2), make(chan struct{}, 2)
		pool := newPool(t, 2, workpool.WithErrorHandler(func(err error) { reports <- err }))
		server := p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			endless(w, r)
			left <- struct{}{}
		}))
		client := clientOf(server, pool)
		client.Timeout = time.Hour
		_, err := send(t.Context(), client, http.MethodGet, server.URL+"/page?key=secret") //nolint:bodyclose // the fault under test
		must(t, err)
		resp, err := send(t.Context(), client, http.MethodGet, server.URL)
		must(t, err)
		kept := resp.Body
		defer kept.Close()

		await(t, "the body is collected", func() bool {
			runtime.GC()
			return len(reports) > 0
		})
		<-left
		if text := (<-reports).Error(); !strings.Contains(text, "/page") || strings.Contains(text, "secret") {
			t.Error(text)
		}
		if _, err := io.ReadFull(kept, make([]byte, len("first"))); err != nil || pool.Stats().Running != 1 {
			t.Errorf("the body that was kept: %v; %v", err, pool.Stats())
		}
	})
}

// A cleanup that closed this body, or woke the pool's waiter, would end the process.
func TestDroppedBodyInABubbleIsNotFatal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 1)
		client := &http.Client{Transport: Transport(pool, roundTripFunc(func(*http.Request) (*http.Response, error) {
			content, _ := io.Pipe()
			return &http.Response{StatusCode: http.StatusOK, Body: content}, nil
		}))}
		_, err := send(t.Context(), client, http.MethodGet, "http://host.test") //nolint:bodyclose // the fault under test
		must(t, err)
		for range 3 {
			runtime.GC()
		}
		if s := pool.Stats(); s.Running != 1 {
			t.Error(s)
		}
	})
}
