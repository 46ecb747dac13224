package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/workpool/workpool"
)

type testServer struct {
	t         *testing.T
	url       string
	logs      chan string
	held      chan string   // gets each sku that starts with "held", as it reaches the backend
	release   chan struct{} // lets one of those go on
	interrupt func()
	wait      func() error
}

func (s *testServer) Write(p []byte) (int, error) {
	s.logs <- string(p)
	return len(p), nil
}

// start runs a server with a limit of 1 and all the time in the world, but for what adjust changes.
func start(t *testing.T, adjust func(*config)) *testServer {
	c := config{limit: 1, maxWait: time.Hour, timeout: time.Hour, slow: time.Hour}
	adjust(&c)
	s := &testServer{t: t, logs: make(chan string, 100), held: make(chan string, 100), release: make(chan struct{})}
	stock := newBackend(8, 0)
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sku := r.FormValue("sku"); strings.HasPrefix(sku, "held") {
			s.held <- sku
			select {
			case <-s.release:
			case <-r.Context().Done():
			}
		}
		stock.ServeHTTP(w, r)
	}))
	t.Cleanup(backend.Close)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- serve(ctx, listener, backend.URL, c, slog.New(slog.NewTextHandler(s, nil))) }()
	s.url, s.interrupt, s.wait = "http://"+listener.Addr().String(), cancel, sync.OnceValue(func() error { return <-done })
	t.Cleanup(func() { _ = s.wait() }) // the tests that care have looked
	return s
}

// get sends a request, and delivers "status Retry-After body" or an error.
func (s *testServer) get(tenant, path string) <-chan string {
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.url+path, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	req.Header.Set("X-Tenant", tenant)
	req.Close = true // or the client may dial spare connections, which Shutdown waits for
	answer := make(chan string, 1)
	go func() {
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			answer <- "error: " + err.Error()
			return
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		answer <- fmt.Sprintf("%d %v %s", resp.StatusCode, resp.Header["Retry-After"], body)
	}()
	return answer
}

func (s *testServer) expect(from <-chan string, want string) {
	s.t.Helper()
	if got := <-from; !strings.HasPrefix(got, want) {
		s.t.Errorf("got %q, want %q", got, want)
	}
}

func (s *testServer) awaitLog(want string) {
	for line := range s.logs {
		if strings.Contains(line, want) {
			return
		}
	}
}

func (s *testServer) stats() (stats struct{ Requests, Calls workpool.Stats }) {
	if err := json.Unmarshal([]byte(strings.TrimPrefix(<-s.get("", "/stats"), "200 []")), &stats); err != nil {
		s.t.Fatal(err)
	}
	return stats
}

func (s *testServer) awaitQueued(n int) {
	for s.stats().Requests.Queued != n {
		continue
	}
}

func TestAnswersComeFromTheBackendThroughBothPools(t *testing.T) {
	s := start(t, func(*config) {})
	s.expect(s.get("acme", "/stock/a&b%20c"), `200 [] {"sku":"a\u0026b c","units":5}`)
	s.expect(s.get("", "/stock/mug"), "400 [] the X-Tenant header is missing")
	if got := s.stats(); got.Requests.Submitted != 1 || got.Calls.Submitted != 1 {
		t.Error(got)
	}
}

func TestRequestThatCannotStartInTimeIsRefused(t *testing.T) {
	s := start(t, func(c *config) { c.maxWait = 20 * time.Millisecond })
	first := s.get("acme", "/stock/held")
	<-s.held
	s.expect(s.get("acme", "/stock/mug"), "503 [1]")
	close(s.release)
	s.expect(first, "200")
}

func TestQuietTenantGoesBeforeAHeavyOnesBacklog(t *testing.T) {
	s := start(t, func(*config) {})
	for range 6 {
		s.get("heavy", "/stock/held-heavy")
	}
	<-s.held
	s.awaitQueued(5)
	s.get("quiet", "/stock/held-quiet")
	s.awaitQueued(6)
	close(s.release)
	if next := <-s.held + " " + <-s.held; !strings.Contains(next, "quiet") {
		t.Errorf("the next two were %s", next)
	}
}

func TestStuckRequestIsLoggedWithItsTenant(t *testing.T) {
	s := start(t, func(c *config) { c.slow = time.Millisecond })
	s.get("acme", "/stock/stuck")
	s.awaitLog("acme")
	if got := s.stats().Requests; got.OldestRunning < time.Millisecond {
		t.Error(got)
	}
}

// awaitPage returns when the live page says want.
func (s *testServer) awaitPage(want string) {
	for !strings.Contains(<-s.get("", "/debug/workpool/?format=json"), want) {
		continue
	}
}

func TestPageShowsTheLoadAndTheTroubleThatIsAskedFor(t *testing.T) {
	s := start(t, func(c *config) { c.load, c.limit = 1, 4 })
	s.expect(s.get("", "/"), "200 [] <!DOCTYPE html>")
	s.awaitPage(`"succeeded":`)
	for _, trouble := range []struct{ path, shows string }{
		{"/demo/pause", `key \"acme\" is paused`},
		{"/demo/hang", `/stock/stuck"`},
	} {
		resp, err := http.Post(s.url+trouble.path, "", nil)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		s.awaitPage(trouble.shows)
	}
}

func TestSilentBackendIsABadGateway(t *testing.T) {
	s := start(t, func(c *config) { c.timeout = time.Millisecond })
	s.expect(s.get("acme", "/stock/stuck"), "502")
}

func TestDrainFinishesRunningAndQueuedRequests(t *testing.T) {
	s := start(t, func(c *config) { c.grace = time.Hour })
	running := s.get("acme", "/stock/held")
	<-s.held
	queued := s.get("acme", "/stock/mug")
	s.awaitQueued(1)
	s.interrupt()
	s.awaitLog("draining")
	close(s.release)
	s.expect(running, "200")
	s.expect(queued, "200")
	if err := s.wait(); err != nil {
		t.Error(err)
	}
}

func TestRequestThatOutlastsTheGraceIsCutOff(t *testing.T) {
	s := start(t, func(*config) {})
	running := s.get("acme", "/stock/held")
	<-s.held
	s.interrupt()
	s.expect(running, "error")
	if err := s.wait(); err != nil {
		t.Error(err)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, adjust := range map[string]func(*config){
		"limit":    func(c *config) { c.limit = 0 },
		"wait":     func(c *config) { c.maxWait = -1 },
		"slow":     func(c *config) { c.slow = -1 },
		"-load":    func(c *config) { c.load = -1 },
		"-timeout": func(c *config) { c.timeout = 0 },
	} {
		if err := start(t, adjust).wait(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}
