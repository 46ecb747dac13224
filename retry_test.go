package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func thrice() workpool.Option { return workpool.WithRetry(3, time.Second, time.Minute) }

func failTwice(ctx context.Context) error {
	if workpool.Attempt(ctx) < 3 {
		return errBoom
	}
	return nil
}

func fail(context.Context) error { return errBoom }

func TestEveryWayToWaitRetriesEachTask(t *testing.T) {
	for i, wait := range waysToWait {
		for _, where := range []string{"pool", "child", "key"} {
			bubble(t, fmt.Sprint(i, where), func(t *testing.T) {
				p := newPool(t, 2, thrice())
				target := map[string]*workpool.Pool{"pool": p, "child": must(p.Child(1)), "key": newKeys(p).For("a")}[where]
				var attempts [3]journal[int]
				ok(t, wait(bg, target, []uint64{0, 1, 2}, func(ctx context.Context, id uint64) error {
					attempts[id].add(workpool.Attempt(ctx))
					return failTwice(ctx)
				}))
				for id := range attempts {
					equalSlices(t, "attempts", attempts[id].all(), []int{1, 2, 3})
				}
				s := balanced(t, p)
				equal(t, "retried, failed", [2]uint64{s.Retried, s.Failed}, [2]uint64{6, 0})
			})
		}
	}
}

func TestRetryDelaysDoubleUpToTheLongest(t *testing.T) {
	repeat(t, 20, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithRetry(5, time.Second, 5*time.Second))
		var at []time.Time
		is(t, workpool.Do(bg, p, func(context.Context) error { at = append(at, time.Now()); return errBoom }), errBoom)
		for i, most := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 5 * time.Second} {
			if d := at[i+1].Sub(at[i]); d > most || d < most/2 {
				t.Errorf("delay %d is %v, want %v less up to half", i+1, d, most)
			}
		}
		equal(t, "failed", balanced(t, p).Failed, 1)
	})
}

func TestThrottledTaskWaitsAsLongAsItIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := newPool(t, 1, thrice()), time.Now()
		is(t, workpool.Do(bg, p, func(context.Context) error { return workpool.Throttled(errBoom, time.Hour) }), errBoom)
		if took := time.Since(began); took < 2*time.Hour || took > 2*time.Hour*6/5 {
			t.Errorf("two delays of an hour took %v", took)
		}
		equal(t, "throttled", p.Stats().Throttled, 3)
	})
}

func TestTasksThatAreToldOneDelayReturnApartAndBeforeTheirDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := newPool(t, 100, thrice()), time.Now()
		ctx, cancel := context.WithTimeout(bg, 62*time.Second)
		defer cancel()
		var returns journal[time.Duration]
		together(100, func(int) {
			is(t, workpool.Do(ctx, p, func(ctx context.Context) error {
				if workpool.Attempt(ctx) == 1 {
					return workpool.Throttled(errBoom, time.Minute)
				}
				returns.add(time.Since(began).Truncate(10 * time.Millisecond))
				return nil
			}), nil)
		})
		if ticks := slices.Compact(slices.Sorted(slices.Values(returns.all()))); len(ticks) < 25 || ticks[0] < time.Minute {
			t.Errorf("they returned at %v", ticks)
		}
	})
}

func TestDelayOverAnHourAndOverTheLongestIsFinal(t *testing.T) {
	for longest, attempts := range map[time.Duration]uint64{time.Minute: 1, 2 * time.Hour: 2} {
		bubble(t, longest.String(), func(t *testing.T) {
			p := newPool(t, 1, workpool.WithRetry(2, time.Second, longest))
			err := workpool.Do(bg, p, func(context.Context) error { return workpool.Throttled(errBoom, 2*time.Hour) })
			after, throttled := workpool.IsThrottled(err)
			equal(t, "throttled", throttled, true)
			equal(t, "delay", after, 2*time.Hour)
			equal(t, "attempts", p.Stats().Throttled, attempts)
		})
	}
}

