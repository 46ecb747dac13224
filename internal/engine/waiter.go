package engine

import (
	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/task"
)

// A waiter is a goroutine that sleeps until it is signalled. If it waits through a task's context, that task
// lends its places meanwhile, and has them back before the goroutine wakes.
type waiter struct {
	wake   chan struct{} // receives once for each signal
	engine signaller

	// Under the lock, until it wakes.
	next      *waiter // in a chain of those to wake
	inList    list.Node[waiter]
	wait      admit.Wait
	signalled bool
	err       error       // the result of its wait
	passOn    *admit.Node // whose applicants it must go on waking
}

// A signaller is an engine of whichever type of task.
type signaller interface {
	signal(*waiter)
	freeWaiter(*waiter)
}

func (e *engine[T]) newWaiter() *waiter {
	w, _ := e.waiters.Get().(*waiter)
	if w == nil {
		w = &waiter{wake: make(chan struct{}, 1)}
		w.wait.Owner = w
	}
	w.engine = e
	return w
}

// freeWaiter needs no lock.
func (e *engine[T]) freeWaiter(w *waiter) {
	w.engine, w.signalled, w.err, w.passOn = nil, false, nil, nil
	w.wait.Where, w.wait.Since, w.wait.Abortable = admit.Aside, 0, false
	e.waiters.Put(w)
}

// receive reports whether w was woken before done was closed.
func (w *waiter) receive(done <-chan struct{}) bool {
	if done == nil {
		<-w.wake
		return true
	}
	select {
	case <-w.wake:
		return true
	case <-done:
		return false
	}
}

func (e *engine[T]) signal(w *waiter) {
	e.lock()
	defer e.unlock()
	e.signalLocked(w)
}

// signalLocked ends the sleep of w, unless that has been done: at unlock, or when its task has its places back.
func (e *engine[T]) signalLocked(w *waiter) {
	switch {
	case w.signalled || w.wait.Pending():
	case w.wait.Active():
		w.wait.End()
	default:
		e.wakeLocked(w)
	}
	w.signalled = true
}

func (e *engine[T]) wakeLocked(w *waiter) { w.next, e.woken = e.woken, w }

// lendLocked has lender wait for target, as w, which is about to sleep.
func (e *engine[T]) lendLocked(w *waiter, lender *record[T], target admit.Target, abortable bool) {
	w.wait.Since, w.wait.Abortable = e.now(), abortable
	w.wait.Begin(&lender.Task, target)
}

// Lend implements [task.Engine].
func (e *engine[T]) Lend(caller *task.Job, where admit.Where, j *task.Job, b *task.Batch) task.Loan {
	e.lock()
	defer e.unlock()
	lender, target := e.begunLocked(caller), admit.Target{Set: b.Members()}
	if lender == nil {
		return nil
	}
	if j != nil {
		target.Task = e.holdLocked(j)
		if target.Task == nil {
			return nil
		}
	}
	w := e.newWaiter()
	w.wait.Where = where
	e.lendLocked(w, lender, target, j != nil)
	return w
}

// End implements [task.Loan].
func (w *waiter) End() {
	w.engine.signal(w)
	<-w.wake
	w.engine.freeWaiter(w)
}

// EndAt implements [task.Loan].
func (w *waiter) EndAt(ready, cancelled <-chan struct{}) error {
	woken := false
	select {
	case <-w.wake:
		woken = true
	case <-ready:
	case <-cancelled:
	}
	if !woken {
		w.engine.signal(w)
		<-w.wake
	}
	err := w.err
	w.engine.freeWaiter(w)
	return err
}
