package workpool_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func takeAMoment(context.Context) error {
	time.Sleep(time.Millisecond)
	return nil
}

// holding returns a task that holds something, as a transaction holds a connection, while
// it waits for subtasks on p.
func holding(held *gauge, p *workpool.Pool, nest runner) func(context.Context) error {
	return func(ctx context.Context) error {
		held.enter()
		defer held.leave()
		return nest(ctx, p, func(ctx context.Context) error { return viaFuture(ctx, p, takeAMoment) })
	}
}

func TestGroupLimitBoundsWhatItsTasksHold(t *testing.T) {
	for name, nest := range nestings {
		for size, limit := range map[string]int{"a wide pool": 64, "a pool of one": 1} {
			bubble(t, name+"/"+size, func(t *testing.T) {
				p := newPool(t, limit)
				var held gauge
				g := workpool.NewGroup(bg, p, workpool.WithGroupLimit(4))
				for range 30 {
					g.Go(bg, holding(&held, p, nest))
				}
				ok(t, g.Wait())
				held.atMost(t, 4)
				equal(t, "tasks run", held.total.Load(), 30)
			})
		}
	}
}

func TestPoolsOwnLimitIsLentToAnyTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		slow := must(p.Child(1))
		resume := must(slow.Pause(bg))
		waiting := start(func() error {
			return workpool.Do(bg, p, func(ctx context.Context) error { return workpool.Do(ctx, slow, succeed) })
		})
		ok(t, workpool.Do(bg, p, succeed))
		resume()
		waiting.returned(t, nil)
	})
}
