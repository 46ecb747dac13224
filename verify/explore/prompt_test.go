//go:build explore

package explore_test

import (
	"context"
	"errors"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/verify/stepper"
)

// brokenPromise pushes a job that nobody watches, while the last permit goes to a task that ends only
// when the job's waiter has returned.
func brokenPromise(w *world) {
	w.open(1, 8)
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	for range 2 + w.seed%3 { // which earns the promise, and moves the end of the segment
		w.check(workpool.Do(ctx, w.pool, w.job))
	}
	release := make(chan struct{})
	defer close(release)
	w.check(w.submit(func() { <-release }))
	w.together(func() {
		var err error
		switch w.seed / 3 % 3 {
		case 0:
			err = workpool.Do(ctx, w.pool, w.job)
		case 1:
			g := workpool.NewGroup(ctx, w.pool)
			g.Go(bg, w.job)
			err = g.Wait()
		default:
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
