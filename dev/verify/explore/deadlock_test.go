//go:build explore

package explore_test

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster/dev/verify/stepper"
)

// twoPools returns two children or two keys, of one place each.
func (w *world) twoPools() [2]*workpool.Pool {
	if w.choose(2) == 0 {
		return [...]*workpool.Pool{w.child(1), w.child(1)}
	}
	keyed := w.keyed()
	return [...]*workpool.Pool{keyed.For(0), keyed.For(1)}
}

// crossCalls has the tasks of two pools call each other's, and calls meanwhile. It returns how many calls
// failed with ErrDeadlock. The second call ends with second.
func (w *world) crossCalls(second context.Context, meanwhile func()) (failed int) {
	pools := w.twoPools()
	inside := [...]*bound{w.bound(1), w.bound(1)}
	var both sync.WaitGroup
	both.Add(2)
	call := func(ctx context.Context, from int) {
		err := w.start(ctx, pools[from], inside[from].around(func(ctx context.Context) error {
			both.Done()
			both.Wait()
			began := time.Now()
			err := w.start(ctx, pools[1-from], inside[1-from].around(w.job))
			if errors.Is(err, workpool.ErrDeadlock) {
				failed++
				w.expect(time.Since(began) >= time.Second, "a deadlock was ended after %v", time.Since(began))
				return nil
			}
			return err
		}))
		w.checkOrCancelled(err)
	}
	w.together(func() { call(bg, 0) }, func() { call(second, 1) }, func() {
		both.Wait()
		meanwhile()
	})
	w.awaitReports(failed)
	return failed
}

// pass lets the pool come to rest, and then that many seconds go by.
func pass(seconds int) {
	for range 2 * seconds {
		stepper.Settle()
		stepper.Elapse(time.Second / 2)
	}
}

// deadlock has two calls cross, perhaps while the search's timer is running for an earlier wait.
func deadlock(w *world) {
	w.open(2, 4)
	if w.choose(2) == 0 {
		w.check(workpool.Do(bg, w.pool, func(ctx context.Context) error { return workpool.Do(ctx, w.pool, w.job) }))
		stepper.Elapse(time.Second * 3 / 4)
	}
	failed := w.crossCalls(bg, func() { pass(2) })
	w.expect(failed == 1, "%d calls failed to end one deadlock", failed)
}

// cancelledDeadlock has a cancellation end a deadlock at about the time that the search does.
func cancelledDeadlock(w *world) {
	w.open(2, 4)
	ctx, cancel := context.WithCancel(bg)
	failed := w.crossCalls(ctx, func() {
		pass(1)
		w.soon(cancel)
	})
	w.expect(failed <= 1, "%d calls failed to end one deadlock", failed)
}

// longWait has a task wait for seconds on one that is executing, which is no deadlock until that calls it back.
func longWait(w *world) {
	w.open(2, 4)
	pools := w.twoPools()
	begun, executed := make(chan struct{}), make(chan struct{})
	callsBack := w.choose(2) == 0
	var errs [2]error
	w.together(func() {
		errs[0] = w.start(bg, pools[0], func(ctx context.Context) error {
			close(begun)
			pass(3)
			w.expect(w.reported == nil, "a wait for a task that was executing ended with %v", w.reported)
			close(executed)
			if !callsBack {
				return nil
			}
			return w.start(ctx, pools[1], w.job)
		})
	}, func() {
		<-begun
		errs[1] = w.start(bg, pools[1], func(ctx context.Context) error { return w.start(ctx, pools[0], w.job) })
	}, func() {
		<-executed
		pass(3)
	})
	w.check(errs[1])
	if !callsBack {
		w.check(errs[0])
		return
	}
	w.expectError(errs[0], workpool.ErrDeadlock) // the younger call
	w.awaitReports(1)
}

// awaitReports checks that the error handler hears of n deadlocks.
func (w *world) awaitReports(n int) {
	stepper.Settle()
	w.expect(len(w.reported) == n, "%d calls failed, and the error handler got %v", n, w.reported)
	for _, err := range w.reported {
		w.expectError(err, workpool.ErrDeadlock)
	}
	w.reported = nil
}
