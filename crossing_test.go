package workpool_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/workpool/workpool"
)

// These tests are about work that crosses from one pool to another.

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
