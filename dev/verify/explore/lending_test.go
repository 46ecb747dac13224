//go:build explore

package explore_test

import (
	"context"
	"errors"
	"slices"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster/dev/verify/stepper"
)

// nestedFutures has tasks wait for subtasks one by one, while the pool is paused.
func nestedFutures(w *world) {
	w.open(1, w.queue)
	parent := func() {
		w.check(workpool.Do(bg, w.pool, func(ctx context.Context) error {
			defer w.busy(nil)
			a, b := workpool.Go(ctx, w.pool, w.call), workpool.Go(ctx, w.pool, w.call)
			_, errA := a.Wait(ctx)
			w.busy(nil)
			_, errB := b.Wait(ctx)
			return errors.Join(errA, errB)
		}))
	}
	w.together(parent, parent, func() {
		resume, err := w.pool.Pause(bg)
		w.check(err)
		resume()
	})
}

// nestedGroups has each task hold something while it waits for subtasks, which do the same.
func nestedGroups(w *world) {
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

// onePlace has tasks keep the only place of a child while they wait for work outside it. The place
// may go to one subtask at a time, and not to a task that was only submitted.
func onePlace(w *world) {
	w.open(3, 4)
	child, err := w.pool.Child(1)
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
	w.check(workpool.Do(bg, child, func(ctx context.Context) error {
		defer hold(0)()
		w.check(w.offer(func() { hold(0)() }, func(task func()) error { return child.Submit(ctx, task) }))
		g := workpool.NewGroup(ctx, child)
		g.Go(ctx, subtask)
		g.Go(ctx, subtask)
		return g.Wait()
	}))
}

// A bound counts the tasks that have begun and not ended, among some that must not share places.
type bound struct {
	w           *world
	most, begun int
}

func (w *world) bound(most int) *bound { return &bound{w: w, most: most} }

// around returns a task that counts in b while it calls f, and executes before and after that.
func (b *bound) around(f func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		defer b.enter()()
		b.w.busy(nil)
		defer b.w.busy(nil)
		return f(ctx)
	}
}

func (b *bound) enter() (leave func()) {
	b.begun++
	b.w.expect(b.begun <= b.most, "%d unrelated tasks have begun, on %d places", b.begun, b.most)
	return func() { b.begun-- }
}

// stranger submits a plain task that nobody waits for, and that counts in b.
func (b *bound) stranger() {
	b.w.check(b.w.submit(func() {
		defer b.enter()()
		stepper.Point(nil)
	}))
}

// start runs f as a task of p, and waits for it. The seed chooses among the ways that a task can have its place.
func (w *world) start(ctx context.Context, p *workpool.Pool, f func(context.Context) error) error {
	switch w.choose(3) {
	case 0:
		return workpool.Do(ctx, p, f)
	case 1:
		_, err := future(ctx, p, f).Wait(context.WithoutCancel(ctx))
		return err
	}
	g := workpool.NewGroup(ctx, p)
	g.Go(ctx, f)
	return g.Wait()
}

func future(ctx context.Context, p *workpool.Pool, f func(context.Context) error) *workpool.Future[int] {
	return workpool.Go(ctx, p, func(ctx context.Context) (int, error) { return 0, f(ctx) })
}

// nestedCalls has each place lent twice over, and never to the strangers that are queued.
func nestedCalls(w *world) {
	w.open(1+w.choose(2), w.queue)
	outer := w.bound(w.limit)
	inner := w.bound(w.limit).around(func(ctx context.Context) error { return workpool.Do(ctx, w.pool, w.job) })
	parent := func() {
		w.check(w.start(bg, w.pool, outer.around(func(ctx context.Context) error { return w.start(ctx, w.pool, inner) })))
	}
	w.together(parent, parent, outer.stranger)
}

// outsideFuture has a task wait for a future that is in the queue among strangers, or that another worker has
// just popped, or is just ending.
func outsideFuture(w *world) {
	w.open(1+w.choose(2), 8)
	outer := w.bound(w.limit)
	w.check(w.start(bg, w.pool, outer.around(func(ctx context.Context) error {
		outer.stranger()
		f := workpool.Go(bg, w.pool, w.call)
		outer.stranger()
		r, err := f.Wait(ctx)
		w.expect(r == 42, "got %v", r)
		return err
	})))
}

// timedWait ends a wait before, while or after its borrower runs. The task must not go on beside that.
func timedWait(w *world) {
	w.open(1, 1+w.queue)
	outer := w.bound(1)
	w.together(outer.stranger, func() {
		w.check(w.start(bg, w.pool, outer.around(func(ctx context.Context) error {
			timed, cancel := context.WithCancel(ctx)
			go w.soon(cancel)
			f := future(ctx, w.pool, func(context.Context) error {
				w.busy(func() { w.dawdle(40) })
				return nil
			})
			_, err := f.Wait(timed)
			w.checkOrCancelled(err)
			w.busy(func() { w.dawdle(20) })
			_, err = f.Wait(ctx)
			return err
		})))
	})
}

