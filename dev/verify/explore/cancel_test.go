//go:build explore

package explore_test

import (
	"context"
	"errors"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster/dev/verify/stepper"
)

// cancel has a group cancelled behind a task that ends only when the group has.
func cancel(w *world) {
	w.open(1, 8)
	release := make(chan struct{})
	w.check(w.submit(func() { <-release }))
	ctx, cancel := context.WithCancel(bg)
	g := workpool.NewGroup(ctx, w.pool)
	w.together(func() {
		g.Go(bg, w.job)
		g.Go(bg, w.job)
	}, w.submitter(2, w.submit), func() {
		stepper.Point(nil)
		cancel()
		w.check(w.submit(nil))
	})
	err := g.Wait()
	w.expect(errors.Is(err, context.Canceled), "Wait returned %v", err)
	close(release)
}

// erase cancels futures in the queue while a worker pops the tasks around them.
func erase(w *world) {
	w.open(1, 8)
	ctx, cancel := context.WithCancel(bg)
	var futures []*workpool.Future[int]
	ran := make([]bool, 4)
	for i := range ran {
		futures = append(futures, workpool.Go(ctx, w.pool, func(ctx context.Context) (int, error) {
			ran[i] = true
			return w.call(ctx)
		}))
		w.check(w.submit(nil))
	}
	cancel()
	for i, f := range futures {
		_, err := f.Wait(bg)
		w.expect(ran[i] == (err == nil), "ran: %v; error: %v", ran[i], err)
	}
}

// retry has attempts fail while their context is cancelled. The stepper's clock may stand still,
// so there is no delay.
func retry(w *world) {
	w.open(1, w.queue, workpool.WithRetry(3, 0, time.Second))
	ctx, cancel := context.WithCancel(bg)
	failTwice := func(ctx context.Context) error {
		w.busy(nil)
		if workpool.Attempt(ctx) < 3 {
			return context.Canceled
		}
		return nil
	}
	w.together(func() { w.check(workpool.Do(bg, w.pool, failTwice)) }, func() {
		w.checkOrCancelled(workpool.Do(ctx, w.pool, failTwice))
	}, func() {
		w.check(w.submit(nil))
		cancel()
	})
}

var errCause = errors.New("the caller has gone")

// A foreign context has a Done channel that package context does not know.
type foreign struct{ context.Context }

func (foreign) Value(any) any { return nil }

// base returns a context for calls on the pool. The pool follows one that it has met before in another way than
// a fresh one, so the seed chooses.
func (w *world) base() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(bg)
	if w.choose(2) == 0 {
		w.check(workpool.Do(ctx, w.pool, func(ctx context.Context) error {
			ctx.Done()
			return nil
		}))
		stepper.Elapse(2 * time.Second)
	}
	return ctx, func() { cancel(errCause) }
}

// ending returns a context, a function that ends the tasks that come with it, and the cause that they will see.
func (w *world) ending() (ctx context.Context, end func(), cause error) {
	ctx, cancel := w.base()
	w.t.Cleanup(cancel)
	if w.choose(2) == 0 {
		return ctx, func() { w.pool.Stop() }, workpool.ErrClosed
	}
	return ctx, cancel, errCause
}

// awaitEnd waits for ctx, which must then agree with itself.
func (w *world) awaitEnd(ctx context.Context, cause error) {
	if ctx.Err() != nil {
		select {
		case <-ctx.Done():
		default:
			w.expect(false, "Err is set, and Done is open")
		}
	}
	<-ctx.Done()
	w.expectError(ctx.Err(), context.Canceled)
	w.expectError(context.Cause(ctx), cause)
}

// done has two goroutines of a task ask for its channel while its context ends.
func done(w *world) {
	w.open(1, 1)
	ctx, end, cause := w.ending()
	w.expectError(w.start(ctx, w.pool, func(ctx context.Context) error {
		await := func() {
			first := ctx.Done()
			w.awaitEnd(ctx, cause)
			w.expect(ctx.Done() == first, "Done has returned two channels")
		}
		w.together(await, await, func() { w.soon(end) })
		return ctx.Err()
	}), cause)
}

