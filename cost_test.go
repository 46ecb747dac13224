package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func sleeping(d time.Duration) func(context.Context) error { return job(func() { time.Sleep(d) }) }

// spend has a permit hold cost until the function that it returns is called.
func spend(t *testing.T, p *workpool.Pool, cost int64) (refund func()) {
	t.Helper()
	done, err := p.Costing(cost).TryAcquire()
	ok(t, err)
	t.Cleanup(func() { done(nil) })
	return func() { done(nil) }
}

// eachTarget runs f on a pool with that option, on its child and its key, and on a child with the option.
func eachTarget(t *testing.T, limit int, opt func() workpool.Option, f func(t *testing.T, p *workpool.Pool)) {
	bubble(t, "pool", func(t *testing.T) { f(t, newPool(t, limit, opt())) })
	bubble(t, "child", func(t *testing.T) { f(t, must(newPool(t, limit, opt()).Child(limit))) })
	bubble(t, "child's own", func(t *testing.T) { f(t, must(newPool(t, limit).Child(limit, opt()))) })
	bubble(t, "key", func(t *testing.T) {
		f(t, must(workpool.NewKeyed[string](newPool(t, limit, opt()), workpool.WithKeyLimit(limit))).For("a"))
	})
}

func budgetOf10() workpool.Option { return workpool.WithBudget(10) }

// waysToSpend are waysToWait, and the calls that have no waiter or no function.
var waysToSpend = append(waysToWait[:len(waysToWait):len(waysToWait)],
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error {
		var tasks []func()
		for _, id := range ids {
			tasks = append(tasks, func() { _ = visit(ctx, id) })
		}
		return errors.Join(second(p.SubmitAll(ctx, tasks)), p.Wait(ctx))
	},
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) (err error) {
		for i := 0; i < len(ids) && err == nil; i++ {
			err = p.TrySubmit(func() { _ = visit(ctx, ids[i]) })
		}
		return errors.Join(err, p.Wait(ctx))
	},
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error {
		errs := make([]error, len(ids))
		together(len(ids), func(i int) {
			done, err := p.Acquire(ctx)
			defer done(nil)
			if err == nil {
				err = visit(ctx, ids[i])
			}
			errs[i] = err
		})
		return errors.Join(errs...)
	},
)

func TestEveryKindOfCallKeepsTheBudget(t *testing.T) {
	for i, wait := range waysToSpend {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			eachTarget(t, 8, budgetOf10, func(t *testing.T, p *workpool.Pool) {
				var running gauge
				together(4, func(int) {
					is(t, wait(bg, p.Costing(3), []uint64{0, 1, 2, 3}, func(context.Context, uint64) error {
						running.enter()
						defer running.leave()
						time.Sleep(time.Second)
						return nil
					}), nil)
				})
				equal(t, "most at once, in all", [2]int64{running.peak.Load(), running.total.Load()}, [2]int64{3, 16})
				equal(t, "cost in use", balanced(t, p).Cost, 0)
			})
		})
	}
}

func TestCostThatCouldNeverBeMetIsNamed(t *testing.T) {
	for i, wait := range waysToSpend {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			eachTarget(t, 2, budgetOf10, func(t *testing.T, p *workpool.Pool) {
				ok(t, workpool.Do(bg, p.Costing(10), succeed))
				for cost, parts := range map[int64][]string{-1: {"-1"}, 11: {"11", "10"}, math.MinInt64: {"-9223372036854775808"}} {
					mentions(t, wait(bg, p.Costing(cost), []uint64{0}, func(context.Context, uint64) error {
						t.Error("the task ran")
						return nil
					}), parts...)
					mentions(t, second(p.Costing(cost).TryAcquire()), parts...)
				}
			})
		})
	}
	mentions(t, second(workpool.New(1, workpool.WithBudget(0))), "budget is 0")
	mentions(t, second(workpool.New(1, workpool.WithCostRate(nil))), "limiter is nil")
	mentions(t, second(workpool.New(1, workpool.WithCostRate((*tollgate)(nil)))), "limiter is nil")
}

