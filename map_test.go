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
