package workpool_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync/atomic"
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

// The tests below are about work that crosses from one pool to another.

// A tenant's task leaves a follow-up elsewhere, and ends. Later the follow-up submits to
// the tenant. Either a Pause or Close waits for that, or it does not start.
func TestFollowUpStartsNothingOnceItsChildIsQuiet(t *testing.T) {
	for event, quieten := range map[string]func(*workpool.Pool) (resume func(), err error){
		"Pause": func(p *workpool.Pool) (func(), error) { return p.Pause(bg) },
		"Close": func(p *workpool.Pool) (func(), error) { return noop, p.Close() },
	} {
		for place, elsewhere := range map[string]func(*testing.T, *workpool.Pool) *workpool.Pool{
			"parent":       func(_ *testing.T, p *workpool.Pool) *workpool.Pool { return p },
			"sibling":      func(_ *testing.T, p *workpool.Pool) *workpool.Pool { return must(p.Child(1)) },
			"another pool": func(t *testing.T, _ *workpool.Pool) *workpool.Pool { return newPool(t, 1) },
		} {
			for way, submit := range map[string]runner{"Do": workpool.Do, "Group": viaGroup(), "Submit": leaveTask} {
				bubble(t, event+"/"+place+"/"+way, func(t *testing.T) {
					p := newPool(t, 4)
					tenant, other := must(p.Child(2)), elsewhere(t, p)
					g := newGate(t)
					var ran atomic.Bool
					var followUp *workpool.Future[int]
					ok(t, workpool.Do(bg, tenant, func(ctx context.Context) error {
						followUp = workpool.Go(context.WithoutCancel(ctx), other, func(ctx context.Context) (int, error) {
							g.pass()
							return 0, submit(ctx, tenant, job(func() { ran.Store(true) }))
						})
						return nil
					}))

					var resume func()
					quietening := start(func() (err error) { resume, err = quieten(tenant); return err })
					quiet := len(quietening) > 0
					g.open()
					quietening.returned(t, nil)
					if quiet && ran.Load() {
						t.Errorf("a task started after %s had returned", event)
					}

					resume()
					err := second(followUp.Wait(bg))
					ok(t, p.Wait(bg))
					equal(t, "ran", ran.Load(), err == nil)
					if err != nil && (event != "Close" || !errors.Is(err, workpool.ErrClosed)) {
						t.Errorf("the follow-up got %v", err)
					}
				})
			}
		}
	}
}

// leaveTask submits task as a plain one, and does not wait for it.
func leaveTask(ctx context.Context, p *workpool.Pool, task func(context.Context) error) error {
	return p.Submit(ctx, func() { _ = task(bg) })
}

func TestPauseDoesNotWaitForWorkLeftOnAPausedChild(t *testing.T) {
	for way, leave := range map[string]runner{
		"Submit": leaveTask,
		"Go": func(ctx context.Context, p *workpool.Pool, task func(context.Context) error) error {
			return second(workpool.TryGo(context.WithoutCancel(ctx), p, func(ctx context.Context) (int, error) { return 0, task(ctx) }))
		},
		"grandchild": func(ctx context.Context, p *workpool.Pool, task func(context.Context) error) error {
			return leaveTask(ctx, must(p.Child(1)), task)
		},
		"key": func(ctx context.Context, p *workpool.Pool, task func(context.Context) error) error {
			return must(workpool.NewKeyed[int](p)).Submit(ctx, 0, func() { _ = task(bg) })
		},
	} {
		for _, from := range []string{"parent", "sibling"} {
			bubble(t, way+"/from the "+from, func(t *testing.T) {
				p := newPool(t, 4)
				tenant, dispatcher := must(p.Child(2)), p
				if from == "sibling" {
					dispatcher = must(p.Child(1))
				}
				resumeTenant := must(tenant.Pause(bg))
				var left gauge
				ok(t, workpool.Do(bg, dispatcher, func(ctx context.Context) error { return leave(ctx, tenant, job(left.visit)) }))

				var resume func()
				start(func() (err error) { resume, err = p.Pause(bg); return err }).returned(t, nil)
				resumeTenant()
				synctest.Wait()
				equal(t, "tasks run while the parent is paused", left.total.Load(), 0)
				resume()
				ok(t, p.Wait(bg))
				equal(t, "tasks run", left.total.Load(), 1)
			})
		}
	}
}

func TestClosingAChildLeavesAPausedSiblingsBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		paused := must(p.Child(1))
		resume := must(paused.Pause(bg))
		var ran journal[int]
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			return errors.Join(paused.Submit(ctx, ran.adding(0)), paused.Submit(ctx, ran.adding(1)))
		}))
		ok(t, must(p.Child(1)).Close())
		synctest.Wait()
		equal(t, "queued", paused.Stats().Queued, 2)
		resume()
		ok(t, p.Wait(bg))
		equalSlices(t, "order", ran.all(), upTo(2))
	})
}

func TestWorkHandedOnOutlivesTheChildThatItCameFrom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2)
		from, to := must(p.Child(1)), must(p.Child(1))
		g := newGate(t)
		next := must(workpool.Go(t.Context(), from, func(ctx context.Context) (*workpool.Future[int], error) {
			return workpool.TryGo(ctx, to, func(ctx context.Context) (int, error) { g.pass(); return 0, ctx.Err() })
		}).Wait(bg))
		closing := start(from.Close)
		g.open()
		closing.returned(t, nil)
		ok(t, second(next.Wait(bg)))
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
