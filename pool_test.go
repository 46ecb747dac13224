package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func TestBadArgumentsAreNamed(t *testing.T) {
	p := newPool(t, 1)
	typed := managed(t, must(workpool.NewFunc(1, func(func()) {})))
	with := func(opts ...workpool.Option) error { return second(workpool.New(1, opts...)) }
	for want, err := range map[string]error{
		"limit is 0":                  second(workpool.New(0)),
		"limit is -2":                 p.Resize(-2),
		"limit is -3":                 second(p.Child(-3)),
		"limit is -4":                 workpool.NewGroup(bg, p, workpool.WithGroupLimit(-4)).Wait(),
		"queue size is -1":            with(workpool.WithQueue(-1)),
		"queue size is -2":            p.ResizeQueue(-2),
		"idle timeout is -1s":         with(workpool.WithIdleTimeout(-time.Second)),
		"min workers is -1":           with(workpool.WithMinWorkers(-1)),
		"report interval is 1ms":      with(workpool.WithReport(time.Millisecond, nil)),
		"error handler is nil":        with(workpool.WithErrorHandler(nil)),
		"logger is nil":               with(workpool.WithLogger(nil)),
		"limiter is nil":              with(workpool.WithRateLimit(nil)),
		"decision handler is nil":     with(workpool.WithDecisionHandler(nil)),
		"needs WithAutoTune":          with(workpool.WithDecisionHandler(func(workpool.Decision) {})),
		"zero Option":                 with(workpool.Option{}),
		"zero GroupOption":            workpool.NewGroup(bg, p, workpool.GroupOption{}).TryGo(bg, succeed),
		"WithPriority does not apply": with(workpool.WithPriority(1)),
		"does not apply to a child":   second(p.Child(1, workpool.WithTiming())),
		"does not apply to keys":      second(workpool.NewKeyed[int](p, workpool.WithName("k"))),
		"handler is nil":              second(workpool.NewFunc[int](1, nil)),
		"factory is nil":              second(workpool.NewWorkers[int](1, nil)),
		"pool is nil":                 workpool.Do(bg, nil, succeed),
		"fn is nil":                   second(workpool.MapSlice[int, int](bg, p, nil, nil)),
		"input is nil":                workpool.ForEach(bg, p, nil, func(context.Context, int) error { return nil }),
		"results need a pool made by": workpool.Do(bg, typed, succeed),
		"key NaN cannot be compared":  must(workpool.NewKeyed[float64](p)).TrySubmit(math.NaN(), noop),
		"key [1] cannot be compared":  must(workpool.NewKeyed[any](p)).TrySubmit([]int{1}, noop),
	} {
		mentions(t, err, want)
	}
	for _, err := range []error{
		p.Submit(bg, nil), p.TrySubmit(nil), workpool.Do(bg, p, nil), second(workpool.TryGo[int](bg, p, nil)),
		workpool.NewGroup(bg, p).TryGo(bg, nil), must(workpool.NewKeyed[int](p)).Submit(bg, 1, nil),
	} {
		mentions(t, err, "task is nil")
	}
	equal(t, "stats", p.Stats(), workpool.Stats{Limit: 1})
}

func second[V any](_ V, err error) error { return err }

func TestLimitHoldsWhenAColdPoolIsRushed(t *testing.T) {
	for _, limit := range []int{1, 2, 3, 16} {
		repeat(t, 10, func(t *testing.T) {
			p := newPool(t, limit)
			var g gauge
			together(32, func(int) { is(t, p.Submit(bg, g.visit), nil) })
			ok(t, p.Wait(bg))
			g.atMost(t, limit)
			equal(t, "tasks run", g.total.Load(), 32)
		})
	}
}

