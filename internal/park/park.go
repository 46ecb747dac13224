// Package park puts goroutines to sleep, and wakes them once the engine's lock is free: a wake-up may be a
// system call. Every wait under that lock is a [Waiter], so a task that waits lends its places in one way.
package park

import (
	"sync"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/list"
)

// A Waiter is a goroutine that sleeps until it is signalled. If its Wait has begun, the task that it waits
// through has its places back before the goroutine wakes.
type Waiter struct {
	wake chan struct{} // receives once for each signal
	lot  *Lot

	// Under the lock, until it wakes.
	next      *Waiter // in a chain of those to wake
	InList    list.Node[Waiter]
	Wait      admit.Wait
	Signalled bool
	Err       error       // the result of its wait
	PassOn    *admit.Node // whose applicants it must go on waking
}

// Init readies a Waiter that is not from a Lot.
func (w *Waiter) Init() { w.wake = make(chan struct{}, 1) }

// Of returns the Waiter that wait is part of.
func Of(wait *admit.Wait) *Waiter { return wait.Owner.(*Waiter) }

// Sleep reports whether w was woken before done, which may be nil, was closed.
func (w *Waiter) Sleep(done <-chan struct{}) (woken bool) {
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

// Rouse ends the sleep of a Waiter that no Lot is about to wake. It needs no lock.
func (w *Waiter) Rouse() { w.wake <- struct{}{} }

// Free follows the last sleep of w, and returns its result.
func (w *Waiter) Free() error {
	err, lot := w.Err, w.lot
	w.lot, w.Signalled, w.Err, w.PassOn = nil, false, nil, nil
	w.Wait.Where, w.Wait.Since, w.Wait.Abortable = admit.Aside, 0, false
	lot.free.Put(w)
	return err
}

// End is that of a task's Loan.
func (w *Waiter) End() {
	w.lot.signal(w)
	<-w.wake
	_ = w.Free() // only EndAt can be failed
}

// EndAt is that of a task's Loan.
func (w *Waiter) EndAt(ready, cancelled <-chan struct{}) error {
	select {
	case <-w.wake:
		return w.Free()
	case <-ready:
	case <-cancelled:
	}
	w.lot.signal(w)
	<-w.wake
	return w.Free()
}

// A Lot is the waiters of one engine. Its lock guards all but New.
type Lot struct {
	woken  *Waiter // the first in a chain
	free   *sync.Pool
	signal func(*Waiter)
}

// Init readies l. Signal takes the lock, and calls [Lot.Signal].
func (l *Lot) Init(signal func(*Waiter)) { l.free, l.signal = new(sync.Pool), signal }

// New returns a Waiter, which the caller must Free.
func (l *Lot) New() *Waiter {
	w, _ := l.free.Get().(*Waiter)
	if w == nil {
		w = new(Waiter)
		w.Init()
		w.Wait.Owner = w
	}
	w.lot = l
	return w
}

// Signal ends the sleep of w, unless that has been done: now, or when its task has its places back.
func (l *Lot) Signal(w *Waiter) {
	switch {
	case w.Signalled || w.Wait.Pending():
	case w.Wait.Active():
		w.Wait.End()
	default:
		l.Wake(w)
	}
	w.Signalled = true
}

// Fail is Signal with an error.
func (l *Lot) Fail(w *Waiter, err error) {
	w.Err = err
	l.Signal(w)
}

// Wake ends the sleep of w, and leaves its Wait as it is.
func (l *Lot) Wake(w *Waiter) {
	w.Signalled = true
	w.next, l.woken = l.woken, w
}

// Excuse reports whether w, whose goroutine holds the lock, was the last to be woken. If so, it is not to sleep.
func (l *Lot) Excuse(w *Waiter) bool {
	if l.woken != w {
		return false
	}
	l.woken, w.next = w.next, nil
	return true
}

// Woken is those that are to be woken when the lock is free. The zero Woken is none.
type Woken struct{ first *Waiter }

// Take returns those that have been woken since the last call.
func (l *Lot) Take() (woken Woken) {
	if l.woken != nil {
		woken.first, l.woken = l.woken, nil
	}
	return woken
}

// Go lets them go on.
func (woken Woken) Go() {
	for w := woken.first; w != nil; {
		next := w.next
		w.next = nil
		w.Rouse()
		w = next
	}
}
