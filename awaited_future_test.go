package workpool_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func zero(context.Context) (int, error) { return 0, nil }

func TestCancelReachesFuturesBeforeOneThatATaskAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ready, rest := newPool(t, 1), newGate(t), newGate(t)
		var futures []*workpool.Future[int]
		workpool.Go(bg, p, func(ctx context.Context) (int, error) {
			ready.pass()
			defer rest.pass()
			return futures[5].Wait(ctx)
		})
		ctx, cancel := context.WithCancel(bg)
		for range 8 {
			futures = append(futures, workpool.Go(ctx, p, zero))
		}
		ready.open()
		synctest.Wait()
		cancel()
		synctest.Wait()
		equal(t, "queued", p.Stats().Queued, 0)
		start(func() error { return second(futures[2].Wait(bg)) }).returned(t, context.Canceled)
	})
}

func TestWaitingForAFutureKeepsItsKeysOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, g := newPool(t, 4), newGate(t)
		account := must(workpool.NewKeyed[string](p)).For("a")
		var order journal[int]
		ok(t, account.Submit(bg, g.pass))
		ok(t, account.Submit(bg, order.adding(1)))
		f := workpool.Go(bg, account, func(context.Context) (int, error) { order.add(2); return 0, nil })
		waiting := start(func() error {
			return workpool.Do(bg, p, awaiting(f))
		})
		g.open()
		waiting.returned(t, nil)
		equalSlices(t, "order", order.all(), []int{1, 2})
	})
}

func TestFutureBorrowsThePlaceButNotTheKeyOfItsSecondWaiter(t *testing.T) {
	for _, kind := range []string{"child", "key"} {
		bubble(t, kind, func(t *testing.T) {
			p, ready, rest := newPool(t, 8), newGate(t), newGate(t)
			limited := must(p.Child(3))
			if kind == "key" {
				limited = newKeys(p, workpool.WithKeyLimit(3)).For("a")
			}
			var f *workpool.Future[int]
			launch(bg, limited, calling(p, 0, job(rest.pass)))
			workpool.Go(bg, limited, func(ctx context.Context) (int, error) {
				ready.pass()
				defer rest.pass()
				ctx, cancel := context.WithCancel(ctx)
				cancel()
				return f.Wait(ctx) // it gives up, and goes on working
			})
			patient := start(func() error {
				return workpool.Do(bg, limited, func(ctx context.Context) error {
					ready.pass()
					time.Sleep(time.Second)
					return second(f.Wait(ctx))
				})
			})
			f = workpool.Go(bg, limited, zero)
			ready.open()
			time.Sleep(time.Minute)
			if kind == "key" {
				patient.blocked(t)
				rest.open()
			}
			patient.returned(t, nil)
		})
	}
}
