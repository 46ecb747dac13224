package workpool_test

import (
	"context"
	"testing"

	"github.com/workpool/workpool"
)

// hopThrough has each task submit the next to the next of pools, and end. It returns
// what last does with the context that has been through them all.
func hopThrough(ctx context.Context, pools []*workpool.Pool, last func(context.Context) int) int {
	result := make(chan int)
	var hop func(ctx context.Context, i int)
	hop = func(ctx context.Context, i int) {
		if i == len(pools) {
			result <- last(ctx)
			return
		}
		workpool.Go(ctx, pools[i], func(ctx context.Context) (int, error) { hop(ctx, i+1); return 0, nil })
	}
	go hop(ctx, 0)
	return <-result
}

// descendThrough is hopThrough in which each task waits for the next.
func descendThrough(ctx context.Context, pools []*workpool.Pool, last func(context.Context) int) int {
	if len(pools) == 0 {
		return last(ctx)
	}
	return must(workpool.Go(ctx, pools[0], func(ctx context.Context) (int, error) {
		return descendThrough(ctx, pools[1:], last), nil
	}).Wait(context.WithoutCancel(ctx)))
}

// A journey takes a context through n pools, and returns what last makes of it.
type journey func(ctx context.Context, n int, last func(context.Context) int) int

func eachJourney(t *testing.T, f func(*testing.T, journey)) {
	for way, travel := range map[string]func(context.Context, []*workpool.Pool, func(context.Context) int) int{
		"hops": hopThrough, "nesting": descendThrough,
	} {
		for kind, next := range map[string]func(*testing.T, *workpool.Pool) *workpool.Pool{
			"one pool": func(_ *testing.T, p *workpool.Pool) *workpool.Pool { return p },
			"children": func(_ *testing.T, p *workpool.Pool) *workpool.Pool { return must(p.Child(2)) },
			"pools":    func(t *testing.T, _ *workpool.Pool) *workpool.Pool { return newPool(t, 2) },
		} {
			bubble(t, way+"/"+kind, func(t *testing.T) {
				p := newPool(t, 8)
				f(t, func(ctx context.Context, n int, last func(context.Context) int) int {
					pools := make([]*workpool.Pool, n)
					for i := range pools {
						pools[i] = next(t, p)
					}
					return travel(ctx, pools, last)
				})
			})
		}
	}
}

func TestCancellationReachesTheEndOfAJourney(t *testing.T) {
	eachJourney(t, func(t *testing.T, travel journey) {
		ctx, cancel := context.WithCancelCause(bg)
		defer cancel(nil)
		seen := make(pending, 1)
		go travel(ctx, 100, func(ctx context.Context) int {
			<-ctx.Done()
			seen <- context.Cause(ctx)
			return 0
		})
		seen.blocked(t)
		cancel(errBoom)
		seen.returned(t, errBoom)
	})
}
