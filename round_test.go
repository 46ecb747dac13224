package workpool_test

import (
	"context"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/workpool/workpool"
)

// A large group allocates its tasks several at a time.

type tag struct{}

func TestTasksOfALargeGroupKeepTheirOwnContexts(t *testing.T) {
	const adders, each = 8, 500
	g := workpool.NewGroup(bg, newPool(t, 4))
	var runs [adders * each]atomic.Int32
	together(adders, func(adder int) {
		for id := adder * each; id < (adder+1)*each; id++ {
			g.Go(context.WithValue(bg, tag{}, id), func(ctx context.Context) error {
				runs[id].Add(1)
				equal[any](t, "the context's value", ctx.Value(tag{}), id)
				return nil
			})
		}
	})
	ok(t, g.Wait())
	for id := range runs {
		equal(t, "runs", runs[id].Load(), 1)
	}
}

func TestLargeGroupKeepsNoFinishedOrRefusedTask(t *testing.T) {
	p := newPool(t, 2, workpool.WithQueue(0))
	g, release := workpool.NewGroup(bg, p), newGate(t)
	for range 100 {
		g.Go(bg, succeed)
	}
	ok(t, p.Wait(bg))
	tryGo := func(what string, want error) {
		data := new([64]byte)
		anchor := weak.Make(data)
		is(t, g.TryGo(bg, job(func() { data[0]++ })), want)
		settles(t, "a "+what+" task is still reachable", func() bool { return anchor.Value() == nil })
	}
	g.Go(bg, job(release.pass))
	tryGo("finished", nil)
	g.Go(bg, job(release.pass))
	tryGo("refused", workpool.ErrFull)
	release.open()
	ok(t, g.Wait())
}

func TestLargeGroupKeepsNoContextOfAFinishedNestedTask(t *testing.T) {
	g, release := workpool.NewGroup(bg, newPool(t, 2)), newGate(t)
	anchors := make(chan weak.Pointer[[64]byte], 100)
	g.Go(bg, func(ctx context.Context) error {
		for range cap(anchors) {
			data := new([64]byte)
			anchors <- weak.Make(data)
			g.Go(context.WithValue(ctx, tag{}, data), succeed)
		}
		close(anchors)
		g.Go(ctx, job(release.pass))
		return nil
	})
	for anchor := range anchors {
		settles(t, "a context is still reachable", func() bool { return anchor.Value() == nil })
	}
	release.open()
	ok(t, g.Wait())
}
