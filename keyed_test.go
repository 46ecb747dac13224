package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func newKeys(p *workpool.Pool, opts ...workpool.Option) *workpool.Keyed[string, func()] {
	return must(workpool.NewKeyed[string](p, opts...))
}

func TestEveryWayOfRunningKeepsAKeysLimit(t *testing.T) {
	for name, run := range runners {
		for _, limit := range []int{1, 3} {
			bubble(t, name+"/"+strconv.Itoa(limit), func(t *testing.T) {
				p := newPool(t, 16)
				keys := newKeys(p, workpool.WithKeyLimit(limit))
				var active [2]gauge
				together(20, func(i int) {
					is(t, run(bg, keys.For(strconv.Itoa(i%2)), func(ctx context.Context) error {
						active[i%2].enter()
						defer active[i%2].leave()
						return takeAMoment(ctx)
					}), nil)
				})
				for i := range active {
					equal(t, "most at once", active[i].peak.Load(), int64(limit))
					equal(t, "tasks run", active[i].total.Load(), 10)
				}
				balanced(t, p)
			})
		}
	}
}

func TestEqualKeysShareOneQueueInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 8)
		keys := newKeys(p)
		old := keys.For("a")
		ok(t, workpool.Do(bg, old, succeed)) // the key comes and goes
		synctest.Wait()

		g := block(t, keys.For("a"), 1)
		var ran journal[int]
		ok(t, errors.Join(old.Submit(bg, ran.adding(0)), keys.Submit(bg, "a", ran.adding(1)), keys.For("a").TrySubmit(ran.adding(2))))
		line := []pending{
			start(func() error { return workpool.Do(bg, old, job(ran.adding(3))) }),
			startPermit(bg, keys.For("a"), ran.adding(4)),
		}
		must(old.SubmitAll(bg, []func(){ran.adding(5), ran.adding(6)}))
		ok(t, workpool.Do(bg, keys.For("b"), succeed))
		ok(t, workpool.Do(bg, newKeys(p).For("a"), succeed))
		equalSlices(t, "run beside the first", ran.all(), nil)
		g.open()
		allReturned(t, line, nil)
		equalSlices(t, "order", ran.all(), upTo(7))
	})
}

func TestKeyKeepsItsLimitWhileItComesAndGoes(t *testing.T) {
	repeat(t, 5, func(t *testing.T) {
		keys := newKeys(newPool(t, 8))
		kept := keys.For("a")
		total := 0 // the race detector checks this
		add := func() { total++ }
		together(3, func(i int) {
			for range 200 {
				switch i {
				case 0:
					is(t, workpool.Do(bg, kept, job(add)), nil)
				case 1:
					is(t, withPermit(bg, keys.For("a"), job(add)), nil)
				default:
					is(t, errors.Join(keys.Submit(bg, "a", add), kept.Wait(bg)), nil)
				}
			}
		})
		equal(t, "total", total, 600)
	})
}

func TestKeysRoomIsItsLimitPlusItsQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 3)
		keys := newKeys(p, workpool.WithKeyLimit(2), workpool.WithQueue(1))
		g := block(t, keys.For("a"), 3)
		is(t, keys.TrySubmit("a", noop), workpool.ErrFull)
		is(t, second(workpool.TryGo(bg, keys.For("a"), answer)), workpool.ErrFull)
		waiting := start(func() error { return keys.For("a").Submit(bg, noop) })
		waiting.blocked(t)

		block(t, keys.For("b"), 2)
		equal(t, "running under the pool's limit", keys.For("b").Stats().Running, 1)
		g.open()
		waiting.returned(t, nil)
	})
}

func TestKeysPoolTakesTypedTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran journal[int]
		p := managed(t, must(workpool.NewFunc(4, ran.add)))
		a := must(workpool.NewKeyed[string](p)).For("a")
		must(a.SubmitAll(bg, upTo(100)))
		ok(t, a.Wait(bg))
		equalSlices(t, "order", ran.all(), upTo(100))
	})
}

func TestKeysStatsAreItsOwnUntilItIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 8, workpool.WithName("p"))
		keys := newKeys(p, workpool.WithKeyLimit(2))
		a := keys.For("a")
		block(t, keys.For("b"), 1)
		g := block(t, a, 1)
		is(t, workpool.Do(bg, a, func(context.Context) error { return errBoom }), errBoom)
		ok(t, errors.Join(a.Submit(bg, g.pass), a.Submit(bg, g.pass)))
		synctest.Wait()

		counts := func() workpool.Stats {
			s := keys.For("a").Stats()
			s.Workers, s.PeakRunning, s.PeakQueued = 0, 0, 0
			return s
		}
		equal(t, "busy", counts(), workpool.Stats{Limit: 2, Running: 2, Queued: 1, WaitReason: "limit", Submitted: 4, Completed: 1, Failed: 1})
		g.open()
		synctest.Wait()
		equal(t, "idle", counts(), workpool.Stats{Limit: 2})
		block(t, a, 1)
		equal(t, "busy again", counts(), workpool.Stats{Limit: 2, Running: 1, Submitted: 1})
		equal(t, "submitted to the pool", p.Stats().Submitted, 6)
		equal(t, "name", a.Name(), "p")
	})
}

func TestKeysWaitConcernsThatKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := newKeys(newPool(t, 4))
		block(t, keys.For("b"), 1)
		ok(t, keys.For("a").Wait(bg))
		g := block(t, keys.For("a"), 2)
		waiting := start(func() error { return keys.For("a").Wait(bg) })
		waiting.blocked(t)
		g.open()
		waiting.returned(t, nil)
		mentions(t, workpool.Do(bg, keys.For("a"), keys.For("a").Wait), "its own pool")
	})
}

func TestKeysPauseConcernsThatKey(t *testing.T) {
	for name, running := range map[string]int{"idle": 0, "busy": 1} {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, 4)
			keys := newKeys(p)
			block(t, keys.For("b"), 1)
			g := block(t, keys.For("a"), running)
			var resume func()
			pausing := start(func() (err error) { resume, err = keys.For("a").Pause(bg); return err })
			if running > 0 {
				pausing.blocked(t)
			}
			g.open()
			pausing.returned(t, nil)

			var held gauge
			ok(t, keys.Submit(bg, "a", held.visit)) // the pause has outlasted the key's tasks
			ok(t, workpool.Do(bg, keys.For("c"), succeed))
			synctest.Wait()
			equal(t, "run during the pause", held.total.Load(), 0)
			resume()
			ok(t, keys.For("a").Wait(bg))
			equal(t, "run after it", held.total.Load(), 1)
		})
	}
}

func TestKeysShutdownDrainsItAndRefusesUntilItIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4)
		keys := newKeys(p)
		a := keys.For("a")
		ok(t, a.Close()) // of an idle key
		block(t, keys.For("b"), 1)
		g := block(t, a, 3)
		closing := start(keys.For("a").Close)
		closing.blocked(t)
		equal(t, "closed while it drains", a.Closed(), true)
		is(t, a.Submit(bg, noop), workpool.ErrClosed)
		is(t, keys.TrySubmit("a", noop), workpool.ErrClosed)
		ok(t, workpool.Do(bg, keys.For("c"), succeed))

		g.open()
		closing.returned(t, nil)
		equal(t, "completed", p.Stats().Completed, 4)
		equal(t, "closed once idle", a.Closed(), false)
		ok(t, workpool.Do(bg, a, succeed))
	})
}

