package workpool_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/workpool/workpool"
)

// These tests are about work that crosses from one pool to another.

func TestClosingAChildLeavesAPausedSiblingsBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		paused := must(p.Child(1))
		resume := must(paused.Pause(bg))
		var ran journal[int]
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			return errors.Join(paused.Submit(ctx, ran.adding(0)), paused.Submit(ctx, ran.adding(1)))
		}))
		ok(t, must(p.Child(1)).Close())
		synctest.Wait()
		equal(t, "queued", paused.Stats().Queued, 2)
		resume()
		ok(t, p.Wait(bg))
		equalSlices(t, "order", ran.all(), upTo(2))
	})
}

func TestWorkHandedOnOutlivesTheChildThatItCameFrom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		from, to := must(p.Child(1)), must(p.Child(1))
		g := newGate(t)
		next := must(workpool.Go(t.Context(), from, func(ctx context.Context) (*workpool.Future[int], error) {
			return workpool.TryGo(ctx, to, func(ctx context.Context) (int, error) { g.pass(); return 0, ctx.Err() })
		}).Wait(bg))
		closing := start(from.Close)
		g.open()
		closing.returned(t, nil)
		ok(t, second(next.Wait(bg)))
	})
}
