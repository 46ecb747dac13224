//go:build explore

// Package explore_test runs small cases on the real pool, under the stepper. It needs the
// overlay that "go run ./dev/verify explore" builds.
package explore_test

import (
	"context"
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster/dev/verify/stepper"
)

var (
	first = flag.Uint64("seed", 0, "the first seed")
	seeds = flag.Uint64("seeds", 200, "how many seeds to try for each case")
)

const idleTimeout = time.Second

var bg = context.Background()

func TestInterleavings(t *testing.T) {
	steps, distinct := 0, 0
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			seen := make(map[stepper.Trace]bool)
			for seed := *first; seed < *first+*seeds && !t.Failed(); seed++ {
				trace := play(t, seed, cases[name])
				seen[trace] = true
				steps += trace.Steps
			}
			distinct += len(seen)
		})
	}
	t.Logf("%d cases, %d distinct schedules, %d steps", len(cases), distinct, steps)
}

func TestPoolIsSteppedAndSeedsRepeat(t *testing.T) {
	same := 0
	for seed := range uint64(20) {
		trace := play(t, seed, flow)
		if trace.Steps < 100 {
			t.Fatalf("only %d steps: the overlay is not in place", trace.Steps)
		}
		if trace == play(t, seed, flow) {
			same++
		}
	}
	if same < 15 { // the runtime may preempt a step, and reorder those that it wakes
		t.Errorf("only %d of 20 seeds repeated their schedule", same)
	}
}

func play(t *testing.T, seed uint64, scenario func(*world)) (trace stepper.Trace) {
	synctest.Test(t, func(t *testing.T) {
		var tick time.Duration
		if seed/4%2 == 1 {
			tick = idleTimeout // so workers retire at any moment
		}
		w := &world{t: t, seed: seed, queue: int(seed / 8 % 4), rng: rand.New(rand.NewPCG(seed, 1))}
		var err error
		trace, err = stepper.Run(seed, tick, func() {
			defer w.failOnPanic()
			scenario(w)
			w.finish()
		})
		w.expect(err == nil, "%v", err)
	})
	return trace
}

// A world is a pool and what is known of its tasks. Only one goroutine runs at a time.
type world struct {
	t     *testing.T
	seed  uint64
	queue int // a queue size for cases that can use any
	pool  *workpool.Pool
	rng   *rand.Rand

	limit, running int
	owed           []int // by task: 1 once accepted, less 1 when run or handed back
	unfinished     sync.WaitGroup
	reported       []error // to the error handler
}

func (w *world) expect(ok bool, format string, args ...any) {
	if !ok {
		w.t.Helper()
		w.t.Errorf("seed %d: "+format, append([]any{w.seed}, args...)...)
	}
}

// failOnPanic, when deferred, reports a panic with its seed. Off the test's own goroutine, it would
// otherwise end the process and name no case.
func (w *world) failOnPanic() {
	if v := recover(); v != nil {
		w.expect(false, "panic: %v\n%s", v, debug.Stack())
	}
}

func (w *world) check(err error) {
	w.t.Helper()
	w.expect(err == nil, "%v", err)
}

func (w *world) expectError(err, want error) {
	w.t.Helper()
	w.expect(errors.Is(err, want), "got the error %v, want %v", err, want)
}

func (w *world) checkOrCancelled(err error) {
	w.t.Helper()
	w.expect(err == nil || errors.Is(err, context.Canceled), "%v", err)
}

func (w *world) open(limit, queue int, opts ...workpool.Option) {
	var err error
	w.limit = limit
	opts = append(opts, workpool.WithErrorHandler(func(err error) { w.reported = append(w.reported, err) }))
	w.pool, err = workpool.New(limit, append(opts, workpool.WithQueue(queue), workpool.WithIdleTimeout(idleTimeout))...)
	w.check(err)
}

func (w *world) child(limit int) *workpool.Pool {
	child, err := w.pool.Child(limit)
	w.check(err)
	return child
}

func (w *world) keyed() *workpool.Keyed[int, func()] {
	keyed, err := workpool.NewKeyed[int](w.pool)
	w.check(err)
	return keyed
}

func (w *world) pauseBriefly(p *workpool.Pool) {
	resume, err := p.Pause(bg)
	w.check(err)
	w.expect(w.running == 0, "%d run during a pause", w.running)
	resume()
}

// choose returns a number below n, which follows from the seed.
func (w *world) choose(n int) int { return w.rng.IntN(n) }

// dawdle takes up to that many steps, so that what follows meets the others at any of theirs.
func (w *world) dawdle(most int) {
	for range w.choose(most + 1) {
		stepper.Point(nil)
	}
}

func (w *world) soon(f func()) {
	w.dawdle(40)
	f()
}

// busy counts as a running task while it calls body, which may be nil.
func (w *world) busy(body func()) {
	w.running++
	w.expect(w.running <= w.limit, "%d are running, over the limit of %d", w.running, w.limit)
	stepper.Point(nil)
	if body != nil {
		body()
	}
	w.running--
}

// offer makes a task, passes it to submit, and records whether it was accepted.
func (w *world) offer(body func(), submit func(func()) error) error {
	id := len(w.owed)
	w.owed = append(w.owed, 0)
	w.unfinished.Add(1)
	err := submit(func() {
		w.busy(body)
		w.owed[id]--
		w.unfinished.Done()
	})
	if err == nil {
		w.owed[id]++
	} else {
		w.unfinished.Done()
	}
	return err
}

func (w *world) submit(body func()) error {
	return w.offer(body, func(task func()) error { return w.pool.Submit(bg, task) })
}

func (w *world) submitAll(body func()) error {
	return w.offer(body, func(task func()) error {
		_, err := w.pool.SubmitAll(bg, []func(){task})
		return err
	})
}

// submitter returns a function that submits n tasks, which must be accepted.
func (w *world) submitter(n int, submit func(func()) error) func() {
	return func() {
		for range n {
			w.check(submit(nil))
		}
	}
}

func (w *world) finish() {
	if w.pool == nil {
		return
	}
	w.unfinished.Wait() // not pool.Wait, whose turn of the lock would mend a missed wake-up
	w.check(w.pool.Close())
	for id, n := range w.owed {
		w.expect(n == 0, "task %d was accepted %d more times than it ran", id, n)
	}
	w.expect(w.reported == nil, "the error handler got %v", w.reported)
	s := w.pool.Stats()
	w.expect(s.Running+s.Queued+s.Workers == 0 && s.Submitted == s.Completed+s.Dropped, "at the end: %v", s)
}

func (w *world) together(fs ...func()) {
	var wg sync.WaitGroup
	for _, f := range fs {
		wg.Go(func() {
			defer w.failOnPanic()
			stepper.Point(nil)
			f()
		})
	}
	wg.Wait()
}
