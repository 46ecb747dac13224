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
