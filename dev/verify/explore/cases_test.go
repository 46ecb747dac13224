//go:build explore

package explore_test

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster/dev/verify/stepper"
)

var cases = map[string]func(*world){
	"flow": flow, "meeting": meeting, "laps": laps, "resize": resize, "pause": pause, "stop": stop, "shutdown": shutdown,
	"futures": futures, "group": group, "stream": stream, "retry": retry, "shut gate": shutGate,

	"nap and meeting": napAndMeeting, "nap and waiters": napAndWaiters, "nap and closing": napAndClosing, "nap and rest": napAndRest,
	"nap and wait": napAndWait, "nap and room": napAndRoom,

	"freed room": freedRoom, "exact room": exactRoom, "owed room": owedRoom, "extra room": extraRoom, "passed on": passedOn,
	"crowd": crowd, "mixed line": mixedLine, "hand-off": handOff, "late hand-off": lateHandOff,

	"keys": keys, "child room": childRoom, "close child": closeChild, "child crowd": childCrowd,

	"permits": permits, "permits at rest": permitsAtRest, "last permit": lastPermit, "late cancel": lateCancel,
	"spares and nesting": sparesAndNesting, "spares and closing": sparesAndClosing, "spares and pause": sparesAndPause,
	"queued call": queuedCall, "ended lender": endedLender,

	"nested calls": nestedCalls, "nested futures": nestedFutures, "nested groups": nestedGroups, "nested permit": nestedPermit,
	"one place": onePlace, "outside future": outsideFuture, "timed wait": timedWait, "free place": freePlace,
	"late lender": lateLender, "shared permit": sharedPermit, "producer": producer, "yield": yield,
	"lent key": lentKey, "awaited key": awaitedKey, "popped future": poppedFuture, "random program": randomProgram,

	"spare budget": spareBudget, "kept costs": keptCosts,

	"deadlock": deadlock, "cancelled deadlock": cancelledDeadlock, "long wait": longWait,

	"cancel": cancel, "erase": erase, "broken promise": brokenPromise, "backlog": backlog, "cancelled nest": cancelledNest,
	"done": done, "after func": afterFunc, "derived": derived, "outliving": outliving, "first wins": firstWins,
	"cancelled retry": cancelledRetry,
}

func flow(w *world) {
	w.open(2, w.queue*2)
	w.together(w.submitter(5, w.submit), w.submitter(5, w.submitAll))
}

// meeting needs both workers, whatever came before.
func meeting(w *world) {
	w.open(2, w.queue)
	var both sync.WaitGroup
	both.Add(2)
	meet := func() {
		both.Done()
		both.Wait()
	}
	w.check(w.submit(nil))
	w.together(func() { w.check(w.submit(meet)) }, func() { w.check(w.submitAll(meet)) })
}

// freedRoom has a submitter wait for room that only a pop frees, after which no task ends.
func freedRoom(w *world) {
	w.open(1, 1)
	accepted := make(chan struct{})
	w.check(w.submit(nil))
	w.check(w.submit(func() { <-accepted }))
	w.check(w.submit(nil))
	close(accepted)
}

func exactRoom(w *world) {
	w.open(2, w.queue)
	fillRoom(w)
}

// fillRoom checks that an idle pool of limit 2 accepts as many tasks as it has room for.
func fillRoom(w *world) {
	release, accepted := make(chan struct{}), 0
	fill := func() {
		for w.offer(func() { <-release }, w.pool.TrySubmit) == nil {
			accepted++
		}
	}
	w.together(fill, fill)
	w.expect(accepted == 2+w.queue, "accepted %d into a room of %d", accepted, 2+w.queue)
	close(release)
}

// crowd has more submitters than room, so that workers collect their tasks. One gives up.
func crowd(w *world) {
	w.open(1, w.queue)
	ctx, cancel := context.WithCancel(bg)
	withinRoom := func(func()) error {
		return w.submit(func() {
			s := w.pool.Stats()
			w.expect(s.Running+s.Queued <= 1+w.queue, "it holds more than its room: %v", s)
		})
	}
	w.together(w.submitter(2, w.submit), w.submitter(2, w.submit), w.submitter(2, withinRoom), func() {
		w.checkOrCancelled(w.offer(nil, func(task func()) error { return w.pool.Submit(ctx, task) }))
	}, func() {
		w.check(w.submit(nil))
		cancel()
	})
}

// mixedLine has every kind of submitter wait in one line, while the pool changes shape.
func mixedLine(w *world) {
	var opts []workpool.Option
	if w.seed/32%2 == 1 {
		opts = append(opts, workpool.WithTiming())
	}
	w.open(2, w.queue/2, opts...)
	child, err := w.pool.Child(1, workpool.WithQueue(1))
	w.check(err)
	keyed, err := workpool.NewKeyed[int](w.pool)
	w.check(err)
	ctx, cancel := context.WithCancel(bg)
	w.together(w.submitter(2, w.submit), w.submitter(2, w.submit), w.submitter(2, w.submitAll), func() {
		w.check(w.offer(nil, func(task func()) error { return child.Submit(bg, task) }))
		w.check(w.offer(nil, func(task func()) error { return keyed.Submit(bg, 1, task) }))
	}, func() {
		w.check(workpool.Do(bg, w.pool, func(ctx context.Context) error { return workpool.Do(ctx, w.pool, w.job) }))
	}, func() {
		w.checkOrCancelled(w.offer(nil, func(task func()) error { return w.pool.Submit(ctx, task) }))
		w.checkOrCancelled(workpool.Do(ctx, w.pool, w.job))
	}, func() {
		resume, err := w.pool.Pause(bg)
		w.check(err)
		w.check(w.pool.Resize(1))
		cancel()
		resume()
		w.check(w.pool.ResizeQueue(0))
		w.check(w.pool.Resize(2))
	})
}

