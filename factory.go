package workpool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/workpool/workpool/internal/list"
)

const (
	firstBackOff = 10 * time.Millisecond
	maxBackOff   = time.Second
)

func nextBackOff(last time.Duration) time.Duration {
	return min(max(2*last, firstBackOff), maxBackOff)
}

// A workshop is a factory, with the state of the workers that it makes.
type workshop[T any] struct {
	create func(id int) (Worker[T], error)

	// Under the lock.
	backOff   map[int]time.Duration // of the ids whose last call failed
	resting   list.List[waiter[T]]
	alive     int     // workers made and not yet closed
	broken    error   // the failure that has ended the draining
	closeErrs []error // for Shutdown
}

// open calls the factory. After a failure it rests and returns false; the next
// try is a new worker's, and is made only if a task still needs it.
func (w *worker[T]) open() bool {
	e, f := w.engine, w.engine.factory
	e.lock()
	e.crew.move(w, opening)
	e.unlock()

	guard(func() {
		switch user, err := f.create(w.id); {
		case err != nil:
			w.rest(err)
		case user == nil:
			w.rest(errors.New("it returned a nil Worker and no error"))
		default:
			w.user = user
		}
	}, func(pe *PanicError) { w.rest(pe) })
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

// rest reports a factory's failure and waits out the back-off. It is cut short by
// closing, for a prompt last try, and when a closed pool has no task left.
func (w *worker[T]) rest(err error) {
	e, f := w.engine, w.engine.factory
	err = fmt.Errorf("workpool: factory of worker %d: %w", w.id, err)
	e.lock()
	last := e.root.closed()
	e.unlock()
	e.root.pool.report(err)

	e.lock()
	defer e.unlock()
	switch {
	case e.root.queued == 0 && e.root.closed():
	case last && f.alive == 0:
		f.broken = err
		e.signalAll(&f.resting)
	case last == e.root.closed():
		f.backOff[w.id] = nextBackOff(f.backOff[w.id])
		ctx, cancel := context.WithTimeout(context.Background(), f.backOff[w.id])
		defer cancel()
		e.await(&f.resting, nil, ctx.Done())
		e.lock()
	}
}

// close closes the worker's Worker, if it has one that can be closed.
func (w *worker[T]) close() {
	closer, ok := w.user.(io.Closer)
	if !ok {
		return
	}
	guard(func() { w.closed(closer.Close()) }, func(pe *PanicError) { w.closed(pe) })
}

// closed keeps an error from Close for Shutdown if the pool is closed, and
// reports it if no Shutdown is waiting.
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
	awaited := e.root.watchedFor(exited)
	e.unlock()
	if !awaited {
		e.root.pool.report(err)
	}
}

func (e *engine[T]) dismissUser(w *worker[T]) {
	f := e.factory
	if w.user != nil {
		f.alive--
	}
	if e.failure() != nil {
		for _, l := range e.root.inUse() {
			e.review(l)
		}
	}
}

// failure returns the error with which a factory has ended the draining, or nil.
func (e *engine[T]) failure() error {
	if e.factory == nil || e.crew.size > 0 {
		return nil
	}
	return e.factory.broken
}