func TestTasksThatWaitForEachOtherAllStart(t *testing.T) {
	repeat(t, 5, func(t *testing.T) {
		p := newPool(t, 100)
		var started sync.WaitGroup
		started.Add(100)
		meet := func() { started.Done(); started.Wait() }
		must(p.SubmitAll(bg, slices.Repeat([]func(){meet}, 100)))
		ok(t, p.Wait(bg))
		equal(t, "peak", p.Stats().PeakRunning, 100)
	})
}

func TestLimitOneRunsInOrderAndOrdersMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []int // unguarded: the race detector checks the memory model
		p := managed(t, must(workpool.NewFunc(1, func(v *int) { got = append(got, *v) }, workpool.WithQueue(7))))
		for i := range 3000 {
			ok(t, p.Submit(bg, &i))
		}
		ok(t, p.Wait(bg))
		equalSlices(t, "order", got, upTo(3000))
	})
}

func TestResize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		first := block(t, p, 4)
		ok(t, p.Resize(4))
		synctest.Wait()
		equal(t, "running after growing", p.Stats().Running, 4)

		ok(t, p.Resize(1))
		later := block(t, p, 3)
		equal(t, "running after shrinking", p.Stats().Running, 4)
		first.open()
		synctest.Wait()
		equal(t, "stats", p.Stats(), workpool.Stats{
			Limit: 1, WaitReason: "limit", Workers: 1, Running: 1, Queued: 2,
			PeakRunning: 4, PeakQueued: p.Stats().PeakQueued, Submitted: 7, Completed: 4,
		})
		later.open()
	})
}

func TestHugeBoundsCostNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, math.MaxInt, workpool.WithQueue(workpool.Unbounded))
		equalSlices(t, "results", must(workpool.MapSlice(bg, p, upTo(9), identity)), upTo(9))
		ok(t, workpool.ForEach(bg, p, count(9), func(ctx context.Context, _ int) error { return workpool.Do(ctx, p, succeed) }))
		block(t, p, 50)
		equal(t, "running", p.Stats().Running, 50)
	})
}

func TestTrickleLeavesNoTaskUncounted(t *testing.T) {
	repeat(t, 50, func(t *testing.T) {
		p, release := newPool(t, 4, workpool.WithQueue(4)), make(chan struct{})
		defer close(release)
		for range 3 {
			ok(t, p.Submit(bg, noop))
			synctest.Wait()
		}
		for range 4 + 4 {
			ok(t, p.TrySubmit(func() { <-release }))
		}
		equal(t, "completed", p.Stats().Completed, 3)
	})
}

func TestIdleWorkersRetire(t *testing.T) {
	workersAfter := func(p *workpool.Pool, d time.Duration) int {
		time.Sleep(d)
		synctest.Wait()
		return p.Stats().Workers
	}
	bubble(t, "at the timeout", func(t *testing.T) {
		p := must(workpool.New(8)) // never closed: the bubble checks that nothing is left
		equal(t, "workers at first", p.Stats().Workers, 0)
		block(t, p, 8).open()
		equal(t, "workers just before", workersAfter(p, 2*time.Second-1), 8)
		equal(t, "workers after", workersAfter(p, 1), 0)
	})
	bubble(t, "under a trickle", func(t *testing.T) {
		p := newPool(t, 8)
		block(t, p, 8).open()
		for range 30 {
			time.Sleep(100 * time.Millisecond)
			ok(t, p.Submit(bg, noop))
		}
		equal(t, "workers", workersAfter(p, 0), 1)
	})
	bubble(t, "at the timeout after a trickle", func(t *testing.T) {
		p := must(workpool.New(8))
		for range 5 {
			time.Sleep(300 * time.Millisecond)
			ok(t, p.Submit(bg, noop))
		}
		equal(t, "workers just before", workersAfter(p, 2*time.Second-1), 1)
		equal(t, "workers after", workersAfter(p, 1), 0)
		equal(t, "completed", balanced(t, p).Completed, 5)
	})
	bubble(t, "down to the minimum", func(t *testing.T) {
		p := newPool(t, 8, workpool.WithMinWorkers(3))
		equal(t, "workers at first", p.Stats().Workers, 0)
		block(t, p, 8).open()
		equal(t, "workers", workersAfter(p, time.Hour), 3)
	})
	bubble(t, "never", func(t *testing.T) {
		p := newPool(t, 8, workpool.WithIdleTimeout(0))
		block(t, p, 8).open()
		equal(t, "workers", workersAfter(p, time.Hour), 8)
	})
}