func resize(w *world) {
	w.open(2, 4)
	w.together(w.submitter(4, w.submit), func() {
		w.check(w.pool.Resize(1))
		for range 3 {
			w.check(w.submit(func() { w.expect(w.running == 1, "%d run under a limit of 1", w.running) }))
		}
	})
	w.unfinished.Wait()
	w.together(w.submitter(2, w.submit), func() { w.check(w.pool.Resize(2)) })
}

func pause(w *world) {
	w.open(2, 8)
	release := make(chan struct{})
	paused := false
	notPaused := func(func()) error {
		return w.submit(func() { w.expect(!paused, "a task ran during a pause") })
	}
	w.together(w.submitter(3, notPaused), w.submitter(2, notPaused), func() {
		resume, err := w.pool.Pause(bg)
		w.check(err)
		paused = true
		w.check(w.submit(func() { <-release }))
		w.expect(w.running == 0, "%d run during a pause", w.running)
		paused = false
		close(release)
		resume()
	})
}

// shutGate has a task end after a pause or a lower limit, with a backlog that its worker must not pop.
func shutGate(w *world) {
	w.open(2, 4)
	releaseFirst, releaseSecond := w.block(), w.block()
	held := true
	for range 2 {
		w.check(w.submit(func() { w.expect(!held, "a task has started on a place that was taken away") }))
	}
	w.together(func() {
		if w.choose(2) == 0 {
			w.check(w.pool.Resize(1))
		} else {
			w.pauseBriefly(w.pool)
		}
	}, func() {
		stepper.Settle()
		releaseFirst()
		stepper.Settle()
		held = false
		releaseSecond()
	})
}

func (w *world) submitUntilClosed() {
	for range 4 {
		closed := w.pool.Closed()
		err := w.submit(nil)
		w.expect(errors.Is(err, workpool.ErrClosed) || err == nil && !closed, "Submit returned %v; closed before: %v", err, closed)
	}
}

func stop(w *world) {
	w.open(2, w.queue*2)
	var left []func()
	w.together(w.submitUntilClosed, w.submitUntilClosed, func() {
		w.check(w.submit(nil))
		left = w.pool.Stop()
		w.expect(w.pool.Stats().Queued == 0, "tasks are queued after Stop")
	})
	w.check(w.pool.Wait(bg))
	for _, task := range left {
		task()
	}
}

func shutdown(w *world) {
	w.open(2, w.queue*2)
	w.together(w.submitUntilClosed, w.submitUntilClosed, func() {
		w.check(w.submit(nil))
		w.check(w.pool.Close())
		w.expect(w.running == 0 && !slices.Contains(w.owed, 1), "Close returned before the tasks ended")
	})
}

func (w *world) job(context.Context) error {
	w.busy(nil)
	return nil
}

func (w *world) call(ctx context.Context) (int, error) { return 42, w.job(ctx) }

// futures keeps the pool exactly full, so each result must come after its room is free.
func futures(w *world) {
	w.open(1, 1)
	f := workpool.Go(bg, w.pool, w.call)
	for i := range 4 {
		next, err := workpool.TryGo(bg, w.pool, w.call)
		w.check(err)
		if err != nil {
			return
		}
		if i%2 == 0 {
			<-f.Done()
		}
		r, err := f.Wait(bg)
		w.expect(r == 42 && err == nil, "got %v, %v", r, err)
		f = next
	}
}

func group(w *world) {
	w.open(2, w.queue*2)
	g := workpool.NewGroup(bg, w.pool)
	round := func() {
		for range 2 {
			ran := false
			g.Go(bg, func(ctx context.Context) error {
				ran = true
				return w.job(ctx)
			})
			w.check(g.Wait())
			w.expect(ran, "Wait returned before the task ran")
		}
	}
	w.together(round, round)
}

func stream(w *world) {
	w.open(2, w.queue)
	echo := func(ctx context.Context, v int) (int, error) { return v, w.job(ctx) }
	next, last := 0, int(w.seed%5)
	for v, err := range workpool.Then(bg, w.pool, workpool.Map(bg, w.pool, slices.Values([]int{0, 1, 2, 3}), echo), echo) {
		w.expect(v == next && err == nil, "got %v, %v in place %d", v, err, next)
		next++
		if v == last {
			break
		}
	}
	w.expect(next == min(last+1, 4) && w.running == 0, "%d results, with %d still running", next, w.running)
}
