package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// These tests are about tasks that keep a place while they wait for another.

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

// allFinish starts tasks in turn, and checks that all succeed.
func allFinish(t *testing.T, tasks ...task) {
	t.Helper()
	equal(t, "deadlocks", deadlocksAmong(t, tasks...), 0)
}

// deadlocksAmong starts tasks in turn, and returns how many of them fail with ErrDeadlock. None may fail otherwise.
func deadlocksAmong(t *testing.T, tasks ...task) (n int) {
	t.Helper()
	var calls []pending
	for _, f := range tasks {
		calls = append(calls, start(func() error { return f(bg) }))
	}
	for _, call := range calls {
		if err := <-call; err != nil {
			is(t, err, workpool.ErrDeadlock)
			n++
		}
	}
	return n
}

// launch is Go for a function with no result.
func launch(ctx context.Context, p *workpool.Pool, f task) *workpool.Future[int] {
	return workpool.Go(ctx, p, asFuture(f))
}

func taking(d time.Duration) task { return job(func() { time.Sleep(d) }) }

func asFuture(f task) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) { return 0, f(ctx) }
}

func TestCallsUpAndDownOneBranchAreNoDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const s = time.Second
		p := newPool(t, 2)
		child := must(p.Child(1))
		key := newKeys(child).For("a")
		allFinish(t,
			calling(key, 3*s, calling(p, s), calling(child, s)),
			calling(p, s, calling(child, s, calling(key, s))))
	})
}

func TestOneCallFailsInARingOfKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := must(workpool.NewKeyed[int](newPool(t, 50, unheard())))
		var ring []task
		for i := range 50 {
			ring = append(ring, calling(keys.For(i), time.Second, calling(keys.For((i+1)%50), time.Second)))
		}
		equal(t, "deadlocks", deadlocksAmong(t, ring...), 1)
	})
}

// The first task has a key and calls a pool, in which the second has a place and calls the key.
func TestCrossedCallsThatCanGoOnAreNoDeadlock(t *testing.T) {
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
		key, limited := newKeys(p).For("a"), must(p.Child(2))
		var ran journal[string]
		allFinish(t,
			calling(limited, time.Minute),
			calling(key, 0, calling(p, 2*s), calling(limited, time.Hour), job(ran.adding("first"))),
			calling(limited, s, calling(key, 0, job(ran.adding("second")))))
		equalSlices(t, "order", ran.all(), []string{"first", "second"})
	})
}

func TestWaitThatIsGivenUpWithinASecondIsNoDeadlock(t *testing.T) {
	for name, patience := range map[string]time.Duration{"at once": 0, "after a while": time.Second - 1} {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, 4)
			key := newKeys(p).For("a")
			var ran journal[string]
			allFinish(t, calling(key, 0, func(ctx context.Context) error {
				f := launch(bg, key, job(ran.adding("future")))
				short, cancel := context.WithTimeout(ctx, patience)
				defer cancel()
				is(t, second(f.Wait(short)), context.DeadlineExceeded)
				return nil
			}, calling(p, time.Hour), job(ran.adding("first"))))
			ok(t, p.Wait(bg))
			equalSlices(t, "order", ran.all(), []string{"first", "future"})
		})
	}
}

