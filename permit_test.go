package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// A permitter is a pool of any type of task.
type permitter interface {
	Acquire(context.Context) (func(error), error)
	TryAcquire() (func(error), error)
	Stats() workpool.Stats
	Wait(context.Context) error
}

// eachPermitter runs f on every kind of pool, each with a limit of 2.
func eachPermitter(t *testing.T, f func(*testing.T, permitter)) {
	for name, open := range map[string]func(*testing.T) permitter{
		"New":        func(t *testing.T) permitter { return newPool(t, 2) },
		"NewFunc":    func(t *testing.T) permitter { return sleeper(t, 2) },
		"NewWorkers": func(t *testing.T) permitter { return managed(t, must(workpool.NewWorkers(2, worker[int]{}.factory))) },
		"tuned": func(t *testing.T) permitter {
			return newPool(t, 2, append(everything(), workpool.WithMinWorkers(2))...)
		},
		"child":      func(t *testing.T) permitter { return must(newPool(t, 8).Child(2)) },
		"wide child": func(t *testing.T) permitter { return must(newPool(t, 2).Child(8)) },
		"key":        func(t *testing.T) permitter { return newKeys(newPool(t, 8), workpool.WithKeyLimit(2)).For("a") },
	} {
		bubble(t, name, func(t *testing.T) { f(t, open(t)) })
	}
}

// hold takes a permit that is free, until it is returned or the test ends.
func hold(t *testing.T, p permitter) (done func(error)) {
	t.Helper()
	done, err := p.TryAcquire()
	ok(t, err)
	t.Cleanup(func() { done(nil) })
	return done
}

// withPermit is Do on the caller's own goroutine.
func withPermit(ctx context.Context, p permitter, task func(context.Context) error) error {
	done, err := p.Acquire(ctx)
	if err == nil {
		err = task(ctx)
	}
	done(err)
	return err
}

func startPermit(ctx context.Context, p permitter, f func()) pending {
	return start(func() error { return withPermit(ctx, p, job(f)) })
}

func TestPermitsStayUnderTheLimitAndNeedNoWorker(t *testing.T) {
	eachPermitter(t, func(t *testing.T, p permitter) {
		first := hold(t, p)
		hold(t, p)
		is(t, second(p.TryAcquire()), workpool.ErrFull)
		third := startPermit(bg, p, noop)
		third.blocked(t)
		s := p.Stats()
		equal(t, "running", s.Running, 2)
		equal(t, "queued", s.Queued, 1)
		equal(t, "rejected", s.Rejected, 1)
		first(nil)
		third.returned(t, nil)
		equal(t, "workers", p.Stats().Workers, 0)
	})
}

func TestRushForPermitsKeepsTheLimit(t *testing.T) {
	eachPermitter(t, func(t *testing.T, p permitter) {
		var active gauge
		together(16, func(int) {
			for range 50 {
				is(t, withPermit(bg, p, job(active.visit)), nil)
			}
		})
		active.atMost(t, 2)
		equal(t, "permits", active.total.Load(), 800)
		ok(t, p.Wait(bg))
	})
}

func TestSecondDoneFreesNobodyElsesPermit(t *testing.T) {
	eachPermitter(t, func(t *testing.T, p permitter) {
		hold(t, p)
		stale := hold(t, p)
		together(4, func(int) { stale(nil) })
		hold(t, p)
		stale(errBoom)
		is(t, second(p.TryAcquire()), workpool.ErrFull)
		s := p.Stats()
		equal(t, "running", s.Running, 2)
		equal(t, "completed", s.Completed, 1)
		equal(t, "failed", s.Failed, 0)
	})
}

func TestDoneOfARefusedPermitDoesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		refused := func(want error) func(func(error), error) {
			return func(done func(error), err error) {
				is(t, err, want)
				done(err)
				done(nil)
			}
		}
		ended, cancel := context.WithCancel(bg)
		cancel()
		refused(context.Canceled)(p.Acquire(ended))
		hold(t, p)
		refused(workpool.ErrFull)(p.TryAcquire())
		p.Stop()
		refused(workpool.ErrClosed)(p.Acquire(bg))
		refused(workpool.ErrClosed)(p.TryAcquire())
		equal(t, "stats", p.Stats(), workpool.Stats{Limit: 1, Running: 1, PeakRunning: 1, Submitted: 1, Rejected: 1, PeakQueued: p.Stats().PeakQueued})
	})
}

func TestPermitsAndTasksTakeTurnsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(3)) // so the last few wait for room
		done := hold(t, p)
		var ran journal[int]
		var line []pending
		for i := range 8 {
			if i%2 == 0 {
				line = append(line, start(func() error { return p.Submit(bg, ran.adding(i)) }))
			} else {
				line = append(line, startPermit(bg, p, ran.adding(i)))
			}
		}
		equalSlices(t, "run beside a permit", ran.all(), nil)
		done(nil)
		allReturned(t, line, nil)
		equalSlices(t, "order", ran.all(), upTo(8))
		equal(t, "completed", balanced(t, p).Completed, 9)
	})
}

func TestPermitTakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(1))
		done := hold(t, p)
		g := newGate(t)
		waiting := startPermit(bg, p, g.pass)
		is(t, p.TrySubmit(noop), workpool.ErrFull)
		done(nil)
		ok(t, p.TrySubmit(noop))
		g.open()
		waiting.returned(t, nil)
	})
}

func TestTryAcquireOvertakesNobody(t *testing.T) {
	repeat(t, 50, func(t *testing.T) {
		p := newPool(t, 1)
		done := hold(t, p)
		g := newGate(t)
		ok(t, p.Submit(bg, g.pass))
		done(nil)
		late, err := p.TryAcquire()
		late(nil)
		is(t, err, workpool.ErrFull)
	})
}

func TestPermitOrdersMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		total := 0 // the race detector checks this
		add := func() { total++ }
		together(8, func(int) {
			for range 50 {
				is(t, errors.Join(withPermit(bg, p, job(add)), p.Submit(bg, add)), nil)
			}
		})
		ok(t, p.Wait(bg))
		equal(t, "total", total, 800)
	})
}

func TestContextBoundsOnlyTheWaitForAPermit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(1))
		ctx, cancel := context.WithCancel(bg)
		done := must(p.Acquire(ctx))
		never := func() { t.Error("a cancelled caller got a permit") }
		line := []pending{startPermit(ctx, p, never), startPermit(ctx, p, never)} // queued, and waiting for room
		patient := startPermit(bg, p, noop)
		cancel()
		allReturned(t, line, context.Canceled)
		patient.blocked(t)
		done(nil)
		patient.returned(t, nil)
		equal(t, "completed", balanced(t, p).Completed, 2)
	})
}

func TestCancelThatRacesWithAGrantLosesNoPermit(t *testing.T) {
	repeat(t, 200, func(t *testing.T) {
		p := newPool(t, 1)
		done := hold(t, p)
		ctx, cancel := context.WithCancel(bg)
		racer, next := startPermit(ctx, p, noop), startPermit(bg, p, noop)
		go cancel()
		done(nil)
		if err := <-racer; err != nil {
			is(t, err, context.Canceled)
		}
		next.returned(t, nil)
		balanced(t, p)
	})
}

func TestWaitsOnThePoolCoverAPermit(t *testing.T) {
	for name, wait := range map[string]func(*workpool.Pool) error{
		"Wait":           func(p *workpool.Pool) error { return p.Wait(bg) },
		"Pause":          func(p *workpool.Pool) error { return second(p.Pause(bg)) },
		"Close":          (*workpool.Pool).Close,
		"Stop and Close": func(p *workpool.Pool) error { p.Stop(); return p.Close() },
	} {
		for _, holder := range []string{"pool", "child", "key"} {
			bubble(t, name+"/"+holder, func(t *testing.T) {
				p := newPool(t, 2)
				done := hold(t, map[string]*workpool.Pool{"pool": p, "child": must(p.Child(1)), "key": newKeys(p).For("a")}[holder])
				waiting := start(func() error { return wait(p) })
				waiting.blocked(t)
				done(errBoom)
				waiting.returned(t, nil)
				equal(t, "failed", balanced(t, p).Failed, 1)
			})
		}
	}
}

func TestPauseHoldsPermits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		resume := must(p.Pause(bg))
		is(t, second(p.TryAcquire()), workpool.ErrFull)
		waiting := startPermit(bg, p, noop)
		waiting.blocked(t)
		resume()
		waiting.returned(t, nil)
	})
}

