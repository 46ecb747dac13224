package workpool_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func TestMapSliceRunsEachItemOnce(t *testing.T) {
	for _, n := range []int{0, 1, 2, 257, 20_000} {
		p := newPool(t, 4, workpool.WithQueue(n%2))
		var calls atomic.Int64
		got := must(workpool.MapSlice(bg, p, upTo(n), func(_ context.Context, i int) (int, error) {
			calls.Add(1)
			return i, nil
		}))
		equalSlices(t, "results", got, upTo(n))
		equal(t, "calls", int(calls.Load()), n)
		equal(t, "dropped", balanced(t, p).Dropped, 0)
	}
}

func TestMapSliceSpreadsSlowNeighbours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		must(workpool.MapSlice(bg, newPool(t, 8), upTo(5000), func(_ context.Context, i int) (int, error) {
			if i >= 3000 && i < 3016 {
				time.Sleep(time.Second)
			}
			return i, nil
		}))
		equal(t, "time for 16 slow items on 8 workers", time.Since(began), 2*time.Second)
	})
}

func TestMapSliceStopsAtTheFirstError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		got, err := workpool.MapSlice(bg, newPool(t, 4), upTo(1000), func(ctx context.Context, i int) (int, error) {
			if calls.Add(1) == 4 {
				return 0, errBoom
			}
			return i, untilCancelled(ctx)
		})
		equal(t, "error", err, errBoom)
		equal(t, "results", len(got), 0)
		equal(t, "calls", calls.Load(), 4)
	})
}

func TestMapSliceNeverReportsSuccessForSkippedItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		_, err := workpool.MapSlice(ctx, newPool(t, 1), upTo(1000), func(_ context.Context, i int) (int, error) {
			if i > 500 {
				t.Errorf("item %d started after the cancel", i)
			} else if i == 500 {
				cancel()
			}
			return i, nil
		})
		is(t, err, context.Canceled)
	})
}

func TestMapSlicePausesBetweenItemsAndKeepsItsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		g := newGate(t)
		var ran journal[int]
		mapping := start(func() error {
			return second(workpool.MapSlice(bg, p, upTo(1000), func(_ context.Context, i int) (int, error) {
				if ran.add(i); i == 600 {
					g.pass()
				}
				return i, nil
			}))
		})
		var resume func()
		pausing := start(func() (err error) { resume, err = p.Pause(bg); return err })
		g.open()
		pausing.returned(t, nil)
		equal(t, "items run", len(ran.all()), 601)
		resume()
		mapping.returned(t, nil)
		equalSlices(t, "order", ran.all(), upTo(1000))
	})
}

func TestMapSliceLetsOtherTasksIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		began := time.Now()
		mapping := start(func() error { return second(workpool.MapSlice(bg, p, upTo(100), takeASecond)) })
		ok(t, workpool.Do(bg, p, succeed))
		equal(t, "wait", time.Since(began), 2*time.Second)
		ok(t, <-mapping)
	})
}

func takeASecond(_ context.Context, i int) (int, error) {
	time.Sleep(time.Second)
	return i, nil
}

func TestFinishedMapSliceStopsWaitingForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := smallestPool(t)
		first, other := block(t, p, 1), newGate(t)
		mapping := start(func() error { return second(workpool.MapSlice(bg, p, upTo(3), identity)) })
		start(func() error { return p.Submit(bg, other.pass) })
		first.open()
		mapping.returned(t, nil)
	})
}

func TestShutdownCutsMapSliceShortWithoutCancelling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		mapping := start(func() error {
			return second(workpool.MapSlice(bg, p, upTo(100), func(ctx context.Context, i int) (int, error) {
				time.Sleep(time.Second)
				is(t, ctx.Err(), nil)
				return i, nil
			}))
		})
		ok(t, p.Close())
		mapping.returned(t, workpool.ErrClosed)
	})
}
