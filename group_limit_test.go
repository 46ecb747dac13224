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

func TestWaitForAGroupsOwnLimitIsNoOverload(t *testing.T) {
	for _, kind := range []string{"pool", "child", "key"} {
		bubble(t, kind, func(t *testing.T) {
			p := newPool(t, 64, workpool.WithMaxWait(100*time.Millisecond))
			on := map[string]*workpool.Pool{
				"pool": p, "child": must(p.Child(8)), "key": newKeys(p, workpool.WithKeyLimit(8)).For("a"),
			}[kind]
			g := workpool.NewGroup(bg, on, workpool.WithGroupLimit(2))
			for range 20 { // most wait for the group's room too
				g.Go(bg, taking(time.Second))
			}
			ok(t, g.Wait())
			equal(t, "completed", balanced(t, p).Completed, 20)
		})
	}
}

func TestGroupWithALimitIsShedByAPoolThatIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithMaxWait(100*time.Millisecond))
		block(t, p, 1)
		is(t, viaGroup(workpool.WithGroupLimit(2))(bg, p, succeed), workpool.ErrFull)
	})
}
