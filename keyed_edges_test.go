package workpool_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func TestTasksOfTwoKeysCallEachOthersKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		accounts := must(workpool.NewKeyed[string](newPool(t, 4)))
		transfer := func(from, to string) pending {
			return start(func() error {
				return workpool.Do(bg, accounts.For(from), func(ctx context.Context) error {
					time.Sleep(time.Second)
					return workpool.Do(ctx, accounts.For(to), succeed)
				})
			})
		}
		there, back := transfer("a", "b"), transfer("b", "a")
		time.Sleep(time.Minute)
		there.returned(t, nil)
		back.returned(t, nil)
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

func TestPausedKeyLetsThroughWhatItsTaskNeedsByWayOfAnotherKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := newKeys(newPool(t, 4))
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
		for _, p := range []pending{inA, inB, pausing} {
			ok(t, <-p)
		}
	})
}
