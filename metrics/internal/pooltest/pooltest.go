// Package pooltest has pools in known states, for the tests of the modules that
// export metrics.
//
// "go mod tidy" looks for what the tests of a program's imports need, so a package must stay at
// this path for as long as released versions of those modules are in use.
package pooltest

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// Must ends the test if err is not nil.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// New returns a named pool that is closed when the test ends.
func New(t *testing.T, name string, limit int, opts ...workpool.Option) *workpool.Pool {
	t.Helper()
	pool, err := workpool.New(limit, append(opts, workpool.WithName(name))...)
	Must(t, err)
	t.Cleanup(func() { pool.Close() })
	return pool
}

// Busy returns a pool named "p", in a synctest bubble, whose counts differ from each
// other so that a mix-up shows. Its running tasks end with the test.
func Busy(t *testing.T) *workpool.Pool {
	ctx := t.Context()
	pool := New(t, "p", 3, workpool.WithQueue(11))
	for i := range 20 {
		err := workpool.Do(ctx, pool, func(context.Context) error {
			switch {
			case i < 6:
				panic("boom")
			case i < 16:
				return errors.New("failed")
			}
			return nil
		})
		if (err != nil) != (i < 16) {
			t.Fatalf("task %d: %v", i, err)
		}
	}

	release := make(chan struct{})
	Must(t, pool.Submit(ctx, func() { <-release }))
	for range 2 {
		Must(t, pool.Submit(ctx, func() { <-ctx.Done() }))
	}
	synctest.Wait()
	for range 4 {
		Must(t, pool.Submit(ctx, func() {}))
	}
	doomed, cancel := context.WithCancel(ctx)
	for range 7 {
		workpool.Go(doomed, pool, func(context.Context) (int, error) { return 0, nil })
	}
	for range 8 {
		if err := pool.TrySubmit(func() {}); !errors.Is(err, workpool.ErrFull) {
			t.Fatalf("got %v, want ErrFull", err)
		}
	}
	pool.Stats() // the queue's peak is sampled
	cancel()
	Must(t, pool.Resize(1))
	close(release)
	synctest.Wait()
	return pool
}

// Timed returns a pool named "p", in a synctest bubble, that has run a task of 1 s
// and then one of 3 s, which waited for it.
func Timed(t *testing.T) *workpool.Pool {
	pool := New(t, "p", 1, workpool.WithTiming())
	Must(t, pool.Submit(t.Context(), func() { time.Sleep(time.Second) }))
	Must(t, pool.Submit(t.Context(), func() { time.Sleep(3 * time.Second) }))
	Must(t, pool.Wait(t.Context()))
	return pool
}

// Troubled returns a pool named "p", in a synctest bubble, whose backend has throttled four
// attempts, of which three were retried. Two submitters wait until the test ends, behind a task
// that has run for 90 s.
func Troubled(t *testing.T) *workpool.Pool {
	ctx, refusal := t.Context(), errors.New("slow down")
	pool := New(t, "p", 1, workpool.WithQueue(0), workpool.WithRetry(4, 0, 0), workpool.WithSlowTask(time.Hour, nil))
	if err := workpool.Do(ctx, pool, func(context.Context) error { return workpool.Throttled(refusal, 0) }); !errors.Is(err, refusal) {
		t.Fatal(err)
	}
	Must(t, pool.Submit(ctx, func() { <-ctx.Done() }))
	for range 2 {
		go func() { _ = pool.Submit(ctx, func() {}) }() // it gives up with the test
	}
	time.Sleep(90 * time.Second)
	return pool
}

// Paced returns a tuned pool named "p", in a synctest bubble, whose backend has throttled it until it has set a pace.
func Paced(t *testing.T) *workpool.Pool {
	pool := New(t, "p", 8, workpool.WithAutoTune())
	for i := 0; pool.Stats().Pace == 0; i++ {
		if i == 10_000 {
			t.Fatal("the tuner has set no pace")
		}
		_ = workpool.Do(t.Context(), pool, func(context.Context) error { // half of them fail
			time.Sleep(10 * time.Millisecond)
			if i%2 == 0 {
				return nil
			}
			return workpool.Throttled(errors.New("slow down"), 0)
		})
	}
	return pool
}
