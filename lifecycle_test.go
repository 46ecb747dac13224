package workpool_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func TestShutdownRunsTheQueueAndOutlivesItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		g := block(t, p, 10)
		equal(t, "closed", p.Closed(), false)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		is(t, p.Shutdown(ctx), context.DeadlineExceeded)
		equal(t, "closed", p.Closed(), true)
		is(t, p.Submit(bg, noop), workpool.ErrClosed)
		g.open()
		synctest.Wait()
		s := balanced(t, p)
		equal(t, "completed", s.Completed, 10)
		equal(t, "workers", s.Workers, 0)
	})
}

func TestStopHandsBackInOrderAndCancels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var causes journal[error]
		slow := make(chan struct{})
		w := worker[int]{do: func(ctx context.Context, _ int) error {
			<-ctx.Done()
			causes.add(context.Cause(ctx))
			<-slow
			return nil
		}}
		p := managed(t, must(workpool.NewWorkers(1, w.factory, workpool.WithQueue(workpool.Unbounded))))
		must(p.SubmitAll(bg, upTo(3000)))
		synctest.Wait()
		equalSlices(t, "left", p.Stop(), upTo(3000)[1:])
		equal(t, "left again", len(p.Stop()), 0)
		waiting := start(func() error { return p.Wait(bg) })
		waiting.blocked(t)
		is(t, causes.only(t), workpool.ErrClosed)
		close(slow)
		waiting.returned(t, nil)
	})
}

var closers = map[string]func(*workpool.Of[int]) []int{
	"Stop":  (*workpool.Of[int]).Stop,
	"Close": func(p *workpool.Of[int]) []int { _ = p.Close(); return nil },
}

func TestClosingReleasesWaitingSubmitters(t *testing.T) {
	for name, closer := range closers {
		bubble(t, name, func(t *testing.T) {
			hold := make(chan struct{})
			defer close(hold)
			p := managed(t, must(workpool.NewFunc(1, func(int) { <-hold }, workpool.WithQueue(0))))
			child := must(p.Child(1, workpool.WithQueue(0)))
			ok(t, child.Submit(bg, 0))
			var line []pending
			for _, to := range []*workpool.Of[int]{p, child, p, child} {
				line = append(line, start(func() error { return to.Submit(bg, 1) }))
			}
			go closer(p)
			for _, waiting := range line {
				waiting.returned(t, workpool.ErrClosed)
			}
		})
	}
}

func TestSubmitsThatRaceWithClosingRunOnceOrNotAtAll(t *testing.T) {
	for name, closer := range closers {
		t.Run(name, func(t *testing.T) {
			repeat(t, 40, func(t *testing.T) {
				const submitters, each = 4, 64
				var owed [submitters * each]atomic.Int32
				p := must(workpool.NewFunc(3, func(i int) { owed[i].Add(-1) }, workpool.WithQueue(40)))
				together(submitters, func(s int) {
					for i := s * each; i < (s+1)*each; i += 2 {
						n, err := p.SubmitAll(bg, []int{i, i + 1})
						for j := range n {
							owed[i+j].Add(1)
						}
						if err != nil {
							is(t, err, workpool.ErrClosed)
						} else if i == each/2 {
							for _, left := range closer(p) {
								owed[left].Add(-1)
							}
						}
					}
				})
				ok(t, p.Close())
				for i := range owed {
					equal(t, "accepted less run or returned", owed[i].Load(), 0)
				}
				balanced(t, p)
			})
		})
	}
}

func TestTwentyClosersAllReturn(t *testing.T) {
	repeat(t, 20, func(t *testing.T) {
		p := newPool(t, 2)
		g := block(t, p, 10)
		var left, shutDown atomic.Int64
		all := start(func() error {
			together(20, func(i int) {
				if i%2 == 0 {
					left.Add(int64(len(p.Stop())))
				} else if p.Close() == nil {
					shutDown.Add(1)
				}
			})
			return nil
		})
		equal(t, "handed back", left.Load(), 8)
		equal(t, "shut down early", shutDown.Load(), 0)
		g.open()
		all.returned(t, nil)
		equal(t, "shut down", shutDown.Load(), 10)
	})
}

func TestWaitCoversQueuedAndRunningTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		ok(t, p.Wait(bg))
		first, last := block(t, p, 1), block(t, p, 1)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		is(t, p.Wait(ctx), context.DeadlineExceeded)

		waiting := start(func() error { return p.Wait(bg) })
		first.open()
		waiting.blocked(t)
		last.open()
		waiting.returned(t, nil)
		ok(t, p.Submit(bg, noop))
	})
}

func TestPauseReturnsAfterRunningTasksNotTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		g := block(t, p, 500)
		var resume func()
		pausing := start(func() (err error) { resume, err = p.Pause(bg); return err })
		pausing.blocked(t)
		g.open()
		pausing.returned(t, nil)
		ok(t, p.Submit(bg, noop))
		time.Sleep(time.Minute)
		equal(t, "queued", balanced(t, p).Queued, 499)
		resume()
		ok(t, p.Wait(bg))
	})
}

func TestPausesOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		first, last := must(p.Pause(bg)), must(p.Pause(bg))
		ok(t, p.Submit(bg, noop))
		waiting := start(func() error { return p.Wait(bg) })
		first()
		first()
		waiting.blocked(t)
		last()
		waiting.returned(t, nil)
	})
}

func TestFailedPauseIsUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		g := block(t, p, 1)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		resume, err := p.Pause(ctx)
		is(t, err, context.DeadlineExceeded)
		ok(t, workpool.Do(bg, p, succeed))

		g.open()
		must(p.Pause(bg))
		resume() // belongs to the failed pause, so must not end this one
		block(t, p, 1)
		equal(t, "running", p.Stats().Running, 0)
	})
}

func TestClosingEndsPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		g := block(t, p, 3)
		pausing := start(func() error { return second(p.Pause(bg)) })
		closing := start(p.Close)
		pausing.returned(t, workpool.ErrClosed)
		g.open()
		closing.returned(t, nil)
		equal(t, "completed", p.Stats().Completed, 3)
		resume, err := p.Pause(bg)
		is(t, err, workpool.ErrClosed)
		resume()
	})
}

func TestNothingRunsDuringAPauseUnderLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, workpool.WithQueue(16))
		shared := 0 // read by tasks and written during pauses: the race detector judges
		together(3, func(i int) {
			for range 300 {
				if i > 0 {
					is(t, p.Submit(bg, func() { runtime.KeepAlive(shared) }), nil)
					continue
				}
				resume := must(p.Pause(bg))
				shared++
				equal(t, "running", p.Stats().Running, 0)
				resume()
			}
		})
	})
}

// A brittle context panics when it is next asked for a value, once it is armed.
type brittle struct {
	context.Context
	armed *atomic.Bool
}

func (b brittle) Value(key any) any {
	if b.armed.Swap(false) {
		explode()
	}
	return b.Context.Value(key)
}

// While each task submits the next the pool is never empty, so Wait covers the whole chain.
func TestWaitCoversTasksThatSubmitTheNext(t *testing.T) {
	const length = 100
	run := func(t *testing.T, p *workpool.Pool, submit func(i int, task func()) error) {
		var ran atomic.Int64
		var link func()
		link = func() {
			time.Sleep(time.Millisecond)
			if i := ran.Add(1); i < length {
				_ = submit(int(i), link) // the count shows a refusal
			}
		}
		ok(t, submit(0, link))
		ok(t, p.Wait(bg))
		equal(t, "tasks run when Wait returned", ran.Load(), length)
	}
	bubble(t, "keys", func(t *testing.T) {
		p := newPool(t, 1)
		run(t, p, must(workpool.NewKeyed[int](p)).TrySubmit)
	})
	bubble(t, "child", func(t *testing.T) {
		child := must(newPool(t, 1).Child(1))
		run(t, child, func(_ int, task func()) error { return child.TrySubmit(task) })
	})
}
