package workpool_test

import (
	"context"
	"errors"
	"math"
	"strconv"
	"testing"
	"testing/synctest"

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
		equal(t, "busy", counts(), workpool.Stats{Limit: 2, Running: 2, Queued: 1, Submitted: 4, Completed: 1, Failed: 1})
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
