package workpool_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func smallestPool(t *testing.T) *workpool.Pool { return newPool(t, 1, workpool.WithQueue(0)) }

var fibonacciOf = flag.Int("fibonacci", 15, "the Fibonacci number to compute through futures")

func TestFibonacciTakesWorkersByItsDepth(t *testing.T) {
	for _, limit := range []int{1, 4} {
		bubble(t, fmt.Sprint(limit), func(t *testing.T) {
			p := newPool(t, limit, workpool.WithQueue(0))
			var active, alive gauge
			var fib func(n int) func(context.Context) (int, error)
			fib = func(n int) func(context.Context) (int, error) {
				return func(ctx context.Context) (int, error) {
					alive.enter()
					defer alive.leave()
					active.enter()
					defer active.leave()
					if n < 2 {
						return n, nil
					}
					active.leave() // with no queue, a submit may wait too
					defer active.enter()
					a, b := workpool.Go(ctx, p, fib(n-1)), workpool.Go(ctx, p, fib(n-2))
					return must(a.Wait(ctx)) + must(b.Wait(ctx)), nil
				}
			}
			want, next := 0, 1
			for range *fibonacciOf {
				want, next = next, want+next
			}
			equal(t, "result", must(workpool.Go(bg, p, fib(*fibonacciOf)).Wait(bg)), want)
			active.atMost(t, limit)
			alive.atMost(t, 2*limit**fibonacciOf)
			t.Logf("%d tasks, at most %d alive", alive.total.Load(), alive.peak.Load())
			balanced(t, p)
		})
	}
}

func TestTreeOfGroupsAThousandDeep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := smallestPool(t)
		var descend func(depth int) func(context.Context) error
		descend = func(depth int) func(context.Context) error {
			return func(ctx context.Context) error {
				if depth == 1000 {
					// Both of a group task's contexts lead upward; this must not fork at each level.
					equal(t, "missing value", ctx.Value(key("none")), nil)
					if workers := p.Stats().Workers; workers > 1010 {
						t.Errorf("%d workers at depth 1,000", workers)
					}
					return errBoom
				}
				g := workpool.NewGroup(ctx, p)
				g.Go(ctx, succeed)
				g.Go(context.WithValue(ctx, key("depth"), depth), descend(depth+1))
				return g.Wait()
			}
		}
		equal(t, "error", workpool.Do(bg, p, descend(0)), errBoom)
	})
}

// nestings are the ways for a task to run a child on its own pool, and wait.
var nestings = map[string]func(context.Context, *workpool.Pool, func(context.Context) error) error{
	"Do": workpool.Do,
	"Do with a timeout": func(ctx context.Context, p *workpool.Pool, child func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		return workpool.Do(ctx, p, child)
	},
	"Group with a limit": func(ctx context.Context, p *workpool.Pool, child func(context.Context) error) error {
		g := workpool.NewGroup(ctx, p, workpool.WithGroupLimit(1))
		for range 3 {
			g.Go(ctx, child)
		}
		return g.Wait()
	},
	"ForEach": func(ctx context.Context, p *workpool.Pool, child func(context.Context) error) error {
		return workpool.ForEach(ctx, p, count(3), func(ctx context.Context, _ int) error { return child(ctx) })
	},
	"MapSlice": func(ctx context.Context, p *workpool.Pool, child func(context.Context) error) error {
		return second(workpool.MapSlice(ctx, p, upTo(3), func(ctx context.Context, i int) (int, error) { return i, child(ctx) }))
	},
	"Then": func(ctx context.Context, p *workpool.Pool, child func(context.Context) error) error {
		fn := func(ctx context.Context, i int) (int, error) { return i, child(ctx) }
		return errors.Join(collect(workpool.Then(ctx, p, workpool.MapUnordered(ctx, p, count(2), fn), fn)).errs...)
	},
	"goroutines": func(ctx context.Context, p *workpool.Pool, child func(context.Context) error) error {
		errs := make([]error, 3)
		together(3, func(i int) { errs[i] = workpool.Do(ctx, p, child) })
		return errors.Join(errs...)
	},
}