func TestTaskCanNestAfterGivingUpOnOneThatHasItsPlace(t *testing.T) {
	eachLimit(t, 1, 1, func(t *testing.T, limited, _ *workpool.Pool) {
		self := make(chan *workpool.Future[int], 1)
		outer := workpool.Go(bg, limited, func(ctx context.Context) (int, error) {
			inner := workpool.Go(ctx, limited, func(ctx context.Context) (int, error) { return (<-self).Wait(ctx) })
			short, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			is(t, second(inner.Wait(short)), context.DeadlineExceeded)
			return 0, workpool.Do(ctx, limited, succeed)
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

// yielding returns a task that does without its places for d.
func yielding(d time.Duration) task {
	return func(ctx context.Context) error {
		return workpool.Yield(ctx, func() error { return taking(d)(ctx) })
	}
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
		bubble(t, fmt.Sprint("in any order/", seed), func(t *testing.T) {
			failed, told := runTreesOfCalls(t, seed, false)
			if failed > told {
				t.Errorf("%d trees met a deadlock, and the handler was told of %d", failed, told)
			}
		})
		bubble(t, fmt.Sprint("in a fixed order/", seed), func(t *testing.T) {
			failed, told := runTreesOfCalls(t, seed, true)
			equal(t, "trees that met a deadlock", failed, 0)
			equal(t, "deadlocks reported", told, 0)
		})
	}
}

func runTreesOfCalls(t *testing.T, seed uint64, ordered bool) (failed, told int) {
	d := dice{rand.New(rand.NewPCG(seed, 1))}
	var errs journal[error]
	p := newPool(t, 1+d.IntN(3), workpool.WithErrorHandler(errs.add))
	child := must(p.Child(1 + d.IntN(2)))
	keys := newKeys(p)
	pools := []*workpool.Pool{p, child, newKeys(child).For("c"), must(p.Child(1)), keys.For("a"), keys.For("b")}
	for range 15 {
		var trees []task
		for range 2 + d.IntN(4) {
			trees = append(trees, d.tree(pools, ordered, 3))
		}
		delay, pause := 2*d.while(), pausing(oneOf(d, pools))
		failed += deadlocksAmong(t, append(trees, func(ctx context.Context) error {
			time.Sleep(delay)
			return pause(ctx)
		})...)
		ok(t, p.Wait(bg))
	}
	synctest.Wait()
	for _, err := range errs.all() {
		is(t, err, workpool.ErrDeadlock)
	}
	return failed, len(errs.all())
}

// tree returns a task that has one of pools run a tree of tasks, and may not wait for it. If the
// tree is ordered, no task calls a pool that comes before its own.
func (d dice) tree(pools []*workpool.Pool, ordered bool, depth int) task {
	at := d.IntN(len(pools))
	p, takes := pools[at], d.while()
	if ordered {
		pools = pools[at:]
	}
	var below []task
	for range min(depth, d.IntN(4), 2) {
		below = append(below, d.tree(pools, ordered, depth-1))
	}
	if d.oneIn(5) {
		below = slices.Insert(below, d.IntN(len(below)+1), yielding(d.while()))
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

// No place can end a wait of two tasks for each other, and the pool must not keep looking for one.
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
				keys := must(workpool.NewKeyed[int](newPool(t, n, unheard())))
				var tasks []task
				for i := range n {
					tasks = append(tasks, shape(keys.For, i))
				}
				want := map[string]int{"pairs": n / 2}[name]
				return bytesAllocatedBy(func() { equal(t, "deadlocks", deadlocksAmong(t, tasks...), want) }) / n
			})
		})
	}
}

// A crossing is two named children of limit 1, whose tasks can call each other.
type crossing struct {
	root, left, right *workpool.Pool
	told              journal[error]
}

func newCrossing(t *testing.T, opts ...workpool.Option) *crossing {
	c := new(crossing)
	c.root = newPool(t, 8, append(opts, workpool.WithErrorHandler(c.told.add))...)
	c.left = must(c.root.Child(1, workpool.WithName("left")))
	c.right = must(c.root.Child(1, workpool.WithName("right")))
	return c
}

func TestYoungestCallOfADeadlockFailsAfterASecond(t *testing.T) {
	ways := waysToCall()
	maps.DeleteFunc(ways, func(name string, _ runner) bool { return strings.HasSuffix(name, "another pool") })
	ways["Acquire"] = func(ctx context.Context, p *workpool.Pool, f task) error { return withPermit(ctx, p, f) }
	for name, run := range ways {
		bubble(t, name, func(t *testing.T) {
			c := newCrossing(t)
			// The older task makes the younger call.
			younger := startTask(calling(c.left, 2500*time.Millisecond, func(ctx context.Context) error {
				return run(ctx, c.right, job(func() { t.Error("a limit gave way") }))
			}))
			older := startTask(calling(c.right, time.Second, calling(c.left, 0)))
			behind := startTask(calling(c.root, 3*time.Second, calling(c.left, 0))) // younger still, but no part of it
			time.Sleep(3500*time.Millisecond - 1)
			younger.blocked(t)
			time.Sleep(50 * time.Millisecond)
			older.returned(t, nil)
			behind.returned(t, nil)
			err := <-younger
			is(t, err, workpool.ErrDeadlock)
			mentions(t, err, `"left"`, `"right"`)
			is(t, c.told.only(t), workpool.ErrDeadlock)
			mentions(t, c.told.only(t), `"left"`, `"right"`)
			balanced(t, c.root)
		})
	}
}

