package workpool_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func answer(context.Context) (int, error) { return 42, nil }

func failIfRun(t *testing.T) func(context.Context) (int, error) {
	return func(context.Context) (int, error) {
		t.Error("a task ran that should never have started")
		return 0, nil
	}
}

func TestFutureDeliversToEveryWaiter(t *testing.T) {
	repeat(t, 20, func(t *testing.T) {
		p := newPool(t, 1)
		var futures []*workpool.Future[int]
		for i := range 20 {
			futures = append(futures, workpool.Go(t.Context(), p, func(context.Context) (int, error) { return i, nil }))
		}
		together(4, func(waiter int) {
			for i, f := range futures {
				if waiter%2 == 0 {
					<-f.Done()
				}
				equal(t, "result", must(f.Wait(bg)), i)
			}
		})
	})
}

func TestRoomIsFreeBeforeTheResultIsVisible(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(1))
		f := workpool.Go(bg, p, answer)
		for range 1000 {
			next, err := workpool.TryGo(bg, p, answer)
			ok(t, err)
			must(f.Wait(bg))
			f = next
		}
	})
}

func TestRefusedFutureHoldsTheReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(0))
		block(t, p, 1)
		is(t, second(workpool.TryGo(bg, p, failIfRun(t))), workpool.ErrFull)
		p.Stop()
		f := workpool.Go(bg, p, failIfRun(t))
		<-f.Done()
		is(t, second(f.Wait(bg)), workpool.ErrClosed)
	})
}

func TestGivingUpAWaitLeavesTheWorkAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		g := block(t, p, 1)
		f := workpool.Go(bg, p, answer)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		is(t, second(f.Wait(ctx)), context.DeadlineExceeded)
		g.open()
		equal(t, "result", must(f.Wait(bg)), 42)
	})
}

func TestCancelledWorkLeavesABacklogAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(3))
		resume := must(p.Pause(bg))
		var ran journal[int]
		ctx, cancel := context.WithCancelCause(bg)
		ok(t, p.Submit(bg, ran.adding(0)))
		f := workpool.Go(ctx, p, failIfRun(t))
		doing := start(func() error { return workpool.Do(ctx, p, untilCancelled) })
		ok(t, p.Submit(bg, ran.adding(1)))

		cancel(errBoom)
		<-f.Done()
		is(t, second(f.Wait(bg)), errBoom)
		doing.returned(t, context.Canceled)
		ok(t, p.TrySubmit(ran.adding(2)))
		ok(t, p.TrySubmit(ran.adding(3)))
		resume()
		ok(t, p.Wait(bg))
		equalSlices(t, "order", ran.all(), upTo(4))
		equal(t, "dropped", balanced(t, p).Dropped, 2)
	})
}

func TestDoWaitsForAStartedTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		g := newGate(t)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		doing := start(func() error {
			return workpool.Do(ctx, p, func(ctx context.Context) error {
				_, has := ctx.Deadline()
				equal(t, "has a deadline", has, true)
				defer g.pass()
				return untilCancelled(ctx)
			})
		})
		time.Sleep(time.Minute)
		doing.blocked(t)
		g.open()
		doing.returned(t, context.DeadlineExceeded)
	})
}

func TestStopReachesEveryWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 6)
		each := func(ctx context.Context, _ int) error { return untilCancelled(ctx) }
		mapper := func(ctx context.Context, i int) (int, error) { return i, untilCancelled(ctx) }
		var all []pending
		for range 2 { // those that run, and then those that are queued
			for _, f := range []func() error{
				func() error { return workpool.Do(bg, p, untilCancelled) },
				func() error { return workpool.Do(t.Context(), p, untilCancelled) },
				func() error { g := workpool.NewGroup(bg, p); g.Go(bg, untilCancelled); return g.Wait() },
				func() error { return workpool.ForEach(bg, p, count(1), each) },
				func() error { return second(workpool.MapSlice(bg, p, upTo(1), mapper)) },
				func() error { return collect(workpool.Map(bg, p, count(1), mapper)).errs[0] },
			} {
				all = append(all, start(f))
			}
		}
		ok(t, p.Submit(bg, noop))
		equal(t, "handed back", len(p.Stop()), 1)
		for _, waiting := range all {
			waiting.returned(t, workpool.ErrClosed)
		}
		equal(t, "dropped", balanced(t, p).Dropped, 7)
	})
}

// onceAwaited returns a task that calls f when its submitter has had time to wait for it.
func onceAwaited(f func()) task {
	return func(context.Context) error {
		time.Sleep(time.Millisecond)
		f()
		return nil
	}
}

func TestFaultGoesToTheWaiterAlone(t *testing.T) {
	eachFault(t, func(t *testing.T, fault func(), name string) {
		p := newPool(t, 1, workpool.WithErrorHandler(func(err error) { t.Errorf("also reported: %v", err) }))
		mapper := func(context.Context, int) (int, error) { fault(); return 0, nil }
		isPanic(t, viaFuture(bg, p, onceAwaited(fault)), name)
		isPanic(t, viaGroup()(bg, p, onceAwaited(fault)), name)
		isPanic(t, second(workpool.MapSlice(bg, p, upTo(3), mapper)), name)
		isPanic(t, collect(workpool.Map(bg, p, count(1), mapper)).errs[0], name)
		equal(t, "panicked", balanced(t, p).Panicked, 4)
	})
}

type key string

func TestContextHasItsOwnSubmittersValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		read := func(ctx context.Context) (any, error) { return ctx.Value(key("user")), nil }
		for _, want := range []any{"ann", "bob", nil} {
			ctx := t.Context() // all end together, and so share a scope
			if want != nil {
				ctx = context.WithValue(ctx, key("user"), want)
			}
			equal(t, "value", must(workpool.Go(ctx, p, read).Wait(bg)), want)
		}
	})
}

func TestClosingLeavesWorkOnAnotherPoolAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		next := newPool(t, 2)
		for _, ctx := range []context.Context{bg, t.Context()} {
			for _, p := range []*workpool.Pool{newPool(t, 1), must(next.Child(1))} {
				f := must(workpool.Go(ctx, p, func(ctx context.Context) (*workpool.Future[int], error) {
					return workpool.Go(ctx, next, func(ctx context.Context) (int, error) { time.Sleep(time.Second); return 0, ctx.Err() }), nil
				}).Wait(bg))
				ok(t, p.Close())
				ok(t, second(f.Wait(bg)))
			}
		}
	})
}

func TestDoneIsClosedOnceWaitHasReturned(t *testing.T) {
	p := newPool(t, 1)
	for range 300 {
		f := workpool.Go(bg, p, answer)
		done := f.Done()
		ok(t, p.Submit(bg, noop)) // so that f can end without the lock
		must(f.Wait(bg))
		select {
		case <-done:
		default:
			t.Fatal("Done is still open")
		}
	}
}

func TestNestedGoThatRacesWithItsCancelIsNeverHandedBack(t *testing.T) {
	repeat(t, 30, func(t *testing.T) {
		p := newPool(t, 1)
		ctx, cancel := context.WithCancel(bg)
		ok(t, workpool.Do(ctx, p, func(ctx context.Context) error {
			go cancel()
			for ctx.Err() == nil {
				workpool.Go(ctx, p, answer)
				runtime.Gosched()
			}
			synctest.Wait()
			equal(t, "queued", p.Stats().Queued, 0)
			equal(t, "handed back", len(p.Stop()), 0)
			return nil
		}))
	})
}
