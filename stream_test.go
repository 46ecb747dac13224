package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/workpool/workpool"
)

type collected[R any] struct {
	values []R
	errs   []error
}

func collect[R any](results iter.Seq2[R, error]) (c collected[R]) {
	for r, err := range results {
		if err != nil {
			c.errs = append(c.errs, err)
		} else {
			c.values = append(c.values, r)
		}
	}
	return c
}

// backwards finishes later inputs first, and fails every fifth.
func backwards(_ context.Context, i int) (int, error) {
	if time.Sleep(time.Duration(1000-i) * time.Millisecond); i%5 == 0 {
		return 0, fmt.Errorf("item %d", i)
	}
	return i, nil
}

func TestResultIBelongsToInputI(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 8, workpool.WithQueue(0))
		next := 0
		for r, err := range workpool.Then(bg, p, workpool.Map(bg, p, count(300), backwards), identity) {
			if next%5 == 0 {
				equal(t, "error", fmt.Sprint(err), fmt.Sprint("item ", next))
			} else {
				equal(t, "result", must(r, err), next)
			}
			next++
		}
		equal(t, "results", next, 300)
	})
}

func TestMapUnorderedYieldsAsTheyFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := collect(workpool.MapUnordered(bg, newPool(t, 8), count(8), backwards))
		equalSlices(t, "results", got.values, []int{7, 6, 4, 3, 2, 1})
		equal(t, "errors", len(got.errs), 2)
	})
}

func TestStagesChainOnTheSmallestPool(t *testing.T) {
	repeat(t, 3, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(0))
		got := collect(workpool.Then(bg, p, workpool.Then(bg, p, workpool.Map(bg, p, count(200), identity), identity), identity))
		equalSlices(t, "results", got.values, upTo(200))
	})
}

func TestEndlessInputIsReadOnlyAWindowAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var read atomic.Int64
		endless := func(yield func(int) bool) {
			for i := 0; ; i++ {
				if read.Add(1); !yield(i) {
					return
				}
			}
		}
		results := workpool.Map(bg, newPool(t, 4, workpool.WithQueue(workpool.Unbounded)), endless,
			func(_ context.Context, i int) (int, error) {
				if i == 0 {
					time.Sleep(time.Hour)
					equal(t, "read behind a slow item", read.Load(), 2*4+16)
				}
				return i, nil
			})
		synctest.Wait()
		equal(t, "read before the loop", read.Load(), 0)
		for i, err := range results {
			ok(t, err)
			if ahead := read.Load() - int64(i); ahead > 2*(2*4+512) {
				t.Fatalf("read %d ahead of the loop", ahead)
			} else if i == 3000 {
				break
			}
		}
	})
}

// stalling yields 0 to n-1, and then blocks until the test ends.
func stalling(t *testing.T, n int) iter.Seq[int] {
	g := newGate(t)
	return func(yield func(int) bool) {
		count(n)(yield)
		g.pass()
	}
}

func TestLeavingTheLoopCancelsAndWaits(t *testing.T) {
	for name, leave := range map[string]func(){"break": noop, "panic": explode} {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, 4)
			var inside gauge
			defer func() {
				_ = recover()
				equal(t, "still running", inside.now.Load(), 0)
				equal(t, "dropped", balanced(t, p).Dropped, 5)
			}()
			for _, err := range workpool.Map(bg, p, stalling(t, 10), func(ctx context.Context, i int) (int, error) {
				inside.enter()
				defer inside.leave()
				if i > 0 {
					<-ctx.Done()
				}
				time.Sleep(time.Second)
				return i, nil
			}) {
				ok(t, err)
				synctest.Wait()
				leave()
				break
			}
		})
	}
}

func TestStreamCutShortYieldsOneLastError(t *testing.T) {
	for name, c := range map[string]struct {
		cut  func(*workpool.Pool, context.CancelFunc)
		want error
	}{
		"cancel": {func(_ *workpool.Pool, cancel context.CancelFunc) { cancel() }, context.Canceled},
		"Stop":   {func(p *workpool.Pool, _ context.CancelFunc) { p.Stop() }, workpool.ErrClosed},
		"Close":  {func(p *workpool.Pool, _ context.CancelFunc) { _ = p.Close() }, workpool.ErrClosed},
	} {
		for input, in := range map[string]func(*testing.T) iter.Seq[int]{
			"blocked": func(t *testing.T) iter.Seq[int] { return stalling(t, 5) },
			"endless": func(*testing.T) iter.Seq[int] { return count(math.MaxInt) },
		} {
			t.Run(name+"/"+input, func(t *testing.T) {
				repeat(t, 5, func(t *testing.T) {
					p := newPool(t, 2, workpool.WithQueue(2))
					ctx, cancel := context.WithCancel(bg)
					defer cancel()
					var last error
					for i, err := range workpool.Then(ctx, p, workpool.Map(ctx, p, in(t), identity), identity) {
						ok(t, last)
						if last = err; i == 4 {
							c.cut(p, cancel)
						}
					}
					is(t, last, c.want)
				})
			})
		}
	}
}

