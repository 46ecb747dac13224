package workpool_test

import (
	"context"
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
