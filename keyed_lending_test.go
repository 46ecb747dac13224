package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// A key of limit 1 is lent only while its task's own goroutine is waiting.

// waysToCall are runners, and the ways that pass through a stream's stages or through another pool.
func waysToCall() map[string]runner {
	ways := maps.Clone(runners)
	stream := func(ctx context.Context, p *workpool.Pool, f task) iter.Seq2[int, error] {
		return workpool.Map(ctx, p, count(1), func(ctx context.Context, i int) (int, error) { return i, f(ctx) })
	}
	ways["ForEach"] = func(ctx context.Context, p *workpool.Pool, f task) error {
		return workpool.ForEach(ctx, p, count(1), func(ctx context.Context, _ int) error { return f(ctx) })
	}
	ways["Then"] = func(ctx context.Context, p *workpool.Pool, f task) error {
		return firstError(workpool.Then(ctx, p, stream(ctx, p, f), identity))
	}
	ways["Batch"] = func(ctx context.Context, p *workpool.Pool, f task) error {
		return firstError(workpool.Batch(ctx, stream(ctx, p, f), 2, time.Millisecond))
	}
	for name, run := range map[string]runner{"Do": workpool.Do, "Go": viaFuture, "Group": viaGroup()} {
		ways[name+" on another pool"] = func(ctx context.Context, p *workpool.Pool, f task) error {
			other := must(workpool.New(1, unheard()))
			defer other.Close()
			return run(ctx, other, calling(p, 0, f))
		}
	}
	return ways
}

func TestKeyIsLentForAWaitOnItsTasksOwnGoroutine(t *testing.T) {
	for name, run := range waysToCall() {
		bubble(t, name, func(t *testing.T) {
			key := newKeys(newPool(t, 4)).For("a")
			var ran journal[string]
			subtask := func(ctx context.Context) error { return run(ctx, key, job(ran.adding("subtask"))) }
			allFinish(t,
				calling(key, time.Second, subtask, job(ran.adding("first"))),
				calling(key, 0, job(ran.adding("second"))))
			equalSlices(t, "order", ran.all(), []string{"subtask", "first", "second"})
		})
	}
}

func TestBackgroundCallOnItsOwnKeyRunsAfterItsTask(t *testing.T) {
	for name, run := range waysToCall() {
		bubble(t, name, func(t *testing.T) {
			key := newKeys(newPool(t, 4)).For("a")
			var executing gauge
			work := occupying(&executing, 900*time.Millisecond)
			var background pending
			ok(t, workpool.Do(bg, key, func(ctx context.Context) error {
				background = start(func() error { return run(context.WithoutCancel(ctx), key, work) })
				return work(ctx)
			}))
			ok(t, <-background)
			executing.atMost(t, 1)
			equal(t, "tasks run", executing.total.Load(), 2)
		})
	}
}

func TestWaitForItsOwnKeyOnAnotherGoroutineIsADeadlock(t *testing.T) {
	for name, run := range waysToCall() {
		bubble(t, name, func(t *testing.T) {
			key := newKeys(newPool(t, 4, unheard())).For("a")
			began := time.Now()
			patience, cancel := context.WithTimeout(bg, time.Minute)
			defer cancel()
			is(t, workpool.Do(patience, key, func(ctx context.Context) error {
				return <-start(func() error { return run(ctx, key, job(func() { t.Error("the key was lent") })) })
			}), workpool.ErrDeadlock)
			equal(t, "time taken", time.Since(began), time.Second)
			ok(t, workpool.Do(bg, key, succeed))
		})
	}
}

// The goroutine runs a task of some other key, so its stack looks much like that of the first task.
func TestKeyIsNotLentForAWaitInsideAnotherKeysTask(t *testing.T) {
	for name, run := range waysToCall() {
		for _, where := range []string{"the same pool", "another pool"} {
			bubble(t, name+"/"+where, func(t *testing.T) {
				p := newPool(t, 4)
				key, other := newKeys(p).For("a"), newKeys(p).For("b")
				if where == "another pool" {
					other = newKeys(newPool(t, 1)).For("b")
				}
				var executing gauge
				work := occupying(&executing, 900*time.Millisecond)
				var background pending
				ok(t, workpool.Do(bg, key, func(ctx context.Context) error {
					background = startTask(calling(other, 0, func(context.Context) error {
						return run(context.WithoutCancel(ctx), key, work)
					}))
					return work(ctx)
				}))
				ok(t, <-background)
				executing.atMost(t, 1)
			})
		}
	}
}

func TestKeyIsNotLentToWorkThatComesBackFromABackgroundCall(t *testing.T) {
	for name, run := range runners {
		for _, where := range []string{"the same pool", "another key"} {
			bubble(t, name+"/"+where, func(t *testing.T) {
				p := newPool(t, 4)
				key, by := newKeys(p).For("a"), p
				if where == "another key" {
					by = newKeys(p).For("b")
				}
				var executing gauge
				work := occupying(&executing, 900*time.Millisecond)
				var background pending
				ok(t, workpool.Do(bg, key, func(ctx context.Context) error {
					background = start(func() error { return run(context.WithoutCancel(ctx), by, calling(key, 0, work)) })
					return work(ctx)
				}))
				ok(t, <-background)
				executing.atMost(t, 1)
			})
		}
	}
}

func TestLoopOverAStreamOnItsOwnKeyNeverRunsBesideAnItem(t *testing.T) {
	for _, batched := range []bool{false, true} {
		bubble(t, fmt.Sprint("batched=", batched), func(t *testing.T) {
			key := newKeys(newPool(t, 4)).For("a")
			var executing gauge
			work := occupying(&executing, 100*time.Millisecond)
			ok(t, workpool.Do(bg, key, func(ctx context.Context) (err error) {
				items := workpool.Map(ctx, key, count(6), func(ctx context.Context, i int) (int, error) { return i, work(ctx) })
				if batched {
					for _, batchErr := range workpool.Batch(ctx, items, 2, time.Hour) {
						err = errors.Join(err, batchErr, work(ctx))
					}
					return err
				}
				for _, itemErr := range items {
					err = errors.Join(err, itemErr, work(ctx))
				}
				return err
			}))
			executing.atMost(t, 1)
		})
	}
}

func TestKeyIsNotLentToAnotherTasksSubtask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, unheard())
		key := newKeys(p).For("a")
		stranger := launch(bg, p, func(ctx context.Context) error {
			time.Sleep(time.Second)
			return workpool.Do(ctx, key, job(func() { t.Error("the key was lent") }))
		})
		is(t, workpool.Do(bg, key, awaiting(stranger)), workpool.ErrDeadlock)
	})
}
