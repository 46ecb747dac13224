package workpool_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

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