func TestSubmitAsTheLastWorkerRetires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithIdleTimeout(time.Second))
		ran := make(chan struct{})
		for range 500 {
			ok(t, p.Submit(bg, func() { ran <- struct{}{} }))
			<-ran
			time.Sleep(time.Second) // wakes at the same instant as the pool's timer
		}
		equal(t, "completed", p.Stats().Completed, 500)
	})
}

func TestFaultInATaskIsReportedAndCostsNoCapacity(t *testing.T) {
	eachFault(t, func(t *testing.T, fault func(), name string) {
		var errs journal[error]
		p := newPool(t, 2, workpool.WithErrorHandler(errs.add))
		must(p.SubmitAll(bg, []func(){noop, fault, noop}))
		ok(t, p.Wait(bg))
		isPanic(t, errs.only(t), name)
		block(t, p, 2)
		s := p.Stats()
		equal(t, "running, completed, panicked, failed", [4]int{s.Running, int(s.Completed), int(s.Panicked), int(s.Failed)}, [4]int{2, 3, 1, 0})
	})
}

func TestFaultInTheHandlerIsLogged(t *testing.T) {
	eachFault(t, func(t *testing.T, fault func(), name string) {
		var log logLines
		p := newPool(t, 1, workpool.WithErrorHandler(func(error) { fault() }), workpool.WithLogger(log.logger(slog.LevelInfo)))
		must(p.SubmitAll(bg, []func(){func() { panic(errBoom) }, noop}))
		ok(t, p.Wait(bg))
		mentions(t, errors.New(strings.Join(log.all(), "\n")), "boom", name)
		equal(t, "completed", p.Stats().Completed, 2)
	})
}

func TestPanicIsLoggedByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logLines
		p := newPool(t, 1, workpool.WithName("mail"), workpool.WithLogger(log.logger(slog.LevelInfo)))
		ok(t, p.Submit(bg, explode))
		ok(t, p.Close())
		mentions(t, errors.New(log.only(t)), "level=ERROR", "pool=mail", "bang", "workpool_test.explode")
	})
}

func TestMixedEndsAreEachCountedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(2), workpool.WithErrorHandler(func(error) {}))
		must(p.SubmitAll(bg, []func(){explode, vanish, noop}))
		is(t, workpool.Do(bg, p, func(context.Context) error { return errBoom }), errBoom)
		g := block(t, p, 3)
		is(t, p.TrySubmit(noop), workpool.ErrFull)
		equal(t, "handed back", len(p.Stop()), 2)
		is(t, p.TrySubmit(noop), workpool.ErrClosed)
		g.open()
		ok(t, p.Close())
		s := balanced(t, p)
		equal(t, "stats", s, workpool.Stats{
			Limit: 1, PeakRunning: 1, PeakQueued: s.PeakQueued,
			Submitted: 7, Completed: 5, Failed: 1, Panicked: 2, Rejected: 1, Dropped: 2,
		})
	})
}

func TestIdsAreDistinctAndHeldUntilClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var held [6]bool // unguarded: Close must happen before the id's reuse
		p := managed(t, must(workpool.NewWorkers(3, func(id int) (workpool.Worker[int], error) {
			equal(t, "id in use", held[id], false)
			held[id] = true
			return worker[int]{
				do: func(_ context.Context, i int) error {
					if time.Sleep(time.Millisecond); i%7 == 0 {
						explode()
					}
					return nil
				},
				close: func() error {
					time.Sleep(3 * time.Millisecond)
					held[id] = false
					return nil
				},
			}, nil
		}, workpool.WithIdleTimeout(time.Millisecond), workpool.WithErrorHandler(func(error) {}))))
		for round := range 40 {
			ok(t, p.Resize(1+round*5%len(held)))
			must(p.SubmitAll(bg, upTo(round%9)))
			time.Sleep(time.Duration(round%5) * time.Millisecond)
		}
		ok(t, p.Close())
		equal(t, "ids held", held, [6]bool{})
	})
}

func TestWorkerErrorGoesToTheHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var errs journal[error]
		w := worker[error]{do: func(_ context.Context, err error) error { return err }}
		p := managed(t, must(workpool.NewWorkers(1, w.factory, workpool.WithErrorHandler(errs.add))))
		must(p.SubmitAll(bg, []error{nil, errBoom, nil}))
		ok(t, p.Wait(bg))
		equal(t, "error", errs.only(t), errBoom)
		equal(t, "failed", balanced(t, p).Failed, 1)
	})
}

func TestFaultyWorkerIsClosedAndReplaced(t *testing.T) {
	eachFault(t, func(t *testing.T, fault func(), name string) {
		var errs journal[error]
		var life journal[string]
		p := must(workpool.NewWorkers(1, func(int) (workpool.Worker[func()], error) {
			life.add("made")
			return worker[func()]{
				do:    func(_ context.Context, f func()) error { f(); return nil },
				close: func() error { life.add("closed"); return nil },
			}, nil
		}, workpool.WithErrorHandler(errs.add)))
		must(p.SubmitAll(bg, []func(){fault, life.adding("ran")}))
		ok(t, p.Close())
		equalSlices(t, "life", life.all(), []string{"made", "closed", "made", "ran", "closed"})
		isPanic(t, errs.only(t), name)
	})
}

func TestCloseErrors(t *testing.T) {
	w := worker[int]{close: func() error { return errBoom }}
	bubble(t, "go to Shutdown", func(t *testing.T) {
		var errs journal[error]
		p := must(workpool.NewWorkers(1, w.factory, workpool.WithErrorHandler(errs.add)))
		ok(t, p.Submit(bg, 1))
		is(t, p.Close(), errBoom)
		is(t, p.Close(), errBoom)
		equal(t, "reported", len(errs.all()), 0)
	})
	bubble(t, "or else to the handler", func(t *testing.T) {
		var errs journal[error]
		p := must(workpool.NewWorkers(1, w.factory, workpool.WithErrorHandler(errs.add)))
		ok(t, p.Submit(bg, 1))
		time.Sleep(time.Minute)
		is(t, errs.only(t), errBoom)
		ok(t, p.Close())
	})
	eachFault(t, func(t *testing.T, fault func(), name string) {
		p := must(workpool.NewWorkers(1, worker[int]{close: func() error { fault(); return nil }}.factory))
		ok(t, p.Submit(bg, 1))
		isPanic(t, p.Close(), name)
	})
}

func TestFailingFactoryBacksOffAndCostsNoTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var errs journal[error]
		var calls journal[int64]
		began := time.Now()
		p := managed(t, must(workpool.NewWorkers(4, func(int) (workpool.Worker[int], error) {
			calls.add(time.Since(began).Milliseconds())
			switch len(calls.all()) {
			case 1:
				explode()
			case 2:
				vanish()
			case 3:
				return nil, errBoom
			case 4:
				return nil, nil
			}
			return worker[int]{}, nil
		}, workpool.WithErrorHandler(errs.add))))
		ok(t, p.Submit(bg, 1))
		ok(t, p.Wait(bg))
		equalSlices(t, "calls at ms", calls.all(), []int64{0, 10, 30, 70, 150})
		got := errs.all()
		isPanic(t, got[0], "explode")
		isPanic(t, got[1], "vanish")
		is(t, got[2], errBoom)
		mentions(t, got[3], "nil Worker")
		equal(t, "completed", balanced(t, p).Completed, 1)
	})
}

