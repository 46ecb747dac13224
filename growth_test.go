package workpool_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// These tests count bytes and stack frames. The growth rows in bench measure time.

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
