package workpool_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// eachStrictPool runs f on every kind of pool whose limit is strict. The pool around it
// has places to spare, unless it is that pool itself.
func eachStrictPool(t *testing.T, limit, queue int, f func(t *testing.T, strict, around *workpool.Pool)) {
	t.Helper()
	bubble(t, "pool", func(t *testing.T) {
		p := newPool(t, limit, workpool.WithQueue(queue))
		f(t, p, p)
	})
	bubble(t, "child", func(t *testing.T) {
		p := newPool(t, 64)
		f(t, must(p.Child(limit, workpool.WithQueue(queue))), p)
	})
	bubble(t, "key", func(t *testing.T) {
		p := newPool(t, 64)
		f(t, newKeys(p, workpool.WithKeyLimit(limit), workpool.WithQueue(queue)).For("a"), p)
	})
}

func TestStrictLimitBoundsWhatTasksHold(t *testing.T) {
	for name, nest := range nestings {
		for _, where := range []string{"itself", "around", "a child", "another pool"} {
			if name == "TryGo with a limit" && where == "another pool" {
				continue // there its tasks are not nested, and need room
			}
			t.Run(name+"/"+where, func(t *testing.T) {
				eachStrictPool(t, 4, 100, func(t *testing.T, strict, around *workpool.Pool) {
					target := map[string]*workpool.Pool{
						"itself": strict, "around": around, "a child": must(around.Child(2)), "another pool": newPool(t, 2),
					}[where]
					var held gauge
					together(12, func(int) { is(t, workpool.Do(bg, strict, holding(&held, target, nest)), nil) })
					if held.atMost(t, 4); where == "another pool" { // elsewhere, subtasks may take free places first
						equal(t, "most held at once", held.peak.Load(), 4)
					}
					equal(t, "tasks run", held.total.Load(), 12)
					balanced(t, around)
				})
			})
		}
	}
}

func TestStrictLimitCoversAPoolsChildrenAndKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		pools := []*workpool.Pool{p, must(p.Child(8)), newKeys(p, workpool.WithKeyLimit(8)).For("a")}
		var held gauge
		together(12, func(i int) { is(t, workpool.Do(bg, pools[i%3], holding(&held, p, workpool.Do)), nil) })
		held.atMost(t, 2)
	})
}

func TestNestingUnderAStrictLimitOfOneFinishes(t *testing.T) {
	for name, nest := range nestings {
		for event, happen := range map[string]func(*workpool.Pool) error{
			"Wait":  func(p *workpool.Pool) error { return p.Wait(bg) },
			"Pause": func(p *workpool.Pool) error { return second(p.Pause(bg)) },
			"Close": (*workpool.Pool).Close,
		} {
			t.Run(name+"/"+event, func(t *testing.T) {
				eachStrictPool(t, 1, 0, func(t *testing.T, strict, _ *workpool.Pool) {
					g := newGate(t)
					var leaves gauge
					doing := start(func() error {
						return workpool.Do(bg, strict, func(ctx context.Context) error {
							g.pass()
							defer leaves.visit()
							return nest(ctx, strict, func(ctx context.Context) error { return nest(ctx, strict, job(leaves.visit)) })
						})
					})
					happening := start(func() error { return happen(strict) })
					happening.blocked(t)
					g.open()
					doing.returned(t, nil)
					happening.returned(t, nil)
					leaves.atMost(t, 1)
				})
			})
		}
	}
}

func TestStrictPlaceIsLentToWorkThatComesBack(t *testing.T) {
	eachStrictPool(t, 1, 1, func(t *testing.T, strict, _ *workpool.Pool) {
		other := newPool(t, 1)
		var ran journal[string]
		ok(t, workpool.Do(bg, strict, func(ctx context.Context) error {
			defer ran.add("first")
			return errors.Join(strict.Submit(bg, ran.adding("outside")), workpool.Do(ctx, other, func(ctx context.Context) error {
				time.Sleep(time.Second)
				return workpool.Do(ctx, strict, job(ran.adding("back")))
			}))
		}))
		ok(t, strict.Wait(bg))
		equalSlices(t, "order", ran.all(), []string{"back", "first", "outside"})
	})
}

func TestStrictPlaceIsLentToAnOutsideFutureThatIsAwaited(t *testing.T) {
	for _, how := range []string{"directly", "through a subtask"} {
		t.Run(how, func(t *testing.T) {
			eachStrictPool(t, 1, 2, func(t *testing.T, strict, around *workpool.Pool) {
				var ran journal[string]
				ok(t, workpool.Do(bg, strict, func(ctx context.Context) error {
					defer ran.add("first")
					err := strict.Submit(bg, ran.adding("not awaited"))
					f := workpool.Go(bg, strict, func(ctx context.Context) (int, error) {
						return 0, workpool.Do(ctx, strict, job(ran.adding("awaited")))
					})
					await := awaiting(f)
					if how == "directly" {
						return errors.Join(err, await(ctx))
					}
					return errors.Join(err, workpool.Do(ctx, around, await))
				}))
				ok(t, strict.Wait(bg))
				equalSlices(t, "order", ran.all(), []string{"awaited", "first", "not awaited"})
			})
		})
	}
}

func TestStrictPlaceIsNotLentToASubtaskThatNobodyAwaits(t *testing.T) {
	eachStrictPool(t, 1, 1, func(t *testing.T, strict, around *workpool.Pool) {
		var ran journal[string]
		ok(t, workpool.Do(bg, strict, func(ctx context.Context) error {
			defer ran.add("first")
			return errors.Join(strict.Submit(ctx, ran.adding("follow-up")), workpool.Do(ctx, around, takeAMoment))
		}))
		ok(t, strict.Wait(bg))
		equalSlices(t, "order", ran.all(), []string{"first", "follow-up"})
	})
}

func TestStrictPlaceIsKeptWhileItsTaskWaitsForAHeldSubtask(t *testing.T) {
	eachStrictPool(t, 1, 4, func(t *testing.T, strict, around *workpool.Pool) {
		paused := must(around.Child(1))
		must(paused.Pause(bg))
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		waiting := start(func() error {
			return workpool.Do(ctx, strict, func(ctx context.Context) error { return workpool.Do(ctx, paused, succeed) })
		})
		is(t, second(strict.TryAcquire()), workpool.ErrFull)
		line := []pending{start(func() error { return workpool.Do(bg, strict, succeed) }), startPermit(bg, strict, noop)}
		line[0].blocked(t)
		line[1].blocked(t)
		cancel()
		waiting.returned(t, context.Canceled)
		allReturned(t, line, nil)
	})
}

func TestFaultInASubtaskGivesAStrictPlaceBack(t *testing.T) {
	for name, fault := range map[string]func(){"explode": explode, "vanish": vanish} {
		t.Run(name, func(t *testing.T) {
			eachStrictPool(t, 1, 0, func(t *testing.T, strict, around *workpool.Pool) {
				isPanic(t, workpool.Do(bg, strict, func(ctx context.Context) error { return workpool.Do(ctx, strict, job(fault)) }), name)
				synctest.Wait()
				balanced(t, around)
				hold(t, strict)
				is(t, second(strict.TryAcquire()), workpool.ErrFull)
			})
		})
	}
}
