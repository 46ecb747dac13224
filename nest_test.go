package workpool_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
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