func TestSumsOfCostsDoNotOverflow(t *testing.T) {
	bubble(t, "no budget", func(t *testing.T) {
		p := newPool(t, 4)
		refunds := []func(){spend(t, p, math.MaxInt64), spend(t, p, math.MaxInt64), spend(t, p, 5)}
		equal(t, "cost in use", p.Stats().Cost, math.MaxInt64)
		refunds[0]()
		refunds[1]()
		equal(t, "cost in use", p.Stats().Cost, 5)
	})
	bubble(t, "the largest", func(t *testing.T) {
		p := newPool(t, 4, workpool.WithBudget(math.MaxInt64))
		for range 3 {
			ok(t, workpool.Do(bg, p.Costing(math.MaxInt64), succeed))
		}
		spend(t, p, math.MaxInt64-1)
		is(t, second(p.Costing(math.MaxInt64).TryAcquire()), workpool.ErrFull)
	})
}

// waitOfLarge returns how long a call of large waits, among twenty clients that repeat their calls for a minute.
func waitOfLarge(t *testing.T, large *workpool.Pool, client func(ctx context.Context, i int) error) time.Duration {
	ctx, cancel := context.WithTimeout(bg, time.Minute)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer cancel()
	for i := range 20 {
		clients.Go(func() {
			time.Sleep(time.Duration(i) * 50 * time.Millisecond)
			for client(ctx, i) == nil {
				continue
			}
		})
	}
	time.Sleep(10 * time.Second)
	began := time.Now()
	is(t, workpool.Do(ctx, large.Costing(99), succeed), nil)
	return time.Since(began)
}

func budgetOf100() workpool.Option { return workpool.WithBudget(100) }

func TestLargeTaskStartsWithinTwoTaskTimesOfEndlessSmallOnes(t *testing.T) {
	eachTarget(t, 64, budgetOf100, func(t *testing.T, p *workpool.Pool) {
		small := func(ctx context.Context, _ int) error { return workpool.Do(ctx, p.Costing(10), sleeping(time.Second)) }
		if waited := waitOfLarge(t, p, small); waited > 2*time.Second {
			t.Errorf("it waited %v", waited)
		}
	})
}

func TestLargeTaskDoesNotStarveForWantOfAPlace(t *testing.T) {
	for _, limit := range []int{1, 4, 64} {
		bubble(t, fmt.Sprint("small subtasks on lent places, of ", limit), func(t *testing.T) {
			p := newPool(t, limit, budgetOf100())
			waited := waitOfLarge(t, p, func(ctx context.Context, _ int) error {
				return workpool.Do(ctx, p, calling(p.Costing(10), time.Second))
			})
			if most := time.Duration(20/limit+3) * time.Second; waited > most {
				t.Errorf("it waited %v", waited)
			}
		})
	}
	bubble(t, "tasks with no cost in its child", func(t *testing.T) {
		p := newPool(t, 64, budgetOf100())
		child := must(p.Child(1))
		waited := waitOfLarge(t, child, func(ctx context.Context, i int) error {
			if i < 2 {
				return workpool.Do(ctx, child, sleeping(3*time.Second))
			}
			return workpool.Do(ctx, p.Costing(5), sleeping(time.Second))
		})
		if waited > 10*time.Second {
			t.Errorf("it waited %v", waited)
		}
	})
}

func TestHandleWithACostOfZeroIsThePool(t *testing.T) {
	for i, wait := range waysToSpend {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			eachTarget(t, 2, budgetOf10, func(t *testing.T, p *workpool.Pool) {
				spend(t, p, 10)()
				var ran gauge
				ok(t, wait(bg, p.Costing(11).Costing(0), []uint64{0, 1}, func(context.Context, uint64) error {
					ran.visit()
					return nil
				}))
				equal(t, "runs", ran.total.Load(), 2)
			})
		})
	}
}

func TestTaskThatDoesNotFitHoldsBackOnlyCostsAndItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, budgetOf10())
		keys, refund := must(workpool.NewKeyed[string](p, workpool.WithKeyLimit(2))), spend(t, p, 5)
		var started journal[string]
		ok(t, keys.For("a").Costing(10).TrySubmit(started.adding("large")))
		ok(t, keys.TrySubmit("a", started.adding("its key")))
		ok(t, p.Costing(1).TrySubmit(started.adding("small")))
		ok(t, keys.TrySubmit("b", started.adding("free")))
		is(t, second(p.Costing(1).TryAcquire()), workpool.ErrFull)
		synctest.Wait()
		equalSlices(t, "started", started.all(), []string{"free"})
		equal(t, "running, queued", [2]int{p.Stats().Running, p.Stats().Queued}, [2]int{1, 3})
		mentions(t, errors.New(p.Stats().String()), "cost 5/10")
		refund()
		ok(t, p.Wait(bg))
		equal(t, "started", len(started.all()), 4)
	})
}

