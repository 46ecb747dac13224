package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/retry"
)

// A factory makes users' Workers.
type factory[T any] struct {
	create func(id int) (Worker[T], error)

	// Under the lock.
	backOff   map[int]time.Duration // of the ids whose last call failed
	resting   list.List[waiter]
	alive     int     // Workers made and not yet closed
	broken    error   // the failure that has ended the draining
	closeErrs []error // for Shutdown
}

// open calls the factory. After a failure it rests and returns false; the next try is a new worker's, and is
// made only if a task still needs it.
func (w *worker[T]) open() bool {
	e, f := w.engine, w.engine.factory
	e.lock()
	e.workers.move(w, opening)
	e.unlock()

	e.Catch.Guard(func() {
		switch user, err := f.create(w.id); {
		case err != nil:
			w.rest(err)
		case user == nil:
			w.rest(errors.New("it returned a nil Worker and no error"))
		default:
			w.user = user
		}
	}, w.rest)
	if w.user == nil {
		return false
	}

	e.lock()
	defer e.unlock()
	f.alive++
	f.broken = nil
	delete(f.backOff, w.id)
	return true
}

// rest reports a factory's failure and waits out the back-off. It is cut short by closing, for a prompt last
// try, and when a closed pool has no task left.
func (w *worker[T]) rest(err error) {
	e, f := w.engine, w.engine.factory
	err = fmt.Errorf("workpool: factory of worker %d: %w", w.id, err)
	e.lock()
	last := e.root.closed()
	e.unlock()
	e.root.pool.Report(err)

	var backOff time.Duration
	e.lock()
	switch {
	case e.root.Counts().Queued == 0 && e.root.closed():
	case last && f.alive == 0:
		f.broken = err
		e.wakeRestingLocked()
	case last == e.root.closed():
		backOff = retry.NextBackOff(f.backOff[w.id])
		f.backOff[w.id] = backOff
		f.resting.PushBack(&w.parked.inList, &w.parked)
	}
	e.unlock()
	if backOff == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), backOff)
	defer cancel()
	w.parked.receive(ctx.Done())
	e.lock()
	defer e.unlock()
	f.resting.Remove(&w.parked.inList)
}

func (e *engine[T]) wakeRestingLocked() {
	for w := range e.factory.resting.All() {
		e.signalLocked(w)
	}
}

// close closes the worker's Worker, if it has one that can be closed.
func (w *worker[T]) close() {
	if closer, ok := w.user.(io.Closer); ok {
		w.engine.Catch.Guard(func() { w.closed(closer.Close()) }, w.closed)
	}
}

// closed keeps an error from Close for Shutdown if the pool is closed, and reports it if no Shutdown is waiting.
func (w *worker[T]) closed(err error) {
	if err == nil {
		return
	}
	e, f := w.engine, w.engine.factory
	err = fmt.Errorf("workpool: closing worker %d: %w", w.id, err)
	e.lock()
	if e.root.closed() {
		f.closeErrs = append(f.closeErrs, err)
	}
	awaited := e.root.more().watchers[exited].Len() > 0
	e.unlock()
	if !awaited {
		e.root.pool.Report(err)
	}
}

func (e *engine[T]) dismissUserLocked(w *worker[T]) {
	if w.user != nil {
		e.factory.alive--
	}
	if e.failureLocked() != nil {
		for _, n := range e.root.Subtree() {
			n.Touch()
		}
	}
}

// failureLocked returns the error with which a factory has ended the draining, or nil.
func (e *engine[T]) failureLocked() error {
	if e.factory == nil || e.workers.size > 0 {
		return nil
	}
	return e.factory.broken
}
