package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/workpool/workpool"
)

func Example() {
	if err := run(context.Background(), 1, 3, os.Stdout); err != nil {
		fmt.Println(err)
	}
	// Output:
	// 302 /
	// 404 /missing
	// 200 /page/1
	// 200 /page/2
	// 200 /page/3
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newPool(t *testing.T, workers int) *workpool.Pool {
	pool, err := workpool.New(workers, workpool.WithQueue(0))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { pool.Close() })
	return pool
}

func TestEveryPageIsFetchedOnce(t *testing.T) {
	const pages, others = 100, 2 // the redirect and the missing page
	for _, workers := range []int{1, 8} {
		var requests atomic.Int64
		handler := site(pages)
		home := serve(t, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			handler.ServeHTTP(w, r)
		})
		statuses, err := crawl(t.Context(), newPool(t, workers), home+"/")
		if err != nil || len(statuses) != pages+others || requests.Load() != pages+others {
			t.Errorf("%d workers: %d URLs in %d requests, %v", workers, len(statuses), requests.Load(), err)
		}
	}
}

func TestNoLinkOrRedirectLeadsOffTheSite(t *testing.T) {
	other := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the other site was asked for %v", r.URL) })
	home := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, other, http.StatusFound)
			return
		}
		for _, link := range []string{other, strings.TrimPrefix(other, "http:"), "/away", "mailto:nobody", "%zz"} {
			fmt.Fprintf(w, `<a href="%s">`, link)
		}
	})
	statuses, err := crawl(t.Context(), newPool(t, 2), home+"/")
	if want := map[string]int{home + "/": 200, home + "/away": 302}; err != nil || !maps.Equal(statuses, want) {
		t.Errorf("got %v, %v; want %v", statuses, err, want)
	}
}

func TestFailedRequestCancelsTheRestAndIsReported(t *testing.T) {
	home := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/broken":
			panic(http.ErrAbortHandler)
		case "/endless":
			<-r.Context().Done()
		default:
			fmt.Fprint(w, `<a href="/endless"> <a href="/broken">`)
		}
	})
	if _, err := crawl(t.Context(), newPool(t, 3), home+"/"); err == nil || !strings.Contains(err.Error(), "/broken") {
		t.Errorf("got %v, want the broken page's error", err)
	}
}

func TestInterruptEndsARequestUnderWay(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	home := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := crawl(ctx, newPool(t, 1), home+"/"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for want, err := range map[string]error{
		"-workers": run(t.Context(), 0, 1, io.Discard),
		"-pages":   run(t.Context(), 1, 0, io.Discard),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}
