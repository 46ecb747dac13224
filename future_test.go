package workpool_test

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// startGoexit is start for a call that should end its goroutine. The result is errBoom if it does.
func startGoexit(f func() error) pending {
	p := make(pending, 1)
	go func() {
		err := errBoom
		defer func() { p <- err }()
		err = f()
	}()
	synctest.Wait()
	return p
}

func callerOfDo(p *workpool.Pool, f task) error { return workpool.Do(bg, p, f) }

// onCaller returns a task that checks that callerOfDo is on its stack, and then calls f.
func onCaller(t *testing.T, f task) task {
	return func(ctx context.Context) error {
		mentions(t, errors.New(string(debug.Stack())), "callerOfDo")
		return f(ctx)
	}
}

func TestDoRunsOnItsCallerAndNeedsNoWorker(t *testing.T) {
	eachLimit(t, 1, 1, func(t *testing.T, limited, around *workpool.Pool) {
		together(4, func(int) { is(t, callerOfDo(limited, onCaller(t, takeAMoment)), nil) }) // some wait for room
		s := balanced(t, around)
		equal(t, "completed", s.Completed, 4)
		equal(t, "workers", s.Workers, 0)
	})
}

func TestDoRetriesOnItsCallerAndHasNoPlaceBetweenAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, thrice())
		var attempts journal[int]
		doing := start(func() error {
			return callerOfDo(p, onCaller(t, func(ctx context.Context) error {
				attempts.add(workpool.Attempt(ctx))
				return failTwice(ctx)
			}))
		})
		equal(t, "queued", p.Stats().Queued, 1)
		other := block(t, p, 1)
		time.Sleep(time.Hour)
		equalSlices(t, "attempts while the place is taken", attempts.all(), []int{1})
		other.open()
		ok(t, <-doing)
		equalSlices(t, "attempts", attempts.all(), []int{1, 2, 3})
	})
}

func TestStopReachesDoInEveryState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, g := newPool(t, 1, workpool.WithQueue(2), thrice()), newGate(t)
		do := func(f task) pending { return start(func() error { return workpool.Do(bg, p, f) }) }
		never := func(ctx context.Context) error { return second(failIfRun(t)(ctx)) }
		retrying := do(fail)
		running := do(func(ctx context.Context) error {
			defer g.pass()
			return untilCancelled(ctx)
		})
		queued, waitingForRoom := do(never), do(never)
		equal(t, "handed back", len(p.Stop()), 0)
		allReturned(t, []pending{retrying, queued, waitingForRoom}, workpool.ErrClosed)
		closing := start(p.Close)
		closing.blocked(t)
		g.open()
		running.returned(t, workpool.ErrClosed)
		closing.returned(t, nil)
	})
}

func TestPanicInDoComesBackWithItsCallersStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, thrice(), workpool.WithErrorHandler(func(err error) { t.Errorf("also reported: %v", err) }))
		err := callerOfDo(p, job(explode))
		isPanic(t, err, "explode")
		isPanic(t, err, "callerOfDo")
		equal(t, "panicked", balanced(t, p).Panicked, 1)
	})
}

func TestGoexitInDoEndsItsCallerAndCostsNoPlace(t *testing.T) {
	for _, kind := range []string{"pool", "child", "key"} {
		bubble(t, kind, func(t *testing.T) {
			var errs journal[error]
			p := newPool(t, 1, thrice(), workpool.WithErrorHandler(errs.add))
			on := map[string]*workpool.Pool{"pool": p, "child": must(p.Child(1)), "key": newKeys(p).For("a")}[kind]
			ok(t, workpool.Do(bg, on, succeed))
			startGoexit(func() error { return workpool.Do(bg, on, job(vanish)) }).returned(t, errBoom)
			isPanic(t, errs.only(t), "vanish")
			equal(t, "panicked", balanced(t, p).Panicked, 1)

			startGoexit(func() error { return workpool.Do(bg, on, calling(on, 0, job(vanish))) }).returned(t, errBoom)
			balanced(t, p)
			hold(t, on)
			is(t, second(on.TryAcquire()), workpool.ErrFull)
		})
	}
}

func TestEachSlowDoIsReportedWithItsOwnStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow journal[workpool.SlowTask]
		p := newPool(t, 2, workpool.WithSlowTask(time.Minute, slow.add))
		allFinish(t,
			func(context.Context) error { return callerOfDo(p, hang) },
			func(ctx context.Context) error {
				time.Sleep(10 * time.Minute)
				return workpool.Do(ctx, p, taking(2*time.Minute))
			})
		got := slow.all()
		if len(got) != 2 {
			t.Fatalf("got %d reports, want 2", len(got))
		}
		mentions(t, errors.New(string(got[0].Stack)), "workpool_test.hang", "callerOfDo")
		mentions(t, errors.New(string(got[1].Stack)), "taking")
		equal(t, "the second has the first's stack", bytes.Contains(got[1].Stack, []byte("callerOfDo")), false)
	})
}

func TestSlowDoInsideAnotherIsReportedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow journal[workpool.SlowTask]
		p := newPool(t, 1, workpool.WithSlowTask(time.Minute, slow.add))
		allFinish(t, calling(p, time.Second, calling(p, 0, hang)))
		equal(t, "reports", len(slow.all()), 2)
		for _, report := range slow.all() {
			mentions(t, errors.New(string(report.Stack)), "workpool_test.hang")
		}
	})
}

func TestDoIsTimed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithTiming())
		allFinish(t, calling(p, time.Second), calling(p, 3*time.Second))
		got := p.Stats().Timing
		equal(t, "count", got.Run.Count, 2)
		equal(t, "seconds run", got.Run.Seconds, 4)
		equal(t, "longest run", got.Run.Max, 3*time.Second)
		equal(t, "longest wait", got.Wait.Max, time.Second)
	})
}