func TestNestingFinishesDuringPauseAndShutdown(t *testing.T) {
	for name, nest := range nestings {
		for event, happen := range map[string]func(*workpool.Pool) error{
			"Wait":  func(p *workpool.Pool) error { return p.Wait(bg) },
			"Pause": func(p *workpool.Pool) error { return second(p.Pause(bg)) },
			"Close": (*workpool.Pool).Close,
		} {
			bubble(t, name+"/"+event, func(t *testing.T) {
				p := smallestPool(t)
				g := newGate(t)
				var leaves gauge
				leaf := job(leaves.visit)
				doing := start(func() error {
					return workpool.Do(bg, p, func(ctx context.Context) error {
						g.pass()
						defer leaves.visit() // it has its place back
						return nest(ctx, p, func(ctx context.Context) error { return nest(ctx, p, leaf) })
					})
				})
				happening := start(func() error { return happen(p) })
				happening.blocked(t)
				g.open()
				doing.returned(t, nil)
				happening.returned(t, nil)
				leaves.atMost(t, 1)
				balanced(t, p)
			})
		}
	}
}

func TestOnlyStopRefusesNestedWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := smallestPool(t)
		err := workpool.Do(bg, p, func(ctx context.Context) error {
			p.Stop()
			return workpool.Do(context.WithoutCancel(ctx), p, succeed)
		})
		is(t, err, workpool.ErrClosed)
	})
}

func TestHundredParentsOnSixteenWorkers(t *testing.T) {
	repeat(t, 3, func(t *testing.T) {
		p := newPool(t, 16)
		var active gauge
		ok(t, workpool.ForEach(bg, p, count(100), func(ctx context.Context, _ int) error {
			defer active.visit()
			return workpool.ForEach(ctx, p, count(3), func(context.Context, int) error { active.visit(); return nil })
		}))
		active.atMost(t, 16)
		equal(t, "tasks run", active.total.Load(), 400)
	})
}

func TestSubtasksQueueByAgeAndWaitForNoRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(1))
		var ran journal[string]
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			return errors.Join(
				p.Submit(bg, ran.adding("outside")),
				p.Submit(ctx, ran.adding("nested")),
				second(p.SubmitAll(ctx, []func(){ran.adding("batch")})),
			)
		}))
		ok(t, p.Wait(bg))
		equalSlices(t, "order", ran.all(), []string{"outside", "nested", "batch"})
	})
}

func TestWaitingTaskKeepsItsRoomAndNeedsItsPlaceBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := smallestPool(t)
		g := newGate(t)
		doing := start(func() error {
			return workpool.Do(bg, p, func(ctx context.Context) error {
				f := workpool.Go(ctx, p, func(context.Context) (int, error) { g.pass(); return 0, nil })
				brief, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				return second(f.Wait(brief))
			})
		})
		time.Sleep(time.Minute)
		doing.blocked(t)
		equal(t, "running", p.Stats().Running, 1)
		is(t, p.TrySubmit(noop), workpool.ErrFull)
		g.open()
		doing.returned(t, nil) // the result came before the place did
	})
}

func TestTaskMayWaitForOutsideWorkDuringAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		handOver := make(chan *workpool.Future[int])
		doing := start(func() error {
			return workpool.Do(bg, p, func(ctx context.Context) error { return second((<-handOver).Wait(ctx)) })
		})
		ok(t, p.Submit(bg, noop))
		f := workpool.Go(bg, p, answer)
		pausing := start(func() error { return second(p.Pause(bg)) })
		handOver <- f
		doing.returned(t, nil)
		pausing.returned(t, nil)
		equal(t, "still queued", p.Stats().Queued, 1)
	})
}

func TestEndedTasksContextIsOrdinary(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := smallestPool(t)
		outer, cancel := context.WithCancel(bg)
		defer cancel()
		leaked := must(workpool.Go(outer, p, func(ctx context.Context) (context.Context, error) { return ctx, nil }).Wait(bg))
		block(t, p, 1)
		is(t, second(workpool.TryGo(leaked, p, answer)), workpool.ErrFull)
		cancel()
		<-leaked.Done()
	})
}

func TestTaskMayEndWhileItsPlaceIsLent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := smallestPool(t)
		g := newGate(t)
		var background pending
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			background = start(func() error { return workpool.Do(ctx, p, func(context.Context) error { g.pass(); return nil }) })
			return nil
		}))
		equal(t, "running", p.Stats().Running, 1)
		g.open()
		background.returned(t, nil)
		balanced(t, p)
	})
}

func TestTaskThatWaitsForItsOwnPoolGetsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := smallestPool(t)
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			for _, err := range []error{p.Wait(ctx), second(p.Pause(ctx)), p.Shutdown(ctx)} {
				mentions(t, err, "its own pool")
			}
			return nil
		}))
		equal(t, "closed", p.Closed(), true)
	})
}

func TestNestingThroughAnotherPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := smallestPool(t), smallestPool(t)
		ok(t, workpool.Do(bg, a, func(ctx context.Context) error {
			return workpool.Do(ctx, b, func(ctx context.Context) error { return workpool.Do(ctx, a, succeed) })
		}))
	})
}

func TestLoopOverAChainHasItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := smallestPool(t)
		var active gauge
		work := func(_ context.Context, i int) (int, error) {
			active.enter()
			defer active.leave()
			time.Sleep(time.Second)
			return i, nil
		}
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			for i, err := range workpool.Then(ctx, p, workpool.Map(ctx, p, count(9), work), work) {
				must(work(ctx, must(i, err)))
			}
			return nil
		}))
		active.atMost(t, 1)
		equal(t, "calls", active.total.Load(), 27)
	})
}

func TestTasksThatSubmitTheirNextRoundStarveNobody(t *testing.T) {
	eachLimit(t, 2, 2, func(t *testing.T, limited, _ *workpool.Pool) {
		var poll task
		poll = func(ctx context.Context) error {
			time.Sleep(time.Second)
			return second(workpool.TryGo(ctx, limited, asFuture(poll)))
		}
		launch(bg, limited, poll)
		launch(bg, limited, poll)
		defer limited.Stop()
		for range 5 {
			soon, cancel := context.WithTimeout(bg, 3*time.Second)
			ok(t, workpool.Do(soon, limited, succeed))
			cancel()
		}
	})
}

func TestAwaitedSubtaskHasNoRankForAFreePlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4)
		child := must(p.Child(1))
		var ran journal[string]
		allFinish(t,
			calling(child, time.Second),
			calling(child, 0, job(ran.adding("older"))),
			calling(p, 0, calling(child, 0, job(ran.adding("subtask")))),
			calling(child, 0, job(ran.adding("younger"))))
		equalSlices(t, "order", ran.all(), []string{"older", "subtask", "younger"})
	})
}

func TestShutdownAcceptsSubtasksAndWaitsForThem(t *testing.T) {
	for name, open := range submitters {
		t.Run(name, func(t *testing.T) {
			eachLimit(t, 1, 0, func(t *testing.T, limited, _ *workpool.Pool) {
				before, during := newGate(t), newGate(t)
				startTask(calling(limited, 0, job(before.pass), func(ctx context.Context) error {
					submit, wait := open(ctx, limited)
					is(t, errors.Join(submit(during.pass), wait()), nil)
					return nil
				}))
				closing := start(limited.Close)
				is(t, limited.Submit(bg, noop), workpool.ErrClosed)
				before.open()
				closing.blocked(t)
				during.open()
				closing.returned(t, nil)
			})
		})
	}
}

func TestChildThatHasDrainedRefusesSubtasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		child := must(p.Child(2))
		g := block(t, child, 1)
		closing := start(child.Close)
		allFinish(t, calling(p, 0, calling(child, 0)))
		g.open()
		closing.returned(t, nil)
		is(t, workpool.Do(bg, p, calling(child, 0)), workpool.ErrClosed)
	})
}

func TestPauseHoldsASubtaskThatNobodyWaitsFor(t *testing.T) {
	eachLimit(t, 2, 2, func(t *testing.T, limited, _ *workpool.Pool) {
		g := newGate(t)
		var ran journal[string]
		leave := func(ctx context.Context) error { return limited.Submit(ctx, ran.adding("left")) }
		doing := startTask(calling(limited, 0, job(g.pass), leave, calling(limited, time.Second, job(ran.adding("awaited")))))
		var resume func()
		paused := start(func() (err error) {
			resume, err = limited.Pause(bg)
			return err
		})
		g.open()
		ok(t, <-doing)
		paused.returned(t, nil)
		equalSlices(t, "run in the pause", ran.all(), []string{"awaited"})
		resume()
		ok(t, limited.Wait(bg))
		equalSlices(t, "run", ran.all(), []string{"awaited", "left"})
	})
}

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

// The tests below are about the bound on a task's unfinished subtasks.

// submitters are the ways for a task to submit a subtask and go on. Each returns how to do so on p.
var submitters = map[string]func(ctx context.Context, p *workpool.Pool) (submit func(func()) error, wait func() error){
	"Submit": func(ctx context.Context, p *workpool.Pool) (func(func()) error, func() error) {
		return func(f func()) error { return p.Submit(ctx, f) }, ctx.Err
	},
	"SubmitAll": func(ctx context.Context, p *workpool.Pool) (func(func()) error, func() error) {
		return func(f func()) error { return second(p.SubmitAll(ctx, []func(){f})) }, ctx.Err
	},
	"Go": func(ctx context.Context, p *workpool.Pool) (func(func()) error, func() error) {
		return func(f func()) error {
			launch(ctx, p, job(f))
			return nil
		}, ctx.Err
	},
	"Group":         addingToGroup(),
	"limited Group": addingToGroup(workpool.WithGroupLimit(2)),
}

