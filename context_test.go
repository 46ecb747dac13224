package workpool_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"runtime"
	"sync/atomic"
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

func hasEnded(ctx context.Context) bool {
	synctest.Wait()
	select {
	case <-ctx.Done():
		return true
	default:
		return false
	}
}

// A result may be bound to the function's context, as a response's body or sql.Rows is.
func TestFuturesContextOutlivesAGracefulClose(t *testing.T) {
	for closed, pick := range map[string]func(root, child *workpool.Pool) (runs, closes *workpool.Pool){
		"the pool":   func(root, _ *workpool.Pool) (_, _ *workpool.Pool) { return root, root },
		"the child":  func(_, child *workpool.Pool) (_, _ *workpool.Pool) { return child, child },
		"the parent": func(root, child *workpool.Pool) (_, _ *workpool.Pool) { return child, root },
	} {
		for use, bind := range contextBindings {
			bubble(t, closed+"/"+use, func(t *testing.T) {
				root := newPool(t, 4)
				runs, closes := pick(root, must(root.Child(2)))
				request, cancel := context.WithCancelCause(bg)
				defer cancel(nil)
				bound := must(workpool.Go(request, runs, func(ctx context.Context) (context.Context, error) {
					return bind(t, ctx), nil
				}).Wait(request))

				time.Sleep(time.Hour) // the workers retire
				ok(t, closes.Close())
				equal(t, "ended by Close", hasEnded(bound), false)
				ok(t, bound.Err())

				cancel(errBoom)
				equal(t, "ended by its submitter", hasEnded(bound), true)
				is(t, bound.Err(), context.Canceled)
				is(t, context.Cause(bound), errBoom)
			})
		}
	}
}

