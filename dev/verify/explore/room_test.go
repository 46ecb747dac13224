//go:build explore

package explore_test

import (
	"context"
	"errors"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster/dev/verify/stepper"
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
	return w.block()
}

// block returns once a task runs that lasts until release.
func (w *world) block() (release func()) {
	started, released := make(chan struct{}), make(chan struct{})
	w.check(w.submit(func() {
		close(started)
		<-released
	}))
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

// handOff has more submitters wait than there is room for. Each must go on, though no task ends after the first.
func handOff(w *world) {
	w.open(1, 2)
	release, accepted := w.block(), make(chan struct{})
	w.submitter(2, w.submit)()
	waiting := 3
	submit := func() {
		w.check(w.submit(func() { <-accepted }))
		waiting--
		if waiting == 0 {
			close(accepted)
		}
	}
	w.together(submit, submit, submit, func() {
		w.awaitSubmitters(3)
		release()
	})
}

// passedOn frees room for three submitters at once, with no worker to spare. Each must wake the next.
func passedOn(w *world) {
	defer w.fill()()
	submit := w.submitter(1, w.submit)
	w.together(submit, submit, submit, func() {
		w.awaitSubmitters(2 + w.choose(2))
		w.check(w.pool.ResizeQueue(3))
	})
}

// extraRoom fills the room with one child's backlog. Other work still gets the free place, and no more than that.
func extraRoom(w *world) {
	w.open(2, 1+w.queue/2)
	room, child := 3+w.queue/2, w.child(1)
	w.check(child.ResizeQueue(room))
	release := make(chan struct{})
	defer close(release)
	for range room {
		w.check(w.offer(func() { <-release }, child.TrySubmit))
	}
	w.expectError(w.offer(nil, child.TrySubmit), workpool.ErrFull)
	w.together(w.submitter(2, w.submit), w.submitter(1, w.submit), w.caller(1, w.pool, w.job))
	stepper.Settle()
	w.check(w.offer(func() { <-release }, w.pool.TrySubmit))
	w.expectError(w.offer(nil, w.pool.TrySubmit), workpool.ErrFull)
}
