package engine

import (
	"runtime/pprof"
	"time"

	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/queue"
	"github.com/workpool/workpool/internal/quota"
	"github.com/workpool/workpool/internal/sched"
)

// A worker is a goroutine that runs tasks.
type worker[T any] struct {
	engine *engine[T]
	reader queue.Reader[slot[T]]

	// The task in hand, from take until finish.
	slot[T]
	node    *node[T]
	pool    *poolState[T] // nil if there is none
	entry   *entry[T]     // nil if the task came from the queue
	attempt int
	sample  sample
	outcome Outcome
	allow   allower       // that a pop needs the leave of, or nil
	token   bool          // it has that leave, and the pop has failed
	retry   bool          // it failed, and is to be tried again
	delay   time.Duration // after this long

	uncounted uint64 // jobs of its batch that ended just before it, and which that still counts

	run      run[T] // if its task is watched
	retiring bool   // its Worker has asked to be
	turns    uint32 // of the lock
	id       int
	user     Worker[T] // in a pool with a factory
	ask      ask[T]    // while it is asking a limiter

	// Under the lock.
	state     workerState
	parked    waiter[T]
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

// live is the worker's goroutine. A panic or Goexit ends it, and dispatch starts another if one
// is needed.
func (w *worker[T]) live() {
	defer w.exit()
	e := w.engine
	root := e.root.pool
	pprof.SetGoroutineLabels(root.labels) // and not those of whoever happened to start it
	e.debug.Store(root.log.WantsDebug())
	w.logDebug(root, "workpool: worker started")
	defer w.logDebug(root, "workpool: worker retired")
	if e.factory != nil {
		defer w.close()
		if !w.open() {
			return
		}
	}
	e.catch.Guard(w.work, func(err error) {
		if w.pool == nil {
			w.ask.failed(e, err)
			return
		}
		w.outcome, w.retry = Outcome{Err: err, Result: quota.Panicked}, false
		w.announceFailure()
		w.noteEnd()
	})
}

func (w *worker[T]) work() {
	for !w.retiring && w.next() {
		if w.pool == nil {
			w.ask.wait(w.engine)
			continue
		}
		if slow := w.pool.slow; slow != nil && w.run.goroutine.Load() == 0 {
			w.run.goroutine.Store(slow.Goroutine())
		}
		switch {
		case w.entry != nil || w.sample.weight > 0:
			w.noteStart()
			w.runOne()
			w.noteEnd()
		case w.user != nil:
			for more := true; more && w.runOne(); {
				w.slot, more = w.pop()
			}
		default:
			w.runQueue()
		}
	}
}

// next ends what the worker has in hand and takes more, parking until there is some. It returns
// false when the worker should retire.
func (w *worker[T]) next() bool {
	e := w.engine
	w.lock()
	for w.finish(); ; e.lock() {
		e.workers.move(w, working)
		if w.take() || e.root.submitters.Len() > 1 && e.handOff() && w.take() {
			room := e.root.quota.FreeRoom()
			e.unlock()
			w.reader.KeepDistance(room)
			return true
		}
		w.reader.Release()
		e.park(w)
		e.unlock()
		if <-w.parked.wake; w.state == retiring {
			return false
		}
	}
}

// lock is engine.lock for a worker that has finished a task. Workers that keep colliding have
// tasks so quick that one alone is faster, since the engine then stays in its cache. So the
// loser stands back.
func (w *worker[T]) lock() {
	e := w.engine
	if w.turns++; !e.mu.TryLock() {
		w.reader.StandBack(w.turns)
		e.mu.Lock()
	}
	e.sync()
}

func (w *worker[T]) take() bool {
	e := w.engine
	for {
		it := e.next()
		if it == nil {
			if e.sortInbox() {
				continue
			}
			return false
		}
		n, en := e.root, it.Owner
		if en != nil {
			n = en.node
		}
		if lacking := n.lackingToken(); lacking != nil {
			e.workers.move(w, asking)
			w.ask = e.beginAsk(lacking)
			return true
		}
		if !e.inQueue(it) {
			w.slot, w.node, w.pool, w.entry, w.attempt = en.slot, n, n.pool, en, en.attempt()
			if en.sample != nil {
				w.sample = *en.sample
			}
			e.start(en)
			w.watch(n)
			return true
		}
		if ok, erased := w.takeFromQueue(it); !erased {
			return ok
		}
	}
}

func (w *worker[T]) takeFromQueue(it *sched.Item[entry[T]]) (ok, erased bool) {
	e, n := w.engine, w.engine.owner
	w.reader.Read(e.queue)
	s, position, ok := e.queue.Take(&w.reader)
	if !ok {
		return false, false
	}
	e.head++ // so that syncCounts does not count it: this pop ended no task
	if s.job == &e.tombstone {
		e.erased--
		return false, true
	}
	w.slot, w.node, w.pool, w.attempt, w.allow = s, n, n.pool, 1, n.throttle.popLimiter()
	if len(e.sampling.queued) > 0 {
		w.sample = e.sampling.take(position)
	}
	n.lane.Chose(it, it)
	n.quota.Start()
	if e.useTokens(n); n != e.root {
		e.updateOwner()
	}
	w.watch(n)
	return true, false
}

func (w *worker[T]) watch(n *node[T]) {
	if n.pool.slow != nil {
		w.engine.beginRun(&w.run, n)
	}
}

// finish ends what the worker has in hand.
func (w *worker[T]) finish() {
	e := w.engine
	if w.pool == nil {
		if w.state == asking {
			w.ask.end(e)
		}
		return
	}
	if w.uncounted > 0 {
		w.job.scope.batch.finished.Add(w.uncounted)
		w.uncounted = 0
	}
	if w.token {
		w.token = false
		w.node.throttle.tokens++
	}
	if w.sample.weight > 0 {
		e.record(&w.sample, w.outcome)
	}
	if w.pool.slow != nil {
		e.endRun(&w.run)
	}
	en := w.entry
	switch {
	case w.retry && w.delayRetry():
	case en != nil:
		e.finish(en, w.outcome)
	case !w.isJob():
		w.node.quota.Finish(w.outcome.Result, 0)
		e.update(w.node)
	default:
		if en = w.job.entry.Load(); en != nil && en != e.ended {
			e.finish(en, w.outcome)
			break
		}
		e.root.quota.Finish(w.outcome.Result, w.outcome.Extra)
		e.conclude(w.job, w.outcome)
		e.updateOne(e.root)
	}
	w.slot, w.node, w.pool, w.entry, w.outcome, w.retry = slot[T]{}, nil, nil, nil, Outcome{}, false
}

func (w *worker[T]) exit() {
	e := w.engine
	w.reader.Release()
	e.lock()
	defer e.unlock()
	w.finish()
	e.dismiss(w)
}
