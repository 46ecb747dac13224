package engine

import (
	"log/slog"
	"runtime/pprof"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/queue"
	"github.com/workpool/workpool/internal/rate"
	"github.com/workpool/workpool/internal/task"
)

// A worker is a goroutine that runs tasks.
type worker[T any] struct {
	engine *engine[T]
	reader queue.Reader[slot[T]]

	// The task in hand, from takeLocked until finishLocked.
	slot[T]
	node    *node[T]   // nil if there is none
	record  *record[T] // or nil
	age     admit.Age  // if it came from a ring
	attempt int
	sample  observe.Sample
	failure task.Failure
	allow   rate.Allower // that a pop needs the leave of, or nil
	token   bool         // it has that leave, and the pop has failed

	uncounted uint64 // jobs of its batch that ended just before it, and which that still counts

	run      observe.Run // if its task is watched
	retiring bool        // its Worker has asked to be
	turns    uint32      // of the lock
	id       int
	user     Worker[T] // in a pool with a factory
	ask      ask[T]    // while it is asking a limiter

	// Under the lock.
	state     workerState
	parked    waiter
	inIdle    list.Node[worker[T]]
	idleSince time.Duration
}

type workerState uint8

const (
	searching workerState = iota // woken or started for a task, and not there yet
	opening                      // in the factory, or resting after it failed
	asking                       // in a limiter
	working
	retiring
)

// live is the worker's goroutine. A panic or Goexit ends it, and another starts if one is needed.
func (w *worker[T]) live() {
	defer w.exit()
	e := w.engine
	root := e.root.pool
	pprof.SetGoroutineLabels(root.Labeller.Or(nil)) // and not those of whoever happened to start it
	e.sampling.Debug.Store(root.log.WantsDebug())
	w.logDebug("workpool: worker started")
	defer w.logDebug("workpool: worker retired")
	if e.factory != nil {
		defer w.close()
		if !w.open() {
			return
		}
	}
	e.Catch.Guard(func() { w.run.Call(w.work) }, func(err error) {
		if w.node == nil {
			w.ask.Fail(err)
			return
		}
		w.failure = task.Failure{Outcome: task.Panicked(err)}
		w.announceFailure()
		w.noteEnd()
	})
}

func (w *worker[T]) logDebug(msg string) {
	if e := w.engine; e.sampling.Debug.Load() {
		e.root.pool.log.Debug(msg, slog.Int("worker", w.id))
	}
}

func (w *worker[T]) work() {
	e := w.engine
	for !w.retiring && w.next() {
		switch {
		case w.node == nil:
			w.ask.Wait()
		case w.sample.Taken():
			e.sampling.Start(&w.sample, w.node.pool.log, slog.Int("worker", w.id))
			w.runOne()
			w.noteEnd()
		case w.node != e.root || w.record != nil:
			w.runOne()
		case w.user != nil:
			for more := true; more && w.runOne(); {
				w.slot, more = w.pop()
			}
		default:
			w.runQueue()
		}
	}
}

func (w *worker[T]) noteEnd() {
	if w.sample.Taken() {
		w.engine.sampling.End(&w.sample, w.failure.Err, w.node.pool.log, slog.Int("worker", w.id))
	}
}

// next ends what the worker has in hand and takes more, parking until there is some. It returns false when
// the worker should retire.
func (w *worker[T]) next() bool {
	e := w.engine
	w.lock()
	for !w.finishLocked() {
		e.unlock()
		w.announceFailure()
		e.lock()
	}
	for {
		if w.state != working {
			e.workers.move(w, working)
		}
		if w.takeLocked() {
			room := e.root.FreeRoom()
			e.unlock()
			w.reader.KeepDistance(room)
			return true
		}
		w.reader.Release()
		e.parkLocked(w)
		e.unlock()
		<-w.parked.wake
		if w.state == retiring {
			return false
		}
		e.lock()
	}
}

// lock is engine.lock for a worker that has finished a task. Workers that keep colliding have tasks so quick
// that one alone is faster, since the engine then stays in its cache. So the loser stands back.
func (w *worker[T]) lock() {
	e := w.engine
	w.turns++
	if !e.mu.TryLock() {
		w.reader.StandBack(w.turns)
		e.mu.Lock()
	}
	e.beginTurnLocked()
}

