package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// These tests are about tasks that keep a strict place while they wait for another.

type task = func(context.Context) error

// calling returns a task that calls, on p, one that takes d and then does each of then.
func calling(p *workpool.Pool, d time.Duration, then ...task) task {
	return func(ctx context.Context) error {
		return workpool.Do(ctx, p, func(ctx context.Context) (err error) {
			time.Sleep(d)
			for _, f := range then {
				err = errors.Join(err, f(ctx))
			}
			return err
		})
	}
}

// allFinish starts tasks in turn. A deadlock fails the bubble.
func allFinish(t *testing.T, tasks ...task) {
	t.Helper()
	var calls []pending
	for _, f := range tasks {
		calls = append(calls, start(func() error { return f(bg) }))
	}
	for _, call := range calls {
		ok(t, <-call)
	}
}

func asFuture(f task) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) { return 0, f(ctx) }
}

func TestDeadlockThroughSeveralStrictLimitsIsBroken(t *testing.T) {
	const s = time.Second
	bubble(t, "key in a child in a pool", func(t *testing.T) {
		p := newPool(t, 2)
		child := must(p.Child(1))
		key := newKeys(child).For("a")
		allFinish(t,
			calling(key, 3*s, calling(p, s), calling(child, s)),
			calling(p, s, calling(child, s, calling(key, s))))
	})
	bubble(t, "ring of keys", func(t *testing.T) {
		keys := newKeys(newPool(t, 50))
		var ring []task
		for i := range 50 {
			ring = append(ring, calling(keys.For(fmt.Sprint(i)), s, calling(keys.For(fmt.Sprint((i+1)%50)), s)))
		}
		allFinish(t, ring...)
	})
}

// The first task has a key and calls a strict pool, in which the second has a place and calls the key.
func TestKeyIsNotLentWithoutADeadlock(t *testing.T) {
	const s = time.Second
	bubble(t, "the first has a place of its own", func(t *testing.T) {
		p := newPool(t, 2)
		key := newKeys(p).For("a")
		var ran journal[string]
		allFinish(t,
			calling(key, 2*s, calling(p, time.Hour), job(ran.adding("first"))),
			calling(p, s, calling(key, 0, job(ran.adding("second")))))
		equalSlices(t, "order", ran.all(), []string{"first", "second"})
	})
	bubble(t, "another place will come free", func(t *testing.T) {
		p := newPool(t, 8)
		key, strict := newKeys(p).For("a"), must(p.Child(2))
		var ran journal[string]
		allFinish(t,
			calling(strict, time.Minute),
			calling(key, 0, calling(p, 2*s), calling(strict, time.Hour), job(ran.adding("first"))),
			calling(strict, s, calling(key, 0, job(ran.adding("second")))))
		equalSlices(t, "order", ran.all(), []string{"first", "second"})
	})
}

func TestKeyIsNotLentToAFutureThatItsTaskHasGivenUpOn(t *testing.T) {
	for name, patience := range map[string]time.Duration{"at once": 0, "after a while": time.Second} {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, 4)
			key := newKeys(p).For("a")
			var ran journal[string]
			allFinish(t, calling(key, 0, func(ctx context.Context) error {
				f := workpool.Go(bg, key, asFuture(job(ran.adding("future"))))
				busy, taken := make(chan error), make(chan struct{}) // or else f would start
				go func() {
					busy <- workpool.Do(ctx, key, job(func() { close(taken); time.Sleep(time.Minute) }))
				}()
				<-taken
				short, cancel := context.WithTimeout(ctx, patience)
				defer cancel()
				is(t, second(f.Wait(short)), context.DeadlineExceeded)
				return <-busy
			}, calling(p, time.Hour), job(ran.adding("first"))))
			ok(t, p.Wait(bg))
			equalSlices(t, "order", ran.all(), []string{"first", "future"})
		})
	}
}

func TestTaskCanNestAfterGivingUpOnOneThatHasItsPlace(t *testing.T) {
	eachStrictPool(t, 1, 1, func(t *testing.T, strict, _ *workpool.Pool) {
		self := make(chan *workpool.Future[int], 1)
		outer := workpool.Go(bg, strict, func(ctx context.Context) (int, error) {
			inner := workpool.Go(ctx, strict, func(ctx context.Context) (int, error) { return (<-self).Wait(ctx) })
			short, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			is(t, second(inner.Wait(short)), context.DeadlineExceeded)
			return 0, workpool.Do(ctx, strict, succeed)
		})
		self <- outer
		ok(t, second(outer.Wait(bg)))
	})
}

func TestTaskCanPauseAChildWhoseFollowUpLacksAPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		child := must(p.Child(1))
		followUp := func(ctx context.Context) error { return child.Submit(ctx, noop) }
		allFinish(t, calling(p, 0, calling(child, 0, followUp), calling(p, 0), pausing(child)))
	})
}

func TestPauseLetsThroughACallWhoseTaskHasThePlaceThatAFollowUpLacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		child := must(p.Child(1))
		followUp := func(ctx context.Context) error { return child.Submit(ctx, noop) }
		allFinish(t, calling(p, 0, calling(child, 0, followUp), calling(p, time.Second), calling(child, 0)), pausing(child))
	})
}

