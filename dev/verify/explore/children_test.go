//go:build explore

package explore_test

import (
	"context"
	"errors"
	"slices"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster/dev/verify/stepper"
)

// keys has keys come and go. Each must keep its order.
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
				body := func() {
					visit(key)
					ran[key] = append(ran[key], i)
				}
				w.check(w.offer(body, func(task func()) error { return keyed.Submit(bg, key, task) }))
			}
		}
	}
	w.together(submitter(0), submitter(1), func() {
		w.check(workpool.Do(bg, keyed.For(0), func(context.Context) error {
			visit(0)
			return nil
		}))
	})
	w.unfinished.Wait()
	for _, order := range ran {
		w.expect(slices.Equal(order, []int{0, 1, 2, 3}), "a key's tasks ran as %v", order)
	}
}

func childRoom(w *world) {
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

// closeChild closes one of two children while both are busy.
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

// childCrowd has submitters wait for the room of a child pool.
func childCrowd(w *world) {
	w.open(2, w.queue)
	child, err := w.pool.Child(2)
	w.check(err)
	submit := func(body func()) error {
		return w.offer(body, func(task func()) error { return child.Submit(bg, task) })
	}
	w.together(w.submitter(4, submit), w.submitter(4, submit), w.submitter(4, submit))
}