func TestEveryKindOfCallKeepsTheLastError(t *testing.T) {
	for i, wait := range waysToWait {
		run := func(ctx context.Context, p *workpool.Pool) error {
			return wait(ctx, p, []uint64{0}, func(context.Context, uint64) error { return errBoom })
		}
		bubble(t, fmt.Sprint(i, "deadline"), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(bg, time.Second/4)
			defer cancel()
			err := run(ctx, newPool(t, 1, thrice()))
			is(t, err, errBoom)
			is(t, err, context.DeadlineExceeded)
			ok(t, ctx.Err())
		})
		bubble(t, fmt.Sprint(i, "cancel"), func(t *testing.T) {
			ctx, cancel := context.WithCancel(bg)
			time.AfterFunc(time.Second/4, cancel)
			err := run(ctx, newPool(t, 1, thrice()))
			is(t, err, errBoom)
			is(t, err, context.Canceled)
		})
		bubble(t, fmt.Sprint(i, "stop"), func(t *testing.T) {
			p := newPool(t, 1, thrice())
			time.AfterFunc(time.Second/4, func() { p.Stop() })
			err := run(bg, p)
			is(t, err, errBoom)
			is(t, err, workpool.ErrClosed)
		})
	}
}

func TestAttemptsDoNotMultiply(t *testing.T) {
	for i, wait := range waysToWait {
		for want, last := range map[int]func(context.Context) error{3: fail, 1: job(explode)} {
			bubble(t, fmt.Sprint(i, want), func(t *testing.T) {
				p, plain := newPool(t, 2, thrice(), unheard()), newPool(t, 1)
				runs := 0
				err := workpool.Do(bg, p, calling(plain, 0, func(ctx context.Context) error {
					return wait(ctx, p, []uint64{0}, func(ctx context.Context, _ uint64) error {
						return fmt.Errorf("inner: %w", workpool.Do(ctx, p, func(ctx context.Context) error {
							runs++
							return last(ctx)
						}))
					})
				}))
				equal(t, "runs", runs, want)
				equal(t, "permanent", workpool.IsPermanent(err), false)
				mentions(t, err, "inner")
			})
		}
	}
	bubble(t, "the outermost caller gets the very error", func(t *testing.T) {
		p := newPool(t, 1, thrice())
		equal(t, "error", workpool.Do(bg, p, func(ctx context.Context) error { return workpool.Do(ctx, p, fail) }), errBoom)
	})
	bubble(t, "under a Worker", func(t *testing.T) {
		inner := newPool(t, 1, thrice())
		w := worker[int]{do: func(ctx context.Context, _ int) error { return workpool.Do(ctx, inner, fail) }}
		p := must(workpool.NewWorkers(1, w.factory, thrice(), unheard()))
		ok(t, p.Submit(bg, 0))
		ok(t, p.Close())
		equal(t, "retries", [2]uint64{p.Stats().Retried, inner.Stats().Retried}, [2]uint64{0, 2})
	})
	bubble(t, "a subtask that has one attempt leaves them to its parent", func(t *testing.T) {
		p := newPool(t, 1, thrice())
		is(t, workpool.Do(bg, p, calling(must(p.Child(1, workpool.WithRetry(1, 0, 0))), 0, fail)), errBoom)
		equal(t, "retries", p.Stats().Retried, 2)
	})
}

func TestTaskOfAKeyIsNotRetriedIntoTheSameDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2, thrice(), unheard())
		keys := newKeys(p)
		var errs journal[error]
		together(2, func(i int) {
			errs.add(workpool.Do(bg, keys.For(fmt.Sprint(i)), func(ctx context.Context) error {
				time.Sleep(time.Second)
				return workpool.Do(ctx, keys.For(fmt.Sprint(1-i)), succeed)
			}))
		})
		is(t, errors.Join(errs.all()...), workpool.ErrDeadlock)
		equal(t, "retries", p.Stats().Retried, 0)
	})
}

func TestWhatIsNeverRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, thrice())
		ctx, cancel := context.WithCancel(bg)
		is(t, workpool.Do(ctx, p, func(context.Context) error { cancel(); return errBoom }), errBoom)
		is(t, workpool.Do(bg, p, func(context.Context) error { return fmt.Errorf("row 3: %w", workpool.Permanent(errBoom)) }), errBoom)
		isPanic(t, workpool.Do(bg, p, job(explode)), "explode")
		must(p.Acquire(bg))(errBoom)
		is(t, workpool.Do(bg, must(p.Child(1, workpool.WithRetry(1, 0, 0))), fail), errBoom)
		equal(t, "retried", balanced(t, p).Retried, 0)
	})
}

