package poolhttp

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

var crawlHosts = flag.Int("hosts", 10_000, "the size of the crawl")

// everyHost answers for any host, in memory.
var everyHost = roundTripFunc(func(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("hello"))}, nil
})

func visit(t *testing.T, client *http.Client, url string) {
	t.Helper()
	if got, err := fetch(t.Context(), client, url); got.text != "hello" {
		t.Errorf("%s: got %+v, %v", url, got, err)
	}
}

// recording returns a client, and the pools that it has made.
func recording(t *testing.T) (*http.Client, *[]*workpool.Pool) {
	pools := new([]*workpool.Pool)
	return &http.Client{Transport: ByHost(everyHost, func(host string) (*workpool.Pool, error) {
		*pools = append(*pools, newPool(t, 1, workpool.WithName(host)))
		return (*pools)[len(*pools)-1], nil
	})}, pools
}

func TestStuckHostHoldsUpNoOther(t *testing.T) {
	stuck, healthy := protocol(1).serve(t, endless), protocol(1).serve(t, hello)
	parent := newPool(t, 4, workpool.WithQueue(2))
	client := &http.Client{Transport: ByHost(stuck.Client().Transport, func(string) (*workpool.Pool, error) { return parent.Child(2) })}
	defer client.CloseIdleConnections()
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for range 20 {
		clients.Go(func() { _, _ = fetch(ctx, client, stuck.URL) })
	}
	await(t, "the stuck host has filled the room", func() bool { return parent.Stats().Waiting == 14 })
	for range 10 {
		visit(t, client, healthy.URL)
	}
	cancel()
	clients.Wait()
}

func TestThrottlingHostSlowsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent := newPool(t, 64)
		client := &http.Client{Transport: ByHost(roundTripFunc(func(r *http.Request) (*http.Response, error) {
			time.Sleep(100 * time.Millisecond)
			if r.URL.Host == "busy.test" {
				return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"5"}}}, nil
			}
			return everyHost(r)
		}), func(string) (*workpool.Pool, error) { return parent.Child(16, workpool.WithAutoTune()) })}
		ctx, cancel := context.WithCancel(t.Context())
		var clients sync.WaitGroup
		for range 20 {
			clients.Go(func() {
				for ctx.Err() == nil {
					_, _ = fetch(ctx, client, "http://busy.test")
				}
			})
		}
		start := time.Now()
		for range 100 {
			visit(t, client, "http://idle.test")
		}
		if took, s := time.Since(start), parent.Stats(); took != 10*time.Second || s.Throttled == 0 {
			t.Errorf("took %v; %v", took, s)
		}
		cancel()
		clients.Wait()
	})
}

func TestSpellingsOfAHostShareAPool(t *testing.T) {
	client, pools := recording(t)
	defer client.CloseIdleConnections()
	for _, url := range []string{"http://a.test", "http://A.test:80/x", "https://a.test:443", "http://a.test:", "http://a.test:443", "http://[::1]:80", "http://[::1]"} {
		visit(t, client, url)
	}
	var names []string
	for _, pool := range *pools {
		names = append(names, pool.Name())
	}
	if !slices.Equal(names, []string{"a.test", "a.test:443", "[::1]"}) {
		t.Error(names)
	}
}

func TestPoolIsClosedOnlyWhenLongIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, pools := recording(t)
		expectClosed := func(after time.Duration, want string) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			var closed []bool
			for _, pool := range *pools {
				closed = append(closed, pool.Closed())
			}
			if fmt.Sprint(closed) != want {
				t.Errorf("closed: %v, want %s", closed, want)
			}
		}
		visit(t, client, "http://once.test")
		visit(t, client, "http://twice.test")
		resp, err := send(t.Context(), client, http.MethodGet, "http://unread.test")
		must(t, err)
		expectClosed(longestIdle-1, "[false false false]")
		visit(t, client, "http://twice.test")
		expectClosed(1, "[true false false]")
		expectClosed(time.Hour, "[true true false]")
		visit(t, client, "http://once.test")
		client.CloseIdleConnections()
		expectClosed(0, "[true true false true]")
		resp.Body.Close()
		expectClosed(longestIdle, "[true true true true]")
	})
}

