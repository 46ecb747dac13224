package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/park"
	"github.com/workpool/workpool/internal/runner"
)

// A factory is what the lock guards of the making of users' Workers.
type factory struct {
	runner.FactoryLog
	resting list.List[park.Waiter]
}

// Opening implements [runner.Engine].
func (w *worker[T]) Opening() {
	w.engine.lock()
	defer w.engine.unlock()
	w.engine.crew.Move(&w.member, runner.Opening)
}

// Opened implements [runner.Engine]. After a failure it rests; the next try is a new worker's, and is made only
// if a task still needs it.
func (w *worker[T]) Opened(err error) {
	e, f := w.engine, w.engine.factory
	e.lock()
	last := e.root.closed()
	if err == nil {
		f.Made(w.ID)
	}
	e.unlock()
	if err != nil {
		w.rest(fmt.Errorf("workpool: factory of worker %d: %w", w.ID, err), last)
	}
}

// rest reports a factory's failure and waits out the back-off, unless that try was the last. It is cut short by
// closing, for a prompt last try, and when a closed pool has no task left.
func (w *worker[T]) rest(err error, last bool) {
	e, f := w.engine, w.engine.factory
	e.root.pool.Report(err)
	var backOff time.Duration
	e.lock()
	if closed := e.root.closed(); last == closed && (!closed || e.root.Counts().Queued > 0) {
		backOff = f.Failed(w.ID, err, closed)
		f.resting.PushBack(&w.parked.InList, &w.parked)
	}
	if f.Broken != nil {
		e.wakeRestingLocked()
	}
	e.unlock()
	if backOff > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), backOff)
		defer cancel()
		w.parked.Sleep(ctx.Done())
	}
}

func (e *engine[T]) wakeRestingLocked() {
	for w := range e.factory.resting.All() {
		e.lot.Signal(w)
	}
}

// Closed implements [runner.Engine]. It keeps the error for Shutdown if the pool is closed, and reports it if no
// Shutdown is waiting.
func (w *worker[T]) Closed(err error) {
	if err == nil {
		return
	}
	e, f := w.engine, w.engine.factory
	err = fmt.Errorf("workpool: closing worker %d: %w", w.ID, err)
	e.lock()
	if e.root.closed() {
		f.CloseErrs = append(f.CloseErrs, err)
	}
	awaited := e.root.more().watchers[exited].Len() > 0
	e.unlock()
	if !awaited {
		e.root.pool.Report(err)
	}
}

func (e *engine[T]) dismissUserLocked(w *worker[T]) {
	if w.parked.InList.Linked() {
		e.factory.resting.Remove(&w.parked.InList)
	}
	if w.HasHandler() {
		e.factory.Gone()
	}
	if e.failureLocked() != nil {
		for _, n := range e.root.Subtree() {
			n.Touch()
		}
	}
}

// failureLocked returns the error with which a factory has ended the draining, or nil.
func (e *engine[T]) failureLocked() error {
	if e.factory == nil || e.crew.Size() > 0 {
		return nil
	}
	return e.factory.Broken
}
