package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/workpool/workpool"
)

func costing(cost int64) workpool.StreamOption {
	return workpool.WithItemCost(func(int) int64 { return cost })
}

func contextOf(ctx context.Context, _ int) (context.Context, error) { return ctx, nil }

func TestBadStreamOptionsAreNamed(t *testing.T) {
	p := newPool(t, 1)
	fn := func(context.Context, int) (string, error) {
		t.Error("the function ran")
		return "", nil
	}
	for want, opt := range map[string]workpool.StreamOption{
		"for []uint8, and the items are int":  workpool.WithItemCost(func([]byte) int64 { return 0 }),
		"for int, and the results are string": workpool.WithDiscard(func(int) {}),
		"cost function is nil":                workpool.WithItemCost[int](nil),
		"discard function is nil":             workpool.WithDiscard[string](nil),
		"window is 0":                         workpool.WithWindow(0),
		"zero StreamOption":                   {},
	} {
		mentions(t, firstError(workpool.Map(bg, p, count(3), fn, opt)), want)
		mentions(t, second(workpool.MapSlice(bg, p, upTo(3), fn, opt)), want)
	}
	each := func(context.Context, int) error { return nil }
	mentions(t, workpool.ForEach(bg, p, count(3), each, workpool.WithDiscard(func(int) {})), "ForEach")
}

func TestItemWhoseCostCannotBeMetFailsInItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, cost := newPool(t, 2, budgetOf10()), workpool.WithItemCost(func(i int) int64 { return int64(i) })
		var got []string
		var discarded journal[int]
		earlier := workpool.Map(bg, p, slices.Values([]int{1, 11, -1, 2}), identity, workpool.WithDiscard(discarded.add))
		for v, err := range workpool.Then(bg, p, earlier, identity, cost) {
			got = append(got, fmt.Sprint(v, err))
		}
		equalSlices(t, "results", got, []string{
			"1 <nil>", "0 workpool: cost is 11, above the budget of 10", "0 workpool: cost is -1, want 0 or more", "2 <nil>",
		})
		equalSlices(t, "discarded", discarded.all(), []int{11, -1})
		mentions(t, second(workpool.MapSlice(bg, p, []int{1, 11}, identity, cost)), "11", "10")
	})
}

func TestSecondStageWithCostsOnTheSameBudgetIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2, budgetOf10())
		first := workpool.Map(bg, p, count(30), identity, costing(5))
		mentions(t, firstError(workpool.Then(bg, must(p.Child(1)), first, identity, costing(1))), "same budget")
		mentions(t, firstError(workpool.Then(bg, p.Costing(1), workpool.Then(bg, p, first, identity), identity)), "same budget")
		ok(t, firstError(workpool.Then(bg, newPool(t, 2, budgetOf10()), first, identity, costing(5))))
	})
}

func TestStreamHoldsACostUntilItsLoopHasFinishedWithTheItem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 8, budgetOf10())
		var made atomic.Int64
		first := workpool.Map(bg, p, count(6), func(_ context.Context, i int) (int, error) {
			made.Add(1)
			return i, nil
		}, costing(5))
		for i, err := range workpool.Then(bg, p, first, identity) {
			ok(t, err)
			synctest.Wait()
			equal(t, "items made", made.Load(), min(int64(i)+2, 6))
		}
		equal(t, "cost in use", p.Stats().Cost, 0)
	})
}

func TestStageThatNeedsTheBudgetOfItsOwnItemsMeetsADeadlock(t *testing.T) {
	for _, stage := range []int{1, 2} {
		bubble(t, fmt.Sprint(stage), func(t *testing.T) {
			p := newPool(t, 4, budgetOf10(), unheard())
			at := func(n int) func(context.Context, int) (int, error) {
				return func(ctx context.Context, i int) (int, error) {
					if n != stage || i > 0 {
						return i, nil
					}
					time.Sleep(time.Minute)
					return i, workpool.Do(ctx, p.Costing(5), succeed)
				}
			}
			is(t, firstError(workpool.Then(bg, p, workpool.Map(bg, p, count(100), at(1), costing(1)), at(2))), workpool.ErrDeadlock)
			equal(t, "cost in use", p.Stats().Cost, 0)
		})
	}
}

