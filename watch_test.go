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

func TestWatchedFutureEndsIfItsContextPanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithSlowTask(time.Minute, nil), workpool.WithErrorHandler(func(error) {}))
		g, ctx := block(t, p, 1), brittle{bg, new(atomic.Bool)}
		f := workpool.Go(ctx, p, failIfRun(t))
		ctx.armed.Store(true)
		g.open()
		isPanic(t, second(f.Wait(bg)), "explode")
	})
}