func TestFuturesContextFromOneThatNeverEndsOutlivesAGracefulClose(t *testing.T) {
	for use, bind := range contextBindings {
		bubble(t, use, func(t *testing.T) {
			p := newPool(t, 1)
			bound := must(workpool.Go(bg, p, func(ctx context.Context) (context.Context, error) { return bind(t, ctx), nil }).Wait(bg))
			ok(t, p.Close())
			equal(t, "ended by Close", hasEnded(bound), false)
		})
	}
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

// A meddler is a context whose every method calls a pool. It hides the context that it
// wraps from package context, which must then call those methods.
type meddler struct {
	inner  context.Context
	meddle func()
}

func (m meddler) Deadline() (time.Time, bool) { m.meddle(); return m.inner.Deadline() }
func (m meddler) Done() <-chan struct{}       { m.meddle(); return m.inner.Done() }
func (m meddler) Err() error                  { m.meddle(); return m.inner.Err() }
func (m meddler) Value(any) any               { m.meddle(); return nil }

func (m meddler) AfterFunc(f func()) func() bool {
	m.meddle()
	stop := context.AfterFunc(m.inner, f)
	return func() bool { m.meddle(); return stop() }
}

// takeLock makes calls that need the lock of p, which has a limit of 1, and change nothing.
func takeLock(p *workpool.Pool) {
	p.Stats()
	_ = p.Resize(1) // it may have closed
}

// A bubble does not count a wait for a mutex as a deadlock, so a failure here is a hang.
func TestContextsMethodsMayCallThePool(t *testing.T) {
	for name, run := range runners {
		for _, end := range []string{"finish", "cancel", "Stop"} {
			bubble(t, name+"/"+end, func(t *testing.T) {
				p := newPool(t, 1, workpool.WithQueue(1))
				inner, cancel := context.WithCancel(bg)
				defer cancel()
				ctx := meddler{inner, func() { takeLock(p) }}
				g := newGate(t)
				nested := func(ctx context.Context) error {
					select {
					case <-g.ch:
						return nil
					case <-ctx.Done():
						return context.Cause(ctx)
					}
				}
				var calls []pending
				for range 3 { // one runs, one is queued and one waits for room
					calls = append(calls, start(func() error {
						return run(ctx, p, func(ctx context.Context) error { return workpool.Do(ctx, p, nested) })
					}))
				}
				calls = append(calls, start(func() error { return p.Submit(ctx, noop) }))
				switch end {
				case "finish":
					g.open()
					allReturned(t, calls, nil)
					ok(t, errors.Join(p.Wait(ctx), second(p.Pause(ctx)), p.Shutdown(ctx)))
				case "cancel":
					cancel()
					allReturned(t, calls[:3], context.Canceled)
				case "Stop":
					p.Stop()
					allReturned(t, calls, workpool.ErrClosed)
				}
			})
		}
	}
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

func TestFirstCancellationWins(t *testing.T) {
	ways := maps.Clone(runners)
	ways["Go with no waiter"] = func(ctx context.Context, p *workpool.Pool, f task) error {
		return second(workpool.TryGo(ctx, p, asFuture(f)))
	}
	for name, run := range ways {
		for use, bind := range contextBindings {
			for _, first := range []string{"deadline", "Stop"} {
				bubble(t, name+"/"+use+"/"+first, func(t *testing.T) {
					p, g := newPool(t, 1), newGate(t)
					request, cancel := context.WithTimeout(bg, time.Second)
					defer cancel()
					var errs journal[error]
					start(func() error {
						return run(request, p, func(ctx context.Context) error {
							ctx = bind(t, ctx)
							g.pass()
							errs.add(ctx.Err())
							errs.add(context.Cause(ctx))
							return nil
						})
					})
					want := []error{context.DeadlineExceeded, context.DeadlineExceeded}
					if first == "Stop" {
						want = []error{context.Canceled, workpool.ErrClosed}
						p.Stop()
					}
					time.Sleep(time.Minute)
					p.Stop()
					g.open()
					synctest.Wait()
					equalSlices(t, "error and cause", errs.all(), want)
				})
			}
		}
	}
}

func TestFinishedTasksContextKeepsItsErrorAfterStop(t *testing.T) {
	for name, run := range map[string]runner{"Do": workpool.Do, "Go": viaFuture} {
		for use, bind := range contextBindings {
			bubble(t, name+"/"+use, func(t *testing.T) {
				p := newPool(t, 1)
				request, cancel := context.WithTimeout(bg, time.Second)
				defer cancel()
				var bound context.Context
				ok(t, run(request, p, func(ctx context.Context) error {
					bound = bind(t, ctx)
					return nil
				}))
				time.Sleep(time.Minute) // nobody looks at the context until both have happened
				p.Stop()
				is(t, bound.Err(), context.DeadlineExceeded)
				is(t, context.Cause(bound), context.DeadlineExceeded)
			})
		}
	}
}

// A homemade is a context that owes nothing to package context.
type homemade struct{ done chan struct{} }

func (homemade) Deadline() (time.Time, bool) { return time.Time{}, false }
func (homemade) Value(any) any               { return nil }
func (h homemade) Done() <-chan struct{}     { return h.done }

func (h homemade) Err() error {
	select {
	case <-h.done:
		return context.Canceled
	default:
		return nil
	}
}

// A cleanup runs outside the bubble, where a use of the bubble's channels is fatal.
func TestContextWithItsOwnChannelSurvivesACollection(t *testing.T) {
	collect := func() {
		cleaned := make(chan struct{})
		runtime.AddCleanup(new([64]byte), func(c chan struct{}) { close(c) }, cleaned)
		runtime.GC()
		<-cleaned
	}
	for name, run := range runners {
		bubble(t, name, func(t *testing.T) {
			ctx := homemade{make(chan struct{})}
			for _, bind := range contextBindings {
				p := must(workpool.New(1))
				ok(t, run(ctx, p, func(ctx context.Context) error { return bind(t, ctx).Err() }))
				ok(t, p.Close())
			}
			waiting := start(func() error { return run(ctx, newPool(t, 1), untilCancelled) })
			runtime.GC()
			runtime.GC()
			close(ctx.done)
			waiting.returned(t, context.Canceled)
		})
	}
	collect()
	collect()
}

func ownContext(ctx context.Context) (context.Context, error) { return ctx, nil }

// A function's context ends when its submitter's does, whichever task has returned by then.
func TestStopReachesContextsInAnotherPool(t *testing.T) {
	bubble(t, "the submitter has returned", func(t *testing.T) {
		first, other := newPool(t, 1), newPool(t, 1)
		ctx := must(workpool.Go(bg, first, ownContext).Wait(bg))
		call := start(func() error { return workpool.Do(ctx, other, untilCancelled) })
		first.Stop()
		is(t, ctx.Err(), context.Canceled)
		call.returned(t, context.Canceled)
	})
	bubble(t, "the function has returned", func(t *testing.T) {
		first, other := newPool(t, 1), newPool(t, 1)
		call := start(func() error {
			return workpool.Do(bg, first, func(ctx context.Context) error {
				inner, err := workpool.Go(ctx, other, ownContext).Wait(ctx)
				if err != nil {
					return err
				}
				return untilCancelled(inner) // as in reading a response body
			})
		})
		first.Stop()
		synctest.Wait()
		call.returned(t, context.Canceled)
	})
}

func TestWatchedFutureEndsIfItsContextPanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithSlowTask(time.Minute, nil), workpool.WithErrorHandler(func(error) {}))
		g, ctx := block(t, p, 1), brittle{bg, new(atomic.Bool)}
		f := workpool.Go(ctx, p, failIfRun(t))
		ctx.armed.Store(true)
		g.open()
		isPanic(t, second(f.Wait(bg)), "explode")
	})
}
