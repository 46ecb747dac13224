package workpool_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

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
