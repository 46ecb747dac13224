package workpool_test

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/workpool/workpool"
)

// Most tests run in a synctest bubble. There, a hang fails at once as a deadlock, a
// goroutine left behind fails the test, and synctest.Wait is "at rest".

var (
	bg      = context.Background()
	errBoom = errors.New("boom")
)

func noop()                         {}
func succeed(context.Context) error { return nil }

func job(f func()) func(context.Context) error {
	return func(context.Context) error { f(); return nil }
}

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func identity[T any](_ context.Context, v T) (T, error) { return v, nil }

// repeat runs f in n bubbles, to hit a narrow window.
func repeat(t *testing.T, n int, f func(*testing.T)) {
	t.Helper()
	for i := 0; i < n && !t.Failed(); i++ {
		synctest.Test(t, f)
	}
}

// bubble runs f as a subtest in a bubble of its own.
func bubble(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// managed closes p when the test ends.
func managed[T any](t *testing.T, p *workpool.Of[T]) *workpool.Of[T] {
	t.Cleanup(func() {
		p.Stop()
		_ = p.Close() // tests that expect an error from it look themselves
	})
	return p
}

func newPool(t *testing.T, limit int, opts ...workpool.Option) *workpool.Pool {
	return managed(t, must(workpool.New(limit, opts...)))
}

// unheard is for a pool whose errors the test expects, and sees in another way.
func unheard() workpool.Option { return workpool.WithErrorHandler(func(error) {}) }

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func is(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got error %v, want %v", got, want)
	}
}

func equal[V comparable](t *testing.T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func equalSlices[V comparable](t *testing.T, what string, got, want []V) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func mentions(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %q does not mention %q", err, part)
		}
	}
}

// isPanic checks that err reports a fault, with a stack that names function.
func isPanic(t *testing.T, err error, function string) {
	t.Helper()
	var pe *workpool.PanicError
	if !errors.As(err, &pe) || !bytes.Contains(pe.Stack, []byte(function)) {
		t.Errorf("got %v, want a PanicError with %s in its stack", err, function)
	}
}

func explode() { panic("bang") }
func vanish()  { runtime.Goexit() }

// eachFault runs f for both ways in which a function can fail to return.
func eachFault(t *testing.T, f func(t *testing.T, fault func(), name string)) {
	for name, fault := range map[string]func(){"explode": explode, "vanish": vanish} {
		bubble(t, name, func(t *testing.T) { f(t, fault, name) })
	}
}

// balanced checks the totals of a pool at rest.
func balanced[T any](t *testing.T, p *workpool.Of[T]) workpool.Stats {
	t.Helper()
	s := p.Stats()
	if s.Running != 0 || s.Submitted != s.Completed+s.Dropped+uint64(s.Queued) {
		t.Errorf("totals do not add up: %v", s)
	}
	return s
}

// A gate holds tasks until it is opened, or the test ends.
type gate struct {
	ch   chan struct{}
	open func()
}

func newGate(t *testing.T) gate {
	ch := make(chan struct{})
	g := gate{ch, sync.OnceFunc(func() { close(ch) })}
	t.Cleanup(g.open)
	return g
}

func (g gate) pass() { <-g.ch }

// block starts n tasks that wait at the gate that it returns.
func block(t *testing.T, p *workpool.Pool, n int) gate {
	t.Helper()
	g := newGate(t)
	for range n {
		ok(t, p.TrySubmit(g.pass))
	}
	synctest.Wait()
	return g
}

// A pending is a call on another goroutine.
type pending chan error

// start returns when f has returned or is blocked.
func start(f func() error) pending {
	p := make(pending, 1)
	go func() { p <- f() }()
	synctest.Wait()
	return p
}

func (p pending) blocked(t *testing.T) {
	t.Helper()
	if synctest.Wait(); len(p) > 0 {
		t.Fatalf("returned %v, and should still be waiting", <-p)
	}
}

func (p pending) returned(t *testing.T, want error) {
	t.Helper()
	if synctest.Wait(); len(p) == 0 {
		t.Fatal("still waiting")
	}
	is(t, <-p, want)
}

// A gauge tracks how many goroutines are inside something.
type gauge struct{ now, peak, total atomic.Int64 }

func (g *gauge) enter() {
	g.total.Add(1)
	for n, peak := g.now.Add(1), g.peak.Load(); n > peak && !g.peak.CompareAndSwap(peak, n); {
		peak = g.peak.Load()
	}
}

func (g *gauge) leave() { g.now.Add(-1) }

// visit is a short task that gives others a chance to overlap it.
func (g *gauge) visit() {
	g.enter()
	runtime.Gosched()
	g.leave()
}

func (g *gauge) atMost(t *testing.T, limit int) {
	t.Helper()
	if peak := g.peak.Load(); peak > int64(limit) {
		t.Errorf("%d ran at once, over the limit of %d", peak, limit)
	}
}

// A journal collects values from many goroutines.
type journal[V any] struct {
	mu     sync.Mutex
	values []V
}

func (j *journal[V]) add(v V) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.values = append(j.values, v)
}

func (j *journal[V]) adding(v V) func() { return func() { j.add(v) } }

func (j *journal[V]) all() []V {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.values)
}

// only returns the one value in j.
func (j *journal[V]) only(t *testing.T) V {
	t.Helper()
	all := j.all()
	if len(all) != 1 {
		t.Fatalf("got %v, want one value", all)
	}
	return all[0]
}

type logLines struct{ journal[string] }

func (l *logLines) Write(p []byte) (int, error) {
	l.add(strings.TrimSpace(string(p)))
	return len(p), nil
}

func (l *logLines) logger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{
		Level: level,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))
}

func count(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); {
			i++
		}
	}
}

func upTo(n int) []int { return slices.Collect(count(n)) }

// together runs f(0) to f(n-1) at once, and waits for them.
func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

// worker is a Worker made of functions.
type worker[T any] struct {
	do    func(context.Context, T) error
	close func() error
}

func (w worker[T]) Do(ctx context.Context, task T) error {
	if w.do == nil {
		return nil
	}
	return w.do(ctx, task)
}

func (w worker[T]) Close() error {
	if w.close == nil {
		return nil
	}
	return w.close()
}

func (w worker[T]) factory(int) (workpool.Worker[T], error) { return w, nil }
