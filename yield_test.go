package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// yieldingAt returns a task that does without its places until g opens.
func yieldingAt(g gate) task {
	return func(ctx context.Context) error {
		return workpool.Yield(ctx, func() error { return job(g.pass)(ctx) })
	}
}

// startTask calls f from outside the pool, on another goroutine.
func startTask(f task) pending { return start(func() error { return f(bg) }) }

func TestYieldLetsTasksWaitForEachOtherOnOnePlace(t *testing.T) {
	for name, run := range runners {
		bubble(t, name, func(t *testing.T) {
			p, g := newPool(t, 1), newGate(t)
			child := must(p.Child(1))
			waiting := start(func() error { return run(bg, child, yieldingAt(g)) })
			equal(t, "running", p.Stats().Running, 0)
			ok(t, workpool.Do(bg, child, job(g.open)))
			waiting.returned(t, nil)
			equal(t, "completed", balanced(t, p).Completed, 2)
		})
	}
}

func TestYieldReturnsItsErrorOnlyWithThePlacesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, g := newPool(t, 1), newGate(t)
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		waiting := start(func() error {
			return workpool.Do(ctx, p, func(ctx context.Context) error {
				return workpool.Yield(ctx, func() error {
					g.pass()
					return errBoom
				})
			})
		})
		other := block(t, p, 1)
		g.open()
		cancel()
		time.Sleep(time.Minute)
		waiting.blocked(t)
		other.open()
		waiting.returned(t, errBoom)
	})
}

func TestYieldKeepsItsKeyAndItsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, g := newPool(t, 1), newGate(t)
		keys := newKeys(p, workpool.WithQueue(1))
		var ran journal[string]
		waiting := startTask(calling(keys.For("a"), 0, yieldingAt(g), job(ran.adding("yielded"))))
		ok(t, keys.TrySubmit("a", ran.adding("same key")))
		is(t, keys.TrySubmit("a", noop), workpool.ErrFull)
		ok(t, keys.TrySubmit("b", ran.adding("other key")))
		time.Sleep(time.Minute)
		g.open()
		waiting.returned(t, nil)
		equalSlices(t, "order", ran.all(), []string{"other key", "yielded", "same key"})
	})
}

func TestYieldQueuesAgainByAgeAndPriority(t *testing.T) {
	for priority, want := range map[int][]string{
		-1: {"yielded", "other"},
		0:  {"yielded", "other"},
		1:  {"other", "yielded"},
	} {
		bubble(t, fmt.Sprint(priority), func(t *testing.T) {
			p, g := newPool(t, 1), newGate(t)
			var ran journal[string]
			waiting := startTask(calling(must(p.Child(1)), 0, yieldingAt(g), job(ran.adding("yielded"))))
			busy := block(t, p, 1)
			ok(t, must(p.Child(1, workpool.WithPriority(priority))).Submit(bg, ran.adding("other")))
			g.open()
			waiting.blocked(t)
			busy.open()
			waiting.returned(t, nil)
			equalSlices(t, "order", ran.all(), want)
		})
	}
}

func TestYieldReturnsDuringAFloodOfPlainTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		waiting := startTask(calling(p, 0, yielding(1500*time.Millisecond)))
		for range 100 {
			ok(t, p.Submit(bg, func() { time.Sleep(time.Second) }))
		}
		time.Sleep(2 * time.Second)
		waiting.returned(t, nil)
	})
}

func TestWaitsOnThePoolCoverATaskThatYields(t *testing.T) {
	for event, happen := range map[string]func(*workpool.Pool) error{
		"Wait":  func(p *workpool.Pool) error { return p.Wait(bg) },
		"Pause": func(p *workpool.Pool) error { return second(p.Pause(bg)) },
		"Close": (*workpool.Pool).Close,
	} {
		t.Run(event, func(t *testing.T) {
			eachLimit(t, 1, 1, func(t *testing.T, limited, around *workpool.Pool) {
				g := newGate(t)
				waiting := startTask(calling(limited, 0, yieldingAt(g)))
				happening := start(func() error { return happen(limited) })
				time.Sleep(time.Minute)
				happening.blocked(t)
				g.open()
				waiting.returned(t, nil)
				happening.returned(t, nil)
				balanced(t, around)
			})
		})
	}
}

func TestPauseGivesAYieldedPlaceToNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, before, during := newPool(t, 1), newGate(t), newGate(t)
		waiting := startTask(calling(p, 0, job(before.pass), yieldingAt(during)))
		ok(t, p.Submit(bg, noop))
		paused := start(func() error { return second(p.Pause(bg)) })
		before.open()
		paused.blocked(t)
		during.open()
		waiting.returned(t, nil)
		paused.returned(t, nil)
		equal(t, "queued", p.Stats().Queued, 1)
	})
}

func TestStopLetsATaskReturnFromYield(t *testing.T) {
	for name, run := range runners {
		for _, when := range []string{"while it yields", "while it queues again"} {
			bubble(t, name+"/"+when, func(t *testing.T) {
				p, g := newPool(t, 1), newGate(t)
				var errs journal[error]
				start(func() error {
					return run(bg, p, func(ctx context.Context) error {
						errs.add(yieldingAt(g)(ctx))
						errs.add(context.Cause(ctx))
						return nil
					})
				})
				other := block(t, p, 1)
				if when == "while it queues again" {
					g.open()
					synctest.Wait()
				}
				equal(t, "handed back", len(p.Stop()), 0)
				g.open()
				synctest.Wait()
				equalSlices(t, "errors while the place is taken", errs.all(), nil)
				other.open()
				ok(t, p.Close())
				equalSlices(t, "errors", errs.all(), []error{nil, workpool.ErrClosed})
				equal(t, "completed", balanced(t, p).Completed, 2)
			})
		}
	}
}