func TestTaskBetweenAttemptsKeepsItsRoomAndTurnButNoPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(2), thrice())
		var ran journal[string]
		a := newKeys(p).For("a")
		first := start(func() error {
			return workpool.Do(bg, a, func(ctx context.Context) error { ran.add("first"); return failTwice(ctx) })
		})
		ok(t, a.Submit(bg, ran.adding("second")))
		ok(t, workpool.Do(bg, p, job(ran.adding("other"))))
		g := block(t, p, 1)
		is(t, p.TrySubmit(noop), workpool.ErrFull)
		g.open()
		ok(t, p.Close())
		first.returned(t, nil)
		equalSlices(t, "order", ran.all(), []string{"first", "other", "first", "first", "second"})
	})
}

func TestTaskBetweenAttemptsIsCancelledPausedAndStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, thrice())
		ctx, cancel := context.WithCancel(bg)
		cancelled := start(func() error { return workpool.Do(ctx, p, fail) })
		f := workpool.Go(ctx, p, func(context.Context) (int, error) { return 0, io.EOF })
		stopped := start(func() error { return workpool.Do(bg, p, fail) })
		cancel()
		cancelled.returned(t, context.Canceled)
		is(t, second(f.Wait(bg)), io.EOF) // the last error is kept too

		must(p.Pause(bg))
		time.Sleep(time.Hour)
		equal(t, "retried during a pause", p.Stats().Retried, 3)
		equal(t, "handed back", len(p.Stop()), 0)
		stopped.returned(t, workpool.ErrClosed)
		balanced(t, p)
	})
}

func TestWorkersTaskIsRetriedReportedOnceOrHandedBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts journal[int]
		var errs journal[error]
		w := worker[int]{do: func(ctx context.Context, _ int) error { attempts.add(workpool.Attempt(ctx)); return errBoom }}
		p := managed(t, must(workpool.NewWorkers(1, w.factory, thrice(), workpool.WithErrorHandler(errs.add))))
		ok(t, errors.Join(p.Submit(bg, 1), p.Wait(bg)))
		equalSlices(t, "attempts", attempts.all(), []int{1, 2, 3})
		is(t, errs.only(t), errBoom)

		must(p.SubmitAll(bg, []int{2, 3}))
		synctest.Wait()
		equalSlices(t, "handed back", p.Stop(), []int{2, 3})
	})
}

func TestEachAttemptTakesAToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := make(tokens, 3)
		p := newPool(t, 1, thrice(), workpool.WithRateLimit(limiter))
		doing := start(func() error { return workpool.Do(bg, p, failTwice) })
		limiter.grant(2)
		time.Sleep(time.Hour)
		doing.blocked(t)
		limiter.grant(1)
		doing.returned(t, nil)
	})
}

func TestNestedRetriesFinishOnTheSmallestPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(0), thrice())
		doing := start(func() error {
			return workpool.Do(bg, p, func(ctx context.Context) error { return errors.Join(workpool.Do(ctx, p, failTwice), failTwice(ctx)) })
		})
		ok(t, p.Close())
		doing.returned(t, nil)
		equal(t, "retried", balanced(t, p).Retried, 8)
	})
}

// A pause waits for a task, so it lets through the retries of work that the task waits for.
func TestPauseLetsAwaitedWorkRetry(t *testing.T) {
	run := func(t *testing.T, wait func(context.Context, *workpool.Pool, *workpool.Future[int]) error) {
		p := newPool(t, 2, workpool.WithRetry(2, time.Second, time.Second))
		child, g := must(p.Child(1)), newGate(t)
		f := workpool.Go(bg, child, func(ctx context.Context) (int, error) {
			if g.pass(); workpool.Attempt(ctx) == 1 {
				return 0, errBoom
			}
			return 0, nil
		})
		synctest.Wait()
		waiting := start(func() error {
			return workpool.Do(bg, p, func(ctx context.Context) error { return wait(ctx, child, f) })
		})
		pausing := start(func() error { return second(p.Pause(bg)) })
		g.open()
		time.Sleep(time.Minute)
		waiting.returned(t, nil)
		pausing.returned(t, nil)
	}
	bubble(t, "future", func(t *testing.T) {
		run(t, func(ctx context.Context, _ *workpool.Pool, f *workpool.Future[int]) error { return second(f.Wait(ctx)) })
	})
	bubble(t, "child", func(t *testing.T) {
		run(t, func(ctx context.Context, child *workpool.Pool, _ *workpool.Future[int]) error { return child.Wait(ctx) })
	})
}

