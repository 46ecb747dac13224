//go:build explore

package explore_test

import (
	"context"
	"errors"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/verify/stepper"
)

// awaitSubmitters returns when n submitters wait for room.
func (w *world) awaitSubmitters(n int) {
	for w.pool.Stats().Waiting < n {
		stepper.Point(nil)
	}
}

// fill opens a pool with room for one task, and takes that until release.
func (w *world) fill() (release func()) {
	w.open(1, 0)
	started, released := make(chan struct{}), make(chan struct{})
	w.check(w.submit(func() { close(started); <-released }))
	<-started
	return func() { close(released) }
}

// lateHandOff turns waiting submitters away before there is room. A worker that gets to the lock
// before they do must leave their tasks alone.
func lateHandOff(w *world) {
	release := w.fill()
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	turnAway, want := cancel, context.Canceled
	if w.seed%2 == 1 {
		turnAway, want = func() { w.pool.Stop() }, workpool.ErrClosed
	}
	submit := func() {
		err := w.offer(nil, func(task func()) error { return w.pool.Submit(ctx, task) })
		w.expect(errors.Is(err, want), "Submit returned %v, want %v", err, want)
	}
	w.together(submit, submit, func() {
		w.awaitSubmitters(2)
		turnAway()
		release()
	})
}

// owedRoom has a newcomer try for the room that a waiting submitter is about to wake for.
func owedRoom(w *world) {
	release, tried := w.fill(), make(chan struct{})
	w.together(func() { w.check(w.submit(func() { <-tried })) }, func() {
		w.awaitSubmitters(1)
		release()
		for range 3 {
			err := w.offer(nil, w.pool.TrySubmit)
			w.expect(errors.Is(err, workpool.ErrFull), "TrySubmit returned %v ahead of a waiting submitter", err)
		}
		close(tried)
	})
}
