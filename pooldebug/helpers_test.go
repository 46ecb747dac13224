package pooldebug_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/pooldebug"
)

// A report is the JSON, as a program would read it.
type report struct {
	Pools []poolReport
	Gone  int
}

type poolReport struct {
	Name, Parent string
	Verdict      struct {
		State, Text string
		Notes       []string
	}
	Tree         branch
	Holders      []holder
	OtherHolders int `json:"other_holders"`
	Kinds        []struct {
		What  string
		Count int
	} `json:"holder_kinds"`
	History []struct {
		Limit, Running, Queued, Succeeded, Failed, Shed int

		Wait float64 `json:"wait_seconds"`
		Run  float64 `json:"run_seconds"`
	}
	Decisions []struct {
		Pool, Reason string
		Pace         float64
	}
}

type branch struct {
	Kind, Name, State string
	Queued, Failed    int
	OldestWaiting     float64 `json:"oldest_waiting_seconds"`
	Below             []branch
	Others            int `json:"others_below"`
}

type holder struct {
	ID, Request, Function, At, Pool, Key, Stack string

	Age           float64 `json:"age_seconds"`
	Cost, Attempt int
	Labels        map[string]string
	WaitingFor    string `json:"waiting_for"`
}

func (p poolReport) says() string {
	return strings.Join(append([]string{p.Verdict.Text}, p.Verdict.Notes...), "\n")
}

func get(h http.Handler, query string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/any/prefix/?"+query, nil))
	return w
}

func read(t testing.TB, h http.Handler, query string) (r report) {
	t.Helper()
	ok(t, json.Unmarshal(get(h, "format=json&"+query).Body.Bytes(), &r))
	return r
}

// A scene is a pool named "p" and its page, in a bubble. Its tasks end with the test.
type scene struct {
	*testing.T
	ctx  context.Context
	pool *workpool.Pool
	page http.Handler
}

func play(t *testing.T, limit int, opts []workpool.Option, f func(s *scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, ctx: t.Context()}
		s.pool = s.newPool("p", limit, opts...)
		s.page = pooldebug.Handler(s.pool)
		f(s)
	})
}

func with(opts ...workpool.Option) []workpool.Option { return opts }

func (s *scene) newPool(name string, limit int, opts ...workpool.Option) *workpool.Pool {
	pool := must(workpool.New(limit, append(opts, workpool.WithName(name))...))
	s.Cleanup(func() {
		pool.Stop()
		ok(s, pool.Close())
	})
	return pool
}

func (s *scene) hang() { <-s.ctx.Done() }

func (s *scene) hangIn(context.Context) error {
	s.hang()
	return nil
}

// submit gives pool n tasks that hang.
func (s *scene) submit(pool *workpool.Pool, n int) {
	for range n {
		ok(s, pool.Submit(s.ctx, s.hang))
	}
	synctest.Wait()
}

// do begins a call, and returns when that can get no further.
func (s *scene) do(pool *workpool.Pool, fn func(context.Context) error) {
	go func() { _ = workpool.Do(s.ctx, pool, fn) }() // it ends with the test
	synctest.Wait()
}

// after returns the last pool of the page when d has passed.
func (s *scene) after(d time.Duration) poolReport {
	time.Sleep(d)
	synctest.Wait()
	pools := read(s, s.page, "").Pools
	return pools[len(pools)-1]
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func mentions(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%.3000s", want, text)
		}
	}
}

func omits(t testing.TB, text string, unwanted ...string) {
	t.Helper()
	for _, s := range unwanted {
		if i := strings.Index(text, s); i >= 0 {
			t.Errorf("found %q in %q", s, text[max(i-100, 0):min(i+100, len(text))])
		}
	}
}
