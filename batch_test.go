package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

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