// freePlace ends a wait whose borrower lasts until the task has gone on. So that needs the place which a stranger
// frees, ahead of the next stranger.
func freePlace(w *world) {
	w.open(2, 4)
	release, wentOn := w.block(), make(chan struct{})
	w.check(w.start(bg, w.pool, func(ctx context.Context) error {
		timed, cancel := context.WithCancel(ctx)
		borrower := future(ctx, w.pool, func(context.Context) error {
			w.busy(func() {
				if w.choose(2) == 0 {
					w.together(cancel, release)
				} else {
					w.check(w.submit(func() { <-wentOn }))
					cancel()
					stepper.Settle()
					release()
				}
				<-wentOn
			})
			return nil
		})
		_, err := borrower.Wait(timed)
		w.expectError(err, context.Canceled)
		w.busy(nil)
		close(wentOn)
		_, err = borrower.Wait(ctx)
		return err
	}))
}

// lateLender has a subtask find no place, since its parent is executing. The parent's wait must bring it one.
func lateLender(w *world) {
	w.open(2, 4)
	first, second := w.child(1), w.child(1)
	w.check(w.start(bg, first, func(ctx context.Context) error {
		f := future(ctx, second, func(ctx context.Context) error { return w.start(ctx, first, w.job) })
		w.busy(func() { w.dawdle(150) })
		_, err := f.Wait(ctx)
		return err
	}))
}

// sharedPermit has a permit share its task's place while that lends it, and outlast the task.
func sharedPermit(w *world) {
	w.open(1, 1+w.queue)
	outer := w.bound(1)
	w.together(outer.stranger, func() {
		var done func(error)
		var leave func()
		w.check(w.start(bg, w.pool, func(ctx context.Context) (err error) {
			leave = outer.enter()
			done, err = w.pool.Acquire(ctx)
			w.check(err)
			return w.start(ctx, w.pool, w.job)
		}))
		w.dawdle(40)
		leave()
		done(nil)
	})
}

// producer has a task submit more subtasks than there is room for. They run on its place when it has to wait.
func producer(w *world) {
	w.open(1+w.choose(2), w.queue/2)
	room, unfinished := w.limit+w.queue/2, 0
	w.together(w.submitter(1, w.submit), func() {
		w.check(w.start(bg, w.pool, func(ctx context.Context) error {
			for range room + 2 {
				w.check(w.offer(func() { unfinished-- }, func(task func()) error { return w.pool.Submit(ctx, task) }))
				unfinished++
				w.expect(unfinished <= room, "a task has %d unfinished subtasks, in a room of %d", unfinished, room)
				w.busy(nil)
			}
			return nil
		}))
	})
}

// yield has two tasks meet on a pool of one, perhaps while a pause waits for them.
func yield(w *world) {
	w.open(1, 2)
	meeting, begun := make(chan struct{}), make(chan struct{}, 2)
	meet := func() {
		w.check(w.start(bg, w.pool, func(ctx context.Context) error {
			defer w.busy(nil)
			begun <- struct{}{}
			return workpool.Yield(ctx, func() error {
				select {
				case meeting <- struct{}{}:
				case <-meeting:
				}
				return nil
			})
		}))
	}
	w.together(meet, meet, w.submitter(2, w.submit), func() {
		<-begun
		<-begun
		if w.choose(2) == 0 {
			w.pauseBriefly(w.pool)
		}
	})
}

// lentKey has a key lent to its holder's subtasks, and to nothing else, even while the holder yields.
func lentKey(w *world) {
	w.open(1+w.choose(2), 4)
	key := w.keyed().For(1)
	holder := w.bound(1).around(func(ctx context.Context) error {
		w.check(workpool.Yield(ctx, func() error {
			w.dawdle(20)
			return nil
		}))
		return w.start(ctx, key, w.job)
	})
	call := func() { w.check(w.start(bg, key, holder)) }
	w.together(call, call)
}

// awaitedKey has a task wait for the last of a key's tasks, so those before it run on its place, in order.
func awaitedKey(w *world) {
	w.open(1, 8)
	key := w.keyed().For(1)
	var ran []int
	w.check(w.start(bg, w.pool, func(ctx context.Context) error {
		defer w.busy(nil)
		for i := range 2 {
			w.check(w.offer(func() { ran = append(ran, i) }, key.TrySubmit))
		}
		_, err := workpool.Go(bg, key, w.call).Wait(ctx)
		w.expect(slices.Equal(ran, []int{0, 1}), "before the awaited task, these ran: %v", ran)
		return err
	}))
}

// poppedFuture has a task take the future that it waits for out of the queue, while a worker pops its way there.
func poppedFuture(w *world) {
	w.open(2, 8)
	release := w.block()
	w.check(workpool.Do(bg, w.pool, func(ctx context.Context) error {
		w.submitter(w.choose(2), w.submit)()
		calls := 0
		f := future(bg, w.pool, func(ctx context.Context) error {
			calls++
			return w.job(ctx)
		})
		w.check(w.submit(nil))
		release()
		w.dawdle(10)
		_, err := f.Wait(ctx)
		w.expect(calls == 1, "a future ran %d times", calls)
		return err
	}))
}