func TestFaultInYieldNeitherCostsNorAddsAPlace(t *testing.T) {
	eachFault(t, func(t *testing.T, fault func(), name string) {
		p := newPool(t, 1)
		isPanic(t, viaFuture(bg, p, func(ctx context.Context) error {
			return workpool.Yield(ctx, func() error { return onceAwaited(fault)(ctx) })
		}), name)
		balanced(t, p)
		hold(t, p)
		is(t, second(p.TryAcquire()), workpool.ErrFull)
	})
}

func TestTaskThatRecoversFromAPanicInYieldHasItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			defer func() {
				equal[any](t, "recovered", recover(), "bang")
				is(t, second(p.TryAcquire()), workpool.ErrFull)
			}()
			return workpool.Yield(ctx, func() error { return job(explode)(ctx) })
		}))
	})
}

func TestYieldOutsideATaskOnlyCallsItsFunction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		finished := must(workpool.Go(bg, p, ownContext).Wait(bg))
		cancelled, cancel := context.WithCancel(bg)
		cancel()
		block(t, p, 1)
		for _, ctx := range []context.Context{bg, finished, cancelled} {
			equal(t, "error", workpool.Yield(ctx, func() error {
				equal(t, "running", p.Stats().Running, 1)
				return errBoom
			}), errBoom)
		}
		mentions(t, workpool.Yield(bg, nil), "wait is nil")
	})
}

func TestTaskMayYieldAgainOrCallItsPoolWhileItYields(t *testing.T) {
	for name, run := range runners {
		t.Run(name, func(t *testing.T) {
			eachLimit(t, 1, 0, func(t *testing.T, limited, around *workpool.Pool) {
				ok(t, workpool.Do(bg, limited, func(ctx context.Context) error {
					err := workpool.Yield(ctx, func() error {
						return errors.Join(yielding(time.Minute)(ctx), run(ctx, limited, takeAMoment))
					})
					is(t, second(limited.TryAcquire()), workpool.ErrFull)
					return err
				}))
				balanced(t, around)
			})
		})
	}
}

func TestSubtaskThatYieldsDoesNotFreeItsLendersPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		var ran journal[string]
		allFinish(t,
			calling(p, 0, calling(p, 0, yielding(time.Minute)), job(ran.adding("lender"))),
			calling(p, 0, job(ran.adding("outside"))))
		equalSlices(t, "order", ran.all(), []string{"lender", "outside"})
	})
}

func TestYieldMayOutliveItsTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, g := newPool(t, 1), newGate(t)
		var background pending
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			background = start(func() error { return yieldingAt(g)(ctx) })
			return nil
		}))
		hold(t, p)
		g.open()
		background.returned(t, nil)
		is(t, second(p.TryAcquire()), workpool.ErrFull)
	})
}

func TestReturnFromYieldNeedsNoTokenAndIsNeverShed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := make(tokens, 2)
		limiter.grant(2)
		p := newPool(t, 1, workpool.WithRateLimit(limiter), workpool.WithMaxWait(time.Second))
		allFinish(t, calling(p, 0, yielding(time.Second)), calling(p, time.Hour))
	})
}

func TestTaskThatWaitsBehindAPauseLendsToWhatThePauseWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		child := must(p.Child(1))
		allFinish(t, calling(child, 0, yielding(time.Minute)), pausing(child), calling(p, 0, calling(child, 0)))
	})
}

func TestYieldKeepsAKeyThatIsLent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := newKeys(newPool(t, 4)).For("a")
		var next pending
		ok(t, workpool.Do(bg, key, func(ctx context.Context) error {
			g := newGate(t)
			next = start(func() error { return workpool.Do(bg, key, succeed) })
			var yielding pending
			ok(t, workpool.Do(ctx, key, job(func() {
				yielding = start(func() error { return yieldingAt(g)(ctx) })
			})))
			next.blocked(t)
			g.open()
			yielding.returned(t, nil)
			return nil
		}))
		next.returned(t, nil)
	})
}

func TestCallThatBeganAtOnceComesBackBeforeLaterOnes(t *testing.T) {
	for name, stepAside := range map[string]task{
		"Yield": func(ctx context.Context) error {
			return workpool.Yield(ctx, func() error { time.Sleep(time.Second); return nil })
		},
		"retry": func(ctx context.Context) error {
			if workpool.Attempt(ctx) == 1 {
				return errBoom
			}
			return nil
		},
	} {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, 1, workpool.WithRetry(2, time.Second, time.Second))
			first := start(func() error { return workpool.Do(bg, p, stepAside) })
			second, third := newGate(t), newGate(t)
			start(func() error { return workpool.Do(bg, p, job(second.pass)) })
			start(func() error { return workpool.Do(bg, p, job(third.pass)) })
			time.Sleep(time.Minute)
			second.open()
			first.returned(t, nil)
		})
	}
}