func TestRetryKeepsItsKeyFromAnotherTasksWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, workpool.WithRetry(2, time.Second, time.Second))
		account := must(workpool.NewKeyed[string](p)).For("a")
		var order journal[string]
		workpool.Go(bg, account, func(ctx context.Context) (int, error) {
			if order.add("attempt"); workpool.Attempt(ctx) == 1 {
				return 0, errBoom
			}
			return 0, nil
		})
		synctest.Wait()
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			return workpool.Do(ctx, account, job(order.adding("other")))
		}))
		ok(t, p.Wait(bg))
		equalSlices(t, "order", order.all(), []string{"attempt", "attempt", "other"})
	})
}

func TestStopReturnsRetriesInTheOrderAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worker[int]{do: func(_ context.Context, i int) error {
			time.Sleep(time.Duration(3-i) * time.Second)
			return errBoom
		}}
		p := managed(t, must(workpool.NewWorkers(3, w.factory, workpool.WithRetry(2, time.Hour, time.Hour))))
		for i := range 3 {
			ok(t, p.Submit(bg, i))
		}
		time.Sleep(time.Minute)
		equalSlices(t, "left", p.Stop(), upTo(3))
	})
}

func TestPauseLetsAnAwaitedSubtaskRetryThatHadAFreePlace(t *testing.T) {
	for _, kind := range []string{"child", "key"} {
		bubble(t, kind, func(t *testing.T) {
			p := newPool(t, 4, thrice())
			limited := must(p.Child(2))
			if kind == "key" {
				limited = newKeys(p, workpool.WithKeyLimit(2)).For("a")
			}
			awaitLater := func(ctx context.Context) error {
				f := launch(ctx, limited, failTwice)
				time.Sleep(time.Millisecond)
				return workpool.Permanent(second(f.Wait(ctx)))
			}
			allFinish(t, calling(limited, 0, awaitLater), pausing(limited))
		})
	}
}

// A retry keeps its key. A task that has the only place waits behind it, so the retry must borrow that.
func TestRetryUnderAKeyBorrowsAPlaceOnceItsObstacleHasGone(t *testing.T) {
	for _, obstacle := range []string{"rate", "pause"} {
		bubble(t, obstacle, func(t *testing.T) {
			p, limiter := newPool(t, 1, thrice()), make(tokens, 10)
			child := must(p.Child(1, workpool.WithRateLimit(limiter)))
			key := newKeys(child).For("a")
			limiter.grant(1)
			launch(bg, key, failTwice)
			synctest.Wait()
			waiting := startTask(calling(p, 2*time.Minute, calling(key, 0)))
			time.Sleep(time.Minute) // the retry is due, and lacks a place
			remove := func() { limiter.grant(5) }
			if obstacle == "pause" {
				remove()
				remove = must(child.Pause(bg))
			}
			time.Sleep(2 * time.Minute)
			remove()
			time.Sleep(time.Minute)
			waiting.returned(t, nil)
		})
	}
}

func TestMarkedErrorsKeepTheirCause(t *testing.T) {
	cause := &fs.PathError{Op: "open", Path: "x", Err: fs.ErrNotExist}
	for _, err := range []error{workpool.Permanent(cause), workpool.Throttled(cause, time.Second)} {
		var found *fs.PathError
		if !errors.Is(err, fs.ErrNotExist) || !errors.As(err, &found) || err.Error() != cause.Error() {
			t.Errorf("%#v hides its cause", err)
		}
	}
	if workpool.Permanent(nil) != nil || workpool.Throttled(nil, time.Second) != nil {
		t.Error("marking nil gave an error")
	}
}
