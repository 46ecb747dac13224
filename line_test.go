package workpool_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/workpool/workpool"
)

// In these tests the one worker runs out of tasks while several submitters wait, and so
// races them for the room: it may collect their tasks before they wake.

// lineUp makes submitters wait in order, each with a task that adds its number to ran.
func lineUp(ctx context.Context, p *workpool.Pool, ran *journal[int], from, to int) (line []pending) {
	for i := from; i < to; i++ {
		line = append(line, start(func() error { return p.Submit(ctx, ran.adding(i)) }))
	}
	return line
}

func allReturned(t *testing.T, line []pending, want error) {
	t.Helper()
	for _, submitter := range line {
		submitter.returned(t, want)
	}
}

func TestLineLongerThanTheRoomIsServedInOrder(t *testing.T) {
	repeat(t, 50, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(2))
		g := block(t, p, 3)
		var ran journal[int]
		line := lineUp(bg, p, &ran, 0, 10)
		line = append(line, start(func() error { return workpool.Do(bg, p, job(ran.adding(10))) }))
		line = append(line, lineUp(bg, p, &ran, 11, 20)...)
		g.open()
		allReturned(t, line, nil)
		equalSlices(t, "ran", ran.all(), upTo(20))
		s := balanced(t, p)
		equal(t, "completed", s.Completed, 23)
		if s.PeakQueued > 3 {
			t.Errorf("%d were queued in a room of 3", s.PeakQueued)
		}
	})
}

func TestLineThatGaveUpIsNotServed(t *testing.T) {
	repeat(t, 100, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(0))
		ctx, cancel := context.WithCancel(bg)
		g := newGate(t)
		ok(t, p.Submit(bg, func() { g.pass(); cancel() }))
		var ran journal[int]
		line := lineUp(ctx, p, &ran, 0, 5)
		g.open()
		allReturned(t, line, context.Canceled)
		equalSlices(t, "ran", ran.all(), nil)
	})
}

func TestLineIsNotServedOnceThePoolHasClosed(t *testing.T) {
	repeat(t, 100, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(0))
		g := newGate(t)
		ok(t, p.Submit(bg, func() { g.pass(); p.Stop() }))
		var ran journal[int]
		line := lineUp(bg, p, &ran, 0, 5)
		g.open()
		allReturned(t, line, workpool.ErrClosed)
		equalSlices(t, "ran", ran.all(), nil)
	})
}

func TestSubmitterWhoseTaskRanGetsNoError(t *testing.T) {
	repeat(t, 100, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithQueue(0))
		g := block(t, p, 1)
		var line []pending
		for range 5 {
			ctx, cancel := context.WithCancel(bg)
			line = append(line, start(func() error { return p.Submit(ctx, cancel) }))
		}
		g.open()
		allReturned(t, line, nil)
		equal(t, "completed", balanced(t, p).Completed, 6)
	})
}

func TestLineKeepsNoTaskReachable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := managed(t, must(workpool.NewFunc(1, func(*[64]byte) { time.Sleep(time.Second) }, workpool.WithQueue(0))))
		var tasks []weak.Pointer[[64]byte]
		var line []pending
		for range 5 {
			line = append(line, start(func() error {
				task := new([64]byte)
				tasks = append(tasks, weak.Make(task))
				return p.Submit(bg, task)
			}))
		}
		time.Sleep(5 * time.Second)
		allReturned(t, line, nil)
		runtime.GC()
		for i, task := range tasks {
			if task.Value() != nil {
				t.Errorf("task %d is still reachable", i)
			}
		}
	})
}
