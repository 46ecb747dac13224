package workpool_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/workpool/workpool"
)

// settles collects garbage and yields until cond holds. Only a leak makes it give up.
func settles(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !cond(); runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal(what)
		}
	}
}

func everything() []workpool.Option {
	return []workpool.Option{workpool.WithAutoTune(), workpool.WithTiming(), workpool.WithReport(time.Hour, func(workpool.Report) {})}
}

func TestClosedPoolsLeaveNoGoroutine(t *testing.T) {
	before := runtime.NumGoroutine()
	idle := newPool(t, 8, everything()...)
	for range 1000 {
		p := must(workpool.New(4))
		ok(t, p.Submit(bg, noop))
		ok(t, p.Close())
	}
	settles(t, "goroutines are left", func() bool { return runtime.NumGoroutine() <= before })
	equal(t, "workers before the first task", idle.Stats().Workers, 0)
}

// A pending timer or a goroutine would keep the pool, and so its handler, alive.
func TestIdlePoolHasNoTimerOrGoroutine(t *testing.T) {
	var anchor weak.Pointer[[64]byte]
	func() {
		kept := new([64]byte)
		anchor = weak.Make(kept)
		p := must(workpool.NewFunc(8, func(int) { runtime.KeepAlive(kept) }, append(everything(), workpool.WithIdleTimeout(time.Millisecond))...))
		must(p.SubmitAll(bg, upTo(100)))
	}()
	settles(t, "the pool is still reachable", func() bool { return anchor.Value() == nil })
}

func TestFinishedTaskIsNotKeptReachable(t *testing.T) {
	p := newPool(t, 2, workpool.WithIdleTimeout(0))
	child, keyed := must(p.Child(1)), must(workpool.NewKeyed[*[64]byte](p))
	group := workpool.NewGroup(bg, p)
	var future *workpool.Future[int]
	for name, submit := range map[string]func(*[64]byte, func()) error{
		"plain": func(_ *[64]byte, f func()) error { return p.Submit(bg, f) },
		"child": func(_ *[64]byte, f func()) error { return child.Submit(bg, f) },
		"key":   func(k *[64]byte, f func()) error { return keyed.Submit(bg, k, f) },
		"group": func(_ *[64]byte, f func()) error {
			return group.TryGo(bg, func(context.Context) error { f(); return nil })
		},
		"future": func(_ *[64]byte, f func()) (err error) {
			future, err = workpool.TryGo(t.Context(), p, func(context.Context) (int, error) { f(); return 0, nil })
			return err
		},
	} {
		data := new([64]byte)
		anchor := weak.Make(data)
		ok(t, submit(data, func() { data[0]++ }))
		settles(t, "a finished "+name+" task is still reachable", func() bool { return anchor.Value() == nil })
	}
	ok(t, errors.Join(group.Wait(), second(future.Wait(bg)), keyed.TrySubmit(nil, noop)))
}

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // a sync.Pool survives one
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestMemoryFollowsTheQueue(t *testing.T) {
	before := liveHeap()
	p := managed(t, must(workpool.NewFunc(2, func([1024]byte) {}, workpool.WithQueue(workpool.Unbounded), workpool.WithIdleTimeout(0))))
	keyed := must(workpool.NewKeyed[int](p))
	resume := must(p.Pause(bg))
	for i := range 3000 { // 6 MB
		ok(t, errors.Join(p.TrySubmit([1024]byte{}), keyed.TrySubmit(i, [1024]byte{})))
	}
	resume()
	ok(t, p.Wait(bg))
	if kept := liveHeap() - before; kept > 1<<20 {
		t.Errorf("an empty pool keeps %d bytes", kept)
	}
	runtime.KeepAlive(keyed)
}

func TestLongLivedThingsKeepNoClosedPool(t *testing.T) {
	shared := newPool(t, 1)
	for name, task := range map[string]func(context.Context) error{
		"a context": succeed,
		"a pool":    func(ctx context.Context) error { return workpool.Do(ctx, shared, succeed) },
	} {
		var first weak.Pointer[[64]byte]
		for i := range 200 {
			p := must(workpool.New(1))
			data := new([64]byte)
			if i == 0 {
				first = weak.Make(data)
			}
			ctx := bg
			if name == "a context" {
				ctx = t.Context()
			}
			must(workpool.Go(ctx, p, func(ctx context.Context) (*[64]byte, error) { return data, task(ctx) }).Wait(bg))
			ok(t, p.Close())
		}
		settles(t, name+" keeps a closed pool's result", func() bool { return first.Value() == nil })
	}
}