func TestPoolIsMadeOnceAndItsMakingHoldsUpNoOtherHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var made atomic.Int32
		proceed := make(chan struct{})
		client := &http.Client{Transport: ByHost(everyHost, func(host string) (*workpool.Pool, error) {
			if host == "slow.test" {
				made.Add(1)
				<-proceed
			}
			return workpool.New(1)
		})}
		var clients sync.WaitGroup
		for range 5 {
			clients.Go(func() { visit(t, client, "http://slow.test") })
		}
		synctest.Wait()
		visit(t, client, "http://quick.test")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := fetch(ctx, client, "http://slow.test"); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		close(proceed)
		clients.Wait()
		if made.Load() != 1 {
			t.Errorf("made %d pools", made.Load())
		}
	})
}

func TestFailureToMakeAPoolIsNamedAndForgotten(t *testing.T) {
	closed := newPool(t, 1)
	must(t, closed.Close())
	var next func() (*workpool.Pool, error)
	rt := ByHost(everyHost, func(string) (*workpool.Pool, error) { return next() })
	client := &http.Client{Transport: rt}
	defer client.CloseIdleConnections()
	try := func() (result any) {
		defer func() {
			if value := recover(); value != nil {
				result = value
			}
		}()
		_, err := fetch(t.Context(), client, "http://a.test")
		return err
	}
	for want, newPool := range map[string]func() (*workpool.Pool, error){
		`"a.test": workpool: limit is 0`: func() (*workpool.Pool, error) { return workpool.New(0) },
		"returned nil":                   func() (*workpool.Pool, error) { return nil, nil },
		"a new pool each time":           func() (*workpool.Pool, error) { return closed, nil },
		"boom":                           func() (*workpool.Pool, error) { panic("boom") },
	} {
		next = newPool
		if got := fmt.Sprint(try()); !strings.Contains(got, want) || len(rt.(*byHost).hosts) > 0 {
			t.Errorf("got %s, want %s and no host left", got, want)
		}
	}
	next = func() (*workpool.Pool, error) { return workpool.New(1) }
	visit(t, client, "http://a.test")
}

func TestPoolThatTwoHostsShareStaysOpenForTheOneInUse(t *testing.T) {
	shared := newPool(t, 2)
	client := &http.Client{Transport: ByHost(everyHost, func(string) (*workpool.Pool, error) { return shared, nil })}
	resp, err := send(t.Context(), client, http.MethodGet, "http://a.test")
	must(t, err)
	visit(t, client, "http://b.test")
	client.CloseIdleConnections()
	visit(t, client, "http://a.test")
	resp.Body.Close()
	client.CloseIdleConnections()
	if !shared.Closed() {
		t.Error("it is open with no host")
	}
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestCrawlKeepsMemoryFlat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent := newPool(t, 256)
		client := &http.Client{Transport: ByHost(everyHost, func(string) (*workpool.Pool, error) {
			return parent.Child(64, workpool.WithAutoTune())
		})}
		const warm = 3 * mostIdleHosts
		empty, before := liveHeap(), int64(0)
		for i := range *crawlHosts {
			if i == warm {
				before = liveHeap()
			}
			visit(t, client, fmt.Sprintf("http://%d.test", i))
			time.Sleep(2 * time.Millisecond) // so that none is long idle
		}
		after := liveHeap()
		t.Logf("%d kB after %d hosts, and %d kB after %d", (before-empty)>>10, warm, (after-empty)>>10, *crawlHosts)
		if each := (after - before) / int64(*crawlHosts-warm); each > 40 { // the record of a host alone is larger
			t.Errorf("%d bytes are kept for each host", each)
		}
		runtime.KeepAlive(client)
	})
}
