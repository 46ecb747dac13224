package workpool

import (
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
	outcome outcome

	// In a pool with a factory.
	id   int
	user Worker[T]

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
	if w.engine.factory != nil {
		defer w.close()
		if !w.open() {
			return
		}
	}
	guard(w.work, func(pe *PanicError) { w.fail(outcome{err: pe, kind: panicked}) })
}

func (w *worker[T]) work() {
	for w.next() {
		switch {
		case w.entry != nil:
			w.runOne()
		case w.user != nil:
			for more := true; more; {
				more = w.runOne() && w.popNext()
			}
		default:
			w.runQueue()
		}
	}
}

// runQueue is where a busy pool spends its time.
func (w *worker[T]) runQueue() {
	handle := w.engine.handle
	for s, ok := w.release(), true; ok; {
		if s.call == nil {
			handle(s.task)
			s, ok = w.reader.Pop()
			continue
		}
		w.slot = s
		if ok = w.runOne() && w.popNext(); ok {
			s = w.release()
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
	e := w.engine
	switch c := w.call; {
	case c != nil && c.scope.ended():
		w.outcome = outcome{err: c.scope.err(), kind: skipped}
	case c != nil:
		w.outcome = c.job.run()
		return w.outcome.err == nil && c.entry.CompareAndSwap(nil, &e.gone)
	case w.user == nil:
		e.handle(w.task)
	default:
		if err := w.user.Do(w.lane.pool.base.ctx, w.task); err != nil {
			w.fail(outcome{err: err})
		}
	}
	return w.outcome.err == nil
}

// popNext tries to exchange the task in hand, which has succeeded, for the next.
func (w *worker[T]) popNext() bool {
	next, ok := w.reader.Pop()
	if !ok {
		return false
	}
	if w.call != nil { // the pop has freed its room
		w.engine.concludeQuickly(w.call)
	}
	w.slot = next
	return true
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
		if w.take() {
			e.unlock()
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
	it := e.next()
	switch {
	case it == nil:
		return false
	case it.Owner != nil:
		en := it.Owner
		w.slot, w.lane, w.entry = en.slot, en.lane, en
		e.start(en)
		return true
	}
	s, ok := e.queue.Take(&w.reader)
	if ok {
		w.slot, w.lane = s, e.root
		if !e.root.order.Unused() {
			e.root.order.Chose(it, it)
		}
		e.catchUp()
		e.root.completed-- // unlike the pops that catchUp counts, this one ended no task
		e.root.occupy()
	}
	return ok
}

func (w *worker[T]) finish() {
	if w.lane == nil {
		return
	}
	e, c, en := w.engine, w.release().call, w.entry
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
	w.lane, w.entry, w.outcome = nil, nil, outcome{}
}

func (w *worker[T]) exit() {
	e := w.engine
	w.reader.Release()
	e.lock()
	defer e.unlock()
	w.finish()
	e.dismiss(w)
}