// keepsNothing fails unless the heap comes back to where it was before thousands of calls.
func keepsNothing(t *testing.T, call func(i int)) {
	t.Helper()
	const warmUp, calls, bytesEach = 1500, 3000, 32 // the warm-up fills whatever is cached
	for i := range warmUp {
		call(i)
	}
	before := liveHeap()
	for i := range calls {
		call(warmUp + i)
	}
	t.Logf("%d bytes a call at first", (liveHeap()-before)/calls)
	settles(t, "the heap has grown with the calls", func() bool { return liveHeap()-before < calls*bytesEach })
	runtime.KeepAlive(call)
}

// contextUses are what a function may do with its context.
var contextUses = map[string]func(context.Context) error{
	"ignored": succeed,
	"watched": func(ctx context.Context) error { ctx.Done(); return nil },
	"derived": func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		return ctx.Err()
	},
}

// connections returns contexts that last as long as the test.
func connections(t *testing.T, n int) []context.Context {
	contexts := make([]context.Context, n)
	for i := range contexts {
		ctx, cancel := context.WithCancel(bg)
		t.Cleanup(cancel)
		contexts[i] = ctx
	}
	return contexts
}

func TestLongLivedContextsKeepNothingOfTheirCalls(t *testing.T) {
	for name, run := range runners {
		for use, task := range contextUses {
			t.Run(name+"/"+use, func(t *testing.T) {
				p, contexts := newPool(t, 4), connections(t, 100)
				keepsNothing(t, func(i int) { ok(t, run(contexts[i%len(contexts)], p, task)) })
			})
		}
	}
}

func TestPoolKeepsNothingOfFreshContexts(t *testing.T) {
	for name, run := range runners {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, 4)
			keepsNothing(t, func(int) {
				ctx, cancel := context.WithCancel(bg)
				defer cancel()
				ok(t, run(ctx, p, contextUses["watched"]))
			})
		})
	}
}

func TestLongLivedContextKeepsNothingOfItsPools(t *testing.T) {
	for use, task := range contextUses {
		for name, run := range map[string]runner{"Do": workpool.Do, "Go": viaFuture, "Group": viaGroup()} {
			t.Run(name+"/"+use+"/dropped children", func(t *testing.T) {
				p := newPool(t, 4)
				keepsNothing(t, func(int) { ok(t, run(t.Context(), must(p.Child(2)), task)) })
			})
			t.Run(name+"/"+use+"/closed pools", func(t *testing.T) {
				keepsNothing(t, func(int) {
					p := must(workpool.New(1))
					ok(t, run(t.Context(), p, task))
					ok(t, p.Close())
				})
			})
		}
	}
}

func TestPoolKeepsNothingOfDroppedChildrenAndKeys(t *testing.T) {
	p := newPool(t, 4)
	keepsNothing(t, func(i int) {
		child := must(p.Child(2, workpool.WithPriority(i)))
		ok(t, must(child.Child(1)).Submit(t.Context(), noop))
		ok(t, must(workpool.NewKeyed[int](child)).Submit(t.Context(), i, noop))
		ok(t, child.Wait(t.Context()))
	})
}

// A consumer's loop is one task that never ends.
func TestLongLivedTaskKeepsNothingOfItsSubtasks(t *testing.T) {
	for name, run := range runners {
		t.Run(name, func(t *testing.T) {
			p, other := newPool(t, 2), newPool(t, 2)
			ok(t, workpool.Do(t.Context(), p, func(ctx context.Context) error {
				keepsNothing(t, func(i int) {
					pools := []*workpool.Pool{p, other, must(p.Child(1))}
					ok(t, run(ctx, pools[i%len(pools)], contextUses["watched"]))
				})
				return nil
			}))
		})
	}
}