func TestCancellingALargeTaskLetsTheRestGo(t *testing.T) {
	eachTarget(t, 4, budgetOf10, func(t *testing.T, p *workpool.Pool) {
		spend(t, p, 5)
		ctx, cancel := context.WithCancel(bg)
		large := start(func() error { return workpool.Do(ctx, p.Costing(10), succeed) })
		small := start(func() error { return workpool.Do(bg, p.Costing(5), succeed) })
		small.blocked(t)
		cancel()
		large.returned(t, context.Canceled)
		small.returned(t, nil)
	})
}

func TestRanksHoldWhileTheBudgetIsWhatTasksWaitFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 8, budgetOf10())
		urgent, refund := must(p.Child(8, workpool.WithPriority(1))), spend(t, p, 10)
		var started journal[string]
		for range 3 {
			ok(t, p.Costing(10).TrySubmit(started.adding("bulk")))
			ok(t, urgent.Costing(10).TrySubmit(started.adding("urgent")))
		}
		refund()
		ok(t, p.Wait(bg))
		equalSlices(t, "order", started.all(), []string{"urgent", "urgent", "urgent", "bulk", "bulk", "bulk"})
	})
}

func TestWorkThatAHolderWaitsForPassesALargeTask(t *testing.T) {
	eachTarget(t, 2, budgetOf10, func(t *testing.T, p *workpool.Pool) {
		var large pending
		ok(t, workpool.Do(bg, p.Costing(5), func(ctx context.Context) error {
			large = start(func() error { return workpool.Do(bg, p.Costing(10), succeed) })
			began := time.Now()
			defer func() { equal(t, "wait", time.Since(began), 0) }()
			return workpool.Do(ctx, p.Costing(5), succeed)
		}))
		large.returned(t, nil)
	})
}

func TestWaitForABudgetThatCanNeverBeFreeIsADeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, budgetOf10(), unheard(), workpool.WithName("images"))
		err := workpool.Do(bg, p.Costing(6), func(ctx context.Context) error { return workpool.Do(ctx, p.Costing(6), succeed) })
		is(t, err, workpool.ErrDeadlock)
		mentions(t, err, "images", "budget 10")
		equal(t, "cost in use", balanced(t, p).Cost, 0)
	})
}

func TestCostIsKeptThroughAYieldAndNotBetweenAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, budgetOf10(), thrice())
		call := start(func() error {
			return workpool.Do(bg, p.Costing(7), func(ctx context.Context) error {
				return workpool.Yield(ctx, func() error {
					equal(t, "cost in a Yield", p.Stats().Cost, 7)
					return failTwice(ctx)
				})
			})
		})
		equal(t, "cost between attempts", p.Stats().Cost, 0)
		time.Sleep(time.Minute)
		call.returned(t, nil)
		equal(t, "cost at the end", p.Stats().Cost, 0)
	})
}

func TestFaultGivesTheCostBack(t *testing.T) {
	eachFault(t, func(t *testing.T, fault func(), _ string) {
		p := newPool(t, 2, budgetOf10(), unheard())
		ok(t, p.Costing(10).Submit(bg, fault))
		go func() { _ = workpool.Do(bg, p.Costing(10), job(fault)) }()
		synctest.Wait()
		equal(t, "cost in use", balanced(t, p).Cost, 0)
	})
}

func TestWorkersAndKeysTakeACostFromTheirHandle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		w := worker[int]{do: func(context.Context, int) error { g.pass(); return nil }}
		p := managed(t, must(workpool.NewWorkers(8, w.factory, budgetOf10())))
		t.Cleanup(g.open)
		ok(t, must(workpool.NewKeyed[int](p.Costing(3))).Submit(bg, 0, 1))
		ok(t, must(p.Costing(4).Child(1)).Submit(bg, 2))
		ok(t, p.Costing(4).Submit(bg, 3))
		synctest.Wait()
		equal(t, "cost in use", p.Stats().Cost, 7)
		equalSlices(t, "handed back", p.Stop(), []int{3})
	})
}

// Calls on spare places take no lock, so this runs in real time.
func TestQuickCallsKeepTheBudget(t *testing.T) {
	p := newPool(t, 8, budgetOf10())
	var running gauge
	together(8, func(int) {
		for range 2000 {
			is(t, workpool.Do(bg, p.Costing(4), job(running.visit)), nil)
		}
	})
	running.atMost(t, 2)
	equal(t, "cost in use", balanced(t, p).Cost, 0)
}

