package workpool_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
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
