package workpool_test

import (
	"bytes"
	"context"
	"errors"
	"runtime/debug"
	"runtime/pprof"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// startGoexit is start for a call that should end its goroutine. The result is errBoom if it does.
func startGoexit(f func() error) pending {
	p := make(pending, 1)
	go func() {
		err := errBoom
		defer func() { p <- err }()
		err = f()
	}()
	synctest.Wait()
	return p
}

func callerOfDo(p *workpool.Pool, f task) error { return workpool.Do(bg, p, f) }

// onCaller returns a task that checks that callerOfDo is on its stack, and then calls f.
func onCaller(t *testing.T, f task) task {
	return func(ctx context.Context) error {
		mentions(t, errors.New(string(debug.Stack())), "callerOfDo")
		return f(ctx)
	}
}

func TestDoRunsOnItsCallerAndNeedsNoWorker(t *testing.T) {
	eachLimit(t, 1, 1, func(t *testing.T, limited, around *workpool.Pool) {
		together(4, func(int) { is(t, callerOfDo(limited, onCaller(t, takeAMoment)), nil) }) // some wait for room
		s := balanced(t, around)
		equal(t, "completed", s.Completed, 4)
		equal(t, "workers", s.Workers, 0)
	})
}

func TestDoRetriesOnItsCallerAndHasNoPlaceBetweenAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, thrice())
		var attempts journal[int]
		doing := start(func() error {
			return callerOfDo(p, onCaller(t, func(ctx context.Context) error {
				attempts.add(workpool.Attempt(ctx))
				return failTwice(ctx)
			}))
		})
		equal(t, "queued", p.Stats().Queued, 1)
		other := block(t, p, 1)
		time.Sleep(time.Hour)
		equalSlices(t, "attempts while the place is taken", attempts.all(), []int{1})
		other.open()
		ok(t, <-doing)
		equalSlices(t, "attempts", attempts.all(), []int{1, 2, 3})
	})
}

func TestStopReachesDoInEveryState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, g := newPool(t, 1, workpool.WithQueue(2), thrice()), newGate(t)
		do := func(f task) pending { return start(func() error { return workpool.Do(bg, p, f) }) }
		never := func(ctx context.Context) error { return second(failIfRun(t)(ctx)) }
		retrying := do(fail)
		running := do(func(ctx context.Context) error {
			defer g.pass()
			return untilCancelled(ctx)
		})
		queued, waitingForRoom := do(never), do(never)
		equal(t, "handed back", len(p.Stop()), 0)
		allReturned(t, []pending{retrying, queued, waitingForRoom}, workpool.ErrClosed)
		closing := start(p.Close)
		closing.blocked(t)
		g.open()
		running.returned(t, workpool.ErrClosed)
		closing.returned(t, nil)
	})
}

func TestPanicInDoComesBackWithItsCallersStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, thrice(), workpool.WithErrorHandler(func(err error) { t.Errorf("also reported: %v", err) }))
		err := callerOfDo(p, job(explode))
		isPanic(t, err, "explode")
		isPanic(t, err, "callerOfDo")
		equal(t, "panicked", balanced(t, p).Panicked, 1)
	})
}

func TestGoexitInDoEndsItsCallerAndCostsNoPlace(t *testing.T) {
	for _, kind := range []string{"pool", "child", "key"} {
		bubble(t, kind, func(t *testing.T) {
			var errs journal[error]
			p := newPool(t, 1, thrice(), workpool.WithErrorHandler(errs.add))
			on := map[string]*workpool.Pool{"pool": p, "child": must(p.Child(1)), "key": newKeys(p).For("a")}[kind]
			ok(t, workpool.Do(bg, on, succeed))
			startGoexit(func() error { return workpool.Do(bg, on, job(vanish)) }).returned(t, errBoom)
			isPanic(t, errs.only(t), "vanish")
			equal(t, "panicked", balanced(t, p).Panicked, 1)

			startGoexit(func() error { return workpool.Do(bg, on, calling(on, 0, job(vanish))) }).returned(t, errBoom)
			balanced(t, p)
			hold(t, on)
			is(t, second(on.TryAcquire()), workpool.ErrFull)
		})
	}
}

func TestEachSlowDoIsReportedWithItsOwnStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow journal[workpool.SlowTask]
		p := newPool(t, 2, workpool.WithSlowTask(time.Minute, slow.add))
		allFinish(t,
			func(context.Context) error { return callerOfDo(p, hang) },
			func(ctx context.Context) error {
				time.Sleep(10 * time.Minute)
				return workpool.Do(ctx, p, taking(2*time.Minute))
			})
		got := slow.all()
		if len(got) != 2 {
			t.Fatalf("got %d reports, want 2", len(got))
		}
		mentions(t, errors.New(string(got[0].Stack)), "workpool_test.hang", "callerOfDo")
		mentions(t, errors.New(string(got[1].Stack)), "taking")
		equal(t, "the second has the first's stack", bytes.Contains(got[1].Stack, []byte("callerOfDo")), false)
	})
}

func TestSlowDoInsideAnotherIsReportedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow journal[workpool.SlowTask]
		p := newPool(t, 1, workpool.WithSlowTask(time.Minute, slow.add))
		allFinish(t, calling(p, time.Second, calling(p, 0, hang)))
		equal(t, "reports", len(slow.all()), 2)
		for _, report := range slow.all() {
			mentions(t, errors.New(string(report.Stack)), "workpool_test.hang")
		}
	})
}

func TestDoIsTimed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithTiming())
		allFinish(t, calling(p, time.Second), calling(p, 3*time.Second))
		got := p.Stats().Timing
		equal(t, "count", got.Run.Count, 2)
		equal(t, "seconds run", got.Run.Seconds, 4)
		equal(t, "longest run", got.Run.Max, 3*time.Second)
		equal(t, "longest wait", got.Wait.Max, time.Second)
	})
}

func TestDoLeavesItsCallerWithTheLabelsOfItsContext(t *testing.T) {
	for _, poolName := range []string{"", "p"} {
		for name, end := range map[string]task{"success": succeed, "retries": fail, "panic": job(explode)} {
			bubble(t, "name="+poolName+"/"+name, func(t *testing.T) {
				p := newPool(t, 1, workpool.WithName(poolName), thrice())
				untidy := func(ctx context.Context) error {
					relabel()
					return end(ctx)
				}
				pprof.Do(bg, pprof.Labels("user", "ann"), func(ctx context.Context) {
					_ = workpool.Do(ctx, p, untidy)
					equal(t, "labels", ownLabels(), `{"user":"ann"}`)
					_ = workpool.Do(bg, p, untidy)
					equal(t, "labels after a context with none", ownLabels(), "")
				})
			})
		}
	}
}

func TestTaskHasItsOwnLabelsAfterItCallsDo(t *testing.T) {
	for name, run := range runners {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, 1, workpool.WithName("outer"))
			inner := must(p.Child(1, workpool.WithName("inner")))
			check := func(want string) task {
				return job(func() { equal(t, "labels", ownLabels(), `{"workpool":"`+want+`"}`) })
			}
			ok(t, run(bg, p, func(ctx context.Context) error {
				return errors.Join(workpool.Do(ctx, inner, check("inner")), check("outer")(ctx))
			}))
		})
	}
}
