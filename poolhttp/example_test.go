package poolhttp_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/poolhttp"
)

func ExampleHandler() {
	pool, err := workpool.New(64)
	if err != nil {
		log.Panic(err)
	}
	api := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") })
	server := httptest.NewServer(poolhttp.Handler(pool, api))
	defer server.Close()

	for range 2 {
		resp, err := http.Get(server.URL)
		if err != nil {
			log.Panic(err)
		}
		resp.Body.Close()
		fmt.Println(resp.Status, resp.Header["Retry-After"])
		pool.Close() // so the second request is refused
	}
	// Output:
	// 200 OK []
	// 503 Service Unavailable [1]
}

// newBusyServer returns a server that answers every request with 429.
func newBusyServer(retryAfter string) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		http.Error(w, "slow down", http.StatusTooManyRequests)
	}))
}

func ExampleTransport() {
	server := newBusyServer("30")
	defer server.Close()

	pool, err := workpool.New(256, workpool.WithAutoTune())
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()
	client := &http.Client{Transport: poolhttp.Transport(pool, nil)}

	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(resp.Status, "- running:", pool.Stats().Running)
	resp.Body.Close()
	fmt.Println("running:", pool.Stats().Running, "throttled:", pool.Stats().Throttled)
	// Output:
	// 429 Too Many Requests - running: 1
	// running: 0 throttled: 1
}

func ExampleRetryAfter() {
	server := newBusyServer("0")
	defer server.Close()

	pool, err := workpool.New(8, workpool.WithRetry(3, time.Millisecond, time.Second))
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()

	err = workpool.Do(context.Background(), pool, func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		if err != nil {
			return workpool.Permanent(err)
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode == http.StatusTooManyRequests {
			return workpool.Throttled(errors.New(resp.Status), poolhttp.RetryAfter(resp))
		}
		return nil
	})
	fmt.Println(err, "after", pool.Stats().Retried, "retries")
	// Output: 429 Too Many Requests after 2 retries
}

func ExampleByHost() {
	server := newBusyServer("0")
	defer server.Close()

	all, err := workpool.New(1024)
	if err != nil {
		log.Panic(err)
	}
	defer all.Close()
	client := &http.Client{Transport: poolhttp.ByHost(nil, func(string) (*workpool.Pool, error) {
		fmt.Println("a new host")
		return all.Child(64, workpool.WithAutoTune())
	})}

	for _, path := range []string{"/a", "/b"} {
		resp, err := client.Get(server.URL + path)
		if err != nil {
			log.Panic(err)
		}
		resp.Body.Close()
	}
	fmt.Println("throttled:", all.Stats().Throttled)
	// Output:
	// a new host
	// throttled: 2
}