func TestFaultInTheInputEndsTheStream(t *testing.T) {
	eachFault(t, func(t *testing.T, fault func(), name string) {
		in := func(yield func(int) bool) { count(3)(yield); fault() }
		got := collect(workpool.Map(bg, newPool(t, 2), in, identity))
		equalSlices(t, "results", got.values, upTo(3))
		isPanic(t, errors.Join(got.errs...), name)
	})
}

func TestPanicThatTheLoopNeverSeesIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var errs journal[error]
		p := newPool(t, 2, workpool.WithErrorHandler(errs.add))
		for _, err := range workpool.Map(bg, p, count(2), func(_ context.Context, i int) (int, error) {
			if i == 1 {
				explode()
			}
			time.Sleep(time.Second)
			return i, nil
		}) {
			ok(t, err)
			break
		}
		isPanic(t, errs.only(t), "explode")
	})
}

func TestForEach(t *testing.T) {
	bubble(t, "runs everything", func(t *testing.T) {
		var g gauge
		ok(t, workpool.ForEach(bg, newPool(t, 3), count(1000), func(context.Context, int) error { g.visit(); return nil }))
		equal(t, "tasks run", g.total.Load(), 1000)
		g.atMost(t, 3)
	})
	bubble(t, "stops at the first error, with the input blocked", func(t *testing.T) {
		err := workpool.ForEach(bg, newPool(t, 4), stalling(t, 9), func(ctx context.Context, i int) error {
			if i == 3 {
				return errBoom
			}
			return untilCancelled(ctx)
		})
		equal(t, "error", err, errBoom)
	})
}

func TestLeavingAChainCancelsAndAwaitsEveryStage(t *testing.T) {
	repeat(t, 10, func(t *testing.T) {
		p, other := newPool(t, 4), newPool(t, 1)
		first := workpool.Map(bg, p, stalling(t, 3), func(ctx context.Context, i int) (string, error) {
			if i > 0 {
				<-ctx.Done()
				time.Sleep(time.Second)
			}
			return "", nil
		})
		for _, err := range workpool.Then(bg, p, workpool.Then(bg, other, first, identity), identity) {
			ok(t, err)
			break
		}
		equal(t, "queued", balanced(t, p).Queued, 0)
	})
}

func TestWrappedStagePassesOnOnlyResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		wrapped := func(yield func(int, error) bool) {
			for v, err := range workpool.Map(bg, p, count(5), identity) {
				if is(t, err, nil); !yield(v, err) {
					return
				}
			}
		}
		equalSlices(t, "results", collect(workpool.Then(bg, p, wrapped, identity)).values, upTo(5))
	})
}

// slowStage makes a stage in generic code. After the first, its calls run until they
// are cancelled, and a second longer.
func slowStage[T any](p *workpool.Pool, running *gauge) iter.Seq2[[]T, error] {
	return workpool.Map(bg, p, count(3), func(ctx context.Context, i int) ([]T, error) {
		running.enter()
		defer running.leave()
		if i > 0 {
			<-ctx.Done()
		}
		time.Sleep(time.Second)
		return nil, nil
	})
}

func passOn[T any](p *workpool.Pool, in iter.Seq2[T, error]) iter.Seq2[T, error] {
	return workpool.Then(bg, p, in, identity[T])
}

func leaveAtOnce[T any](results iter.Seq2[T, error]) error {
	for _, err := range results {
		return err
	}
	return nil
}

func leaveGenericChain[T any](p *workpool.Pool, running *gauge) error {
	return leaveAtOnce(passOn(p, passOn(p, slowStage[T](p, running))))
}

