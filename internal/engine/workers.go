package engine

import (
	"math"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/queue"
)

// workers are an engine's goroutines. The lock guards them.
type workers[T any] struct {
	size    int
	inState [retiring + 1]int

	// Parked workers, which count as working. The last to park is the first to be woken, so the warm ones are
	// reused and the cold ones age out.
	idle list.List[worker[T]]

	ids     int // how many have been made
	freeIDs []int

	keep    int
	timeout time.Duration
	timer   *time.Timer // pending while an idle worker may time out, or nil
}

func (ws *workers[T]) move(w *worker[T], to workerState) {
	ws.inState[w.state]--
	ws.inState[to]++
	w.state = to
}

func (ws *workers[T]) leaveIdle(w *worker[T], to workerState) {
	ws.idle.Remove(&w.inIdle)
	ws.move(w, to)
}

// takeID makes a new id only when all are held, and so stays below the highest limit.
func (ws *workers[T]) takeID() int {
	if n := len(ws.freeIDs) - 1; n >= 0 {
		id := ws.freeIDs[n]
		ws.freeIDs = ws.freeIDs[:n]
		return id
	}
	ws.ids++
	return ws.ids - 1
}

// staying returns the number of workers that have not been told to retire.
func (ws *workers[T]) staying() int { return ws.size - ws.inState[retiring] }

// mostWorkersLocked returns how many workers there may be. A task that has lent or given up its place keeps
// its worker.
func (e *engine[T]) mostWorkersLocked() int {
	r := e.root
	most := r.Ceiling()
	return most + min(r.Counts().Begun-r.Running()+e.workers.inState[asking], math.MaxInt-most)
}

// canWakeLocked reports whether wakeForLocked could act on a task, which may be for a lent place.
func (e *engine[T]) canWakeLocked(lent bool) bool {
	ws := &e.workers
	if ws.inState[searching] > 0 {
		return false
	}
	return ws.idle.Len() > 0 || lent || ws.size < e.mostWorkersLocked() && (e.factory == nil || e.factory.broken == nil)
}

// wakeForLocked wakes or starts a worker for p.
func (e *engine[T]) wakeForLocked(p admit.Pick) {
	ws, r := &e.workers, e.root
	switch {
	case p.Task == nil && p.Node == &r.Node && !e.queue.Ready(): // its submitter will call
	case p.Task != nil && p.Task.State() == admit.Applying && r.waking: // likewise
	case ws.idle.Len() > 0:
		e.unparkLocked(ws.idle.Back(), searching)
	// Factories may be slow, so they run side by side: one for each task that could start.
	case e.factory == nil || ws.inState[opening] < r.Startable():
		e.startWorkerLocked()
	}
}

// callWorker answers needsWake. To send a parked worker it needs no whole turn of the lock, since that
// worker's own is sure to follow.
func (e *engine[T]) callWorker() {
	e.mu.Lock()
	switch w := e.workers.idle.Back(); {
	case !e.needsWake.Load():
		e.mu.Unlock()
	case w != nil && e.queue.Ready():
		e.workers.leaveIdle(w, searching)
		e.needsWake.Store(false)
		e.mu.Unlock()
		w.parked.wake <- struct{}{}
	default:
		e.beginTurnLocked()
		e.unlock()
	}
}

// relieveSearcherLocked sends a second worker when submitters are piling up, and the first has not come. That
// one may be behind hundreds of them in the runtime's run queue, each of which would find no room and sleep.
// A goroutine that is woken now runs as soon as this submitter sleeps.
func (e *engine[T]) relieveSearcherLocked() {
	ws, r := &e.workers, e.root
	switch {
	case ws.inState[searching] != 1 || r.Running() > 0 || r.Counts().Queued < 2 || e.factory != nil:
	case ws.idle.Len() > 0:
		e.unparkLocked(ws.idle.Back(), searching)
	case ws.size < r.Ceiling():
		e.startWorkerLocked()
	}
}

func (e *engine[T]) startWorkerLocked() {
	ws := &e.workers
	w := &worker[T]{engine: e, reader: e.queue.NewReader(), id: ws.takeID()}
	w.parked.wake = make(chan struct{}, 1)
	ws.size++
	ws.inState[searching]++
	go w.live()
}

func (e *engine[T]) parkLocked(w *worker[T]) {
	ws := &e.workers
	ws.idle.PushBack(&w.inIdle, w)
	if e.root.Counts().Unfinished() == 0 {
		e.queue.Shrink()
	}
	if ws.timeout == 0 {
		return
	}
	w.idleSince = e.now()
	if ws.timer == nil && ws.staying() > ws.keep {
		e.callAtLocked(&ws.timer, e.idleUntil(ws.idle.Front()), e.expireIdleLocked)
	}
}

func (e *engine[T]) idleUntil(w *worker[T]) time.Duration {
	return w.idleSince + min(e.workers.timeout, math.MaxInt64-w.idleSince)
}

func (e *engine[T]) unparkLocked(w *worker[T], to workerState) {
	e.workers.leaveIdle(w, to)
	e.wakeLocked(&w.parked)
}

// retireSurplusLocked retires the idle and resting workers that no task can need.
func (e *engine[T]) retireSurplusLocked() {
	ws, r := &e.workers, e.root
	over := r.phase != open && r.Counts().Queued == 0
	for ws.idle.Len() > 0 && (over || ws.staying() > e.mostWorkersLocked()) {
		e.unparkLocked(ws.idle.Front(), retiring)
	}
	if e.factory != nil && over {
		e.wakeRestingLocked()
	}
}

// expireIdleLocked retires the workers that have been idle for the timeout. One timer serves them all, and is
// not touched while workers come and go.
func (e *engine[T]) expireIdleLocked() {
	ws, now := &e.workers, e.now()
	for ws.idle.Len() > 0 && ws.staying() > ws.keep {
		w := ws.idle.Front()
		if until := e.idleUntil(w); until > now {
			e.callAtLocked(&ws.timer, until, e.expireIdleLocked)
			return
		}
		e.unparkLocked(w, retiring)
	}
}

// dismissLocked forgets a worker whose goroutine is ending. With the last that is not kept, the engine lets go
// of all that it holds for the next task.
func (e *engine[T]) dismissLocked(w *worker[T]) {
	ws := &e.workers
	ws.inState[w.state]--
	ws.size--
	ws.freeIDs = append(ws.freeIDs, w.id)
	e.root.Touch() // for Shutdown
	if e.factory != nil {
		e.dismissUserLocked(w)
	}
	if ws.size > ws.keep {
		return
	}
	stopTimer(&ws.timer)
	e.sealLocked()
	idle := e.root.Counts().Unfinished() == 0
	if idle {
		e.queue.Trim()
		e.buffers = queue.Buffers[cell[T]]{}
		e.sampling.Rest()
	}
	if ws.size > 0 {
		return
	}
	ws.ids, ws.freeIDs = 0, nil
	e.slow.Rest()
	e.after = append(e.after, e.root.home.Rest)
	if idle {
		stopTimer(&e.review)
		e.hurryTickersLocked()
	}
}
