package workpool_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// While each task submits the next the pool is never empty, so Wait covers the whole chain.
func TestWaitCoversTasksThatSubmitTheNext(t *testing.T) {
	const length = 100
	run := func(t *testing.T, p *workpool.Pool, submit func(i int, task func()) error) {
		var ran atomic.Int64
		var link func()
		link = func() {
			time.Sleep(time.Millisecond)
			if i := ran.Add(1); i < length {
				_ = submit(int(i), link) // the count shows a refusal
			}
		}
		ok(t, submit(0, link))
		ok(t, p.Wait(bg))
		equal(t, "tasks run when Wait returned", ran.Load(), length)
	}
	bubble(t, "keys", func(t *testing.T) {
		p := newPool(t, 1)
		run(t, p, must(workpool.NewKeyed[int](p)).TrySubmit)
	})
	bubble(t, "child", func(t *testing.T) {
		child := must(newPool(t, 1).Child(1))
		run(t, child, func(_ int, task func()) error { return child.TrySubmit(task) })
	})
}

func TestTaskWaitsForAChildThatIsThenFlooded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		child, g := must(p.Child(1, workpool.WithQueue(200))), newGate(t)
		waiting := start(func() error {
			return workpool.Do(bg, p, func(ctx context.Context) error {
				if err := child.TrySubmit(g.pass); err != nil {
					return err
				}
				return child.Wait(ctx)
			})
		})
		for range 100 {
			ok(t, child.TrySubmit(noop))
		}
		g.open()
		waiting.returned(t, nil)
	})
}