func TestKeysStopDropsItsTasksAndRefusesUntilItIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4)
		keys := newKeys(p)
		a := keys.For("a")
		g := newGate(t)
		running := start(func() error {
			return workpool.Do(bg, a, func(ctx context.Context) error { <-ctx.Done(); g.pass(); return context.Cause(ctx) })
		})
		other := start(func() error { return workpool.Do(bg, keys.For("b"), untilCancelled) })
		var ran journal[int]
		ok(t, errors.Join(a.Submit(bg, ran.adding(0)), keys.Submit(bg, "b", noop), keys.Submit(bg, "a", ran.adding(1))))
		queued := workpool.Go(bg, a, failIfRun(t))

		for _, task := range keys.For("a").Stop() {
			task()
		}
		equalSlices(t, "handed back", ran.all(), upTo(2))
		is(t, second(queued.Wait(bg)), workpool.ErrClosed)
		is(t, a.TrySubmit(noop), workpool.ErrClosed)
		g.open()
		running.returned(t, workpool.ErrClosed)
		ok(t, workpool.Do(bg, a, func(ctx context.Context) error { return ctx.Err() }))
		other.blocked(t)
		equal(t, "queued under the other key", p.Stats().Queued, 1)
	})
}

func TestPoolsPauseAndStopCoverItsKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4)
		keys := newKeys(p)
		resume := must(p.Pause(bg))
		doing := start(func() error { return workpool.Do(bg, keys.For("a"), untilCancelled) })
		equal(t, "running during the pause", p.Stats().Running, 0)
		resume()
		ok(t, keys.For("a").Submit(bg, noop))
		synctest.Wait()
		equal(t, "handed back", len(p.Stop()), 1)
		doing.returned(t, workpool.ErrClosed)
		for _, name := range []string{"a", "new"} {
			equal(t, "closed", keys.For(name).Closed(), true)
			is(t, workpool.Do(bg, keys.For(name), succeed), workpool.ErrClosed)
		}
	})
}

func TestFuturesContextOutlivesItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newKeys(newPool(t, 1)).For("a")
		given := must(workpool.Go(t.Context(), a, func(ctx context.Context) (context.Context, error) { return ctx, nil }).Wait(bg))
		ok(t, a.Close())
		equal(t, "ended", hasEnded(given), false)
	})
}

func TestFaultPassesAKeysTurnOn(t *testing.T) {
	eachFault(t, func(t *testing.T, fault func(), name string) {
		var errs journal[error]
		a := newKeys(newPool(t, 2, workpool.WithErrorHandler(errs.add))).For("a")
		ok(t, a.Submit(bg, fault))
		isPanic(t, viaFuture(bg, a, onceAwaited(fault)), name)
		ok(t, workpool.Do(bg, a, succeed))
		isPanic(t, errs.only(t), name)
	})
}

func TestKeysPoolRefusesWhatItCannotKeep(t *testing.T) {
	p := newPool(t, 1)
	a, nan := newKeys(p).For("a"), must(workpool.NewKeyed[float64](p)).For(math.NaN())
	for _, err := range []error{a.Resize(2), a.ResizeQueue(2), second(a.Child(1))} {
		mentions(t, err, "key")
	}
	for _, err := range []error{
		nan.Submit(bg, noop), workpool.Do(bg, nan, succeed), second(nan.Acquire(bg)),
		must(workpool.NewKeyed[any](p)).For([]int{1}).TrySubmit(noop),
	} {
		mentions(t, err, "cannot be compared")
	}
	mentions(t, second(workpool.NewKeyed[int](p, workpool.WithKeyLimit(0))), "limit is 0")
	mentions(t, second(workpool.New(1, workpool.WithKeyLimit(2))), "WithKeyLimit does not apply")
	mentions(t, second(p.Child(1, workpool.WithKeyLimit(2))), "WithKeyLimit does not apply")
	equal(t, "limit", a.Stats().Limit, 1)
}