func TestPausedPoolKeepsNothingOfCancelledWork(t *testing.T) {
	p := newPool(t, 1)
	must(p.Pause(bg))
	ok(t, p.Submit(bg, noop))
	keepsNothing(t, func(int) {
		ctx, cancel := context.WithCancel(t.Context())
		f := workpool.Go(ctx, p, failIfRun(t))
		cancel()
		is(t, second(f.Wait(bg)), context.Canceled)
	})
}

func TestTimedPoolKeepsNothingOfCancelledWork(t *testing.T) {
	p := newPool(t, 1, workpool.WithTiming())
	running, g := make(chan struct{}), newGate(t)
	ok(t, p.Submit(bg, func() { close(running); g.pass() }))
	<-running
	keepsNothing(t, func(int) {
		ctx, cancel := context.WithCancel(t.Context())
		f := workpool.Go(ctx, p, failIfRun(t))
		cancel()
		is(t, second(f.Wait(bg)), context.Canceled)
	})
}

func TestRequestsValuesAreCollectedWhileItsServerLives(t *testing.T) {
	for name, run := range runners {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, 2, workpool.WithIdleTimeout(0))
			data := new([64]byte)
			anchor := weak.Make(data)
			ok(t, run(context.WithValue(t.Context(), key("body"), data), p, contextUses["watched"]))
			settles(t, "a finished call's value is still reachable", func() bool { return anchor.Value() == nil })
		})
	}
}

func TestDroppedPoolIsCollectedWhileItsContextLives(t *testing.T) {
	for use, task := range contextUses {
		t.Run(use, func(t *testing.T) {
			data := new([64]byte)
			anchor := weak.Make(data)
			p := must(workpool.New(2, workpool.WithIdleTimeout(time.Millisecond), workpool.WithErrorHandler(func(error) { data[0]++ })))
			ok(t, viaFuture(t.Context(), p, task))
			settles(t, "the pool is still reachable", func() bool { return anchor.Value() == nil })
		})
	}
}

// The tests below count bytes and stack frames. The growth rows in bench measure time.