func TestLeavingThenEndsAStageMadeInGenericCode(t *testing.T) {
	for name, leave := range map[string]func(*workpool.Pool, *gauge) error{
		"first stage only": func(p *workpool.Pool, running *gauge) error {
			return leaveAtOnce(workpool.Then(bg, p, slowStage[int](p, running), identity))
		},
		"last stage only": func(p *workpool.Pool, running *gauge) error {
			return leaveAtOnce(passOn(p, workpool.Then(bg, p, slowStage[int](p, running), identity)))
		},
		"int":       leaveGenericChain[int],
		"pointer":   leaveGenericChain[*int],
		"interface": leaveGenericChain[error],
		"struct":    leaveGenericChain[struct{ a, b string }],
	} {
		bubble(t, name, func(t *testing.T) {
			var running gauge
			ok(t, leave(newPool(t, 8), &running))
			equal(t, "calls of the first stage that began", running.total.Load(), 3)
			equal(t, "calls that still run", running.now.Load(), 0)
		})
	}
}

// script yields its numbers and errors, and sleeps for its durations.
func script(steps ...any) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for _, step := range steps {
			more := true
			switch step := step.(type) {
			case int:
				more = yield(step, nil)
			case error:
				more = yield(0, step)
			case time.Duration:
				time.Sleep(step)
			}
			if !more {
				return
			}
		}
	}
}

func timeline(batches iter.Seq2[[]int, error]) (lines []string) {
	began := time.Now()
	for batch, err := range batches {
		lines = append(lines, fmt.Sprint(time.Since(began), batch, err))
	}
	return lines
}

func TestBatchIsYieldedWhenFullOrLateOrBeforeAnError(t *testing.T) {
	repeat(t, 10, func(t *testing.T) {
		in := script(1, 2, 3, time.Minute, 4, time.Second, 5, time.Minute, 6, errBoom, 7)
		equalSlices(t, "batches", timeline(workpool.Batch(bg, in, 3, 2*time.Second)),
			[]string{"0s [1 2 3] <nil>", "1m2s [4 5] <nil>", "2m1s [6] <nil>", "2m1s [] boom", "2m1s [7] <nil>"})
	})
}

func TestBatchYieldsWhatItHoldsWhenItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		equalSlices(t, "batches", timeline(workpool.Batch(ctx, script(1, 2, time.Minute, 3), 3, time.Hour)),
			[]string{"1s [1 2] <nil>", "1s [] context deadline exceeded"})
		time.Sleep(time.Minute) // for the input to see that it is not wanted
	})
}

func TestBatchReadsOneBatchAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var read atomic.Int64
		endless := func(yield func(int, error) bool) {
			for yield(int(read.Add(1)), nil) {
				continue
			}
		}
		for _, err := range workpool.Batch(bg, endless, 10, time.Second) {
			ok(t, err)
			time.Sleep(time.Hour)
			break
		}
		equal(t, "read", read.Load(), 20)
	})
}

func TestLeavingCancelsEarlierStagesThroughABatch(t *testing.T) {
	repeat(t, 10, func(t *testing.T) {
		p := newPool(t, 8)
		var inside gauge
		first := func() iter.Seq2[[]int, error] {
			return workpool.Batch(bg, workpool.Map(bg, p, count(math.MaxInt), func(ctx context.Context, i int) (int, error) {
				inside.enter()
				defer inside.leave()
				if i > 1 && i < 6 {
					<-ctx.Done()
					time.Sleep(time.Second)
				}
				return i, nil
			}), 2, time.Hour)
		}
		for _, last := range []iter.Seq2[[]int, error]{first(), workpool.ThenUnordered(bg, p, first(), identity)} {
			for batch, err := range last {
				equalSlices(t, "batch", must(batch, err), upTo(2))
				synctest.Wait()
				break
			}
			equal(t, "still running", inside.now.Load(), 0)
		}
	})
}

func TestPipelineWithABatchRunsInsideATask(t *testing.T) {
	repeat(t, 10, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(0))
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			batches := workpool.Batch(ctx, workpool.Map(ctx, p, count(9), identity), 3, time.Hour)
			equal(t, "batches", len(collect(batches).values), 3)
			equal(t, "batches of a later stage", len(collect(workpool.Then(ctx, p, batches, identity)).values), 3)
			return nil
		}))
	})
}

func TestFaultInTheInputEndsABatch(t *testing.T) {
	eachFault(t, func(t *testing.T, fault func(), name string) {
		got := collect(workpool.Batch(bg, func(yield func(int, error) bool) { yield(1, nil); fault() }, 3, time.Hour))
		equal(t, "batches", fmt.Sprint(got.values), "[[1]]")
		isPanic(t, errors.Join(got.errs...), name)
	})
}

