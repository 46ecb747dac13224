package workpool_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func TestRoomIsLimitPlusQueue(t *testing.T) {
	for _, size := range [][2]int{{1, 0}, {3, 0}, {1, 1}, {4, 13}, {2, 2500}} {
		for _, paused := range []bool{false, true} {
			bubble(t, fmt.Sprint(size, paused), func(t *testing.T) {
				p := newPool(t, size[0], workpool.WithQueue(size[1]))
				if paused {
					must(p.Pause(bg))
				}
				g := newGate(t)
				var accepted atomic.Int64
				together(4, func(int) {
					for p.TrySubmit(g.pass) == nil {
						accepted.Add(1)
					}
				})
				equal(t, "accepted", int(accepted.Load()), size[0]+size[1])
				equal(t, "rejected", p.Stats().Rejected, 4)
			})
		}
	}
}

func TestEndedContextIsRefused(t *testing.T) {
	p := newPool(t, 1)
	ctx, cancel := context.WithCancel(bg)
	cancel()
	g := workpool.NewGroup(bg, p)
	g.Go(ctx, succeed)
	for _, err := range []error{
		p.Submit(ctx, noop), second(p.SubmitAll(ctx, []func(){noop})), second(p.Pause(ctx)),
		must(workpool.NewKeyed[int](p)).Submit(ctx, 1, noop), workpool.Do(ctx, p, succeed), g.Wait(),
		second(workpool.MapSlice(ctx, p, upTo(1), identity)),
		workpool.ForEach(ctx, p, count(1), func(context.Context, int) error { return nil }),
	} {
		is(t, err, context.Canceled)
	}
	equal(t, "submitted", p.Stats().Submitted, 0)
}

func TestContextBoundsOnlyTheWaitForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(1))
		g := block(t, p, 1)
		var ran journal[string]
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		ok(t, p.Submit(ctx, ran.adding("accepted")))
		is(t, p.Submit(ctx, ran.adding("refused")), context.DeadlineExceeded)
		g.open()
		ok(t, p.Wait(bg))
		equal(t, "ran", ran.only(t), "accepted")
	})
}

func TestOneFreePlaceReleasesOneSubmitterInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		step := make(chan struct{})
		p := managed(t, must(workpool.NewFunc(1, func(int) { <-step }, workpool.WithQueue(100))))
		defer close(step)
		must(p.SubmitAll(bg, upTo(101)))
		var line []pending
		for i := range 5 {
			line = append(line, start(func() error { return p.Submit(bg, i) }))
		}
		for i, next := range line {
			step <- struct{}{}
			is(t, p.TrySubmit(0), workpool.ErrFull) // the room is owed
			next.returned(t, nil)
			for _, later := range line[i+1:] {
				later.blocked(t)
			}
		}
	})
}

func TestNewcomerCannotTakeRoomThatIsOwed(t *testing.T) {
	repeat(t, 20, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(0))
		block(t, p, 1)
		waiting := start(func() error { return p.Submit(bg, noop) })
		ok(t, p.ResizeQueue(1))
		is(t, p.TrySubmit(noop), workpool.ErrFull) // whether or not the waiter has woken yet
		waiting.returned(t, nil)
	})
}

func TestSubmitterThatGivesUpPassesItsTurnOn(t *testing.T) {
	repeat(t, 100, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(0))
		g := block(t, p, 1)
		ctx, cancel := context.WithCancel(bg)
		first := start(func() error { return p.Submit(ctx, noop) })
		next := start(func() error { return p.Submit(bg, noop) })
		go cancel()
		g.open()
		next.returned(t, nil)
		want := uint64(2)
		if <-first == nil {
			want++
		}
		equal(t, "completed", balanced(t, p).Completed, want)
	})
}

func TestFloodThroughASmallQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 100, workpool.WithQueue(5))
		var ran atomic.Int64
		together(50, func(int) {
			for range 100 {
				is(t, p.Submit(bg, func() { ran.Add(1) }), nil)
			}
		})
		ok(t, p.Wait(bg))
		equal(t, "tasks run", ran.Load(), 5000)
		equal(t, "completed", balanced(t, p).Completed, 5000)
	})
}

func TestResizeQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(100))
		g := block(t, p, 4)
		ok(t, p.ResizeQueue(1))
		equal(t, "queued", p.Stats().Queued, 3)
		is(t, p.TrySubmit(noop), workpool.ErrFull)

		waiting := start(func() error { return p.Submit(bg, noop) })
		ok(t, p.ResizeQueue(3))
		waiting.blocked(t)
		ok(t, p.ResizeQueue(4))
		waiting.returned(t, nil)
		g.open()
		ok(t, p.Wait(bg))
		equal(t, "completed", p.Stats().Completed, 5)
	})
}

func TestSubmitAll(t *testing.T) {
	bubble(t, "keeps the order through any room", func(t *testing.T) {
		for _, queue := range []int{0, 10, workpool.Unbounded} {
			var ran journal[int]
			p := managed(t, must(workpool.NewFunc(1, ran.add, workpool.WithQueue(queue))))
			equal(t, "n", must(p.SubmitAll(bg, upTo(2100))), 2100)
			ok(t, p.Close())
			equalSlices(t, "order", ran.all(), upTo(2100))
		}
	})
	bubble(t, "accepts a prefix", func(t *testing.T) {
		p := managed(t, must(workpool.NewFunc(2, func(int) {}, workpool.WithQueue(38))))
		must(p.Pause(bg))
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		n, err := p.SubmitAll(ctx, upTo(100))
		is(t, err, context.DeadlineExceeded)
		equal(t, "n", n, 40)
		equalSlices(t, "left", p.Stop(), upTo(40))
	})
	bubble(t, "stops at a nil task", func(t *testing.T) {
		p := newPool(t, 1)
		n, err := p.SubmitAll(bg, []func(){noop, noop, nil, noop})
		mentions(t, err, "task 2 is nil")
		equal(t, "n", n, 2)
		equal(t, "submitted", p.Stats().Submitted, 2)
	})
}