func TestIdleKeyTakesNoMemory(t *testing.T) {
	for name, use := range map[string]func(context.Context, *workpool.Pool) error{
		"For":     func(context.Context, *workpool.Pool) error { return nil },
		"Stats":   func(_ context.Context, p *workpool.Pool) error { p.Stats(); return nil },
		"Do":      func(ctx context.Context, p *workpool.Pool) error { return workpool.Do(ctx, p, contextUses["watched"]) },
		"Go":      func(ctx context.Context, p *workpool.Pool) error { return viaFuture(ctx, p, contextUses["watched"]) },
		"Group":   func(ctx context.Context, p *workpool.Pool) error { return viaGroup()(ctx, p, succeed) },
		"Acquire": func(ctx context.Context, p *workpool.Pool) error { return withPermit(ctx, p, succeed) },
		"Wait":    func(ctx context.Context, p *workpool.Pool) error { return p.Wait(ctx) },
		"Close":   func(ctx context.Context, p *workpool.Pool) error { return errors.Join(p.Submit(ctx, noop), p.Close()) },
		"Stop":    func(_ context.Context, p *workpool.Pool) error { p.Stop(); return nil },
		"Pause": func(ctx context.Context, p *workpool.Pool) error {
			resume, err := p.Pause(ctx)
			resume()
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			keys := newKeys(newPool(t, 4))
			keepsNothing(t, func(i int) { ok(t, use(t.Context(), keys.For(strconv.Itoa(i)))) })
		})
	}
}

func TestKeysOrderSurvivesWaitersAtSeveralDepths(t *testing.T) {
	for _, limit := range []int{2, 8} {
		bubble(t, fmt.Sprint(limit), func(t *testing.T) {
			p := newPool(t, limit)
			order := newKeys(p).For("a")
			var ran journal[string]
			launch(bg, order, taking(time.Second))
			launch(bg, order, job(ran.adding("paid")))
			shipped := awaiting(launch(bg, order, job(ran.adding("shipped"))))
			allFinish(t, calling(p, 0, shipped), calling(p, 0, calling(p, 0, shipped)))
			equalSlices(t, "order", ran.all(), []string{"paid", "shipped"})
		})
	}
}

func TestTaskReadsWhatItWroteUnderAKey(t *testing.T) {
	for name, run := range runners {
		for _, limit := range []int{1, 8} {
			bubble(t, fmt.Sprint(name, "/", limit), func(t *testing.T) {
				p := newPool(t, limit)
				key := newKeys(p).For("a")
				var ran journal[int]
				ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
					launch(ctx, key, taking(time.Second))
					is(t, key.Submit(ctx, ran.adding(0)), nil)
					is(t, key.Submit(bg, ran.adding(1)), nil)
					launch(ctx, key, job(ran.adding(2)))
					return run(ctx, key, job(ran.adding(3)))
				}))
				equalSlices(t, "order", ran.all(), upTo(4))
			})
		}
	}
}

func TestRetryKeepsItsKeysTurnAgainstAnotherKeysRetry(t *testing.T) {
	for name, run := range runners {
		bubble(t, name, func(t *testing.T) {
			keys := newKeys(newPool(t, 4, workpool.WithRetry(2, time.Millisecond, time.Millisecond)))
			var ran journal[string]
			afterOne := func(key string, err error, then task) task {
				return func(ctx context.Context) error {
					return run(ctx, keys.For(key), func(ctx context.Context) error {
						if workpool.Attempt(ctx) == 1 {
							return err
						}
						return then(ctx)
					})
				}
			}
			allFinish(t,
				afterOne("a", workpool.Throttled(errBoom, time.Minute), job(ran.adding("first"))),
				afterOne("b", errBoom, calling(keys.For("a"), 0, job(ran.adding("second")))))
			equalSlices(t, "order", ran.all(), []string{"first", "second"})
		})
	}
}

// lateTokens is a Limiter that has a token at once for each caller but the first, who waits a minute.
type lateTokens struct{ calls atomic.Int32 }