func TestBatchNamesABadArgument(t *testing.T) {
	mentions(t, firstError(workpool.Batch(bg, script(), 0, time.Second)), "batch size is 0")
	mentions(t, firstError(workpool.Batch(bg, script(), 1, -time.Second)), "batch wait is -1s")
	mentions(t, firstError(workpool.Batch[int](bg, nil, 1, time.Second)), "input is nil")
}

func TestThenUnorderedPassesErrorsOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := collect(workpool.ThenUnordered(bg, newPool(t, 4), script(1, errBoom, 2, 3), backwards))
		equalSlices(t, "results", got.values, []int{3, 2, 1})
		equalSlices(t, "errors", got.errs, []error{errBoom})
	})
}

func TestMapSliceRunsEachItemOnce(t *testing.T) {
	for _, n := range []int{0, 1, 2, 257, 20_000} {
		p := newPool(t, 4, workpool.WithQueue(n%2))
		var calls atomic.Int64
		got := must(workpool.MapSlice(bg, p, upTo(n), func(_ context.Context, i int) (int, error) {
			calls.Add(1)
			return i, nil
		}))
		equalSlices(t, "results", got, upTo(n))
		equal(t, "calls", int(calls.Load()), n)
		equal(t, "dropped", balanced(t, p).Dropped, 0)
	}
}

func TestMapSliceSpreadsSlowNeighbours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		must(workpool.MapSlice(bg, newPool(t, 8), upTo(5000), func(_ context.Context, i int) (int, error) {
			if i >= 3000 && i < 3016 {
				time.Sleep(time.Second)
			}
			return i, nil
		}))
		equal(t, "time for 16 slow items on 8 workers", time.Since(began), 2*time.Second)
	})
}

func TestMapSliceStopsAtTheFirstError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		got, err := workpool.MapSlice(bg, newPool(t, 4), upTo(1000), func(ctx context.Context, i int) (int, error) {
			if calls.Add(1) == 4 {
				return 0, errBoom
			}
			return i, untilCancelled(ctx)
		})
		equal(t, "error", err, errBoom)
		equal(t, "results", len(got), 0)
		equal(t, "calls", calls.Load(), 4)
	})
}

func TestMapSliceNeverReportsSuccessForSkippedItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		_, err := workpool.MapSlice(ctx, newPool(t, 1), upTo(1000), func(_ context.Context, i int) (int, error) {
			if i > 500 {
				t.Errorf("item %d started after the cancel", i)
			} else if i == 500 {
				cancel()
			}
			return i, nil
		})
		is(t, err, context.Canceled)
	})
}

func TestMapSlicePausesBetweenItemsAndKeepsItsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		g := newGate(t)
		var ran journal[int]
		mapping := start(func() error {
			return second(workpool.MapSlice(bg, p, upTo(1000), func(_ context.Context, i int) (int, error) {
				if ran.add(i); i == 600 {
					g.pass()
				}
				return i, nil
			}))
		})
		var resume func()
		pausing := start(func() (err error) { resume, err = p.Pause(bg); return err })
		g.open()
		pausing.returned(t, nil)
		equal(t, "items run", len(ran.all()), 601)
		resume()
		mapping.returned(t, nil)
		equalSlices(t, "order", ran.all(), upTo(1000))
	})
}

func TestMapSliceLetsOtherTasksIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		began := time.Now()
		mapping := start(func() error { return second(workpool.MapSlice(bg, p, upTo(100), takeASecond)) })
		ok(t, workpool.Do(bg, p, succeed))
		equal(t, "wait", time.Since(began), 2*time.Second)
		ok(t, <-mapping)
	})
}

func takeASecond(_ context.Context, i int) (int, error) {
	time.Sleep(time.Second)
	return i, nil
}

func TestFinishedMapSliceStopsWaitingForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := smallestPool(t)
		first, other := block(t, p, 1), newGate(t)
		mapping := start(func() error { return second(workpool.MapSlice(bg, p, upTo(3), identity)) })
		start(func() error { return p.Submit(bg, other.pass) })
		first.open()
		mapping.returned(t, nil)
	})
}

func TestShutdownCutsMapSliceShortWithoutCancelling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		mapping := start(func() error {
			return second(workpool.MapSlice(bg, p, upTo(100), func(ctx context.Context, i int) (int, error) {
				time.Sleep(time.Second)
				is(t, ctx.Err(), nil)
				return i, nil
			}))
		})
		ok(t, p.Close())
		mapping.returned(t, workpool.ErrClosed)
	})
}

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