// afterFunc has functions registered and stopped while a task's context ends. Each runs once, unless it was stopped.
func afterFunc(w *world) {
	w.open(1, 1)
	ctx, end, _ := w.ending()
	var kept, dropped int
	_ = w.start(ctx, w.pool, func(ctx context.Context) error {
		w.together(func() { w.soon(end) }, func() { context.AfterFunc(ctx, func() { kept++ }) }, func() {
			stop := context.AfterFunc(ctx, func() { dropped++ })
			stepper.Point(nil)
			if stop() {
				dropped++
			}
		})
		stepper.Settle()
		return nil
	})
	w.expect(kept == 1 && dropped == 1, "one function ran %d times; the other ran or was stopped %d times", kept, dropped)
}

// derived has a cancellation pass through a task, a standard context, and a task of another pool.
func derived(w *world) {
	w.open(1, 1)
	other, err := workpool.New(1)
	w.check(err)
	ctx, end, cause := w.ending()
	w.expectError(w.start(ctx, w.pool, func(ctx context.Context) error {
		go w.soon(end)
		if w.choose(2) == 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
		}
		return w.start(ctx, other, func(ctx context.Context) error {
			last, cancel := context.WithCancel(ctx)
			defer cancel()
			w.awaitEnd(last, cause)
			return last.Err()
		})
	}), cause)
	w.check(other.Close())
}

// outliving has the context of a call stay live after its function, and end later.
func outliving(w *world) {
	w.open(1, 1)
	ctx, end, cause := w.ending()
	var kept context.Context
	keep := func(ctx context.Context) error {
		kept = ctx
		if w.choose(2) == 0 {
			ctx.Done()
		}
		return nil
	}
	if w.choose(2) == 0 {
		w.check(workpool.Do(ctx, w.pool, keep))
	} else {
		_, err := future(ctx, w.pool, keep).Wait(bg)
		w.check(err)
	}
	w.check(kept.Err())
	w.together(func() { w.awaitEnd(kept, cause) }, func() { w.soon(end) })
}

// firstWins has a Stop and a cancellation end a task that watches its context. If they come in turn, the cause is
// the first. If they race, it is either, and never changes.
func firstWins(w *world) {
	w.open(1, 1)
	ctx, cancel := w.base()
	ends := []func(){cancel, func() { w.pool.Stop() }}
	causes := []error{errCause, workpool.ErrClosed}
	first := w.choose(2)
	var cause error
	err := w.start(ctx, w.pool, func(ctx context.Context) error {
		done := ctx.Done()
		if w.choose(2) == 0 {
			cause = causes[first]
			ends[first]()
			ends[1-first]()
		} else {
			w.together(ends[0], ends[1], func() {
				<-done
				cause = context.Cause(ctx)
			})
		}
		w.awaitEnd(ctx, cause)
		return ctx.Err()
	})
	w.expectError(err, cause)
}

// backlog has work of each kind cancelled behind a task that ends only when its waiter has returned.
func backlog(w *world) {
	w.open(1, w.queue)
	p := []*workpool.Pool{w.pool, w.child(1), w.keyed().For(1)}[w.choose(3)]
	ctx, cancel := w.base()
	want := errCause
	if w.choose(4) == 0 {
		ctx, want = foreign{ctx}, context.Canceled
	}
	defer w.block()()
	never := func(context.Context) error { return errors.New("a task has started with no place") }
	w.together(func() { w.expectError(w.start(ctx, p, never), want) }, func() {
		_, err := future(ctx, p, never).Wait([]context.Context{bg, ctx}[w.choose(2)])
		w.expectError(err, want)
	}, func() {
		w.dawdle(100)
		cancel()
	})
	stepper.Settle()
	s := w.pool.Stats()
	w.expect(s.Queued+s.Waiting == 0, "cancelled work still takes room: %v", s)
}

// cancelledNest ends the contexts of nested tasks at any stage of their lending.
func cancelledNest(w *world) {
	w.open(1, 1+w.queue)
	ctx, end, cause := w.ending()
	inner := w.bound(1).around(func(ctx context.Context) error { return w.start(ctx, w.pool, w.job) })
	outer := w.bound(1).around(func(ctx context.Context) error { return w.start(ctx, w.pool, inner) })
	w.together(func() {
		if err := w.start(ctx, w.pool, outer); err != nil {
			w.expectError(err, cause)
		}
	}, func() {
		w.dawdle(300)
		end()
	})
}
