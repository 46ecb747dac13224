//go:build explore

package explore_test

import (
	"context"
	"errors"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster/dev/verify/stepper"
)

// brokenPromise pushes a job that nobody watches, while the last place goes to a task that ends only
// when the job's waiter has returned.
func brokenPromise(w *world) {
	w.open(1, 8)
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	w.earnPromise(ctx)
	release := make(chan struct{})
	defer close(release)
	w.check(w.submit(func() { <-release }))
	w.together(func() {
		w.dawdle(30)
		var err error
		if w.choose(2) == 0 {
			err = w.groupOfOne(ctx, w.job)
		} else {
			_, err = workpool.Go(ctx, w.pool, w.call).Wait(bg)
		}
		w.expect(errors.Is(err, context.Canceled), "got %v", err)
	}, func() {
		stepper.Settle()
		cancel()
	})
}

// cancelledRetry cancels a job that nobody watched at first, while it waits for its next attempt.
func cancelledRetry(w *world) {
	const never = 1000 * time.Hour
	w.open(2, 8, workpool.WithRetry(2, never, never))
	ctx, cancel := context.WithCancel(bg)
	w.earnPromise(ctx)
	w.together(func() {
		err := w.groupOfOne(ctx, func(context.Context) error { return errors.New("try again") })
		w.expectError(err, context.Canceled)
	}, func() {
		stepper.Settle()
		cancel()
	})
}

// earnPromise has the pool promise prompt starts, and moves the end of the queue's segment.
func (w *world) earnPromise(ctx context.Context) {
	w.submitter(w.choose(3), w.submit)()
	stepper.Settle()
	w.check(w.groupOfOne(ctx, w.job))
	stepper.Settle()
}

func (w *world) groupOfOne(ctx context.Context, f func(context.Context) error) error {
	g := workpool.NewGroup(ctx, w.pool)
	g.Go(bg, f)
	return g.Wait()
}
