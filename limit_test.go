package workpool_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// eachLimit runs f on every kind of pool that has a limit. The pool around it
// has places to spare, unless it is that pool itself.
func eachLimit(t *testing.T, limit, queue int, f func(t *testing.T, limited, around *workpool.Pool)) {
	t.Helper()
	bubble(t, "pool", func(t *testing.T) {
		p := newPool(t, limit, workpool.WithQueue(queue), unheard())
		f(t, p, p)
	})
	bubble(t, "child", func(t *testing.T) {
		p := newPool(t, 64, unheard())
		f(t, must(p.Child(limit, workpool.WithQueue(queue))), p)
	})
	bubble(t, "key", func(t *testing.T) {
		p := newPool(t, 64, unheard())
		f(t, newKeys(p, workpool.WithKeyLimit(limit), workpool.WithQueue(queue)).For("a"), p)
	})
}

func isKey(p *workpool.Pool) bool {
	err := second(p.Child(1))
	return err != nil && strings.Contains(err.Error(), "key")
}

func TestLimitBoundsWhatTasksHold(t *testing.T) {
	for name, nest := range nestings {
		for _, where := range []string{"itself", "around", "a child", "another pool"} {
			t.Run(name+"/"+where, func(t *testing.T) {
				eachLimit(t, 4, 100, func(t *testing.T, limited, around *workpool.Pool) {
					target := map[string]*workpool.Pool{
						"itself": limited, "around": around, "a child": must(around.Child(2)), "another pool": newPool(t, 2),
					}[where]
					var held gauge
					together(12, func(int) { is(t, workpool.Do(bg, limited, holding(&held, target, nest)), nil) })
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

func TestLimitCoversAPoolsChildrenAndKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		pools := []*workpool.Pool{p, must(p.Child(8)), newKeys(p, workpool.WithKeyLimit(8)).For("a")}
		var held gauge
		together(12, func(i int) { is(t, workpool.Do(bg, pools[i%3], holding(&held, p, workpool.Do)), nil) })
		held.atMost(t, 2)
	})
}

func TestNestingUnderALimitOfOneFinishes(t *testing.T) {
	for name, nest := range nestings {
		for event, happen := range map[string]func(*workpool.Pool) error{
			"Wait":  func(p *workpool.Pool) error { return p.Wait(bg) },
			"Pause": func(p *workpool.Pool) error { return second(p.Pause(bg)) },
			"Close": (*workpool.Pool).Close,
		} {
			t.Run(name+"/"+event, func(t *testing.T) {
				eachLimit(t, 1, 0, func(t *testing.T, limited, _ *workpool.Pool) {
					g := newGate(t)
					var leaves gauge
					doing := start(func() error {
						return workpool.Do(bg, limited, func(ctx context.Context) error {
							g.pass()
							defer leaves.visit()
							return nest(ctx, limited, func(ctx context.Context) error { return nest(ctx, limited, job(leaves.visit)) })
						})
					})
					happening := start(func() error { return happen(limited) })
					happening.blocked(t)
					g.open()
					if name == "goroutines" && isKey(limited) {
						is(t, <-doing, workpool.ErrDeadlock)
					} else {
						doing.returned(t, nil)
					}
					happening.returned(t, nil)
					leaves.atMost(t, 1)
				})
			})
		}
	}
}

func TestPlaceIsLentToWorkThatComesBack(t *testing.T) {
	eachLimit(t, 1, 1, func(t *testing.T, limited, _ *workpool.Pool) {
		other := newPool(t, 1)
		var ran journal[string]
		ok(t, workpool.Do(bg, limited, func(ctx context.Context) error {
			defer ran.add("first")
			return errors.Join(limited.Submit(bg, ran.adding("outside")), workpool.Do(ctx, other, func(ctx context.Context) error {
				time.Sleep(time.Second)
				return workpool.Do(ctx, limited, job(ran.adding("back")))
			}))
		}))
		ok(t, limited.Wait(bg))
		equalSlices(t, "order", ran.all(), []string{"back", "first", "outside"})
	})
}

func TestPlaceButNoKeyIsLentToAnOutsideFutureThatIsAwaited(t *testing.T) {
	for _, how := range []string{"directly", "through a subtask"} {
		t.Run(how, func(t *testing.T) {
			eachLimit(t, 1, 2, func(t *testing.T, limited, around *workpool.Pool) {
				var ran journal[string]
				err := workpool.Do(bg, limited, func(ctx context.Context) error {
					defer ran.add("first")
					err := limited.Submit(bg, ran.adding("not awaited"))
					await := awaiting(launch(bg, limited, calling(limited, 0, job(ran.adding("awaited")))))
					if how == "directly" {
						return errors.Join(err, await(ctx))
					}
					return errors.Join(err, workpool.Do(ctx, around, await))
				})
				ok(t, limited.Wait(bg))
				if isKey(limited) {
					is(t, err, workpool.ErrDeadlock)
					equalSlices(t, "order", ran.all(), []string{"first", "not awaited"})
				} else {
					ok(t, err)
					equalSlices(t, "order", ran.all(), []string{"awaited", "first", "not awaited"})
				}
			})
		})
	}
}

func TestPlaceIsNotLentToASubtaskThatNobodyAwaits(t *testing.T) {
	eachLimit(t, 1, 1, func(t *testing.T, limited, around *workpool.Pool) {
		var ran journal[string]
		ok(t, workpool.Do(bg, limited, func(ctx context.Context) error {
			defer ran.add("first")
			return errors.Join(limited.Submit(ctx, ran.adding("follow-up")), workpool.Do(ctx, around, takeAMoment))
		}))
		ok(t, limited.Wait(bg))
		equalSlices(t, "order", ran.all(), []string{"first", "follow-up"})
	})
}

func TestPlaceIsKeptWhileItsTaskWaitsForAHeldSubtask(t *testing.T) {
	eachLimit(t, 1, 4, func(t *testing.T, limited, around *workpool.Pool) {
		paused := must(around.Child(1))
		must(paused.Pause(bg))
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		waiting := start(func() error {
			return workpool.Do(ctx, limited, func(ctx context.Context) error { return workpool.Do(ctx, paused, succeed) })
		})
		is(t, second(limited.TryAcquire()), workpool.ErrFull)
		line := []pending{start(func() error { return workpool.Do(bg, limited, succeed) }), startPermit(bg, limited, noop)}
		line[0].blocked(t)
		line[1].blocked(t)
		cancel()
		waiting.returned(t, context.Canceled)
		allReturned(t, line, nil)
	})
}

func TestFaultInASubtaskGivesAPlaceBack(t *testing.T) {
	for name, fault := range map[string]func(){"explode": explode, "vanish": vanish} {
		t.Run(name, func(t *testing.T) {
			eachLimit(t, 1, 0, func(t *testing.T, limited, around *workpool.Pool) {
				isPanic(t, viaFuture(bg, limited, calling(limited, 0, job(fault))), name)
				synctest.Wait()
				balanced(t, around)
				hold(t, limited)
				is(t, second(limited.TryAcquire()), workpool.ErrFull)
			})
		})
	}
}
