package workpool_test

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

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

// In the next five tests the one worker runs out of tasks while several submitters wait, and so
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

// eachTenancy runs f on a pool whose tenants, each with a limit of 1, are keys and then children.
func eachTenancy(t *testing.T, limit, queue int, f func(t *testing.T, p *workpool.Pool, newTenant func() *workpool.Pool)) {
	t.Helper()
	bubble(t, "keys", func(t *testing.T) {
		p := newPool(t, limit, workpool.WithQueue(queue))
		f(t, p, func() *workpool.Pool { return newKeys(p).For("a") })
	})
	bubble(t, "children", func(t *testing.T) {
		p := newPool(t, limit, workpool.WithQueue(queue))
		f(t, p, func() *workpool.Pool { return must(p.Child(1)) })
	})
}

// fill submits tasks that wait at g until p refuses one, and returns how many it accepted.
func fill(p *workpool.Pool, g gate) (n int) {
	for p.TrySubmit(g.pass) == nil {
		n++
	}
	synctest.Wait()
	return n
}

func TestBacklogThatFillsTheRoomIdlesNoPlace(t *testing.T) {
	ways := maps.Clone(runners)
	ways["Submit"] = leaveTask
	ways["TrySubmit"] = func(_ context.Context, p *workpool.Pool, _ task) error { return p.TrySubmit(noop) }
	ways["Acquire"] = func(ctx context.Context, p *workpool.Pool, f task) error { return withPermit(ctx, p, f) }
	ways["TryAcquire"] = func(_ context.Context, p *workpool.Pool, _ task) error {
		done, err := p.TryAcquire()
		done(nil)
		return err
	}
	for name, run := range ways {
		t.Run(name, func(t *testing.T) {
			eachTenancy(t, 8, 20, func(t *testing.T, p *workpool.Pool, newTenant func() *workpool.Pool) {
				hot := newTenant()
				equal(t, "accepted", fill(hot, newGate(t)), 28)
				waiting := start(func() error { return hot.Submit(bg, noop) })
				for _, on := range []*workpool.Pool{newTenant(), p} {
					start(func() error { return run(bg, on, succeed) }).returned(t, nil)
				}
				waiting.blocked(t)
			})
		})
	}
}

func TestExtraRoomIsOnlyForTasksThatStartAtOnce(t *testing.T) {
	eachTenancy(t, 4, 4, func(t *testing.T, p *workpool.Pool, newTenant func() *workpool.Pool) {
		fill(newTenant(), newGate(t))
		g := newGate(t)
		equal(t, "accepted for another tenant", fill(newTenant(), g), 1)
		equal(t, "accepted for the pool", fill(p, g), 2)
		equal(t, "running", p.Stats().Running, 4)
		equal(t, "queued", p.Stats().Queued, 7)

		waiting := start(func() error { return newTenant().Submit(bg, noop) })
		waiting.blocked(t)
		g.open() // which frees places, and no room
		waiting.returned(t, nil)
	})
}

func TestPausedPoolHasNoExtraRoom(t *testing.T) {
	eachTenancy(t, 4, 2, func(t *testing.T, p *workpool.Pool, newTenant func() *workpool.Pool) {
		resume := must(p.Pause(bg))
		equal(t, "accepted", fill(newTenant(), newGate(t)), 6)
		is(t, newTenant().TrySubmit(noop), workpool.ErrFull)
		waiting := start(func() error { return newTenant().Submit(bg, noop) })
		waiting.blocked(t)
		resume()
		waiting.returned(t, nil)
	})
}

func TestExtraRoomEndsAtTheLimitThoughTasksYield(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, g := newPool(t, 2, workpool.WithQueue(1)), newGate(t)
		accepted := 0
		for accepted < 20 && second(workpool.TryGo(bg, p, asFuture(yieldingAt(g)))) == nil {
			accepted++
			synctest.Wait()
		}
		equal(t, "accepted", accepted, 2+1+2)
	})
}

// keepBusy has n clients call pools, one call after another, until the test ends.
func keepBusy(t *testing.T, n int, pool func(client, call int) *workpool.Pool) {
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	for client := range n {
		clients.Go(func() {
			for call := 0; t.Context().Err() == nil; call++ {
				_ = viaFuture(t.Context(), pool(client, call), taking(100*time.Millisecond))
			}
		})
	}
	time.Sleep(time.Second)
}

func TestEverNewKeysStarveNoKeyThatReturns(t *testing.T) {
	repeat(t, 5, func(t *testing.T) {
		keys := newKeys(newPool(t, 4), workpool.WithFairShare())
		keepBusy(t, 12, func(client, call int) *workpool.Pool { return keys.For(fmt.Sprint(client, "/", call)) })
		soon, cancel := context.WithTimeout(bg, 10*time.Second)
		defer cancel()
		for range 5 {
			ok(t, workpool.Do(soon, keys.For("regular"), taking(100*time.Millisecond)))
		}
	})
}

func TestMoreTenantsThanRoomStarveNoSubmitter(t *testing.T) {
	for _, tenants := range []string{"the same", "ever new"} {
		for name, run := range map[string]runner{"Submit": leaveTask, "Do": workpool.Do, "Go": viaFuture} {
			bubble(t, tenants+"/"+name, func(t *testing.T) {
				p := newPool(t, 2, workpool.WithQueue(2))
				keys := newKeys(p, workpool.WithFairShare())
				keepBusy(t, 12, func(client, call int) *workpool.Pool {
					if tenants == "the same" {
						call = 0
					}
					return keys.For(fmt.Sprint(client, "/", call))
				})
				soon, cancel := context.WithTimeout(bg, time.Minute)
				defer cancel()
				together(4, func(i int) {
					for range 3 {
						is(t, run(soon, []*workpool.Pool{keys.For("heavy"), p}[i/3], taking(200*time.Millisecond)), nil)
					}
				})
			})
		}
	}
}