func takeAMillisecond(_ context.Context, i int) (int, error) {
	time.Sleep(time.Millisecond)
	return i, nil
}

func TestPipelineWithCostsEndsWhateverHoldsItsPlacesAndRoom(t *testing.T) {
	costlySubtask := func(p *workpool.Pool) task { return calling(p.Costing(5), 0) }
	for name, meddle := range map[string]func(*workpool.Pool) error{
		"a lower limit": func(p *workpool.Pool) error { return p.Resize(1) },
		"tasks that wait for its budget": func(p *workpool.Pool) error {
			return workpool.ForEach(bg, p, count(8), func(ctx context.Context, _ int) error { return costlySubtask(p)(ctx) })
		},
		"subtasks that fill the room": func(p *workpool.Pool) error {
			return workpool.Do(bg, p, func(ctx context.Context) error {
				return second(p.Costing(5).SubmitAll(ctx, slices.Repeat([]func(){noop}, 12)))
			})
		},
	} {
		for _, costs := range [][]int64{{6}, {6, 0}} {
			bubble(t, fmt.Sprint(name, costs), func(t *testing.T) {
				p, began := newPool(t, 2, budgetOf10(), workpool.WithQueue(2)), time.Now()
				meddler := start(func() error {
					time.Sleep(time.Millisecond / 2)
					return meddle(p)
				})
				cost := workpool.WithItemCost(func(i int) int64 { return costs[i%len(costs)] })
				ok(t, firstError(workpool.Then(bg, p, workpool.Map(bg, p, count(20), takeAMillisecond, cost), takeAMillisecond)))
				ok(t, <-meddler)
				if took := time.Since(began); took >= time.Second {
					t.Errorf("it took %v", took)
				}
			})
		}
	}
}

func TestItemThatWaitsForTheLoopHoldsBackNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, budgetOf10())
		key := newKeys(p).For("a")
		for _, err := range workpool.Then(bg, key, workpool.Map(bg, key, count(5), takeAMillisecond, costing(6)), takeAMillisecond) {
			ok(t, err)
			synctest.Wait()
			ok(t, workpool.Do(bg, p.Costing(4), succeed))
		}
	})
}

func TestPipelinesThatHoldEachOthersBudgetMeetADeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 8, unheard())
		pools := []*workpool.Pool{must(p.Child(4, budgetOf10())), must(p.Child(4, budgetOf10()))}
		errs := make([]error, 2)
		together(2, func(i int) {
			errs[i] = firstError(workpool.Then(bg, pools[1-i], workpool.Map(bg, pools[i], count(5), takeAMillisecond, costing(6)), identity, costing(6)))
		})
		is(t, errors.Join(errs...), workpool.ErrDeadlock)
		equal(t, "pipelines that failed", len(slices.DeleteFunc(errs, func(err error) bool { return err == nil })), 1)
	})
}

func TestBatchIsYieldedBeforeADeadlockIsDeclared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := newPool(t, 4, budgetOf10()), time.Now()
		needy := func(ctx context.Context, i int) (int, error) {
			if i == 0 {
				return i, nil
			}
			return i, workpool.Do(ctx, p.Costing(5), succeed)
		}
		ok(t, firstError(workpool.Batch(bg, workpool.Map(bg, p, count(2), needy, costing(5)), 10, time.Hour)))
		equal(t, "time", time.Since(began), time.Second)
	})
}

func TestItemThatALimiterRefusesFailsInItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2, workpool.WithBudget(20), workpool.WithCostRate(&tollgate{most: 10}))
		var failed []bool
		for _, err := range workpool.Map(bg, p, slices.Values([]int{1, 11, 10, 10}), identity, workpool.WithItemCost(func(i int) int64 { return int64(i) })) {
			failed = append(failed, err != nil)
		}
		equalSlices(t, "failed", failed, []bool{false, true, false, false})
	})
}

func TestLaterStageKeepsTheLastErrorOfAnEarlier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, thrice())
		ctx, cancel := context.WithCancel(bg)
		time.AfterFunc(time.Second/4, cancel)
		failing := func(context.Context, int) (int, error) { return 0, errBoom }
		is(t, firstError(workpool.Then(ctx, p, workpool.Map(ctx, p, count(1), failing), identity)), errBoom)
	})
}

