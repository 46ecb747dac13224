package workpool_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func TestCrossedTransfersLoseNoUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		accounts := must(workpool.NewKeyed[int](newPool(t, 4, unheard())))
		balances := []int{100, 100}
		transfer := func(from, to int, takes time.Duration) pending {
			return start(func() error {
				return workpool.Do(bg, accounts.For(from), func(ctx context.Context) error {
					had := balances[from]
					time.Sleep(takes)
					if err := workpool.Do(ctx, accounts.For(to), job(func() { balances[to] += 10 })); err != nil {
						return err
					}
					balances[from] = had - 10
					return nil
				})
			})
		}
		there, back := transfer(0, 1, time.Second), transfer(1, 0, 2*time.Second)
		ok(t, <-there)
		is(t, <-back, workpool.ErrDeadlock)
		equalSlices(t, "balances", balances, []int{90, 110})
	})
}

func TestClosedKeyReopensWhileAGroupIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		account := must(workpool.NewKeyed[string](newPool(t, 4))).For("a")
		g := workpool.NewGroup(bg, account)
		g.Go(bg, succeed)
		ok(t, account.Close())
		is(t, account.Submit(bg, noop), nil)
		ok(t, g.Wait())
	})
}

func TestPauseThatWaitsForADeadlockDoesNotHideIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := newKeys(newPool(t, 4, unheard()))
		a, b, g := keys.For("a"), keys.For("b"), newGate(t)
		inB := start(func() error {
			return workpool.Do(bg, b, func(ctx context.Context) error { g.pass(); return workpool.Do(ctx, a, succeed) })
		})
		pausing := start(func() error {
			resume, err := b.Pause(bg)
			resume()
			return err
		})
		inA := start(func() error {
			return workpool.Do(bg, a, func(ctx context.Context) error { return workpool.Do(ctx, b, succeed) })
		})
		inA.blocked(t)
		g.open()
		is(t, <-inB, workpool.ErrDeadlock)
		ok(t, <-pausing)
		ok(t, <-inA)
	})
}