func (l *lateTokens) Wait(ctx context.Context) error {
	if l.calls.Add(1) == 1 {
		select {
		case <-time.After(time.Minute):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func TestTryAcquireOvertakesNoTaskOfItsKeyUnderARate(t *testing.T) {
	for _, limit := range []int{1, 2} {
		bubble(t, fmt.Sprint(limit), func(t *testing.T) {
			p := newPool(t, 4, workpool.WithRateLimit(new(lateTokens)))
			key := newKeys(p, workpool.WithKeyLimit(limit)).For("a")
			ok(t, key.Submit(bg, noop))
			synctest.Wait()
			done, err := key.TryAcquire()
			done(nil)
			is(t, err, workpool.ErrFull)
			ok(t, key.Wait(bg))
			hold(t, key)
		})
	}
}

func TestKeysRetriesDoNotHoldUpUrgentWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		low := must(p.Child(2, workpool.WithPriority(-1), workpool.WithRetry(5, 10*time.Second, 10*time.Second)))
		keys := must(workpool.NewKeyed[int](low))
		for i := range 100 {
			launch(bg, keys.For(i), func(ctx context.Context) error {
				if workpool.Attempt(ctx) > 1 {
					time.Sleep(time.Second)
				}
				return errBoom
			})
		}
		time.Sleep(11 * time.Second)
		for _, urgent := range []*workpool.Pool{must(p.Child(2, workpool.WithPriority(1))), p} {
			soon, cancel := context.WithTimeout(bg, time.Second+1)
			ok(t, workpool.Do(soon, urgent, succeed))
			cancel()
		}
	})
}

// A task has the only place, and calls a key that has a backlog from outside.
func TestPlaceIsLentToEveryKindOfBacklogUnderAKey(t *testing.T) {
	for setting, opts := range map[string][]workpool.Option{
		"plain":      nil,
		"rate":       {workpool.WithRateLimit(everyMillisecond{})},
		"fair share": {workpool.WithFairShare()},
		"no queue":   {workpool.WithQueue(0)},
	} {
		for backlog, submit := range waysToCall() {
			for name, run := range map[string]runner{"Do": workpool.Do, "Go": viaFuture, "Group": viaGroup()} {
				bubble(t, setting+"/"+backlog+"/"+name, func(t *testing.T) {
					p := newPool(t, 1, append(opts, thrice())...)
					key := newKeys(must(p.Child(2, opts...))).For("a")
					patience, cancel := context.WithTimeout(bg, time.Hour)
					defer cancel()
					lender := start(func() error {
						return workpool.Do(patience, p, func(ctx context.Context) error {
							time.Sleep(time.Second)
							return workpool.Permanent(run(ctx, key, succeed))
						})
					})
					time.Sleep(time.Second / 2)
					together(3, func(int) { is(t, submit(bg, key, failTwice), nil) })
					ok(t, <-lender)
				})
			}
		}
	}
}

// A key of limit 1 is lent only while its task's own goroutine is waiting.

// waysToCall are runners, and the ways that pass through a stream's stages or through another pool.
func waysToCall() map[string]runner {
	ways := maps.Clone(runners)
	stream := func(ctx context.Context, p *workpool.Pool, f task) iter.Seq2[int, error] {
		return workpool.Map(ctx, p, count(1), func(ctx context.Context, i int) (int, error) { return i, f(ctx) })
	}
	ways["ForEach"] = func(ctx context.Context, p *workpool.Pool, f task) error {
		return workpool.ForEach(ctx, p, count(1), func(ctx context.Context, _ int) error { return f(ctx) })
	}
	ways["Then"] = func(ctx context.Context, p *workpool.Pool, f task) error {
		return firstError(workpool.Then(ctx, p, stream(ctx, p, f), identity))
	}
	ways["Batch"] = func(ctx context.Context, p *workpool.Pool, f task) error {
		return firstError(workpool.Batch(ctx, stream(ctx, p, f), 2, time.Millisecond))
	}
	for name, run := range map[string]runner{"Do": workpool.Do, "Go": viaFuture, "Group": viaGroup()} {
		ways[name+" on another pool"] = func(ctx context.Context, p *workpool.Pool, f task) error {
			other := must(workpool.New(1, unheard()))
			defer other.Close()
			return run(ctx, other, calling(p, 0, f))
		}
	}
	return ways
}

