package workpool_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// A runner runs task on p, and waits for it.
type runner = func(ctx context.Context, p *workpool.Pool, task func(context.Context) error) error

func viaFuture(ctx context.Context, p *workpool.Pool, task func(context.Context) error) error {
	return second(workpool.Go(ctx, p, func(ctx context.Context) (int, error) { return 0, task(ctx) }).Wait(ctx))
}

func viaGroup(opts ...workpool.GroupOption) runner {
	return func(ctx context.Context, p *workpool.Pool, task func(context.Context) error) error {
		g := workpool.NewGroup(ctx, p, opts...)
		g.Go(ctx, task)
		return g.Wait()
	}
}

// runners are the ways to have the pool give one function a context.
var runners = map[string]runner{
	"Do":            workpool.Do,
	"Go":            viaFuture,
	"Group":         viaGroup(),
	"limited Group": viaGroup(workpool.WithGroupLimit(1)),
	"MapSlice": func(ctx context.Context, p *workpool.Pool, task func(context.Context) error) error {
		return second(workpool.MapSlice(ctx, p, upTo(1), func(ctx context.Context, i int) (int, error) { return i, task(ctx) }))
	},
	"Map": func(ctx context.Context, p *workpool.Pool, task func(context.Context) error) error {
		return firstError(workpool.Map(ctx, p, count(1), func(ctx context.Context, i int) (int, error) { return i, task(ctx) }))
	},
}

// contextBindings are the ways for a function to hold on to its context.
var contextBindings = map[string]func(*testing.T, context.Context) context.Context{
	"kept":    func(_ *testing.T, ctx context.Context) context.Context { return ctx },
	"watched": func(_ *testing.T, ctx context.Context) context.Context { ctx.Done(); return ctx },
	"derived": func(t *testing.T, ctx context.Context) context.Context {
		ctx, cancel := context.WithCancel(ctx)
		t.Cleanup(cancel)
		return ctx
	},
}

func TestShutdownThatGivesUpCancelsNothing(t *testing.T) {
	for name, run := range runners {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, 1)
			g := newGate(t)
			doing := start(func() error {
				return run(t.Context(), p, func(ctx context.Context) error { ctx.Done(); g.pass(); return ctx.Err() })
			})
			brief, cancel := context.WithTimeout(bg, time.Second)
			defer cancel()
			is(t, p.Shutdown(brief), context.DeadlineExceeded)
			g.open()
			doing.returned(t, nil)
		})
	}
}

func TestRunningTaskSeesItsEndHoweverLateItLooks(t *testing.T) {
	for name, run := range runners {
		for use, bind := range contextBindings {
			for _, cause := range []error{errBoom, workpool.ErrClosed} {
				bubble(t, name+"/"+use+"/"+cause.Error(), func(t *testing.T) {
					p := newPool(t, 1)
					request, cancel := context.WithCancelCause(bg)
					defer cancel(nil)
					g := newGate(t)
					var causes journal[error]
					start(func() error {
						return run(request, p, func(ctx context.Context) error {
							early := bind(t, ctx)
							g.pass()
							for _, ctx := range []context.Context{early, bind(t, ctx)} {
								<-ctx.Done()
								is(t, ctx.Err(), context.Canceled)
								causes.add(context.Cause(ctx))
							}
							return nil
						})
					})
					if errors.Is(cause, errBoom) {
						cancel(cause)
					} else {
						p.Stop()
					}
					g.open()
					synctest.Wait()
					equalSlices(t, "causes", causes.all(), []error{cause, cause})
				})
			}
		}
	}
}

func TestTaskHasItsSubmittersDeadline(t *testing.T) {
	for name, run := range runners {
		bubble(t, name, func(t *testing.T) {
			want := time.Now().Add(time.Minute)
			request, cancel := context.WithDeadline(bg, want)
			defer cancel()
			is(t, run(request, newPool(t, 1), func(ctx context.Context) error {
				got, _ := ctx.Deadline()
				equal(t, "deadline", got, want)
				return untilCancelled(ctx)
			}), context.DeadlineExceeded)
		})
	}
}

func TestFuturesDoneChannelNeverChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		var during <-chan struct{}
		given := must(workpool.Go(t.Context(), p, func(ctx context.Context) (context.Context, error) {
			during = ctx.Done()
			return ctx, nil
		}).Wait(bg))
		equal(t, "channel after the task", given.Done(), during)
		ok(t, p.Close())
		equal(t, "channel after Close", given.Done(), during)
	})
}

func TestChildsStopLeavesOthersOnTheSameContext(t *testing.T) {
	for name, run := range runners {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, 4)
			stopped, sibling := must(p.Child(1)), must(p.Child(1))
			shared, cancel := context.WithCancel(bg)
			defer cancel()
			var calls []pending
			for _, pool := range []*workpool.Pool{stopped, sibling, p} {
				calls = append(calls, start(func() error { return run(shared, pool, untilCancelled) }))
			}
			stopped.Stop()
			calls[0].returned(t, workpool.ErrClosed)
			calls[1].blocked(t)
			calls[2].blocked(t)
			cancel()
			allReturned(t, calls[1:], context.Canceled)
		})
	}
}

// takeLock makes calls that need the lock of p, which has a limit of 1, and change nothing.
func takeLock(p *workpool.Pool) {
	p.Stats()
	_ = p.Resize(1) // it may have closed
}

// A meddlingHook is a Limiter, a log's writer and an error, all of which call a pool.
type meddlingHook func()

func (m meddlingHook) Wait(context.Context) error  { m(); return nil }
func (m meddlingHook) Write(b []byte) (int, error) { m(); return len(b), nil }
func (m meddlingHook) Error() string               { m(); return "meddled" }
func (m meddlingHook) Is(error) bool               { m(); return false }

func TestHooksAndErrorsMayCallThePool(t *testing.T) {
	for name, run := range runners {
		bubble(t, name, func(t *testing.T) {
			var p *workpool.Pool
			hook := meddlingHook(func() { takeLock(p) })
			p = newPool(t, 1, workpool.WithRateLimit(hook),
				workpool.WithLogger(slog.New(slog.NewTextHandler(hook, &slog.HandlerOptions{Level: slog.LevelDebug}))))
			ok(t, p.Submit(bg, explode))
			mentions(t, run(t.Context(), p, func(context.Context) error { return &hook }), "meddled")
			ok(t, p.Close())
		})
	}
}