func bytesAllocatedBy(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// staysFlat fails if cost at ten times the size is over twice that at the size.
func staysFlat(t *testing.T, what string, size int, cost func(size int) int) {
	t.Helper()
	if small, large := cost(size), cost(10*size); large > 2*small {
		t.Errorf("%s: %d at size %d, and %d at size %d", what, small, size, large, 10*size)
	}
}

// hopThrough has each task submit the next to the next of pools, and end. It returns
// what last does with the context that has been through them all.
func hopThrough(ctx context.Context, pools []*workpool.Pool, last func(context.Context) int) int {
	result := make(chan int)
	var hop func(ctx context.Context, i int)
	hop = func(ctx context.Context, i int) {
		if i == len(pools) {
			result <- last(ctx)
			return
		}
		workpool.Go(ctx, pools[i], func(ctx context.Context) (int, error) { hop(ctx, i+1); return 0, nil })
	}
	go hop(ctx, 0)
	return <-result
}

// descendThrough is hopThrough in which each task waits for the next.
func descendThrough(ctx context.Context, pools []*workpool.Pool, last func(context.Context) int) int {
	if len(pools) == 0 {
		return last(ctx)
	}
	return must(workpool.Go(ctx, pools[0], func(ctx context.Context) (int, error) {
		return descendThrough(ctx, pools[1:], last), nil
	}).Wait(context.WithoutCancel(ctx)))
}

// A journey takes a context through n pools, and returns what last makes of it.
type journey func(ctx context.Context, n int, last func(context.Context) int) int

func eachJourney(t *testing.T, f func(*testing.T, journey)) {
	for way, travel := range map[string]func(context.Context, []*workpool.Pool, func(context.Context) int) int{
		"hops": hopThrough, "nesting": descendThrough,
	} {
		for kind, next := range map[string]func(*testing.T, *workpool.Pool) *workpool.Pool{
			"one pool": func(_ *testing.T, p *workpool.Pool) *workpool.Pool { return p },
			"children": func(_ *testing.T, p *workpool.Pool) *workpool.Pool { return must(p.Child(2)) },
			"pools":    func(t *testing.T, _ *workpool.Pool) *workpool.Pool { return newPool(t, 2) },
		} {
			bubble(t, way+"/"+kind, func(t *testing.T) {
				p := newPool(t, 8)
				f(t, func(ctx context.Context, n int, last func(context.Context) int) int {
					pools := make([]*workpool.Pool, n)
					for i := range pools {
						pools[i] = next(t, p)
					}
					return travel(ctx, pools, last)
				})
			})
		}
	}
}

func TestBytesForAStepDoNotGrowWithTheJourney(t *testing.T) {
	eachJourney(t, func(t *testing.T, travel journey) {
		staysFlat(t, "bytes a step", 50, func(n int) int {
			return bytesAllocatedBy(func() { travel(t.Context(), n, func(context.Context) int { return 0 }) }) / n
		})
	})
}

// A depthProbe is a context whose one value is the depth of the stack that asks for it.
type depthProbe struct{ context.Context }

func (p depthProbe) Value(k any) any {
	if k == key("depth") {
		return runtime.Callers(0, make([]uintptr, 10_000))
	}
	return p.Context.Value(k)
}

func TestStackForAValueDoesNotGrowWithTheJourney(t *testing.T) {
	eachJourney(t, func(t *testing.T, travel journey) {
		staysFlat(t, "frames", 50, func(n int) int {
			return travel(depthProbe{t.Context()}, n, func(ctx context.Context) int { return ctx.Value(key("depth")).(int) })
		})
	})
}

func TestCancellationReachesTheEndOfAJourney(t *testing.T) {
	eachJourney(t, func(t *testing.T, travel journey) {
		ctx, cancel := context.WithCancelCause(bg)
		defer cancel(nil)
		seen := make(pending, 1)
		go travel(ctx, 100, func(ctx context.Context) int {
			<-ctx.Done()
			seen <- context.Cause(ctx)
			return 0
		})
		seen.blocked(t)
		cancel(errBoom)
		seen.returned(t, errBoom)
	})
}

func TestCancellationLeavesABacklogAlone(t *testing.T) {
	for name, run := range runners {
		for _, state := range []string{"running", "queued"} {
			bubble(t, name+"/"+state, func(t *testing.T) {
				const backlog = 20_000
				p := newPool(t, 1, workpool.WithQueue(workpool.Unbounded))
				g := newGate(t)
				if state == "queued" {
					ok(t, p.Submit(bg, g.pass))
				}
				ctx, cancel := context.WithCancel(bg)
				defer cancel()
				start(func() error { return run(ctx, p, job(g.pass)) })
				for range backlog {
					ok(t, p.TrySubmit(noop))
				}
				if n := bytesAllocatedBy(func() { cancel(); synctest.Wait() }); n > 4*backlog {
					t.Errorf("one cancellation allocated %d bytes beside %d queued tasks", n, backlog)
				}
				equal(t, "handed back", len(p.Stop()), backlog)
			})
		}
	}
}

// stackBytes is not inlined, or each level of the nesting would have a MemStats of 6 kB in its frame.
//
//go:noinline
func stackBytes() int {
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.StackInuse)
}

func TestStacksGrowInStepWithTheDepthOfNesting(t *testing.T) {
	const depth, mostForALevel = 2000, 16 << 10
	for name, run := range map[string]runner{"Do": workpool.Do, "Go": viaFuture, "Group": viaGroup()} {
		for how, derive := range map[string]func(context.Context) (context.Context, context.CancelFunc){
			"WithCancel": context.WithCancel,
			"WithTimeout": func(ctx context.Context) (context.Context, context.CancelFunc) {
				return context.WithTimeout(ctx, time.Hour)
			},
			"WithValue": func(ctx context.Context) (context.Context, context.CancelFunc) {
				return context.WithValue(ctx, tag{}, 0), noop
			},
		} {
			bubble(t, name+"/"+how, func(t *testing.T) {
				runtime.GC() // new stacks have the mean size of those at the last collection
				p, before := smallestPool(t), stackBytes()
				var descend func(ctx context.Context, level int) error
				descend = func(ctx context.Context, level int) error {
					if level == depth {
						if grown := stackBytes() - before; grown > depth*mostForALevel {
							t.Errorf("%d MB of stacks at depth %d", grown>>20, depth)
						}
						return nil
					}
					ctx, cancel := derive(ctx)
					defer cancel()
					return run(ctx, p, func(ctx context.Context) error { return descend(ctx, level+1) })
				}
				ok(t, descend(bg, 0))
			})
		}
	}
}
