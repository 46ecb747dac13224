package workpool_test

import (
	"context"
	"errors"
	"strings"
	"sync"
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

func TestPlaceIsKeptWhileItsTaskWaitsForARetry(t *testing.T) {
	for name, run := range runners {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, 4)
			api := must(p.Child(4, thrice()))
			var connections gauge
			ok(t, workpool.ForEach(bg, p, count(20), func(ctx context.Context, _ int) error {
				connections.enter()
				defer connections.leave()
				return run(ctx, api, failTwice)
			}))
			equal(t, "most connections", connections.peak.Load(), 4)
		})
	}
}

func TestBackgroundCallsLetNoMoreTasksBegin(t *testing.T) {
	for name, run := range runners {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, 4)
			audit := must(p.Child(1))
			var begun gauge
			var background sync.WaitGroup
			ok(t, workpool.ForEach(bg, p, count(40), func(ctx context.Context, _ int) error {
				begun.enter()
				defer begun.leave()
				background.Go(func() { is(t, run(context.WithoutCancel(ctx), audit, taking(time.Second)), nil) })
				time.Sleep(time.Second)
				return nil
			}))
			background.Wait()
			begun.atMost(t, 4)
		})
	}
}

func TestHandlersThatCallAChildAreShedUnderOverload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const maxWait = 100 * time.Millisecond
		p := newPool(t, 4, workpool.WithMaxWait(maxWait))
		database := must(p.Child(2, workpool.WithMaxWait(maxWait), workpool.WithQueue(10)))
		var begun gauge
		together(400, func(i int) { // at twice the capacity
			time.Sleep(time.Duration(i) * 25 * time.Millisecond)
			arrived := time.Now()
			err := workpool.Do(bg, p, func(ctx context.Context) error {
				begun.enter()
				defer begun.leave()
				return workpool.Do(ctx, database, taking(100*time.Millisecond))
			})
			if took := time.Since(arrived); took > 3*maxWait || err != nil && !errors.Is(err, workpool.ErrFull) {
				t.Errorf("a call returned %v after %v", err, took)
			}
		})
		begun.atMost(t, 4)
		if served := begun.total.Load(); served < 190 {
			t.Errorf("%d calls were served, want about 200", served)
		}
	})
}

func TestLentPlaceServesOneTaskAtATime(t *testing.T) {
	eachLimit(t, 2, 10, func(t *testing.T, limited, _ *workpool.Pool) {
		block(t, limited, 1)
		var active gauge
		ok(t, workpool.Do(bg, limited, func(ctx context.Context) error {
			together(5, func(int) { is(t, workpool.Do(ctx, limited, occupying(&active, time.Second)), nil) })
			return nil
		}))
		equal(t, "most at once", active.peak.Load(), 1)
	})
}

// occupying returns a task that is inside g for d.
func occupying(g *gauge, d time.Duration) task {
	return job(func() {
		g.enter()
		defer g.leave()
		time.Sleep(d)
	})
}

func TestPlaceIsLentToTheTasksBeforeAnAwaitedOneUnderItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		keys := newKeys(p)
		var ran journal[string]
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			defer ran.add("lender")
			is(t, keys.Submit(bg, "b", ran.adding("other key")), nil)
			is(t, keys.Submit(bg, "a", ran.adding("plain")), nil)
			launch(bg, keys.For("a"), job(ran.adding("future")))
			awaited := launch(bg, keys.For("a"), job(ran.adding("awaited")))
			is(t, keys.Submit(bg, "a", ran.adding("later")), nil)
			return second(awaited.Wait(ctx))
		}))
		ok(t, p.Wait(bg))
		equalSlices(t, "order", ran.all(), []string{"plain", "future", "awaited", "lender", "other key", "later"})
	})
}

// givingUpOn returns a task that starts f on p, and waits a second for it.
func givingUpOn(p *workpool.Pool, f task) task {
	return func(ctx context.Context) error {
		short, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, _ = launch(ctx, p, f).Wait(short)
		return nil
	}
}

func TestTaskTakesAFreePlaceRatherThanWaitForItsBorrower(t *testing.T) {
	for _, freeAfter := range []time.Duration{time.Millisecond, time.Minute} {
		t.Run(freeAfter.String(), func(t *testing.T) {
			eachLimit(t, 2, 2, func(t *testing.T, limited, _ *workpool.Pool) {
				began := time.Now()
				allFinish(t, calling(limited, freeAfter), calling(limited, 0, givingUpOn(limited, taking(time.Hour))))
				equal(t, "time taken", time.Since(began), max(freeAfter, time.Second))
			})
		})
	}
}

func TestBorrowerThatWasGivenUpOnMayStillNest(t *testing.T) {
	eachLimit(t, 1, 2, func(t *testing.T, limited, _ *workpool.Pool) {
		var ran journal[string]
		borrower := func(ctx context.Context) error {
			time.Sleep(time.Minute)
			return workpool.Do(ctx, limited, job(ran.adding("borrower's subtask")))
		}
		allFinish(t,
			calling(limited, 0, givingUpOn(limited, borrower), job(ran.adding("lender"))),
			calling(limited, 0, job(ran.adding("outside"))))
		equalSlices(t, "order", ran.all(), []string{"borrower's subtask", "lender", "outside"})
	})
}
