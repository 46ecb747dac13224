package workpool_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/workpool/workpool"
)

func TestChildCannotTakeAllWorkersOrRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, workpool.WithQueue(2))
		tenant := must(p.Child(2, workpool.WithQueue(1)))
		g := block(t, tenant, 3)
		is(t, tenant.TrySubmit(noop), workpool.ErrFull)
		waiting := start(func() error { return tenant.Submit(bg, noop) })

		block(t, p, 3) // the tenant's waiting submitter is owed none of this
		other := must(p.Child(9))
		is(t, other.TrySubmit(noop), workpool.ErrFull)
		equal(t, "tenant running, queued", [2]int{tenant.Stats().Running, tenant.Stats().Queued}, [2]int{2, 1})
		equal(t, "pool running, queued", [2]int{p.Stats().Running, p.Stats().Queued}, [2]int{4, 2})
		equal(t, "pool rejected", p.Stats().Rejected, 2)
		g.open()
		waiting.returned(t, nil)
	})
}

func TestChildsMethodsConcernOnlyItsTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4)
		child := must(p.Child(1))
		block(t, p, 1)
		resume := must(child.Pause(bg))
		g := block(t, must(child.Child(1)), 3)
		ok(t, workpool.Do(bg, p, succeed))
		equal(t, "running in the paused child", child.Stats().Running, 0)

		resume()
		synctest.Wait()
		equal(t, "handed back", len(child.Stop()), 2)
		g.open()
		ok(t, child.Close())
		is(t, second(child.Child(1)), workpool.ErrClosed)
		ok(t, workpool.Do(bg, p, succeed))
	})
}

func TestStopReturnsEveryKindOfTaskInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := managed(t, must(workpool.NewFunc(1, func(int) {})))
		must(p.Pause(bg))
		child, keyed := must(p.Child(1, workpool.WithPriority(1))), must(workpool.NewKeyed[int](p))
		for i := 0; i < 40; i += 4 {
			ok(t, errors.Join(p.TrySubmit(i), child.TrySubmit(i+1), keyed.TrySubmit(i%3, i+2), p.TrySubmit(i+3)))
		}
		equalSlices(t, "left", p.Stop(), upTo(40))
		equal(t, "child closed", child.Closed(), true)
		equal(t, "child dropped", balanced(t, child).Dropped, 10)
	})
}

func TestParentsShutdownDrainsAPausedChild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		child := must(p.Child(1))
		must(child.Pause(bg))
		ok(t, child.Submit(bg, noop))
		ok(t, p.Close())
		equal(t, "completed", child.Stats().Completed, 1)
	})
}

func TestChildsPauseHoldsWorkNestedFromOutsideIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := smallestPool(t)
		child := must(p.Child(1))
		resume := must(child.Pause(bg))
		doing := start(func() error {
			return workpool.Do(bg, p, func(ctx context.Context) error { return workpool.Do(ctx, child, succeed) })
		})
		doing.blocked(t)
		resume()
		doing.returned(t, nil)
	})
}

func TestNestingAcrossChildren(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := smallestPool(t)
		a, b := must(p.Child(1, workpool.WithQueue(0))), must(p.Child(1, workpool.WithQueue(0)))
		ok(t, workpool.Do(bg, a, func(ctx context.Context) error {
			return errors.Join(
				workpool.Do(ctx, b, func(ctx context.Context) error { return workpool.Do(ctx, a, succeed) }),
				b.Submit(ctx, noop), b.Shutdown(ctx),
			)
		}))
	})
}

func TestUrgentTasksOvertakeButDoNotStarve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran []byte
		p := managed(t, must(workpool.NewFunc(1, func(c byte) { ran = append(ran, c) })))
		resume := must(p.Pause(bg))
		must(must(p.Child(1, workpool.WithPriority(-1))).SubmitAll(bg, []byte("ll")))
		must(p.SubmitAll(bg, []byte("nn")))
		must(must(p.Child(1, workpool.WithPriority(1))).SubmitAll(bg, bytes.Repeat([]byte("U"), 20)))
		resume()
		ok(t, p.Wait(bg))
		equal(t, "order", string(ran), strings.Repeat("U", 15)+"lUUUUUnnl")
	})
}

func TestEachKeyRunsInOrderOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 8, workpool.WithQueue(20))
		keyed := must(workpool.NewKeyed[int](p, workpool.WithQueue(3)))
		var ran [10][]int // unguarded: the race detector checks "one at a time"
		together(len(ran), func(k int) {
			for i := range 100 {
				is(t, keyed.Submit(bg, k, func() { ran[k] = append(ran[k], i) }), nil)
			}
		})
		ok(t, p.Wait(bg))
		for _, got := range ran {
			equalSlices(t, "order", got, upTo(100))
		}
	})
}

func TestHotKeyHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		keyed := must(workpool.NewKeyed[string](p, workpool.WithQueue(500)))
		g := newGate(t)
		for range 501 {
			ok(t, keyed.TrySubmit("hot", g.pass))
		}
		is(t, keyed.TrySubmit("hot", noop), workpool.ErrFull)
		ok(t, keyed.TrySubmit("cold", noop))
		synctest.Wait()
		s := p.Stats()
		equal(t, "running, queued, completed", [3]int{s.Running, s.Queued, int(s.Completed)}, [3]int{1, 500, 1})
	})
}

func TestNestedKeyedTaskKeepsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(1))
		keyed := must(workpool.NewKeyed[int](p))
		var ran journal[int]
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			return errors.Join(keyed.Submit(bg, 0, ran.adding(0)), keyed.Submit(ctx, 0, ran.adding(1)))
		}))
		ok(t, p.Wait(bg))
		equalSlices(t, "order", ran.all(), upTo(2))
	})
}

func TestChildWaitsForWorkThatComesBackThroughItsParent(t *testing.T) {
	for name, event := range map[string]func(*workpool.Pool) error{
		"Pause": func(p *workpool.Pool) error { return second(p.Pause(bg)) },
		"Close": (*workpool.Pool).Close,
	} {
		bubble(t, name, func(t *testing.T) {
			p := smallestPool(t)
			child := must(p.Child(1))
			g := newGate(t)
			doing := start(func() error {
				return workpool.Do(bg, child, func(ctx context.Context) error {
					g.pass()
					return workpool.Do(ctx, p, func(ctx context.Context) error { return workpool.Do(ctx, child, succeed) })
				})
			})
			happening := start(func() error { return event(child) })
			g.open()
			doing.returned(t, nil)
			happening.returned(t, nil)
		})
	}
}

func TestParentsStopCancelsAChildsTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		child := must(must(p.Child(2)).Child(2))
		plain := start(func() error { return workpool.Do(bg, child, untilCancelled) })
		idle := start(func() error { return collect(workpool.Map(bg, must(p.Child(1)), stalling(t, 0), identity)).errs[0] })
		p.Stop()
		plain.returned(t, workpool.ErrClosed)
		idle.returned(t, workpool.ErrClosed)
	})
}