func pausing(p *workpool.Pool) task {
	return func(ctx context.Context) error {
		resume, err := p.Pause(ctx)
		resume()
		return err
	}
}

// No task of a tree waits for one above it, so only the pools' limits and pauses could deadlock it.
func TestRandomTreesOfCallsFinish(t *testing.T) {
	for seed := range uint64(*seeds) {
		bubble(t, fmt.Sprint(seed), func(t *testing.T) {
			d := dice{rand.New(rand.NewPCG(seed, 1))}
			p := newPool(t, 1+d.IntN(3))
			strict := must(p.Child(1 + d.IntN(2)))
			keys := newKeys(p)
			pools := []*workpool.Pool{p, strict, must(p.Child(1)), keys.For("a"), keys.For("b"), newKeys(strict).For("c")}
			for range 30 {
				var trees []task
				for range 2 + d.IntN(4) {
					trees = append(trees, d.tree(pools, 3))
				}
				delay, pause := 2*d.while(), pausing(oneOf(d, pools))
				allFinish(t, append(trees, func(ctx context.Context) error { time.Sleep(delay); return pause(ctx) })...)
				ok(t, p.Wait(bg))
			}
		})
	}
}

// tree returns a task that has one of pools run a tree of tasks, and may not wait for it.
func (d dice) tree(pools []*workpool.Pool, depth int) task {
	p, takes := oneOf(d, pools), d.while()
	var below []task
	for range min(depth, d.IntN(4), 2) {
		below = append(below, d.tree(pools, depth-1))
	}
	body := func(ctx context.Context) (err error) {
		time.Sleep(takes)
		for _, f := range below {
			err = errors.Join(err, f(ctx))
		}
		return err
	}
	future := func(ctx context.Context) *workpool.Future[int] {
		return workpool.Go(context.WithoutCancel(ctx), p, asFuture(body))
	}
	return oneOf(d, []task{
		calling(p, takes, below...),
		calling(p, takes, below...),
		func(ctx context.Context) error { return viaGroup()(ctx, p, body) },
		func(ctx context.Context) error { return second(future(ctx).Wait(ctx)) },
		func(ctx context.Context) error { future(ctx); return nil },
		func(ctx context.Context) error {
			short, cancel := context.WithTimeout(ctx, 2*time.Millisecond)
			defer cancel()
			_, _ = future(ctx).Wait(short)
			return nil
		},
	})
}

// The older task runs beside the future, and so does not delay it.
func TestKeyIsNotLentToATaskThatOnlyStartedBeforeAFuture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 8)
		account, tenant := newKeys(p).For("a"), newKeys(p, workpool.WithKeyLimit(2)).For("t")
		var ran journal[string]
		for range 2 {
			ok(t, tenant.Submit(bg, func() { time.Sleep(time.Second) }))
		}
		older := workpool.Go(bg, tenant, func(ctx context.Context) (int, error) {
			time.Sleep(time.Minute)
			return 0, workpool.Do(ctx, account, job(ran.adding("second")))
		})
		f := workpool.Go(bg, tenant, asFuture(job(func() { time.Sleep(time.Hour) })))
		allFinish(t, calling(account, 0, awaiting(f), job(ran.adding("first"))), awaiting(older))
		equalSlices(t, "order", ran.all(), []string{"first", "second"})
	})
}

func awaiting(f *workpool.Future[int]) task {
	return func(ctx context.Context) error { return second(f.Wait(ctx)) }
}

// No seat can end a wait of two tasks for each other, and the pool must not keep looking for one.
func TestTasksThatWaitForEachOtherHoldUpNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const s = time.Second
		p := newPool(t, 8)
		keys := newKeys(p)
		a, b := keys.For("a"), keys.For("b")
		self := make(chan *workpool.Future[int], 1)
		outer := workpool.Go(bg, a, func(ctx context.Context) (int, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			time.Sleep(s)
			g := workpool.NewGroup(ctx, p)
			g.Go(ctx, calling(b, 0))
			g.Go(ctx, awaiting(<-self))
			return 0, g.Wait()
		})
		self <- outer
		allFinish(t, calling(b, 0, calling(p, time.Hour)), calling(p, 2*s, calling(a, 0)))
		is(t, second(outer.Wait(bg)), context.DeadlineExceeded)
	})
}

func TestLookingForDeadlocksCostsEachWaitTheSame(t *testing.T) {
	const s = time.Second
	for name, shape := range map[string]func(key func(int) *workpool.Pool, i int) task{
		"a chain with no deadlock": func(key func(int) *workpool.Pool, i int) task {
			if i == 0 {
				return calling(key(0), time.Minute)
			}
			return calling(key(i), s, calling(key(i-1), 0))
		},
		"pairs": func(key func(int) *workpool.Pool, i int) task { return calling(key(i), s, calling(key(i^1), 0)) },
	} {
		bubble(t, name, func(t *testing.T) {
			staysFlat(t, "bytes for a task", 50, func(n int) int {
				keys := must(workpool.NewKeyed[int](newPool(t, n)))
				var tasks []task
				for i := range n {
					tasks = append(tasks, shape(keys.For, i))
				}
				return bytesAllocatedBy(func() { allFinish(t, tasks...) }) / n
			})
		})
	}
}
