//go:build explore

package explore_test

import (
	"context"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster/dev/verify/stepper"
)

// hold does some work under a permit of p.
func (w *world) hold(ctx context.Context, p *workpool.Pool) error {
	done, err := p.Acquire(ctx)
	if err == nil {
		w.busy(nil)
	}
	done(nil)
	return err
}

func (w *world) holder(n int, p *workpool.Pool) func() {
	return func() {
		for range n {
			w.check(w.hold(bg, p))
		}
	}
}

// permits has spare permits taken and returned, while tasks queue and one caller gives up.
func permits(w *world) {
	w.open(2, w.queue)
	ctx, cancel := context.WithCancel(bg)
	w.together(w.holder(3, w.pool), w.holder(2, w.pool), w.submitter(2, w.submit), func() {
		w.checkOrCancelled(w.hold(ctx, w.pool))
		if done, err := w.pool.TryAcquire(); err == nil {
			w.busy(nil)
			done(nil)
		}
	}, func() {
		stepper.Point(nil)
		cancel()
	})
}

// lastPermit has callers wait for the only permit, with no later turn of the lock to serve one that
// was passed over.
func lastPermit(w *world) {
	w.open(1, 2)
	w.together(w.holder(1, w.pool), w.holder(1, w.pool), w.holder(1, w.pool))
}

// lateCancel ends a caller's context at about the time that it is granted a permit.
func lateCancel(w *world) {
	w.open(1, 1)
	done, err := w.pool.Acquire(bg)
	w.check(err)
	ctx, cancel := context.WithCancel(bg)
	w.together(func() { w.checkOrCancelled(w.hold(ctx, w.pool)) }, func() { done(nil) }, func() {
		for range w.seed % 32 {
			stepper.Point(nil)
		}
		cancel()
	})
}

// permitsAtRest has those who wait for permits to end, which only a turn of the lock can see.
func permitsAtRest(w *world) {
	w.open(2, 2)
	child, err := w.pool.Child(2)
	w.check(err)
	p := []*workpool.Pool{w.pool, child}[w.seed/32%2]
	w.together(w.holder(3, p), w.holder(3, p), func() {
		w.check(p.Wait(bg))
		resume, err := w.pool.Pause(bg)
		w.check(err)
		stepper.Point(nil)
		w.expect(w.running == 0, "%d permits are held during a pause", w.running)
		resume()
	})
}

func nestedPermit(w *world) {
	w.open(1, w.queue)
	parent := func() {
		w.check(workpool.Do(bg, w.pool, func(ctx context.Context) error {
			defer w.busy(nil)
			return w.hold(ctx, w.pool)
		}))
	}
	w.together(parent, parent, w.holder(1, w.pool))
}