// takeLocked gives w the next task, or a limiter to ask for it, and reports whether there is any.
func (w *worker[T]) takeLocked() bool {
	e := w.engine
	for {
		p, lent := e.nextLocked()
		if p.Node == nil {
			return false
		}
		if p.Task != nil && p.Task.State() == admit.Applying {
			e.handOffLocked(recordOf[T](p.Task))
			continue
		}
		n := nodeOf[T](p.Node)
		if lacking := n.lackingToken(); lacking != nil {
			e.workers.move(w, asking)
			w.ask = e.beginAskLocked(lacking)
			return true
		}
		switch {
		case p.Task != nil:
			w.takeRecordLocked(recordOf[T](p.Task))
		case n != e.root:
			w.takeFromRingLocked(n, lent)
		case !w.takeFromQueueLocked():
			return false
		}
		if n.pool.watched != nil {
			e.slow.Add(&w.run, &n.Node, n.pool.watched)
		}
		return true
	}
}

func (w *worker[T]) takeRecordLocked(rec *record[T]) {
	w.slot, w.node, w.record, w.attempt, w.sample = rec.slot, rec.node, rec, rec.attempts+1, rec.sample
	w.engine.startLocked(rec)
}

func (w *worker[T]) takeFromRingLocked(n *node[T], lent bool) {
	e, c := w.engine, n.ring.Front()
	w.task, w.labels, w.age, w.node, w.attempt = c.task, c.labels, c.age, n, 1
	n.ring.Pop(&e.buffers)
	if lent {
		rec := e.recordFor(n, w.slot, admit.Plain)
		rec.Promote(&n.Node, w.age, n.firstAge(), nil)
		w.takeRecordLocked(rec)
		return
	}
	n.StartPlain(n.firstAge())
	e.useTokensLocked(n)
}

func (w *worker[T]) takeFromQueueLocked() bool {
	e, n := w.engine, w.engine.root
	s, cells, ok := e.queue.Take(&w.reader)
	e.head += uint64(cells) // so that they are not counted as pops, which end a task each
	e.erased -= cells
	if !ok {
		return false
	}
	e.erased++
	w.slot, w.node, w.attempt, w.allow = s, n, 1, n.throttle.Allower()
	w.sample = e.sampling.Take(w.reader.Position())
	n.StartPlain(queueAge(e.head))
	e.useTokensLocked(n)
	return true
}

// finishLocked ends what the worker has in hand. It returns false if the task was to be tried again, but has
// been cancelled or stopped since: then its failure is final, and has to be announced first.
func (w *worker[T]) finishLocked() (ok bool) {
	e, n := w.engine, w.node
	if n == nil {
		if w.state == asking {
			e.endAskLocked(&w.ask)
		}
		return true
	}
	if w.failure.Retry && !e.mayRetryLocked(n, w.job) {
		w.failure.Retry = false
		return false
	}
	if w.uncounted > 0 {
		w.job.Batch().CountEnds(w.uncounted) // never the last, since the job in hand is counted
		w.uncounted = 0
	}
	if w.token {
		w.token = false
		n.throttle.AddToken()
	}
	if n.pool.watched != nil {
		e.endRunLocked(&w.sample, &w.run, w.failure.Outcome)
	} else if w.sample.Taken() {
		e.endRunLocked(&w.sample, nil, w.failure.Outcome)
	}
	if w.job == nil && w.record == nil && w.failure.Err == nil {
		n.Finish(admit.Succeeded, 0)
	} else {
		w.finishRestLocked()
	}
	w.slot, w.node = slot[T]{}, nil
	return true
}

// finishRestLocked ends any task but a plain one that has succeeded.
func (w *worker[T]) finishRestLocked() {
	e, n, rec, f := w.engine, w.node, w.record, w.failure
	w.record, w.failure = nil, task.Failure{}
	switch {
	case rec != nil:
	case w.job != nil && (f.Retry || w.job.Record() != nil):
		rec = e.begunLocked(w.job)
	case f.Retry:
		if n == e.root {
			w.age = queueAge(w.reader.Position())
		}
		rec = e.recordFor(n, w.slot, admit.Plain)
		rec.Adopt(&n.Node, w.age, nil)
	}
	switch {
	case f.Retry:
		e.delayLocked(rec, f)
	case rec != nil:
		e.finishLocked(rec, f.Outcome)
	default:
		n.Finish(f.Result, f.Extra)
		if w.job != nil {
			e.concludeLocked(w.job, f.Outcome)
		}
	}
}

func (w *worker[T]) exit() {
	e := w.engine
	w.reader.Release()
	e.lock()
	for !w.finishLocked() {
		e.unlock()
		w.announceFailure()
		e.lock()
	}
	e.dismissLocked(w)
	e.unlock()
}
