package workpool_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/workpool/workpool"
)

func TestFaultAfterTheWaiterGaveUpGoesToTheHandler(t *testing.T) {
	for _, shared := range []string{"the waiter's context", "another context"} {
		t.Run("submitted under "+shared, func(t *testing.T) {
			eachFault(t, func(t *testing.T, fault func(), name string) {
				var errs journal[error]
				p := newPool(t, 1, workpool.WithErrorHandler(errs.add))
				waiter, giveUp := context.WithCancel(bg)
				defer giveUp()
				submitter := waiter
				if shared == "another context" {
					submitter = bg
				}
				g := newGate(t)
				f := workpool.Go(submitter, must(p.Child(1)), func(context.Context) (int, error) { g.pass(); fault(); return 0, nil })
				waiting := start(func() error { return second(f.Wait(waiter)) })
				giveUp()
				waiting.returned(t, context.Canceled)
				g.open()
				ok(t, p.Close())
				isPanic(t, errs.only(t), name)
				isPanic(t, second(f.Wait(bg)), name)
				equal(t, "panicked", balanced(t, p).Panicked, 1)
			})
		})
	}
}

func TestFaultGoesToAWaiterThatStayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithErrorHandler(func(err error) { t.Errorf("also reported: %v", err) }))
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		isPanic(t, workpool.Do(ctx, p, job(func() { cancel(); explode() })), "explode")
		isPanic(t, viaFuture(bg, p, onceAwaited(explode)), "explode")
		ok(t, p.Close())
	})
}
