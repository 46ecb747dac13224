package prom_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPool(t *testing.T, name string, limit int, opts ...workpool.Option) *workpool.Pool {
	t.Helper()
	pool, err := workpool.New(limit, append(opts, workpool.WithName(name))...)
	must(t, err)
	t.Cleanup(func() { pool.Close() })
	return pool
}

// busyPool returns a pool, in a synctest bubble, whose counts differ from each other
// so that a mix-up shows. Its running tasks end with the test.
func busyPool(t *testing.T) *workpool.Pool {
	ctx := t.Context()
	pool := newPool(t, "p", 3, workpool.WithQueue(11))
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
	must(t, pool.Submit(ctx, func() { <-release }))
	for range 2 {
		must(t, pool.Submit(ctx, func() { <-ctx.Done() }))
	}
	synctest.Wait()
	for range 4 {
		must(t, pool.Submit(ctx, func() {}))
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
	must(t, pool.Resize(1))
	close(release)
	synctest.Wait()
	return pool
}

// timedPool returns a pool, in a synctest bubble, that has run a task of 1 s and then
// one of 3 s, which waited for it.
func timedPool(t *testing.T) *workpool.Pool {
	pool := newPool(t, "p", 1, workpool.WithTiming())
	must(t, pool.Submit(t.Context(), func() { time.Sleep(time.Second) }))
	must(t, pool.Submit(t.Context(), func() { time.Sleep(3 * time.Second) }))
	must(t, pool.Wait(t.Context()))
	return pool
}