func addingToGroup(opts ...workpool.GroupOption) func(context.Context, *workpool.Pool) (func(func()) error, func() error) {
	return func(ctx context.Context, p *workpool.Pool) (func(func()) error, func() error) {
		g := workpool.NewGroup(ctx, p, opts...)
		return func(f func()) error {
			g.Go(ctx, job(f))
			return nil
		}, g.Wait
	}
}

func TestProducerThatIsATaskFeelsTheRootsRoom(t *testing.T) {
	for name, open := range submitters {
		for _, kind := range []string{"pool", "child", "key", "its own key"} {
			for _, limit := range []int{1, 2} {
				bubble(t, fmt.Sprint(name, "/", kind, "/", limit), func(t *testing.T) {
					p := newPool(t, limit, workpool.WithQueue(8))
					from, to := p, p
					switch kind {
					case "child":
						to = must(p.Child(1, workpool.WithQueue(0)))
					case "key":
						to = newKeys(p).For("a")
					case "its own key":
						from = newKeys(p).For("a")
						to = from
					}
					var unfinished gauge
					consume := func() {
						time.Sleep(time.Millisecond)
						unfinished.leave()
					}
					ok(t, workpool.Do(bg, from, func(ctx context.Context) error {
						submit, wait := open(ctx, to)
						for range 50 {
							if err := submit(consume); err != nil {
								return err
							}
							unfinished.enter()
						}
						return wait()
					}))
					ok(t, p.Wait(bg))
					equal(t, "most unfinished", unfinished.peak.Load(), int64(limit+8))
					equal(t, "completed", balanced(t, p).Completed, 51)
				})
			}
		}
	}
}

func TestCallsThatNeverWaitAreRefusedAtATasksBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(1))
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			g := workpool.NewGroup(ctx, p)
			is(t, g.TryGo(ctx, succeed), nil)
			f := must(workpool.TryGo(ctx, p, answer))
			is(t, g.TryGo(ctx, succeed), workpool.ErrFull)
			is(t, second(workpool.TryGo(ctx, p, answer)), workpool.ErrFull)
			return errors.Join(second(f.Wait(ctx)), g.TryGo(ctx, succeed), g.Wait())
		}))
		equal(t, "rejected", balanced(t, p).Rejected, 2)
	})
}

func TestOutsideWorkFeelsABacklogOfSubtasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, g := newPool(t, 1, workpool.WithQueue(2)), newGate(t)
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			return second(p.SubmitAll(ctx, []func(){g.pass, noop, noop}))
		}))
		is(t, p.TrySubmit(noop), workpool.ErrFull)
		submitting := start(func() error { return p.Submit(bg, noop) })
		submitting.blocked(t)
		g.open()
		submitting.returned(t, nil)
	})
}

func TestProducerAtItsBoundIsReleased(t *testing.T) {
	for _, want := range []error{context.Canceled, workpool.ErrClosed} {
		bubble(t, want.Error(), func(t *testing.T) {
			p := newPool(t, 1, workpool.WithQueue(1))
			paused := must(p.Child(1))
			must(paused.Pause(bg))
			ctx, cancel := context.WithCancel(bg)
			defer cancel()
			producing := start(func() error {
				return workpool.Do(ctx, p, func(ctx context.Context) error {
					return second(paused.SubmitAll(ctx, []func(){noop, noop, noop}))
				})
			})
			time.Sleep(time.Minute)
			producing.blocked(t)
			if errors.Is(want, context.Canceled) {
				cancel()
				producing.returned(t, want)
			}
			equal(t, "handed back", len(paused.Stop()), 2)
			if errors.Is(want, workpool.ErrClosed) {
				producing.returned(t, want)
			}
		})
	}
}

func TestTreeOfProducersInOneGroupFinishesOnTheSmallestPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := smallestPool(t)
		g := workpool.NewGroup(bg, p)
		var visit func(ctx context.Context, depth int)
		visit = func(ctx context.Context, depth int) {
			g.Go(ctx, func(ctx context.Context) error {
				for range 3 * min(depth, 1) {
					visit(ctx, depth-1)
				}
				return nil
			})
		}
		visit(bg, 4)
		ok(t, g.Wait())
		equal(t, "completed", balanced(t, p).Completed, 1+3+9+27+81)
	})
}
