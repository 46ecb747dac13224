package workpool_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// A pause waits for a task, so it lets through the retries of work that the task waits for.
func TestPauseLetsAwaitedWorkRetry(t *testing.T) {
	run := func(t *testing.T, wait func(context.Context, *workpool.Pool, *workpool.Future[int]) error) {
		p := newPool(t, 2, workpool.WithRetry(2, time.Second, time.Second))
		child, g := must(p.Child(1)), newGate(t)
		f := workpool.Go(bg, child, func(ctx context.Context) (int, error) {
			if g.pass(); workpool.Attempt(ctx) == 1 {
				return 0, errBoom
			}
			return 0, nil
		})
		synctest.Wait()
		waiting := start(func() error {
			return workpool.Do(bg, p, func(ctx context.Context) error { return wait(ctx, child, f) })
		})
		pausing := start(func() error { return second(p.Pause(bg)) })
		g.open()
		time.Sleep(time.Minute)
		waiting.returned(t, nil)
		pausing.returned(t, nil)
	}
	bubble(t, "future", func(t *testing.T) {
		run(t, func(ctx context.Context, _ *workpool.Pool, f *workpool.Future[int]) error { return second(f.Wait(ctx)) })
	})
	bubble(t, "child", func(t *testing.T) {
		run(t, func(ctx context.Context, child *workpool.Pool, _ *workpool.Future[int]) error { return child.Wait(ctx) })
	})
}

func TestRetryKeepsItsKeyFromAnotherTasksWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, workpool.WithRetry(2, time.Second, time.Second))
		account := must(workpool.NewKeyed[string](p)).For("a")
		var order journal[string]
		workpool.Go(bg, account, func(ctx context.Context) (int, error) {
			if order.add("attempt"); workpool.Attempt(ctx) == 1 {
				return 0, errBoom
			}
			return 0, nil
		})
		synctest.Wait()
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			return workpool.Do(ctx, account, job(order.adding("other")))
		}))
		ok(t, p.Wait(bg))
		equalSlices(t, "order", order.all(), []string{"attempt", "attempt", "other"})
	})
}

func TestStopReturnsRetriesInTheOrderAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worker[int]{do: func(_ context.Context, i int) error {
			time.Sleep(time.Duration(3-i) * time.Second)
			return errBoom
		}}
		p := managed(t, must(workpool.NewWorkers(3, w.factory, workpool.WithRetry(2, time.Hour, time.Hour))))
		for i := range 3 {
			ok(t, p.Submit(bg, i))
		}
		time.Sleep(time.Minute)
		equalSlices(t, "left", p.Stop(), upTo(3))
	})
}

func TestPauseLetsAnAwaitedSubtaskRetryThatHadAFreePlace(t *testing.T) {
	for _, kind := range []string{"child", "key"} {
		bubble(t, kind, func(t *testing.T) {
			p := newPool(t, 4, thrice())
			limited := must(p.Child(2))
			if kind == "key" {
				limited = newKeys(p, workpool.WithKeyLimit(2)).For("a")
			}
			awaitLater := func(ctx context.Context) error {
				f := launch(ctx, limited, failTwice)
				time.Sleep(time.Millisecond)
				return workpool.Permanent(second(f.Wait(ctx)))
			}
			allFinish(t, calling(limited, 0, awaitLater), pausing(limited))
		})
	}
}

// A retry keeps its key. A task that has the only place waits behind it, so the retry must borrow that.
func TestRetryUnderAKeyBorrowsAPlaceOnceItsObstacleHasGone(t *testing.T) {
	for _, obstacle := range []string{"rate", "pause"} {
		bubble(t, obstacle, func(t *testing.T) {
			p, limiter := newPool(t, 1, thrice()), make(tokens, 10)
			child := must(p.Child(1, workpool.WithRateLimit(limiter)))
			key := newKeys(child).For("a")
			limiter.grant(1)
			launch(bg, key, failTwice)
			synctest.Wait()
			waiting := startTask(calling(p, 2*time.Minute, calling(key, 0)))
			time.Sleep(time.Minute) // the retry is due, and lacks a place
			remove := func() { limiter.grant(5) }
			if obstacle == "pause" {
				remove()
				remove = must(child.Pause(bg))
			}
			time.Sleep(2 * time.Minute)
			remove()
			time.Sleep(time.Minute)
			waiting.returned(t, nil)
		})
	}
}