func TestShutdownGrantsQueuedPermitsAndStopDropsThem(t *testing.T) {
	for event, want := range map[string]error{"Shutdown": nil, "Stop": workpool.ErrClosed} {
		bubble(t, event, func(t *testing.T) {
			p := newPool(t, 1, workpool.WithQueue(1))
			done := hold(t, p)
			queued, outside := startPermit(bg, p, noop), startPermit(bg, p, noop)
			if event == "Stop" {
				equal(t, "handed back", len(p.Stop()), 0)
				queued.returned(t, want)
			}
			closing := start(p.Close)
			outside.returned(t, workpool.ErrClosed)
			done(nil)
			if event == "Shutdown" {
				queued.returned(t, want)
			}
			closing.returned(t, nil)
			equal(t, "submitted", balanced(t, p).Submitted, 2)
		})
	}
}

func TestResizeAppliesToPermits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		first := hold(t, p)
		waiting := startPermit(bg, p, noop)
		ok(t, p.Resize(2))
		waiting.returned(t, nil)
		other := hold(t, p)
		ok(t, p.Resize(1))
		first(nil)
		is(t, second(p.TryAcquire()), workpool.ErrFull)
		other(nil)
		hold(t, p)
	})
}

func TestPermitWaitsForTheLimiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := make(tokens, 1)
		p := newPool(t, 2, workpool.WithRateLimit(limiter))
		is(t, second(p.TryAcquire()), workpool.ErrFull)
		waiting := startPermit(bg, p, noop)
		waiting.blocked(t)
		limiter.grant(1)
		waiting.returned(t, nil)
	})
}

func TestUrgentPermitGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		done := hold(t, p)
		var ran journal[string]
		line := []pending{
			startPermit(bg, p, ran.adding("ordinary")),
			startPermit(bg, must(p.Child(1, workpool.WithPriority(1))), ran.adding("urgent")),
		}
		done(nil)
		allReturned(t, line, nil)
		equalSlices(t, "order", ran.all(), []string{"urgent", "ordinary"})
	})
}

func TestPermitsAreTimed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithTiming())
		together(2, func(int) { is(t, withPermit(bg, p, job(func() { time.Sleep(time.Second) })), nil) })
		timing := p.Stats().Timing
		equal(t, "runs", timing.Run.Count, 2)
		near(t, "mean run", timing.Run.Mean, time.Second)
		near(t, "longest wait", timing.Wait.Max, time.Second)
	})
}

func TestAcquireThroughATasksContextIsNested(t *testing.T) {
	for event, happen := range map[string]func(*workpool.Pool) error{
		"Submit": func(p *workpool.Pool) error { return p.Submit(bg, noop) },
		"Pause":  func(p *workpool.Pool) error { return second(p.Pause(bg)) },
		"Close":  (*workpool.Pool).Close,
	} {
		bubble(t, event, func(t *testing.T) {
			p := newPool(t, 1, workpool.WithQueue(0))
			before, during := newGate(t), newGate(t)
			doing := start(func() error {
				return workpool.Do(bg, p, func(ctx context.Context) error {
					before.pass()
					return errors.Join(withPermit(ctx, p, job(during.pass)), withPermit(ctx, p, succeed), workpool.Do(ctx, p, succeed))
				})
			})
			happening := start(func() error { return happen(p) })
			before.open()
			happening.blocked(t)
			equal(t, "running", p.Stats().Running, 1)
			during.open()
			doing.returned(t, nil)
			happening.returned(t, nil)
			balanced(t, p)
		})
	}
}

func TestEveryTaskOfAFullPoolMayAcquire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, workpool.WithQueue(0))
		child := must(p.Child(2))
		var held gauge
		ok(t, workpool.ForEach(bg, p, count(40), func(ctx context.Context, _ int) error {
			return withPermit(ctx, child, func(ctx context.Context) error {
				held.enter()
				defer held.leave()
				return takeAMoment(ctx)
			})
		}))
		held.atMost(t, 2)
		equal(t, "permits", held.total.Load(), 40)
		balanced(t, p)
	})
}

func TestNestedPermitMayOutliveItsTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		done := must(workpool.Go(bg, p, p.Acquire).Wait(bg))
		is(t, second(p.TryAcquire()), workpool.ErrFull)
		done(nil)
		equal(t, "completed", balanced(t, p).Completed, 2)
		hold(t, p)
		is(t, second(p.TryAcquire()), workpool.ErrFull)
	})
}

func TestLongLivedContextsKeepNothingOfTheirPermits(t *testing.T) {
	p, contexts := newPool(t, 4), connections(t, 100)
	keepsNothing(t, func(i int) {
		ok(t, errors.Join(withPermit(contexts[i%100], p, succeed), withPermit(contexts[i%100], must(p.Child(1)), succeed)))
	})
}

func TestPermitsShareATasksPlaceOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		var held gauge
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			together(4, func(int) { is(t, withPermit(ctx, p, occupying(&held, time.Minute)), nil) })
			return nil
		}))
		equal(t, "most held at once", held.peak.Load(), 1)
		equal(t, "completed", balanced(t, p).Completed, 5)
	})
}

func TestTaskGoesOnAndNestsWhileAPermitSharesItsPlace(t *testing.T) {
	for name, run := range runners {
		t.Run(name, func(t *testing.T) {
			eachLimit(t, 1, 1, func(t *testing.T, limited, around *workpool.Pool) {
				var done func(error)
				ok(t, workpool.Do(bg, limited, func(ctx context.Context) error {
					done = must(limited.Acquire(ctx))
					return run(ctx, limited, takeAMoment)
				}))
				outside := startTask(calling(limited, 0))
				time.Sleep(time.Minute)
				outside.blocked(t)
				done(nil)
				outside.returned(t, nil)
				balanced(t, around)
			})
		})
	}
}

func TestSecondPermitOfATaskTakesAFreePlace(t *testing.T) {
	eachLimit(t, 2, 2, func(t *testing.T, limited, _ *workpool.Pool) {
		g := block(t, limited, 1)
		acquiring := startTask(calling(limited, 0, func(ctx context.Context) error {
			return withPermit(ctx, limited, func(context.Context) error { return withPermit(ctx, limited, succeed) })
		}))
		time.Sleep(time.Minute)
		acquiring.blocked(t)
		g.open()
		acquiring.returned(t, nil)
	})
}

// The permit borrows the task's place because it comes before the task's call under their key.
func TestPermitFromOutsideSharesNoPlace(t *testing.T) {
	for _, keyLimit := range []int{1, 2} {
		bubble(t, fmt.Sprint(keyLimit), func(t *testing.T) {
			p := newPool(t, 1)
			key := newKeys(p, workpool.WithKeyLimit(keyLimit)).For("a")
			var executing gauge
			work := occupying(&executing, time.Minute)
			allFinish(t,
				calling(p, time.Second, givingUpOn(key, work), work),
				func(ctx context.Context) error { return withPermit(ctx, key, work) })
			ok(t, p.Wait(bg))
			executing.atMost(t, 1)
		})
	}
}

func TestTaskNeverWaitsForTheRoomOfItsOwnPermit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(0))
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			return withPermit(ctx, p, func(ctx context.Context) error { return workpool.Do(ctx, p, succeed) })
		}))
	})
}

// The permit is granted while its task's place is lent to an elder of the key, which then needs that task to go on.
func TestPermitThatCannotBeUsedYetIsNotTakenForExecuting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, unheard())
		own, shared := newKeys(p).For("a"), newKeys(p, workpool.WithKeyLimit(2)).For("b")
		var elder pending
		ok(t, workpool.Do(bg, own, func(ctx context.Context) error {
			elder = start(func() error {
				return workpool.Do(bg, shared, func(ctx context.Context) error { return workpool.Do(ctx, own, succeed) })
			})
			return withPermit(ctx, shared, succeed)
		}))
		elder.returned(t, nil)
	})
}

func TestPermitIsNotGrantedAfterItsContextEnded(t *testing.T) {
	repeat(t, 50, func(t *testing.T) {
		p := newPool(t, 1)
		release := must(p.Acquire(bg))
		ctx, cancel := context.WithCancel(bg)
		waiting := start(func() error {
			done, err := p.Acquire(ctx)
			done(nil)
			return err
		})
		cancel()
		release(nil)
		waiting.returned(t, context.Canceled)
	})
}
