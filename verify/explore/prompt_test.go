//go:build explore

package explore_test

import (
	"context"
	"errors"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/verify/stepper"
)

// brokenPromise pushes a job that nobody watches, while the last place goes to a task that ends only
// when the job's waiter has returned.
func brokenPromise(w *world) {
	w.open(1, 8)
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	for range 2 + w.seed%3 { // which earns the promise, and moves the end of the segment
		_, err := workpool.Go(ctx, w.pool, w.call).Wait(bg)
		w.check(err)
	}
	release := make(chan struct{})
	defer close(release)
	w.check(w.submit(func() { <-release }))
	w.together(func() {
		var err error
		if w.choose(2) == 0 {
			g := workpool.NewGroup(ctx, w.pool)
			g.Go(bg, w.job)
			err = g.Wait()
		} else {
			_, err = workpool.Go(ctx, w.pool, w.call).Wait(bg)
		}
		w.expect(errors.Is(err, context.Canceled), "got %v", err)
	}, func() {
		for range 60 {
			stepper.Point(nil)
		}
		cancel()
	})
}
