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

func TestFaultThatNobodyWaitsForGoesToTheHandler(t *testing.T) {
	for way, open := range submitters {
		t.Run(way, func(t *testing.T) {
			eachFault(t, func(t *testing.T, fault func(), name string) {
				var errs journal[error]
				p := newPool(t, 1, workpool.WithErrorHandler(errs.add))
				for _, on := range []*workpool.Pool{p, must(p.Child(1)), newKeys(p).For("a")} {
					submit, _ := open(bg, on)
					ok(t, submit(fault))
				}
				ok(t, p.Close())
				equal(t, "reports", len(errs.all()), 3)
				for _, err := range errs.all() {
					isPanic(t, err, name)
				}
			})
		})
	}
}

func TestErrorThatNobodyWaitsForStaysInItsFuture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithErrorHandler(func(err error) { t.Errorf("reported: %v", err) }))
		f := launch(bg, p, fail)
		ok(t, p.Close())
		is(t, second(f.Wait(bg)), errBoom)
	})
}
