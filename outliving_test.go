package workpool_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/workpool/workpool"
)

func ownContext(ctx context.Context) (context.Context, error) { return ctx, nil }

// A function's context ends when its submitter's does, whichever task has returned by then.
func TestStopReachesContextsInAnotherPool(t *testing.T) {
	bubble(t, "the submitter has returned", func(t *testing.T) {
		first, other := newPool(t, 1), newPool(t, 1)
		ctx := must(workpool.Go(bg, first, ownContext).Wait(bg))
		call := start(func() error { return workpool.Do(ctx, other, untilCancelled) })
		first.Stop()
		is(t, ctx.Err(), context.Canceled)
		call.returned(t, context.Canceled)
	})
	bubble(t, "the function has returned", func(t *testing.T) {
		first, other := newPool(t, 1), newPool(t, 1)
		call := start(func() error {
			return workpool.Do(bg, first, func(ctx context.Context) error {
				inner, err := workpool.Go(ctx, other, ownContext).Wait(ctx)
				if err != nil {
					return err
				}
				return untilCancelled(inner) // as in reading a response body
			})
		})
		first.Stop()
		synctest.Wait()
		call.returned(t, context.Canceled)
	})
}
