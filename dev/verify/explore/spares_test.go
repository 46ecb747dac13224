//go:build explore

package explore_test

import (
	"context"
	"errors"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster/dev/verify/stepper"
)

// withSpares opens a pool of two, and returns that or a child of it, with its places on offer.
func (w *world) withSpares() *workpool.Pool {
	w.open(2, w.queue)
	p := []*workpool.Pool{w.pool, w.child(2)}[w.choose(2)]
	first, err := p.Acquire(bg)
	w.check(err)
	w.check(workpool.Do(bg, p, w.job))
	first(nil)
	return p
}

func (w *world) caller(n int, p *workpool.Pool, f func(context.Context) error) func() {
	return func() {
		for range n {
			w.check(workpool.Do(bg, p, f))
		}
	}
}

// sparesAndNesting has calls on spare places get records, as they come to lend or are named as a parent, while
// others end without the lock.
func sparesAndNesting(w *world) {
	p := w.withSpares()
	outer := w.bound(2)
	var late *workpool.Future[int]
	named := make(chan struct{})
	w.together(w.caller(2, p, outer.around(w.job)), w.caller(1, p, outer.around(func(ctx context.Context) error {
		return w.start(ctx, p, w.job)
	})), w.caller(1, p, func(ctx context.Context) error {
		go func() {
			defer close(named)
			late = workpool.Go(ctx, p, w.call)
		}()
		w.dawdle(40)
		return nil
	}))
	<-named
	_, err := late.Wait(bg)
	w.check(err)
}

// sparesAndClosing has calls on spare places meet a Stop or a Close. None begins after that, nor outlasts Close.
func sparesAndClosing(w *world) {
	p := w.withSpares()
	closed, drained := false, false
	calls := func() {
		for range 3 {
			late, ran := closed, false
			err := workpool.Do(bg, p, func(context.Context) error {
				ran = true
				w.busy(nil)
				w.expect(!drained, "a call ran after Close")
				return nil
			})
			w.expect(ran && !late && err == nil || !ran && errors.Is(err, workpool.ErrClosed), "late: %v; ran: %v; error: %v", late, ran, err)
		}
	}
	w.together(calls, calls, func() {
		w.dawdle(40)
		if w.choose(2) == 0 {
			w.pool.Stop()
			closed = true
		}
		w.check(w.pool.Close())
		closed, drained = true, true
	})
}

// sparesAndPause has calls on spare places meet a pause, and then a lower limit.
func sparesAndPause(w *world) {
	p := w.withSpares()
	w.together(w.caller(3, p, w.job), w.caller(3, p, w.job), w.submitter(1, w.submit), func() {
		w.dawdle(20)
		resume, err := w.pool.Pause(bg)
		w.check(err)
		w.limit = 0
		w.expect(w.running == 0, "%d run during a pause", w.running)
		w.check(w.pool.Resize(1))
		stepper.Point(nil)
		w.limit = 1
		resume()
	})
}

// queuedCall has a place returned while a call is still queued, just after a turn that served another.
func queuedCall(w *world) {
	w.open(2, 2)
	var held []func(error)
	acquire := func() {
		done, err := w.pool.Acquire(bg)
		w.check(err)
		held = append(held, done)
	}
	acquire()
	acquire()
	w.together(acquire, acquire, func() {
		stepper.Settle()
		held[0](nil)
		held[1](nil)
	})
	held[2](nil)
	held[3](nil)
}

// endedLender has a call end that has lent its place. Its context must then be like any other.
func endedLender(w *world) {
	w.open(2, 2)
	var kept context.Context
	w.check(workpool.Do(bg, w.pool, func(ctx context.Context) error {
		kept = ctx
		w.check(workpool.Do(ctx, w.pool, w.job))
		return workpool.Do(bg, w.pool, w.job) // which leaves an offer open
	}))
	defer w.block()()
	release := w.block()
	w.together(func() { w.check(w.start(kept, w.pool, w.job)) }, func() {
		stepper.Settle()
		release()
	})
}