// A tollgate takes a second for each unit, and names no burst.
type tollgate struct {
	most     int
	outUntil time.Time
	paid     journal[int]
}

func (g *tollgate) WaitN(ctx context.Context, n int) error {
	switch {
	case time.Now().Before(g.outUntil):
		return errBoom
	case n > g.most:
		return errors.New("too many")
	case n == 0:
		return nil
	}
	select {
	case <-time.After(time.Duration(n) * time.Second):
		g.paid.add(n)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestEveryKindOfCallPaysItsCost(t *testing.T) {
	for i, wait := range waysToSpend {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			var gate *tollgate
			toll := func() workpool.Option {
				gate = &tollgate{most: 10}
				return workpool.WithCostRate(gate)
			}
			eachTarget(t, 4, toll, func(t *testing.T, p *workpool.Pool) {
				began := time.Now()
				var started gauge
				ok(t, wait(bg, p.Costing(3), []uint64{0, 1}, func(context.Context, uint64) error {
					started.enter()
					if n := int(started.total.Load()); len(gate.paid.all()) < n {
						t.Errorf("task %d has started unpaid", n)
					}
					return nil
				}))
				paid := gate.paid.all()
				equal(t, "time", time.Since(began), time.Duration(3*len(paid))*time.Second)
				equal(t, "payments", uint64(len(paid)), map[bool]uint64{false: 2, true: 4}[i == len(waysToWait)-1]) // that has two stages
			})
		})
	}
}

func TestTaskWaitsForItsTokensInTheQueueAndPaysForEachAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own, shared := &tollgate{most: 10}, &tollgate{most: 10}
		p := newPool(t, 1, workpool.WithCostRate(shared), workpool.WithRetry(3, 0, 0), workpool.WithTiming())
		child := must(p.Child(1, workpool.WithCostRate(own)))
		call := start(func() error { return workpool.Do(bg, child.Costing(5), failTwice) })
		equal(t, "running, queued", [2]int{p.Stats().Running, p.Stats().Queued}, [2]int{0, 1})
		start(func() error { return workpool.Do(bg, child, succeed) }).returned(t, nil)
		time.Sleep(30 * time.Second)
		call.returned(t, nil)
		equalSlices(t, "paid to the child's", own.paid.all(), []int{5, 5, 5})
		equalSlices(t, "paid to the parent's", shared.paid.all(), []int{5, 5, 5})
		timing := p.Stats().Timing
		if timing.Wait.Max < 9*time.Second || timing.Run.Max > 0 {
			t.Errorf("the tasks waited %v and ran %v", timing.Wait, timing.Run)
		}
	})
}

func TestTaskThatLeavesTheQueueStopsPaying(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := &tollgate{most: 1000}
		p := newPool(t, 1, workpool.WithCostRate(gate))
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		is(t, workpool.Do(ctx, p.Costing(1000), succeed), context.DeadlineExceeded)
		ok(t, workpool.Do(bg, p.Costing(1), succeed))
		ok(t, p.Costing(1000).Submit(bg, noop))
		synctest.Wait()
		equal(t, "handed back", len(p.Stop()), 1)
		equalSlices(t, "paid", gate.paid.all(), []int{1})
	})
}

func TestLimitersErrors(t *testing.T) {
	bubble(t, "a cost that it refuses fails the call", func(t *testing.T) {
		p := newPool(t, 1, workpool.WithCostRate(&tollgate{most: 10}))
		mentions(t, workpool.Do(bg, p.Costing(11), job(func() { t.Error("the task ran") })), "11", "too many")
		ok(t, workpool.Do(bg, p.Costing(10), succeed))
	})
	bubble(t, "an accepted task pays in parts", func(t *testing.T) {
		gate := &tollgate{most: 10}
		p := newPool(t, 1, workpool.WithCostRate(gate))
		ok(t, p.Costing(15).Submit(bg, noop))
		ok(t, p.Wait(bg))
		equalSlices(t, "paid", gate.paid.all(), []int{7, 8})
		equal(t, "completed", p.Stats().Completed, 1)
	})
	bubble(t, "an outage is reported and outlasted", func(t *testing.T) {
		var errs journal[error]
		gate := &tollgate{most: 10, outUntil: time.Now().Add(time.Minute)}
		ok(t, workpool.Do(bg, newPool(t, 1, workpool.WithCostRate(gate), workpool.WithErrorHandler(errs.add)).Costing(5), succeed))
		is(t, errs.all()[0], errBoom)
	})
}