func TestContextOfOneItemKeepsNoOtherResult(t *testing.T) {
	for _, opts := range [][]workpool.StreamOption{nil, {costing(1)}} {
		var kept context.Context
		results := must(workpool.MapSlice(bg, newPool(t, 1), upTo(2), func(ctx context.Context, _ int) (*[1000]byte, error) {
			kept = ctx
			return new([1000]byte), nil
		}, opts...))
		other := weak.Make(results[0])
		settles(t, "a result is still reachable", func() bool {
			runtime.GC()
			return other.Value() == nil
		})
		runtime.KeepAlive(kept)
	}
}

func TestSlowLoopThatHoldsTheBudgetIsNoDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, budgetOf10())
		var other pending
		for _, err := range workpool.Then(bg, p, workpool.Map(bg, p, count(20), identity, costing(5)), identity) {
			ok(t, err)
			if other == nil {
				other = start(func() error {
					return workpool.Do(bg, p, func(ctx context.Context) error { return workpool.Do(ctx, p.Costing(10), succeed) })
				})
			}
			time.Sleep(time.Minute)
		}
		other.returned(t, nil)
	})
}

func TestBatchIsYieldedWhenItHoldsTheBudgetThatOthersNeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := newPool(t, 4, budgetOf10()), time.Now()
		var sizes []int
		slow := func(_ context.Context, i int) (int, error) {
			time.Sleep(time.Second)
			return i, nil
		}
		for batch, err := range workpool.Batch(bg, workpool.Map(bg, p, count(12), slow, costing(2)), 100, time.Hour) {
			ok(t, err)
			sizes = append(sizes, len(batch))
		}
		equalSlices(t, "sizes", sizes, []int{5, 5, 2})
		equal(t, "time", time.Since(began), 5*time.Second)
	})
}

func TestBatchWhoseInputIsQuietGivesWayToACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, more := newPool(t, 4, budgetOf10()), newGate(t)
		quiet := func(yield func(int) bool) {
			yield(0)
			more.pass()
		}
		loop := start(func() error {
			return firstError(workpool.Batch(bg, workpool.Map(bg, p, quiet, identity, costing(6)), 100, time.Hour))
		})
		equal(t, "cost in the batch", p.Stats().Cost, 6)
		start(func() error { return workpool.Do(bg, p.Costing(6), succeed) }).returned(t, nil)
		more.open()
		loop.returned(t, nil)
	})
}

func TestWindowHoldsWhileAnItemWaitsForARetry(t *testing.T) {
	for window, opts := range map[int64][]workpool.StreamOption{24: nil, 3: {workpool.WithWindow(3)}, 500: {workpool.WithWindow(500)}} {
		bubble(t, fmt.Sprint(window), func(t *testing.T) {
			p := newPool(t, 4, workpool.WithRetry(2, 0, 0))
			var read atomic.Int64
			input := func(yield func(int) bool) {
				for i := 0; yield(i); i++ {
					read.Add(1)
				}
			}
			for _, err := range workpool.Map(bg, p, input, func(ctx context.Context, i int) (int, error) {
				time.Sleep(time.Millisecond)
				if i == 0 && workpool.Attempt(ctx) == 1 {
					return 0, workpool.Throttled(errBoom, time.Minute)
				}
				if i == 0 {
					equal(t, "items read", read.Load()+1, window)
				}
				return i, nil
			}, opts...) {
				ok(t, err)
				break
			}
		})
	}
}

func TestMapSliceThatFailsDiscardsItsResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var discarded, reported journal[string]
		p := newPool(t, 1, workpool.WithErrorHandler(func(err error) { reported.add(err.Error()) }))
		_, err := workpool.MapSlice(bg, p, []string{"a", "b", "", "c"}, func(_ context.Context, s string) (string, error) {
			if s == "" {
				return "no result", errBoom
			}
			return s, nil
		}, workpool.WithDiscard(func(s string) {
			discarded.add(s)
			panic(s)
		}))
		is(t, err, errBoom)
		equalSlices(t, "discarded", discarded.all(), []string{"a", "b"})
		equalSlices(t, "reported", reported.all(), []string{"workpool: panic: a", "workpool: panic: b"})
	})
}