func TestDoLeavesItsCallerWithTheLabelsOfItsContext(t *testing.T) {
	for _, poolName := range []string{"", "p"} {
		for name, end := range map[string]task{"success": succeed, "retries": fail, "panic": job(explode)} {
			bubble(t, "name="+poolName+"/"+name, func(t *testing.T) {
				p := newPool(t, 1, workpool.WithName(poolName), thrice())
				untidy := func(ctx context.Context) error {
					relabel()
					return end(ctx)
				}
				pprof.Do(bg, pprof.Labels("user", "ann"), func(ctx context.Context) {
					_ = workpool.Do(ctx, p, untidy)
					equal(t, "labels", ownLabels(), `{"user":"ann"}`)
					_ = workpool.Do(bg, p, untidy)
					equal(t, "labels after a context with none", ownLabels(), "")
				})
			})
		}
	}
}

func TestTaskHasItsOwnLabelsAfterItCallsDo(t *testing.T) {
	for name, run := range runners {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, 1, workpool.WithName("outer"))
			inner := must(p.Child(1, workpool.WithName("inner")))
			check := func(want string) task {
				return job(func() { equal(t, "labels", ownLabels(), `{"workpool":"`+want+`"}`) })
			}
			ok(t, run(bg, p, func(ctx context.Context) error {
				return errors.Join(workpool.Do(ctx, inner, check("inner")), check("outer")(ctx))
			}))
		})
	}
}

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

func zero(context.Context) (int, error) { return 0, nil }

func TestCancelReachesFuturesBeforeOneThatATaskAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ready, rest := newPool(t, 1), newGate(t), newGate(t)
		var futures []*workpool.Future[int]
		workpool.Go(bg, p, func(ctx context.Context) (int, error) {
			ready.pass()
			defer rest.pass()
			return futures[5].Wait(ctx)
		})
		ctx, cancel := context.WithCancel(bg)
		for range 8 {
			futures = append(futures, workpool.Go(ctx, p, zero))
		}
		ready.open()
		synctest.Wait()
		cancel()
		synctest.Wait()
		equal(t, "queued", p.Stats().Queued, 0)
		start(func() error { return second(futures[2].Wait(bg)) }).returned(t, context.Canceled)
	})
}

func TestWaitingForAFutureKeepsItsKeysOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, g := newPool(t, 4), newGate(t)
		account := must(workpool.NewKeyed[string](p)).For("a")
		var order journal[int]
		ok(t, account.Submit(bg, g.pass))
		ok(t, account.Submit(bg, order.adding(1)))
		f := workpool.Go(bg, account, func(context.Context) (int, error) { order.add(2); return 0, nil })
		waiting := start(func() error {
			return workpool.Do(bg, p, awaiting(f))
		})
		g.open()
		waiting.returned(t, nil)
		equalSlices(t, "order", order.all(), []int{1, 2})
	})
}

func TestFutureBorrowsThePlaceButNotTheKeyOfItsSecondWaiter(t *testing.T) {
	for _, kind := range []string{"child", "key"} {
		bubble(t, kind, func(t *testing.T) {
			p, ready, rest := newPool(t, 8), newGate(t), newGate(t)
			limited := must(p.Child(3))
			if kind == "key" {
				limited = newKeys(p, workpool.WithKeyLimit(3)).For("a")
			}
			var f *workpool.Future[int]
			launch(bg, limited, calling(p, 0, job(rest.pass)))
			workpool.Go(bg, limited, func(ctx context.Context) (int, error) {
				ready.pass()
				defer rest.pass()
				ctx, cancel := context.WithCancel(ctx)
				cancel()
				return f.Wait(ctx) // it gives up, and goes on working
			})
			patient := start(func() error {
				return workpool.Do(bg, limited, func(ctx context.Context) error {
					ready.pass()
					time.Sleep(time.Second)
					return second(f.Wait(ctx))
				})
			})
			f = workpool.Go(bg, limited, zero)
			ready.open()
			time.Sleep(time.Minute)
			if kind == "key" {
				patient.blocked(t)
				rest.open()
			}
			patient.returned(t, nil)
		})
	}
}

// A pool with free permits has nobody watch the contexts of its queued work.
func TestWorkThatAnIdlePoolAcceptedLeavesWhenCancelled(t *testing.T) {
	delays := map[string]func(*testing.T, *workpool.Pool) func(context.Context) error{
		"behind a task": func(t *testing.T, p *workpool.Pool) func(context.Context) error {
			ok(t, p.Resize(1))
			ok(t, workpool.Do(t.Context(), p, succeed))
			ok(t, p.Submit(bg, newGate(t).pass))
			return succeed
		},
		"before a retry": func(*testing.T, *workpool.Pool) func(context.Context) error {
			return func(context.Context) error { return errors.New("again") }
		},
	}
	for name, run := range runners {
		for delay, prepare := range delays {
			t.Run(name+"/"+delay, func(t *testing.T) {
				repeat(t, 20, func(t *testing.T) {
					p := newPool(t, 2, workpool.WithRetry(2, time.Hour, time.Hour))
					for range 3 {
						ok(t, workpool.Do(t.Context(), p, succeed))
					}
					ctx, cancel := context.WithCancel(bg)
					waiting := start(func() error { return run(ctx, p, prepare(t, p)) })
					waiting.blocked(t)
					cancel()
					waiting.returned(t, context.Canceled)
					equal(t, "queued", p.Stats().Queued, 0)
				})
			})
		}
	}
}
