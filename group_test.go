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
	"weak"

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

func TestAllErrorsGroupRunsEachBatchWithItsOwnErrors(t *testing.T) {
	for name, opts := range map[string][]workpool.GroupOption{"no limit": nil, "a limit": {workpool.WithGroupLimit(1)}} {
		bubble(t, name, func(t *testing.T) {
			g := workpool.NewGroup(t.Context(), newPool(t, 2), append(opts, workpool.WithAllErrors())...)
			var ran gauge
			for i, want := range []error{errBoom, nil, io.EOF, errBoom, nil} {
				task := func(ctx context.Context) error { ran.visit(); return errors.Join(ctx.Err(), want) }
				if i%2 == 0 {
					g.Go(bg, task)
				} else {
					ok(t, g.TryGo(bg, task))
				}
				for range 2 { // with nothing added, the answer stands
					err := g.Wait()
					if is(t, err, want); err != nil && want != nil {
						equal(t, "errors", err.Error(), want.Error())
					}
				}
				equal(t, "tasks run", ran.total.Load(), int64(i+1))
			}
		})
	}
}

func TestAllErrorsGroupRunsAgainAfterAFault(t *testing.T) {
	eachFault(t, func(t *testing.T, fault func(), name string) {
		g := workpool.NewGroup(bg, newPool(t, 1), workpool.WithAllErrors())
		g.Go(bg, job(fault))
		isPanic(t, g.Wait(), name)
		g.Go(bg, succeed)
		ok(t, g.Wait())
	})
}

func TestOrdinaryGroupStaysFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := workpool.NewGroup(bg, newPool(t, 1))
		g.Go(bg, func(context.Context) error { return errBoom })
		is(t, g.Wait(), errBoom)
		g.Go(bg, job(func() { t.Error("a failed group ran a task") }))
		is(t, g.Wait(), errBoom)
	})
}

// A large group allocates its tasks several at a time.

type tag struct{}

func TestTasksOfALargeGroupKeepTheirOwnContexts(t *testing.T) {
	const adders, each = 8, 500
	g := workpool.NewGroup(bg, newPool(t, 4))
	var runs [adders * each]atomic.Int32
	together(adders, func(adder int) {
		for id := adder * each; id < (adder+1)*each; id++ {
			g.Go(context.WithValue(bg, tag{}, id), func(ctx context.Context) error {
				runs[id].Add(1)
				equal[any](t, "the context's value", ctx.Value(tag{}), id)
				return nil
			})
		}
	})
	ok(t, g.Wait())
	for id := range runs {
		equal(t, "runs", runs[id].Load(), 1)
	}
}

func TestLargeGroupKeepsNoFinishedOrRefusedTask(t *testing.T) {
	p := newPool(t, 2, workpool.WithQueue(0))
	g, release := workpool.NewGroup(bg, p), newGate(t)
	for range 100 {
		g.Go(bg, succeed)
	}
	ok(t, p.Wait(bg))
	tryGo := func(what string, want error) {
		data := new([64]byte)
		anchor := weak.Make(data)
		is(t, g.TryGo(bg, job(func() { data[0]++ })), want)
		settles(t, "a "+what+" task is still reachable", func() bool { return anchor.Value() == nil })
	}
	g.Go(bg, job(release.pass))
	tryGo("finished", nil)
	g.Go(bg, job(release.pass))
	tryGo("refused", workpool.ErrFull)
	release.open()
	ok(t, g.Wait())
}

func TestLargeGroupKeepsNoContextOfAFinishedNestedTask(t *testing.T) {
	g, release := workpool.NewGroup(bg, newPool(t, 2)), newGate(t)
	anchors := make(chan weak.Pointer[[64]byte], 100)
	g.Go(bg, func(ctx context.Context) error {
		for range cap(anchors) {
			data := new([64]byte)
			anchors <- weak.Make(data)
			g.Go(context.WithValue(ctx, tag{}, data), succeed)
		}
		close(anchors)
		g.Go(ctx, job(release.pass))
		return nil
	})
	for anchor := range anchors {
		settles(t, "a context is still reachable", func() bool { return anchor.Value() == nil })
	}
	release.open()
	ok(t, g.Wait())
}

func TestGroupThatNobodyWaitsForFreesItsRoomWhenCancelled(t *testing.T) {
	repeat(t, 50, func(t *testing.T) {
		p := newPool(t, 1)
		for range 3 {
			ok(t, workpool.Do(t.Context(), p, succeed))
		}
		ctx, cancel := context.WithCancel(bg)
		g := workpool.NewGroup(ctx, p)
		ok(t, p.Submit(bg, newGate(t).pass))
		g.Go(bg, succeed)
		cancel()
		synctest.Wait()
		equal(t, "queued", p.Stats().Queued, 0)
		is(t, g.TryGo(bg, succeed), context.Canceled)
		is(t, g.Wait(), context.Canceled)
	})
}