func TestDeadlockIsFoundWhileOtherWorkGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrossing(t)
		block(t, c.root, 1)
		keepBusy(t, 2, func(int, int) *workpool.Pool { return c.root })
		began := time.Now()
		equal(t, "deadlocks", deadlocksAmong(t,
			calling(c.left, time.Second, calling(c.right, 0)),
			calling(c.right, time.Second, calling(c.left, 0))), 1)
		near(t, "time taken", time.Since(began), 2*time.Second)
	})
}

func TestDeadlockDoesNotHangClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrossing(t)
		launch(bg, c.left, calling(c.root, time.Second, calling(c.right, 0)))
		launch(bg, c.right, calling(c.root, time.Second, calling(c.left, 0)))
		ok(t, c.root.Close())
		synctest.Wait()
		is(t, c.told.only(t), workpool.ErrDeadlock)
	})
}

func TestHandlerOfADeadlockMayCallThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p *workpool.Pool
		p = newPool(t, 2, workpool.WithErrorHandler(func(error) { p.Stats() }))
		a, b := must(p.Child(1)), must(p.Child(1))
		equal(t, "deadlocks", deadlocksAmong(t, calling(a, time.Second, calling(b, 0)), calling(b, time.Second, calling(a, 0))), 1)
	})
}

func TestProducersThatFillEachOthersPoolsAreADeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrossing(t, workpool.WithQueue(0))
		flooding := func(p *workpool.Pool) task {
			return func(ctx context.Context) error { return second(p.SubmitAll(ctx, slices.Repeat([]func(){noop}, 20))) }
		}
		equal(t, "deadlocks", deadlocksAmong(t,
			calling(c.left, time.Second, flooding(c.right)),
			calling(c.right, time.Second, flooding(c.left))), 1)
		ok(t, c.root.Wait(bg))
		equal(t, "plain tasks dropped", balanced(t, c.root).Dropped, 0)
	})
}

// Two tasks call each other's pools. One of those has a second place, whose holder is held up for an hour.
func TestTasksThatDependOnWhatCanGoOnAreNoDeadlock(t *testing.T) {
	for name, holdUp := range map[string]func(root *workpool.Pool) task{
		"executing": func(root *workpool.Pool) task { return calling(root, time.Hour) },
		"a permit": func(root *workpool.Pool) task {
			child := must(root.Child(1))
			done := must(child.Acquire(bg))
			time.AfterFunc(time.Hour, func() { done(nil) })
			return calling(child, 0)
		},
		"a plain task": func(root *workpool.Pool) task {
			child := must(root.Child(1))
			must(0, child.Submit(bg, func() { time.Sleep(time.Hour) }))
			return calling(child, 0)
		},
		"yielding": func(root *workpool.Pool) task { return calling(root, 0, yielding(time.Hour)) },
		"paused": func(root *workpool.Pool) task {
			child := must(root.Child(1))
			time.AfterFunc(time.Hour, must(child.Pause(bg)))
			return calling(child, 0)
		},
		"retrying": func(root *workpool.Pool) task {
			return calling(must(root.Child(1, workpool.WithRetry(3, time.Hour, time.Hour))), 0, failTwice)
		},
		"behind a retry under a key": func(root *workpool.Pool) task {
			key := newKeys(must(root.Child(1, workpool.WithRetry(3, time.Hour, time.Hour)))).For("a")
			launch(bg, key, failTwice)
			return calling(key, 0)
		},
		"rate-limited": func(root *workpool.Pool) task {
			limiter := make(tokens, 1)
			time.AfterFunc(time.Hour, func() { limiter.grant(1) })
			return calling(must(root.Child(1, workpool.WithRateLimit(limiter))), 0)
		},
		"in another pool": func(*workpool.Pool) task { return calling(must(workpool.New(1)), time.Hour) },
	} {
		bubble(t, name, func(t *testing.T) {
			c := newCrossing(t)
			ok(t, c.right.Resize(2))
			began := time.Now()
			allFinish(t,
				calling(c.right, 0, holdUp(c.root)),
				calling(c.left, time.Second, calling(c.right, 0)),
				calling(c.right, time.Second, calling(c.left, 0)))
			equal(t, "held up", time.Since(began) >= time.Hour, true)
			equalSlices(t, "reported", c.told.all(), nil)
		})
	}
}

func TestDeadlockThatFormsLateIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrossing(t)
		ok(t, c.right.Resize(2))
		calls := []pending{
			startTask(calling(c.right, time.Hour)),
			startTask(calling(c.left, 2*time.Second, calling(c.right, 0))),
			startTask(calling(c.right, time.Second, calling(c.left, 0))),
		}
		time.Sleep(time.Minute)
		ok(t, c.right.Resize(1)) // so the place that comes free is no use
		time.Sleep(time.Hour)
		calls[0].returned(t, nil)
		calls[1].returned(t, workpool.ErrDeadlock)
		calls[2].returned(t, nil)
	})
}

func TestDeadlockEndsThoughTheErrorHandlerBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports := make(chan error)
		keys := newKeys(newPool(t, 2, workpool.WithErrorHandler(func(err error) { reports <- err })))
		g := newGate(t)
		cross := func(from, to string) pending {
			return start(func() error {
				return workpool.Do(bg, keys.For(from), func(ctx context.Context) error {
					g.pass()
					err := workpool.Do(ctx, keys.For(to), succeed)
					if errors.Is(err, workpool.ErrDeadlock) {
						return nil
					}
					return err
				})
			})
		}
		one, other := cross("a", "b"), cross("b", "a")
		g.open()
		time.Sleep(2 * time.Second)
		one.returned(t, nil)
		other.returned(t, nil)
		is(t, <-reports, workpool.ErrDeadlock)
	})
}

// A task of one child waits for a call in a full one. The only loan that can start that call comes by way of a wait
// for the full child, by a subtask of its holder. That wait can never end, but the call can.
func TestWaitForAFullPoolLendsToItsBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, unheard())
		full, other := must(p.Child(1)), must(p.Child(1))
		g := newGate(t)
		holder := start(func() error {
			return workpool.Do(bg, full, func(ctx context.Context) error {
				g.pass()
				group := workpool.NewGroup(ctx, p, workpool.WithAllErrors())
				group.Go(ctx, full.Wait)
				group.Go(ctx, func(ctx context.Context) error { return workpool.Do(ctx, other, succeed) })
				return group.Wait()
			})
		})
		caller := start(func() error {
			return workpool.Do(bg, other, func(ctx context.Context) error { return workpool.Do(ctx, full, succeed) })
		})
		g.open()
		time.Sleep(time.Minute)
		caller.returned(t, nil)
		holder.returned(t, workpool.ErrDeadlock)
	})
}

func TestPauseThatWaitsForADeadlockDoesNotHideIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := newKeys(newPool(t, 4, unheard()))
		a, b, g := keys.For("a"), keys.For("b"), newGate(t)
		inB := start(func() error {
			return workpool.Do(bg, b, func(ctx context.Context) error { g.pass(); return workpool.Do(ctx, a, succeed) })
		})
		pausing := start(func() error {
			resume, err := b.Pause(bg)
			resume()
			return err
		})
		inA := start(func() error {
			return workpool.Do(bg, a, func(ctx context.Context) error { return workpool.Do(ctx, b, succeed) })
		})
		inA.blocked(t)
		g.open()
		is(t, <-inB, workpool.ErrDeadlock)
		ok(t, <-pausing)
		ok(t, <-inA)
	})
}
