package engine

import (
	"math"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/queue"
	"github.com/workpool/workpool/internal/runner"
)

// mostWorkersLocked returns how many workers there may be. A task that has lent or given up its place keeps
// its worker.
func (e *engine[T]) mostWorkersLocked() int {
	r := e.root
	return r.Ceiling() + min(r.Counts().Begun-r.Running(), math.MaxInt-r.Ceiling())
}

// canWakeLocked reports whether wakeForLocked could act on a task, which may be for a lent place.
func (e *engine[T]) canWakeLocked(lent bool) bool {
	if e.crew.In(runner.Searching) > 0 {
		return false
	}
	return e.crew.Idle() > 0 || lent || e.crew.Size() < e.mostWorkersLocked() && (e.factory == nil || e.factory.Broken == nil)
}

// wakeForLocked wakes or starts a worker for p.
func (e *engine[T]) wakeForLocked(p admit.Pick) {
	switch r := e.root; {
	case p.Task == nil && p.Node == &r.Node && !e.queue.Cells.Ready(): // its submitter will call
	case p.Task != nil && p.Task.State() == admit.Applying && r.Waking: // likewise
	// Factories may be slow, so they run side by side: one for each task that could start.
	case e.factory == nil || e.crew.Idle() > 0 || e.crew.In(runner.Opening) < r.Startable():
		e.sendWorkerLocked()
	}
}

// callWorker answers needsWake. To wake a worker that naps it needs no lock. To send a parked one it needs no whole
// turn, since that worker's own is sure to follow.
func (e *engine[T]) callWorker() {
	if w := e.nap.Rouse(); w != nil {
		w.parked.Rouse()
		return
	}
	e.mu.Lock()
	switch {
	case !e.needsWake.Load():
		e.mu.Unlock()
	case e.crew.Idle() > 0 && e.queue.Cells.Ready():
		e.sendWorkerLocked()
		e.needsWake.Store(false)
		woken := e.lot.Take()
		e.mu.Unlock()
		woken.Go()
	default:
		e.catchUpLocked()
		e.unlock()
	}
}

// relieveSearcherLocked sends a second worker when submitters are piling up, and the first has not come. That
// one may be behind hundreds of them in the runtime's run queue, each of which would find no room and sleep.
// A goroutine that is woken now runs as soon as this submitter sleeps.
func (e *engine[T]) relieveSearcherLocked() {
	r := e.root
	late := e.crew.In(runner.Searching) == 1 && r.Running() == 0 && r.Counts().Queued >= 2 && e.factory == nil
	if late && (e.crew.Idle() > 0 || e.crew.Size() < r.Ceiling()) {
		e.sendWorkerLocked()
	}
}

// sendWorkerLocked wakes an idle worker, or else starts one.
func (e *engine[T]) sendWorkerLocked() {
	if e.crew.Idle() > 0 {
		e.lot.Wake(&e.crew.Unpark(runner.Searching).parked)
		return
	}
	w := &worker[T]{engine: e}
	w.Tasks, w.Reader, w.ID = e.tasks, e.queue.Cells.NewReader(), e.crew.Join(&w.member, w)
	w.sleeper.Init(w)
	w.parked.Init()
	go w.Live(w, &e.root.pool.Pool)
}

// parkLocked counts w as idle since a time.
func (e *engine[T]) parkLocked(w *worker[T], since time.Duration) {
	w.Reader.Release()
	if e.root.Counts().Unfinished() == 0 {
		e.queue.Cells.Shrink()
	}
	e.crew.Park(&w.member, since)
	if e.idle == nil {
		e.expireIdleLocked()
	}
}

func (e *engine[T]) retireLocked() { e.lot.Wake(&e.crew.Unpark(runner.Retiring).parked) }

// retireSurplusLocked retires the idle and resting workers that no task can need.
func (e *engine[T]) retireSurplusLocked() {
	r := e.root
	over := r.phase != open && r.Counts().Queued == 0
	for e.crew.Idle() > 0 && (over || e.crew.Staying() > e.mostWorkersLocked()) {
		e.retireLocked()
	}
	if over && e.factory != nil {
		e.wakeRestingLocked()
	}
	if over && r.Counts().Begun == 0 {
		e.restLocked()
		e.tickers.Hurry()
	}
}

// expireIdleLocked retires the workers that have been idle for the timeout. One timer serves them all, and is
// not touched while workers come and go.
func (e *engine[T]) expireIdleLocked() {
	for at, ok := e.crew.NextTimeout(); ok; at, ok = e.crew.NextTimeout() {
		if at > e.now() {
			e.callAtLocked(&e.idle, at, e.expireIdleLocked)
			return
		}
		e.retireLocked()
	}
}

// dismissLocked forgets a worker whose goroutine is ending. With the last that is not kept, the engine lets go
// of all that it holds for the next task.
func (e *engine[T]) dismissLocked(w *worker[T]) {
	e.crew.Leave(&w.member, w.ID)
	e.root.Touch() // for Shutdown
	if e.factory != nil {
		e.dismissUserLocked(w)
	}
	if e.crew.Size() > e.crew.Keep {
		return
	}
	stopTimer(&e.idle)
	e.queue.Seal()
	idle := e.root.Counts().Unfinished() == 0
	if idle {
		e.queue.Cells.Trim()
		e.buffers = queue.Buffers[cell[T]]{}
		e.sampling.Rest()
	}
	if e.crew.Size() > 0 {
		return
	}
	e.after = append(e.after, e.root.home.Rest)
	if idle {
		stopTimer(&e.review)
		e.restLocked()
		e.tickers.Hurry()
	}
}
