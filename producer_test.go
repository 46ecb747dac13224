package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// These tests are about the bound on a task's unfinished subtasks.

// submitters are the ways for a task to submit a subtask and go on. Each returns how to do so on p.
var submitters = map[string]func(ctx context.Context, p *workpool.Pool) (submit func(func()) error, wait func() error){
	"Submit": func(ctx context.Context, p *workpool.Pool) (func(func()) error, func() error) {
		return func(f func()) error { return p.Submit(ctx, f) }, ctx.Err
	},
	"SubmitAll": func(ctx context.Context, p *workpool.Pool) (func(func()) error, func() error) {
		return func(f func()) error { return second(p.SubmitAll(ctx, []func(){f})) }, ctx.Err
	},
	"Go": func(ctx context.Context, p *workpool.Pool) (func(func()) error, func() error) {
		return func(f func()) error {
			launch(ctx, p, job(f))
			return nil
		}, ctx.Err
	},
	"Group":         addingToGroup(),
	"limited Group": addingToGroup(workpool.WithGroupLimit(2)),
}

func addingToGroup(opts ...workpool.GroupOption) func(context.Context, *workpool.Pool) (func(func()) error, func() error) {
	return func(ctx context.Context, p *workpool.Pool) (func(func()) error, func() error) {
		g := workpool.NewGroup(ctx, p, opts...)
		return func(f func()) error {
			g.Go(ctx, job(f))
			return nil
		}, g.Wait
	}
}

func TestProducerThatIsATaskFeelsTheRootsRoom(t *testing.T) {
	for name, open := range submitters {
		for _, kind := range []string{"pool", "child", "key", "its own key"} {
			for _, limit := range []int{1, 2} {
				bubble(t, fmt.Sprint(name, "/", kind, "/", limit), func(t *testing.T) {
					p := newPool(t, limit, workpool.WithQueue(8))
					from, to := p, p
					switch kind {
					case "child":
						to = must(p.Child(1, workpool.WithQueue(0)))
					case "key":
						to = newKeys(p).For("a")
					case "its own key":
						from = newKeys(p).For("a")
						to = from
					}
					var unfinished gauge
					consume := func() {
						time.Sleep(time.Millisecond)
						unfinished.leave()
					}
					ok(t, workpool.Do(bg, from, func(ctx context.Context) error {
						submit, wait := open(ctx, to)
						for range 50 {
							if err := submit(consume); err != nil {
								return err
							}
							unfinished.enter()
						}
						return wait()
					}))
					ok(t, p.Wait(bg))
					equal(t, "most unfinished", unfinished.peak.Load(), int64(limit+8))
					equal(t, "completed", balanced(t, p).Completed, 51)
				})
			}
		}
	}
}

func TestCallsThatNeverWaitAreRefusedAtATasksBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(1))
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			g := workpool.NewGroup(ctx, p)
			is(t, g.TryGo(ctx, succeed), nil)
			f := must(workpool.TryGo(ctx, p, answer))
			is(t, g.TryGo(ctx, succeed), workpool.ErrFull)
			is(t, second(workpool.TryGo(ctx, p, answer)), workpool.ErrFull)
			return errors.Join(second(f.Wait(ctx)), g.TryGo(ctx, succeed), g.Wait())
		}))
		equal(t, "rejected", balanced(t, p).Rejected, 2)
	})
}

func TestOutsideWorkFeelsABacklogOfSubtasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, g := newPool(t, 1, workpool.WithQueue(2)), newGate(t)
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			return second(p.SubmitAll(ctx, []func(){g.pass, noop, noop}))
		}))
		is(t, p.TrySubmit(noop), workpool.ErrFull)
		submitting := start(func() error { return p.Submit(bg, noop) })
		submitting.blocked(t)
		g.open()
		submitting.returned(t, nil)
	})
}

func TestProducerAtItsBoundIsReleased(t *testing.T) {
	for _, want := range []error{context.Canceled, workpool.ErrClosed} {
		bubble(t, want.Error(), func(t *testing.T) {
			p := newPool(t, 1, workpool.WithQueue(1))
			paused := must(p.Child(1))
			must(paused.Pause(bg))
			ctx, cancel := context.WithCancel(bg)
			defer cancel()
			producing := start(func() error {
				return workpool.Do(ctx, p, func(ctx context.Context) error {
					return second(paused.SubmitAll(ctx, []func(){noop, noop, noop}))
				})
			})
			time.Sleep(time.Minute)
			producing.blocked(t)
			if errors.Is(want, context.Canceled) {
				cancel()
				producing.returned(t, want)
			}
			equal(t, "handed back", len(paused.Stop()), 2)
			if errors.Is(want, workpool.ErrClosed) {
				producing.returned(t, want)
			}
		})
	}
}

func TestTreeOfProducersInOneGroupFinishesOnTheSmallestPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := smallestPool(t)
		g := workpool.NewGroup(bg, p)
		var visit func(ctx context.Context, depth int)
		visit = func(ctx context.Context, depth int) {
			g.Go(ctx, func(ctx context.Context) error {
				for range 3 * min(depth, 1) {
					visit(ctx, depth-1)
				}
				return nil
			})
		}
		visit(bg, 4)
		ok(t, g.Wait())
		equal(t, "completed", balanced(t, p).Completed, 1+3+9+27+81)
	})
}
