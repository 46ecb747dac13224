package workpool_test

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// eachTenancy runs f on a pool whose tenants, each with a limit of 1, are keys and then children.
func eachTenancy(t *testing.T, limit, queue int, f func(t *testing.T, p *workpool.Pool, newTenant func() *workpool.Pool)) {
	t.Helper()
	bubble(t, "keys", func(t *testing.T) {
		p := newPool(t, limit, workpool.WithQueue(queue))
		f(t, p, func() *workpool.Pool { return newKeys(p).For("a") })
	})
	bubble(t, "children", func(t *testing.T) {
		p := newPool(t, limit, workpool.WithQueue(queue))
		f(t, p, func() *workpool.Pool { return must(p.Child(1)) })
	})
}

// fill submits tasks that wait at g until p refuses one, and returns how many it accepted.
func fill(p *workpool.Pool, g gate) (n int) {
	for p.TrySubmit(g.pass) == nil {
		n++
	}
	synctest.Wait()
	return n
}

func TestBacklogThatFillsTheRoomIdlesNoPlace(t *testing.T) {
	ways := maps.Clone(runners)
	ways["Submit"] = leaveTask
	ways["TrySubmit"] = func(_ context.Context, p *workpool.Pool, _ task) error { return p.TrySubmit(noop) }
	ways["Acquire"] = func(ctx context.Context, p *workpool.Pool, f task) error { return withPermit(ctx, p, f) }
	ways["TryAcquire"] = func(_ context.Context, p *workpool.Pool, _ task) error {
		done, err := p.TryAcquire()
		done(nil)
		return err
	}
	for name, run := range ways {
		t.Run(name, func(t *testing.T) {
			eachTenancy(t, 8, 20, func(t *testing.T, p *workpool.Pool, newTenant func() *workpool.Pool) {
				hot := newTenant()
				equal(t, "accepted", fill(hot, newGate(t)), 28)
				waiting := start(func() error { return hot.Submit(bg, noop) })
				for _, on := range []*workpool.Pool{newTenant(), p} {
					start(func() error { return run(bg, on, succeed) }).returned(t, nil)
				}
				waiting.blocked(t)
			})
		})
	}
}

func TestExtraRoomIsOnlyForTasksThatStartAtOnce(t *testing.T) {
	eachTenancy(t, 4, 4, func(t *testing.T, p *workpool.Pool, newTenant func() *workpool.Pool) {
		fill(newTenant(), newGate(t))
		g := newGate(t)
		equal(t, "accepted for another tenant", fill(newTenant(), g), 1)
		equal(t, "accepted for the pool", fill(p, g), 2)
		equal(t, "running", p.Stats().Running, 4)
		equal(t, "queued", p.Stats().Queued, 7)

		waiting := start(func() error { return newTenant().Submit(bg, noop) })
		waiting.blocked(t)
		g.open() // which frees places, and no room
		waiting.returned(t, nil)
	})
}

func TestPausedPoolHasNoExtraRoom(t *testing.T) {
	eachTenancy(t, 4, 2, func(t *testing.T, p *workpool.Pool, newTenant func() *workpool.Pool) {
		resume := must(p.Pause(bg))
		equal(t, "accepted", fill(newTenant(), newGate(t)), 6)
		is(t, newTenant().TrySubmit(noop), workpool.ErrFull)
		waiting := start(func() error { return newTenant().Submit(bg, noop) })
		waiting.blocked(t)
		resume()
		waiting.returned(t, nil)
	})
}

func TestExtraRoomEndsAtTheLimitThoughTasksYield(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, g := newPool(t, 2, workpool.WithQueue(1)), newGate(t)
		accepted := 0
		for accepted < 20 && second(workpool.TryGo(bg, p, asFuture(yieldingAt(g)))) == nil {
			accepted++
			synctest.Wait()
		}
		equal(t, "accepted", accepted, 2+1+2)
	})
}

// keepBusy has n clients call pools, one call after another, until the test ends.
func keepBusy(t *testing.T, n int, pool func(client, call int) *workpool.Pool) {
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	for client := range n {
		clients.Go(func() {
			for call := 0; t.Context().Err() == nil; call++ {
				_ = viaFuture(t.Context(), pool(client, call), taking(100*time.Millisecond))
			}
		})
	}
	time.Sleep(time.Second)
}

func TestEverNewKeysStarveNoKeyThatReturns(t *testing.T) {
	repeat(t, 5, func(t *testing.T) {
		keys := newKeys(newPool(t, 4), workpool.WithFairShare())
		keepBusy(t, 12, func(client, call int) *workpool.Pool { return keys.For(fmt.Sprint(client, "/", call)) })
		soon, cancel := context.WithTimeout(bg, 10*time.Second)
		defer cancel()
		for range 5 {
			ok(t, workpool.Do(soon, keys.For("regular"), taking(100*time.Millisecond)))
		}
	})
}

func TestMoreTenantsThanRoomStarveNoSubmitter(t *testing.T) {
	for _, tenants := range []string{"the same", "ever new"} {
		for name, run := range map[string]runner{"Submit": leaveTask, "Do": workpool.Do, "Go": viaFuture} {
			bubble(t, tenants+"/"+name, func(t *testing.T) {
				p := newPool(t, 2, workpool.WithQueue(2))
				keys := newKeys(p, workpool.WithFairShare())
				keepBusy(t, 12, func(client, call int) *workpool.Pool {
					if tenants == "the same" {
						call = 0
					}
					return keys.For(fmt.Sprint(client, "/", call))
				})
				soon, cancel := context.WithTimeout(bg, time.Minute)
				defer cancel()
				together(4, func(i int) {
					for range 3 {
						is(t, run(soon, []*workpool.Pool{keys.For("heavy"), p}[i/3], taking(200*time.Millisecond)), nil)
					}
				})
			})
		}
	}
}