// waysToCollect return the contexts that were given to the functions of a stream or a slice.
var waysToCollect = map[string]func(context.Context, *workpool.Pool) []context.Context{
	"slice": func(ctx context.Context, p *workpool.Pool) []context.Context {
		return must(workpool.MapSlice(ctx, p, upTo(3), contextOf))
	},
	"slice with options": func(ctx context.Context, p *workpool.Pool) []context.Context {
		return must(workpool.MapSlice(ctx, p, upTo(3), contextOf, costing(1)))
	},
	"pipeline": func(ctx context.Context, p *workpool.Pool) (all []context.Context) {
		for batch, err := range workpool.Batch(ctx, workpool.Then(ctx, p, workpool.Map(ctx, p, count(3), contextOf), identity), 2, time.Hour) {
			all = append(all, must(batch, err)...)
		}
		return all
	},
	"subtasks": func(ctx context.Context, p *workpool.Pool) []context.Context {
		return must(workpool.MapSlice(ctx, p, upTo(3), func(ctx context.Context, _ int) (inner context.Context, err error) {
			err = workpool.Do(ctx, p, func(ctx context.Context) error {
				inner = ctx
				return nil
			})
			return inner, err
		}))
	},
}

func TestContextOfAnItemOutlivesItsStream(t *testing.T) {
	for name, collect := range waysToCollect {
		for _, cause := range []error{errBoom, workpool.ErrClosed} {
			bubble(t, fmt.Sprint(name, cause), func(t *testing.T) {
				p := newPool(t, 2)
				ctx, cancel := context.WithCancelCause(bg)
				defer cancel(nil)
				contexts := collect(ctx, p)
				waiter := start(func() error { return untilCancelled(contexts[0]) })
				ok(t, p.Close())
				waiter.blocked(t)
				ok(t, contexts[2].Err())
				if cause == errBoom { //nolint:errorlint // it is one of the two
					cancel(cause)
				} else {
					p.Stop()
				}
				waiter.returned(t, context.Canceled)
				is(t, context.Cause(contexts[2]), cause)
			})
		}
	}
}

func TestLeavingTheLoopEndsTheContextsOfStagesThatHaveFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		var first context.Context
		for batch, err := range workpool.Batch(bg, workpool.Then(bg, p, workpool.Map(bg, p, count(3), contextOf), identity), 5, time.Hour) {
			synctest.Wait()
			first = must(batch, err)[0]
			ok(t, first.Err())
			break
		}
		is(t, first.Err(), context.Canceled)

		_, err := workpool.MapSlice(bg, newPool(t, 1), upTo(2), func(ctx context.Context, i int) (int, error) {
			if i == 1 {
				return 0, errBoom
			}
			first = ctx
			return 0, nil
		})
		is(t, err, errBoom)
		is(t, first.Err(), context.Canceled)
	})
}

func TestShutdownLetsAStageFinishWithTheResultsThatItHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, later := newPool(t, 2), newPool(t, 2)
		time.AfterFunc(time.Second, func() { _ = later.Close() })
		var errs []error
		for _, err := range workpool.Then(bg, later, workpool.Map(bg, p, count(1000), contextOf), func(_ context.Context, body context.Context) (int, error) {
			time.Sleep(time.Minute)
			return 0, body.Err()
		}) {
			if err != nil {
				errs = append(errs, err)
			}
		}
		equalSlices(t, "errors", errs, []error{workpool.ErrClosed})
	})
}

func TestLongLivedContextKeepsNothingOfItsStreams(t *testing.T) {
	for name, use := range contextUses {
		t.Run(name, func(t *testing.T) {
			p, ctx := newPool(t, 2), connections(t, 1)[0]
			keepsNothing(t, func(int) {
				must(workpool.MapSlice(ctx, p, upTo(1), func(ctx context.Context, _ int) (int, error) {
					return 0, workpool.Do(ctx, p, use)
				}))
			})
		})
	}
}