func TestKeyIsLentForAWaitOnItsTasksOwnGoroutine(t *testing.T) {
	for name, run := range waysToCall() {
		bubble(t, name, func(t *testing.T) {
			key := newKeys(newPool(t, 4)).For("a")
			var ran journal[string]
			subtask := func(ctx context.Context) error { return run(ctx, key, job(ran.adding("subtask"))) }
			allFinish(t,
				calling(key, time.Second, subtask, job(ran.adding("first"))),
				calling(key, 0, job(ran.adding("second"))))
			equalSlices(t, "order", ran.all(), []string{"subtask", "first", "second"})
		})
	}
}

func TestBackgroundCallOnItsOwnKeyRunsAfterItsTask(t *testing.T) {
	for name, run := range waysToCall() {
		bubble(t, name, func(t *testing.T) {
			key := newKeys(newPool(t, 4)).For("a")
			var executing gauge
			work := occupying(&executing, 900*time.Millisecond)
			var background pending
			ok(t, workpool.Do(bg, key, func(ctx context.Context) error {
				background = start(func() error { return run(context.WithoutCancel(ctx), key, work) })
				return work(ctx)
			}))
			ok(t, <-background)
			executing.atMost(t, 1)
			equal(t, "tasks run", executing.total.Load(), 2)
		})
	}
}

func TestWaitForItsOwnKeyOnAnotherGoroutineIsADeadlock(t *testing.T) {
	for name, run := range waysToCall() {
		bubble(t, name, func(t *testing.T) {
			key := newKeys(newPool(t, 4, unheard())).For("a")
			began := time.Now()
			patience, cancel := context.WithTimeout(bg, time.Minute)
			defer cancel()
			is(t, workpool.Do(patience, key, func(ctx context.Context) error {
				return <-start(func() error { return run(ctx, key, job(func() { t.Error("the key was lent") })) })
			}), workpool.ErrDeadlock)
			equal(t, "time taken", time.Since(began), time.Second)
			ok(t, workpool.Do(bg, key, succeed))
		})
	}
}

// The goroutine runs a task of some other key, so its stack looks much like that of the first task.
func TestKeyIsNotLentForAWaitInsideAnotherKeysTask(t *testing.T) {
	for name, run := range waysToCall() {
		for _, where := range []string{"the same pool", "another pool"} {
			bubble(t, name+"/"+where, func(t *testing.T) {
				p := newPool(t, 4)
				key, other := newKeys(p).For("a"), newKeys(p).For("b")
				if where == "another pool" {
					other = newKeys(newPool(t, 1)).For("b")
				}
				var executing gauge
				work := occupying(&executing, 900*time.Millisecond)
				var background pending
				ok(t, workpool.Do(bg, key, func(ctx context.Context) error {
					background = startTask(calling(other, 0, func(context.Context) error {
						return run(context.WithoutCancel(ctx), key, work)
					}))
					return work(ctx)
				}))
				ok(t, <-background)
				executing.atMost(t, 1)
			})
		}
	}
}

func TestKeyIsNotLentToWorkThatComesBackFromABackgroundCall(t *testing.T) {
	for name, run := range runners {
		for _, where := range []string{"the same pool", "another key"} {
			bubble(t, name+"/"+where, func(t *testing.T) {
				p := newPool(t, 4)
				key, by := newKeys(p).For("a"), p
				if where == "another key" {
					by = newKeys(p).For("b")
				}
				var executing gauge
				work := occupying(&executing, 900*time.Millisecond)
				var background pending
				ok(t, workpool.Do(bg, key, func(ctx context.Context) error {
					background = start(func() error { return run(context.WithoutCancel(ctx), by, calling(key, 0, work)) })
					return work(ctx)
				}))
				ok(t, <-background)
				executing.atMost(t, 1)
			})
		}
	}
}

