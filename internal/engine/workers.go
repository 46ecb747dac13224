package engine

import (
	"time"

	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/sched"
)

// workers are an engine's goroutines. The lock guards them.
type workers[T any] struct {
	size    int
	inState [retiring + 1]int

	// Parked workers, which count as working. The last to park is the first to be woken, so
	// the warm ones are reused and the cold ones age out.
	idle list.List[worker[T]]

	retired bool // the last has gone, and the tickers do not know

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

// busyElsewhere returns the number of workers that hold no permit and can take no task.
func (e *engine[T]) busyElsewhere() int { return e.root.quota.Lent() + e.workers.inState[asking] }

// canWake reports whether wakeFor could act on a task.
func (e *engine[T]) canWake() bool {
	ws := &e.workers
	if ws.inState[searching] > 0 {
		return false
	}
	return ws.idle.Len() > 0 ||
		ws.size-e.busyElsewhere() < e.root.quota.Ceiling() && (e.factory == nil || e.factory.broken == nil)
}

// wakeFor wakes or starts a worker for it, which next has returned.
func (e *engine[T]) wakeFor(it *sched.Item[entry[T]]) {
	ws, q := &e.workers, &e.root.quota
	switch {
	case e.inQueue(it) && !e.queue.Ready(): // its submitter will call
	case ws.idle.Len() > 0:
		e.unpark(ws.idle.Back(), searching)
	// Factories may be slow, so they run side by side: one for each task that could start.
	case ws.inState[opening] < min(q.Queued(), q.FreePermits()):
		e.startWorker()
	}
}

// relieveSearcher sends a second worker when submitters are piling up, and the first has not come. That
// one may be behind hundreds of them in the runtime's run queue, each of which would find no room and
// sleep. A goroutine that is woken now runs as soon as this submitter sleeps.
func (e *engine[T]) relieveSearcher() {
	ws, q := &e.workers, &e.root.quota
	switch {
	case ws.inState[searching] != 1 || q.Running() > 0 || q.Queued() < 2 || e.factory != nil:
	case ws.idle.Len() > 0:
		e.unpark(ws.idle.Back(), searching)
	case ws.size < q.Ceiling():
		e.startWorker()
	}
}

func (e *engine[T]) startWorker() {
	ws := &e.workers
	w := &worker[T]{engine: e, reader: e.queue.NewReader(), id: ws.takeID()}
	w.parked.wake = make(chan struct{}, 1)
	if ws.size++; ws.size == 1 {
		e.links.Hold()
	}
	ws.inState[searching]++
	go w.live()
}

func (e *engine[T]) park(w *worker[T]) {
	ws := &e.workers
	ws.idle.PushBack(&w.inIdle, w)
	if e.root.quota.Unfinished() == 0 {
		if e.queue.Shrink(); e.inboxes.current != nil {
			e.inboxes.current.shrink()
		}
	}
	if ws.timeout == 0 {
		return
	}
	w.idleSince = e.now()
	if ws.timer == nil && ws.staying() > ws.keep {
		ws.timer = time.AfterFunc(ws.timeout-(w.idleSince-ws.idle.Front().idleSince), e.expire)
	}
}

func (e *engine[T]) unpark(w *worker[T], to workerState) {
	e.workers.leaveIdle(w, to)
	e.wake(&w.parked)
}

// retireSurplus retires the idle and resting workers that no task can need.
func (e *engine[T]) retireSurplus() {
	ws, r := &e.workers, e.root
	over := r.phase != open && r.quota.Queued() == 0
	for ws.idle.Len() > 0 && (over || ws.staying()-e.busyElsewhere() > r.quota.Ceiling()) {
		e.unpark(ws.idle.Front(), retiring)
	}
	if e.factory != nil && over {
		e.wakeResting()
	}
}

// expire retires the workers that have been idle for the timeout. One timer serves them all,
// and is not touched while workers come and go.
func (e *engine[T]) expire() {
	e.lock()
	defer e.unlock()
	ws := &e.workers
	stopTimer(&ws.timer)
	now := e.now()
	for ws.idle.Len() > 0 && ws.staying() > ws.keep {
		w := ws.idle.Front()
		if left := ws.timeout - (now - w.idleSince); left > 0 {
			ws.timer = time.AfterFunc(left, e.expire)
			return
		}
		e.unpark(w, retiring)
	}
}

// dismiss forgets a worker whose goroutine is ending. With the last that is not kept, the
// engine lets go of all that it holds for the next task.
func (e *engine[T]) dismiss(w *worker[T]) {
	ws := &e.workers
	ws.inState[w.state]--
	ws.size--
	ws.freeIDs = append(ws.freeIDs, w.id)
	if e.factory != nil {
		e.dismissUser(w)
	}
	if ws.size > ws.keep {
		return
	}
	stopTimer(&ws.timer)
	if ws.size == 0 {
		ws.ids, ws.freeIDs, ws.retired = 0, nil, true
		e.links.Release()
		e.stopLooking()
		stopTimer(&e.nesting.reviews.timer)
		e.forgetRecent()
	}
	if e.seal(); e.root.quota.Unfinished() == 0 {
		e.takeQueueFrom(e.root)
		e.queue.Trim()
		if e.abandonInbox(); e.stopwatch != nil {
			e.stopwatch.Rest()
		}
	}
}
