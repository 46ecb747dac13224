package workpool_test

import (
	"context"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/workpool/workpool"
)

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
