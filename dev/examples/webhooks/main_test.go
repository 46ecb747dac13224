package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/workpool/workpool/cluster/internal/rig"
)

const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func TestMain(m *testing.M) {
	rig.Main(map[string]rig.Role{"webhooks": run})
	m.Run()
}

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// A service is the example, as a process.
type service struct {
	*testing.T
	*rig.Process
	url string
}

func start(t *testing.T, dir, receiver string) service {
	lines := make(chan string, 1)
	p := must(rig.Start("webhooks", func(line string) { lines <- line },
		"-dir", dir, "-listen", "127.0.0.1:0", "-nats", "127.0.0.1:0", "-to", receiver))
	t.Cleanup(p.Kill)
	select {
	case line := <-lines:
		return service{t, p, strings.TrimPrefix(line, "listening at ")}
	case <-p.Exited():
		t.Fatal("the service did not start")
		return service{}
	}
}

// ask sends a request such as "GET /hooks", whose path is its key.
func (s service) ask(request string) string {
	method, path, _ := strings.Cut(request, " ")
	req := must(http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader("body")))
	req.Header = http.Header{"Idempotency-Key": {path}, "Traceparent": {trace}, "Content-Type": {"text/plain"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.Fatal(err)
	}
	defer resp.Body.Close()
	return fmt.Sprintf("%d %s", resp.StatusCode, must(io.ReadAll(resp.Body)))
}

func (s service) expect(request string, wants ...string) {
	s.Helper()
	got := s.ask(request)
	for _, want := range wants {
		if !strings.Contains(got, want) {
			s.Errorf("%s: got %s, want %s", request, got, want)
		}
	}
}

func TestHooksOutlastAKillAndMeetTheirFates(t *testing.T) {
	arrived := make(chan string, 16)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := r.Header
		switch {
		case r.URL.Path == "/gone":
			w.WriteHeader(http.StatusGone)
		case r.URL.Path == "/busy" && h.Get("Webhook-Attempt") == "1":
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			arrived <- fmt.Sprintln(h.Get("Webhook-Id"), h.Get("Webhook-Attempt"), h.Get("Content-Type"), string(must(io.ReadAll(r.Body))), h.Get("Traceparent"))
		}
	}))
	defer receiver.Close()

	dir := t.TempDir()
	s := start(t, dir, receiver.URL)
	s.expect("POST /pause", `"Paused":true`)
	s.expect("PUT /capacity/50", `"Capacity":50,`)
	s.expect("POST /hooks/busy", `200 {"handle":"webhooks:1","duplicate":false}`)
	s.expect("POST /hooks/busy", `200 {"handle":"webhooks:1","duplicate":true}`)
	s.expect("POST /hooks/gone", "200")
	s.expect("POST /hooks/never?delay=1h", `"handle":"webhooks:d1"`)
	s.expect("POST /hooks/a.b", "400")
	s.expect("GET /hooks", `"ID":"/hooks/gone"`, `"Handle":"webhooks:d1"`)
	s.expect("GET /metrics", `queued_tasks{queue="webhooks"} 2`, `delayed_tasks{queue="webhooks"} 1`, `paused{queue="webhooks"} 1`,
		"capacity_tasks", "taken_tasks", "retrying_tasks", "suspect_tasks", "size_bytes", "oldest_age_seconds", "oldest_queued_age_seconds")
	s.expect("DELETE /hooks/webhooks:d1", `{"stopped":true}`)
	s.expect("DELETE /hooks/d1", "404")
	s.expect("POST /hooks/later?delay=1s", "200")
	s.Kill()

	s = start(t, dir, receiver.URL)
	s.expect("POST /resume", `"Paused":false`)
	for want := map[string]bool{
		"/hooks/busy 2 text/plain body " + trace + "\n":           true,
		"/hooks/later?delay=1s 1 text/plain body " + trace + "\n": true,
	}; len(want) > 0; {
		select {
		case got := <-arrived:
			if !want[got] {
				t.Fatalf("got %q, want one of %v", got, want)
			}
			delete(want, got)
		case <-time.After(2 * time.Minute):
			t.Fatalf("waited in vain for %v", want)
		}
	}
	for ticks := time.Tick(10 * time.Millisecond); !strings.Contains(s.ask("GET /metrics"), `dead_letters{queue="webhooks"} 1`); {
		<-ticks
	}
	s.expect("GET /dead", `"Cause":"the receiver answered 410 Gone","Attempts":1`, trace)
	s.expect("POST /dead/1/retry", "200")
	if err := s.Stop(); err != nil {
		t.Error(err)
	}
}
