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
	reader queue.Reader[T]

	// The task in hand, from take until finish.
	busy    bool
	task    T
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
		switch en := w.entry; {
		case en == nil && w.user == nil:
			w.runQueue()
		case en == nil:
			w.doQueue()
		case en.job != nil:
			w.outcome = en.job.run()
		case w.user == nil:
			w.engine.handle(w.task)
		default:
			w.do(en.lane.pool.base.ctx, w.task)
		}
	}
}

// runQueue is where a busy pool spends its time.
func (w *worker[T]) runQueue() {
	handle := w.engine.handle
	for task, ok := w.release(), true; ok; task, ok = w.reader.Pop() {
		handle(task)
	}
}

// doQueue is runQueue for a Worker. A failure is counted under the lock.
func (w *worker[T]) doQueue() {
	ctx := w.engine.root.pool.base.ctx
	for task, ok := w.release(), true; ok && w.do(ctx, task); {
		task, ok = w.reader.Pop()
	}
}

// release returns the task in hand, and keeps no reference to it.
func (w *worker[T]) release() (task T) {
	task, w.task = w.task, task
	return task
}

func (w *worker[T]) do(ctx context.Context, task T) (ok bool) {
	err := w.user.Do(ctx, task)
	if err != nil {
		w.fail(outcome{err: err})
	}
	return err == nil
}

// fail records how the task in hand failed, and reports it unless it has a waiter.
func (w *worker[T]) fail(o outcome) {
	w.outcome = o
	switch {
	case w.entry == nil:
		w.engine.root.pool.report(o.err)
	case w.entry.job == nil:
		w.entry.lane.pool.report(o.err)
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
		w.busy, w.entry, w.task = true, it.Owner, it.Owner.task
		e.start(w.entry)
		return true
	}
	if w.task, w.busy = e.queue.Take(&w.reader); w.busy {
		e.root.order.Chose(it, it)
		e.catchUp()
		e.root.completed-- // unlike the pops that catchUp counts, this one ended no task
		e.root.occupy()
	}
	return w.busy
}

func (w *worker[T]) finish() {
	if !w.busy {
		return
	}
	if e := w.engine; w.entry != nil {
		e.finish(w.entry, w.outcome)
	} else {
		e.root.complete(w.outcome)
		e.reviewOne(e.root)
	}
	w.release()
	w.busy, w.entry, w.outcome = false, nil, outcome{}
}

func (w *worker[T]) exit() {
	e := w.engine
	w.reader.Release()
	e.lock()
	defer e.unlock()
	w.finish()
	e.dismiss(w)
}
