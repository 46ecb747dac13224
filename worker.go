package workpool

import (
	"context"
	"time"

	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/queue"
)

// A worker is a goroutine that runs tasks.
type worker[T any] struct {
	engine *engine[T]
	reader queue.Reader[slot[T]]

	// The task in hand, from take until finish.
	slot[T]
	lane    *lane[T]  // nil if there is none
	entry   *entry[T] // nil if the task came from the queue
	stamp   stamp
	outcome outcome

	id     int
	user   Worker[T] // in a pool with a factory
	labels context.Context

	// Under the lock.
	state     workerState
	parked    waiter[T]
	node      list.Node[worker[T]] // in crew.idle
	idleSince time.Duration
}

type workerState uint8

const (
	scouting workerState = iota // woken or started for a task, and not there yet
	opening                     // in the factory, or resting after it failed
	working
	retiring
)

// live is the worker's goroutine. A panic or Goexit ends it, and settle starts
// another if one is needed.
func (w *worker[T]) live() {
	defer w.exit()
	pool := w.engine.root.pool
	w.workFor(pool)
	w.engine.checkDebug()
	w.logDebug(pool, "workpool: worker started")
	defer w.logDebug(pool, "workpool: worker retired")
	if w.engine.factory != nil {
		defer w.close()
		if !w.open() {
			return
		}
	}
	guard(w.work, func(pe *PanicError) {
		w.fail(outcome{err: pe, kind: panicked})
		w.noteEnd()
	})
}

func (w *worker[T]) work() {
	for w.next() {
		w.workFor(w.lane.pool)
		switch {
		case w.entry != nil || w.stamp.weight > 0:
			w.noteStart()
			w.runOne()
			w.noteEnd()
		case w.user != nil:
			for more := true; more && w.runOne(); {
				w.slot, more = w.reader.Pop()
			}
		default:
			w.runQueue()
		}
	}
}

// runQueue is where a busy pool spends its time. It stores few pointers in w, since each
// costs a write barrier while the garbage collector runs.
func (w *worker[T]) runQueue() {
	e := w.engine
	handle := e.handle
	for s, ok := w.release(), true; ok; {
		c := s.call
		if c == nil {
			handle(s.task)
			s, ok = w.reader.Pop()
			continue
		}
		if w.call = c; !w.runJob() {
			return
		}
		if s, ok = w.reader.Pop(); ok { // which frees the job's room
			w.call = nil
			e.concludeQuickly(c)
		}
	}
}

// release returns the task in hand, and keeps no reference to it.
func (w *worker[T]) release() (s slot[T]) {
	s, w.slot = w.slot, s
	return s
}

// runOne runs the task in hand, and reports whether it can end without the lock.
func (w *worker[T]) runOne() bool {
	switch {
	case w.call != nil:
		return w.runJob()
	case w.user == nil:
		w.engine.handle(w.task)
	default:
		if err := w.user.Do(w.lane.pool.base.ctx, w.task); err != nil {
			w.fail(outcome{err: err})
		}
	}
	return w.outcome.err == nil
}

// runJob is runOne for a job.
func (w *worker[T]) runJob() bool {
	c := w.call
	if c.scope.ended() {
		w.outcome = outcome{err: c.scope.err(), kind: skipped}
		return false
	}
	if o := c.job.run(); o.err != nil || o.extra > 0 {
		w.outcome = o
		return false
	}
	return c.entry.CompareAndSwap(nil, &w.engine.gone)
}

// fail records how the task in hand failed, and reports it unless it has a waiter.
func (w *worker[T]) fail(o outcome) {
	if w.outcome = o; w.call == nil {
		w.lane.pool.report(o.err)
	}
}

// next ends the task in hand and takes another, parking until there is one. It
// returns false when the worker should retire.
func (w *worker[T]) next() bool {
	e := w.engine
	e.lock()
	w.finish()
	for {
		e.crew.move(w, working)
		if w.take() || e.collect() && w.take() {
			room := e.root.free()
			e.unlock()
			w.reader.KeepDistance(room)
			return true
		}
		w.reader.Release()
		e.park(w)
		e.unlock()
		<-w.parked.wake
		if w.state == retiring {
			return false
		}
		e.lock()
	}
}

func (w *worker[T]) take() bool {
	e := w.engine
	switch it := e.next(); {
	case it == nil:
		return false
	case it.Owner != nil:
		en := it.Owner
		w.slot, w.lane, w.entry, w.stamp = en.slot, en.lane, en, en.stamp
		e.start(en)
	case !w.takeFromQueue():
		return false
	}
	return true
}

func (w *worker[T]) takeFromQueue() bool {
	e, r := w.engine, w.engine.root
	s, marked, ok := e.queue.Take(&w.reader)
	if !ok {
		return false
	}
	if w.slot, w.lane = s, r; marked {
		w.stamp = e.nextStamp()
	}
	if !r.order.Unused() {
		r.order.Chose(&e.queueItem, &e.queueItem)
	}
	e.head++ // so that catchUp does not count it: this pop ended no task
	r.queued--
	r.occupy()
	return true
}

func (w *worker[T]) finish() {
	if w.lane == nil {
		return
	}
	e, c, en := w.engine, w.release().call, w.entry
	if w.stamp.weight > 0 && e.stopwatch != nil && w.outcome.kind != skipped {
		e.stopwatch.record(w.stamp, w.outcome)
	}
	if c != nil && en == nil {
		if en = c.entry.Swap(&e.gone); en == &e.gone {
			en = nil
		}
	}
	if en != nil {
		e.finish(en, w.outcome)
	} else {
		if e.root.complete(w.outcome); c != nil {
			e.conclude(c, w.outcome)
		}
		e.reviewOne(e.root)
	}
	w.lane, w.entry, w.stamp.weight, w.outcome = nil, nil, 0, outcome{}
}

func (w *worker[T]) exit() {
	e := w.engine
	w.reader.Release()
	e.lock()
	defer e.unlock()
	w.finish()
	e.dismiss(w)
}
