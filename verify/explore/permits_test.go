//go:build explore

package explore_test

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/verify/stepper"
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

// keys has keys come and go, through the inbox and past it. Each must keep its order.
func keys(w *world) {
	w.open(2, w.queue*2)
	keyed, err := workpool.NewKeyed[int](w.pool)
	w.check(err)
	var ran [2][]int
	var inside [2]int
	visit := func(key int) {
		inside[key]++
		stepper.Point(nil)
		w.expect(inside[key] == 1, "%d tasks of one key run", inside[key])
		inside[key]--
	}
	submitter := func(key int) func() {
		return func() {
			for i := range 4 {
				body := func() { visit(key); ran[key] = append(ran[key], i) }
				w.check(w.offer(body, func(task func()) error { return keyed.Submit(bg, key, task) }))
			}
		}
	}
	w.together(submitter(0), submitter(1), func() {
		w.check(workpool.Do(bg, keyed.For(0), func(context.Context) error { visit(0); return nil }))
	})
	w.unfinished.Wait()
	for _, order := range ran {
		w.expect(slices.Equal(order, []int{0, 1, 2, 3}), "a key's tasks ran as %v", order)
	}
}

func inboxRoom(w *world) {
	w.open(2, w.queue)
	child, err := w.pool.Child(2)
	w.check(err)
	release, accepted := make(chan struct{}), 0
	fill := func() {
		for w.offer(func() { <-release }, child.TrySubmit) == nil {
			accepted++
		}
	}
	w.together(fill, fill)
	w.expect(accepted == 2+w.queue, "accepted %d into a room of %d", accepted, 2+w.queue)
	close(release)
}

// closeChild closes one of two children that share the inbox.
func closeChild(w *world) {
	w.open(2, 4+w.queue)
	closing, err := w.pool.Child(1)
	w.check(err)
	other, err := w.pool.Child(1)
	w.check(err)
	closed := false
	w.together(func() {
		for range 4 {
			err := w.offer(func() { w.expect(!closed, "a task ran after Close") }, func(task func()) error { return closing.Submit(bg, task) })
			w.expect(err == nil || errors.Is(err, workpool.ErrClosed), "%v", err)
		}
	}, func() {
		for range 4 {
			w.check(w.offer(nil, func(task func()) error { return other.Submit(bg, task) }))
		}
	}, func() {
		w.check(w.submit(nil))
		w.check(closing.Close())
		closed = true
	})
}

// seats has each task hold something while it waits for subtasks, which do the same.
func seats(w *world) {
	w.open(2, w.queue)
	var holding [2]int
	var level func(depth int) func(context.Context) error
	level = func(depth int) func(context.Context) error {
		return func(ctx context.Context) error {
			if w.busy(nil); depth == len(holding) {
				return nil
			}
			holding[depth]++
			defer func() { holding[depth]-- }()
			w.expect(holding[depth] <= 2, "%d tasks are under way at depth %d", holding[depth], depth)
			g := workpool.NewGroup(ctx, w.pool)
			for range 2 - depth {
				g.Go(ctx, level(depth+1))
			}
			return g.Wait()
		}
	}
	parent := func() { w.check(workpool.Do(bg, w.pool, level(0))) }
	w.together(parent, parent, parent)
}

// oneSeat has tasks keep the only seat of a child while they wait for work outside it. The seat
// may go to one subtask at a time, and not to a task that was only submitted.
func oneSeat(w *world) {
	w.open(3, 4)
	strict, err := w.pool.Child(1)
	w.check(err)
	var holding [2]int
	hold := func(depth int) (leave func()) {
		holding[depth]++
		w.expect(holding[depth] == 1, "%d tasks are under way at depth %d", holding[depth], depth)
		return func() { holding[depth]-- }
	}
	subtask := func(ctx context.Context) error {
		defer hold(1)()
		return workpool.Do(ctx, w.pool, w.job)
	}
	w.check(workpool.Do(bg, strict, func(ctx context.Context) error {
		defer hold(0)()
		w.check(w.offer(func() { hold(0)() }, func(task func()) error { return strict.Submit(ctx, task) }))
		g := workpool.NewGroup(ctx, strict)
		g.Go(ctx, subtask)
		g.Go(ctx, subtask)
		return g.Wait()
	}))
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
		if w.busy(nil); workpool.Attempt(ctx) < 3 {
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

// childCrowd has submitters wait for the room of a child pool that owns the queue. One that has
// woken must not be woken again by its own look at the counts.
func childCrowd(w *world) {
	w.open(2, w.queue)
	child, err := w.pool.Child(2)
	w.check(err)
	submit := func(body func()) error {
		return w.offer(body, func(task func()) error { return child.Submit(bg, task) })
	}
	w.together(w.submitter(8, submit), w.submitter(8, submit), w.submitter(8, submit))
}