func TestLoopOverAStreamOnItsOwnKeyNeverRunsBesideAnItem(t *testing.T) {
	for _, batched := range []bool{false, true} {
		bubble(t, fmt.Sprint("batched=", batched), func(t *testing.T) {
			key := newKeys(newPool(t, 4)).For("a")
			var executing gauge
			work := occupying(&executing, 100*time.Millisecond)
			ok(t, workpool.Do(bg, key, func(ctx context.Context) (err error) {
				items := workpool.Map(ctx, key, count(6), func(ctx context.Context, i int) (int, error) { return i, work(ctx) })
				if batched {
					for _, batchErr := range workpool.Batch(ctx, items, 2, time.Hour) {
						err = errors.Join(err, batchErr, work(ctx))
					}
					return err
				}
				for _, itemErr := range items {
					err = errors.Join(err, itemErr, work(ctx))
				}
				return err
			}))
			executing.atMost(t, 1)
		})
	}
}

func TestKeyIsNotLentToAnotherTasksSubtask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, unheard())
		key := newKeys(p).For("a")
		stranger := launch(bg, p, func(ctx context.Context) error {
			time.Sleep(time.Second)
			return workpool.Do(ctx, key, job(func() { t.Error("the key was lent") }))
		})
		is(t, workpool.Do(bg, key, awaiting(stranger)), workpool.ErrDeadlock)
	})
}

func TestCrossedTransfersLoseNoUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		accounts := must(workpool.NewKeyed[int](newPool(t, 4, unheard())))
		balances := []int{100, 100}
		transfer := func(from, to int, takes time.Duration) pending {
			return start(func() error {
				return workpool.Do(bg, accounts.For(from), func(ctx context.Context) error {
					had := balances[from]
					time.Sleep(takes)
					if err := workpool.Do(ctx, accounts.For(to), job(func() { balances[to] += 10 })); err != nil {
						return err
					}
					balances[from] = had - 10
					return nil
				})
			})
		}
		there, back := transfer(0, 1, time.Second), transfer(1, 0, 2*time.Second)
		ok(t, <-there)
		is(t, <-back, workpool.ErrDeadlock)
		equalSlices(t, "balances", balances, []int{90, 110})
	})
}

func TestClosedKeyReopensWhileAGroupIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		account := must(workpool.NewKeyed[string](newPool(t, 4))).For("a")
		g := workpool.NewGroup(bg, account)
		g.Go(bg, succeed)
		ok(t, account.Close())
		is(t, account.Submit(bg, noop), nil)
		ok(t, g.Wait())
	})
}

func TestEachKeyRunsInOrderOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 8, workpool.WithQueue(20))
		keyed := must(workpool.NewKeyed[int](p, workpool.WithQueue(3)))
		var ran [10][]int // unguarded: the race detector checks "one at a time"
		together(len(ran), func(k int) {
			for i := range 100 {
				is(t, keyed.Submit(bg, k, func() { ran[k] = append(ran[k], i) }), nil)
			}
		})
		ok(t, p.Wait(bg))
		for _, got := range ran {
			equalSlices(t, "order", got, upTo(100))
		}
	})
}

func TestHotKeyHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		keyed := must(workpool.NewKeyed[string](p, workpool.WithQueue(500)))
		g := newGate(t)
		for range 501 {
			ok(t, keyed.TrySubmit("hot", g.pass))
		}
		is(t, keyed.TrySubmit("hot", noop), workpool.ErrFull)
		ok(t, keyed.TrySubmit("cold", noop))
		synctest.Wait()
		s := p.Stats()
		equal(t, "running, queued, completed", [3]int{s.Running, s.Queued, int(s.Completed)}, [3]int{1, 500, 1})
	})
}

func TestNestedKeyedTaskKeepsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(1))
		keyed := must(workpool.NewKeyed[int](p))
		var ran journal[int]
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			return errors.Join(keyed.Submit(bg, 0, ran.adding(0)), keyed.Submit(ctx, 0, ran.adding(1)))
		}))
		ok(t, p.Wait(bg))
		equalSlices(t, "order", ran.all(), upTo(2))
	})
}