func TestFactoryFailureEndsShutdownAndLeavesTheQueue(t *testing.T) {
	repeat(t, 10, func(t *testing.T) {
		p := must(workpool.NewWorkers(3, func(int) (workpool.Worker[int], error) { return nil, errBoom },
			workpool.WithErrorHandler(func(error) {})))
		must(p.SubmitAll(bg, upTo(5)))
		time.Sleep(time.Minute)
		waiting := start(func() error { return p.Wait(bg) })
		start(p.Close).returned(t, errBoom)
		waiting.returned(t, errBoom)
		equalSlices(t, "left", p.Stop(), upTo(5))
		ok(t, p.Close())
	})
}

func TestOneLiveWorkerDrainsThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := must(workpool.NewWorkers(3, func(id int) (workpool.Worker[int], error) {
			if id > 0 {
				return nil, errBoom
			}
			return worker[int]{do: func(context.Context, int) error { time.Sleep(time.Second); return nil }}, nil
		}, workpool.WithErrorHandler(func(error) {})))
		must(p.SubmitAll(bg, upTo(5)))
		ok(t, p.Close())
		equal(t, "completed", balanced(t, p).Completed, 5)
	})
}

func TestSlowFactoriesRunSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var made atomic.Int64
		p := managed(t, must(workpool.NewWorkers(24, func(int) (workpool.Worker[int], error) {
			made.Add(1)
			time.Sleep(time.Second)
			return worker[int]{do: func(context.Context, int) error { time.Sleep(time.Second); return nil }}, nil
		})))
		began := time.Now()
		must(p.SubmitAll(bg, upTo(10)))
		ok(t, p.Wait(bg))
		equal(t, "time", time.Since(began), 2*time.Second)
		equal(t, "workers made", made.Load(), 10)
	})
}

func TestBackOffHoldsWhileTheQueueComesAndGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failures atomic.Int64
		p := managed(t, must(workpool.NewWorkers(2, func(id int) (workpool.Worker[int], error) {
			if id > 0 {
				return nil, errBoom
			}
			return worker[int]{do: func(context.Context, int) error { time.Sleep(time.Millisecond); return nil }}, nil
		}, workpool.WithErrorHandler(func(error) { failures.Add(1) }))))
		for range 100 {
			must(p.SubmitAll(bg, upTo(2)))
			ok(t, p.Wait(bg))
		}
		equal(t, "failures in 200 ms", failures.Load(), 5)
	})
}

func TestWorkerThatRetiresIsClosedAndReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events journal[string]
		made := 0
		p := managed(t, must(workpool.NewWorkers(1, func(int) (workpool.Worker[int], error) {
			made++
			n := made
			return worker[int]{close: func() error { events.add(fmt.Sprint("close ", n)); return nil }, do: func(context.Context, int) error {
				if events.add(fmt.Sprint("do ", n)); n == 1 {
					return fmt.Errorf("%w: %w", workpool.ErrRetire, errBoom)
				}
				return nil
			}}, nil
		}, thrice())))
		ok(t, errors.Join(p.Submit(bg, 1), p.Close()))
		equalSlices(t, "events", events.all(), []string{"do 1", "close 1", "do 2", "close 2"})
	})
}

func TestBadSettingsOfServicesAreNamed(t *testing.T) {
	for name, option := range map[string]workpool.Option{
		"retry attempts is 0":        workpool.WithRetry(0, 1, 1),
		"first retry delay is -1ns":  workpool.WithRetry(2, -1, 1),
		"longest retry delay is 1ns": workpool.WithRetry(2, 2, 1),
		"max wait is 0s":             workpool.WithMaxWait(0),
		"slow task age is -1ns":      workpool.WithSlowTask(-1, nil),
	} {
		mentions(t, second(workpool.New(1, option)), name)
	}
}
