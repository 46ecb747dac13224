package main

import (
	"flag"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/workpool/workpool/sweep"
)

// These tests sweep real servers whose knees are known. Their tasks sleep, so they need little of
// the machine. With -runs, each is swept that often, with the default length of round:
//
//	scripts/with-databases go test ./cmd/workpool -run RealServer -runs 5 -timeout 1h -v

var runs = flag.Int("runs", 0, "sweeps of each real server at full length; by default there is one, with short rounds")

// sweepsFind sweeps a new target for each run. Its answer or range must be within 25% of truth.
func sweepsFind(t *testing.T, truth float64, target func(*testing.T) []string, check func(*testing.T, *sweep.Result)) {
	t.Parallel()
	for run := range max(*runs, 1) {
		t.Run(fmt.Sprint("run ", run+1), func(t *testing.T) {
			args := append([]string{"sweep", "--json=-"}, target(t)...)
			if *runs == 0 {
				args = append(args, "--time-per-size=1500ms", "--rounds=3", "--tune-time=0", "--hold=5s")
			}
			saved, text := workpool(t, t.TempDir(), 0, args...)
			r := parse(t, saved)
			t.Log(r.Answer.Sentence)
			low, high := r.Answer.Low, r.Answer.High
			if r.Answer.Kind == sweep.Knee {
				low, high = r.Answer.Workers, r.Answer.Workers
			}
			if float64(low) > 1.25*truth || float64(high) < 0.75*truth {
				t.Errorf("the truth is %v; got\n%s", truth, text)
			}
			check(t, r)
		})
	}
}

func serve(t *testing.T, handler http.HandlerFunc) []string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return []string{server.URL}
}

func TestARealServerWithAQuota(t *testing.T) {
	const rate, burst, work = 200, 1000, 50 * time.Millisecond
	sweepsFind(t, rate*work.Seconds(), func(t *testing.T) []string {
		var mu sync.Mutex
		tokens, filled := float64(burst), time.Now()
		admit := func() bool {
			mu.Lock()
			defer mu.Unlock()
			now := time.Now()
			if tokens, filled = min(tokens+rate*now.Sub(filled).Seconds(), burst), now; tokens < 1 {
				return false
			}
			tokens--
			return true
		}
		return serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if admit() {
				time.Sleep(work)
				return
			}
			time.Sleep(work / 5) // a round trip
			w.WriteHeader(http.StatusTooManyRequests)
		})
	}, func(t *testing.T, r *sweep.Result) {
		if math.Abs(r.Answer.Quota-rate) > rate/10 {
			t.Errorf("got a quota of %v", r.Answer.Quota)
		}
	})
}

func TestARealServerBehindPgBouncer(t *testing.T) {
	address := os.Getenv("WORKPOOL_PGBOUNCER_URL")
	if address == "" && os.Getenv("CI") != "true" {
		t.Skip("WORKPOOL_PGBOUNCER_URL is not set; run the tests under scripts/with-databases")
	}
	sweepsFind(t, 32, func(*testing.T) []string {
		return []string{address, "--query", "SELECT pg_sleep(0.025), {{seq()}}::int"}
	}, wantNoFailure)
}

func TestARealServerWithSixteenSlots(t *testing.T) {
	if *runs == 0 {
		t.Skip("it runs only with -runs")
	}
	sweepsFind(t, 16, func(t *testing.T) []string {
		slots := make(chan struct{}, 16)
		return serve(t, func(http.ResponseWriter, *http.Request) {
			slots <- struct{}{}
			time.Sleep(10 * time.Millisecond)
			<-slots
		})
	}, wantNoFailure)
}

func TestARealServerWithACap(t *testing.T) {
	if *runs == 0 {
		t.Skip("it runs only with -runs")
	}
	sweepsFind(t, 7, func(t *testing.T) []string {
		var refusals atomic.Int64
		t.Cleanup(func() {
			t.Log(refusals.Load(), "refusals")
			if refusals.Load() >= 5000 {
				t.Error("too many")
			}
		})
		slots := make(chan struct{}, 7)
		return serve(t, func(w http.ResponseWriter, _ *http.Request) {
			select {
			case slots <- struct{}{}:
				time.Sleep(20 * time.Millisecond)
				<-slots
			default:
				refusals.Add(1)
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
	}, func(t *testing.T, r *sweep.Result) {
		if r.Answer.Cap != 7 || r.Answer.Quota != 0 {
			t.Errorf("got a cap of %d and a quota of %v", r.Answer.Cap, r.Answer.Quota)
		}
	})
}

func wantNoFailure(t *testing.T, r *sweep.Result) {
	for _, s := range r.Sizes {
		if s.Failed > 0 {
			t.Errorf("at %d workers: %s", s.Workers, s.FirstError)
		}
	}
}
