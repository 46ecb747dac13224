package workpool_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func TestGroupWaitsForTasksThatTasksAdd(t *testing.T) {
	repeat(t, 5, func(t *testing.T) {
		g := workpool.NewGroup(bg, newPool(t, 3, workpool.WithQueue(0)))
		var ran atomic.Int64
		var spread func(depth int) func(context.Context) error
		spread = func(depth int) func(context.Context) error {
			return func(ctx context.Context) error {
				ran.Add(1)
				for range min(depth, 2) {
					g.Go(ctx, spread(depth-1))
				}
				return nil
			}
		}
		for round := range int64(2) { // a group that succeeded can be used again
			g.Go(bg, spread(6))
			ok(t, g.Wait())
			equal(t, "tasks run", ran.Load(), 95*(round+1))
		}
	})
}

func TestGroupReportsTheFailureNotItsEchoes(t *testing.T) {
	repeat(t, 30, func(t *testing.T) {
		p := newPool(t, 4)
		g := workpool.NewGroup(bg, p)
		for range 3 {
			g.Go(bg, untilCancelled)
		}
		g.Go(bg, func(context.Context) error { return errBoom })
		for range 20 {
			g.Go(bg, func(ctx context.Context) error { return second(failIfRun(t)(ctx)) })
		}
		equal(t, "error", g.Wait(), errBoom)
		equal(t, "error again", g.Wait(), errBoom)
		equal(t, "queued", balanced(t, p).Queued, 0)
	})
}

func TestRealErrorBeatsAnEarlierCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		g := workpool.NewGroup(ctx, newPool(t, 2))
		g.Go(bg, untilCancelled)
		g.Go(bg, func(context.Context) error {
			cancel()
			time.Sleep(time.Second)
			return errBoom
		})
		equal(t, "error", g.Wait(), errBoom)
	})
}

func TestFaultCancelsTheGroupBeforeWait(t *testing.T) {
	eachFault(t, func(t *testing.T, fault func(), name string) {
		var errs journal[error]
		p := newPool(t, 3, workpool.WithErrorHandler(errs.add))
		g := workpool.NewGroup(bg, p)
		g.Go(bg, untilCancelled)
		g.Go(bg, func(ctx context.Context) error { <-ctx.Done(); panic(errBoom) })
		synctest.Wait()
		g.Go(bg, func(context.Context) error { fault(); return nil })
		synctest.Wait()
		equal(t, "running", p.Stats().Running, 0)
		isPanic(t, g.Wait(), name)
		told := errs.all() // nobody was waiting for either
		if len(told) != 2 {
			t.Fatalf("the handler got %v, want both faults", told)
		}
		if errors.Is(told[0], errBoom) { // the first fault cancels the group before it is reported
			slices.Reverse(told)
		}
		isPanic(t, told[0], name)
		is(t, told[1], errBoom)
	})
}

func TestCancelledGroupSkipsItsBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(50))
		block(t, p, 1)
		ctx, cancel := context.WithCancel(bg)
		g := workpool.NewGroup(ctx, p)
		adding := start(func() error {
			for range 60 {
				g.Go(bg, func(ctx context.Context) error { return second(failIfRun(t)(ctx)) })
			}
			return nil
		})
		waits := []pending{start(g.Wait), start(g.Wait)}
		cancel()
		adding.returned(t, nil)
		for _, waiting := range waits {
			waiting.returned(t, context.Canceled)
		}
		equal(t, "dropped", p.Stats().Dropped, 50)
	})
}

func TestGroupRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(0))
		hold := block(t, p, 1)
		g := workpool.NewGroup(bg, p)
		is(t, g.TryGo(bg, succeed), workpool.ErrFull)
		ok(t, g.Wait())

		hold.open()
		ok(t, p.Close())
		g.Go(bg, succeed)
		is(t, g.Wait(), workpool.ErrClosed)
	})
}

func TestGroupWithAllErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := workpool.NewGroup(bg, newPool(t, 1), workpool.WithAllErrors())
		for _, err := range []error{errBoom, nil, io.EOF} {
			g.Go(bg, func(ctx context.Context) error { return cmp.Or(ctx.Err(), err) })
		}
		equal(t, "errors", g.Wait().Error(), "boom\nEOF")
	})
}

func TestGroupLimitLeavesThePoolToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 8)
		g := workpool.NewGroup(bg, p, workpool.WithGroupLimit(2))
		hold := newGate(t)
		for range 4 {
			g.Go(bg, func(context.Context) error { hold.pass(); return nil })
		}
		is(t, g.TryGo(bg, succeed), workpool.ErrFull)
		ok(t, workpool.Do(bg, p, succeed))
		synctest.Wait()
		equal(t, "running", p.Stats().Running, 2)
		hold.open()
		ok(t, g.Wait())
	})
}

func TestGroupTaskSeesBothContextsValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outer := context.WithValue(context.WithValue(bg, key("a"), "group"), key("b"), "group")
		g := workpool.NewGroup(outer, newPool(t, 1))
		g.Go(context.WithValue(bg, key("b"), "caller"), func(ctx context.Context) error {
			equal(t, "values", fmt.Sprint(ctx.Value(key("a")), " ", ctx.Value(key("b"))), "group caller")
			return nil
		})
		ok(t, g.Wait())
	})
}

func TestGoThatRacesWithWaitIsNeverSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := workpool.NewGroup(bg, newPool(t, 2))
		var ran atomic.Int64
		together(4, func(int) {
			for range 300 {
				g.Go(bg, func(ctx context.Context) error { ran.Add(1); return ctx.Err() })
				is(t, g.Wait(), nil)
			}
		})
		equal(t, "tasks run", ran.Load(), 1200)
	})
}

func TestErrorWhoseMethodsPanicDoesNotWedgeThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		resume := must(p.Pause(bg))
		g := workpool.NewGroup(bg, p)
		var typedNil *fs.PathError
		g.Go(bg, func(context.Context) error { return typedNil })
		g.Go(bg, succeed)
		resume()
		equal[error](t, "error", g.Wait(), typedNil)
	})
}

func TestShutdownLetsAGroupsAcceptedTasksRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		hold := block(t, p, 1)
		g := workpool.NewGroup(bg, p)
		g.Go(bg, func(ctx context.Context) error { return ctx.Err() })
		start(p.Close)
		g.Go(bg, succeed)
		hold.open()
		equal(t, "error", g.Wait(), workpool.ErrClosed)
		equal(t, "completed", p.Stats().Completed, 2)
	})
}
