package engine

import (
	"sync"
	"time"

	"github.com/workpool/workpool/internal/list"
)

// A waiter is a goroutine that sleeps until it is signalled. Every wait in a pool is one, so a
// task that waits lends its permit in one way.
type waiter[T any] struct {
	wake      chan struct{} // receives once for each signal
	next      *waiter[T]    // in a chain of those to wake
	inList    list.Node[waiter[T]]
	inNode    list.Node[waiter[T]] // in its node's inbound or waiters
	withdrawn <-chan struct{}      // closed when its task or permit is no longer wanted
	lender    *Job[T]              // the task through whose context it waits, or nil

	// Under the lock.
	signalled bool
	lent      bool        // the lender's permit is lent for it,
	attempt   int32       // during this attempt
	goal      goal        // a watcher's
	met       bool        // it has been granted a permit
	err       error       // the result of its wait
	timer     *time.Timer // of a submitter, which may still fire when that has been handed off
	submitter[T]

	// For a caller of Acquire.
	present bool      // it holds the lock, and need not be woken
	entry   *entry[T] // its permit's, if that needs one
}

func (e *engine[T]) newWaiter() *waiter[T] {
	w := e.spares.waiters.get()
	if w.wake == nil {
		w.wake = make(chan struct{}, 1)
	}
	return w
}

// freeWaiter needs no lock.
func (e *engine[T]) freeWaiter(w *waiter[T]) {
	w.signalled, w.lent, w.met, w.lender, w.err, w.withdrawn = false, false, false, nil, nil, nil
	e.spares.waiters.put(w)
}

// receive reports whether w was woken before done was closed.
func (w *waiter[T]) receive(done <-chan struct{}) bool {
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

// sleep gives up the lock, and returns without it when w is signalled or done is closed.
func (e *engine[T]) sleep(w *waiter[T], done <-chan struct{}) {
	e.unlock()
	if !w.receive(done) {
		e.lock()
		e.signal(w)
		e.unlock()
		<-w.wake
	}
}

// signal ends w's sleep: at unlock, or when its lender has its permit back.
func (e *engine[T]) signal(w *waiter[T]) {
	if w.signalled {
		return
	}
	if w.signalled = true; w.lent {
		e.reacquireFor(w)
	} else {
		e.wake(w)
	}
}

func (e *engine[T]) wake(w *waiter[T]) { w.next, e.woken = e.woken, w }

// A WaitList is a condition variable whose waiters lend their permits. A mutex of the caller's
// guards it, which may be taken under the engine's lock but must never be held around it.
type WaitList[T any] struct{ waiters list.List[waiter[T]] }

// Wakeups are waiters that have left a WaitList. They must be passed to [Scope.Wake], or be
// returned from [Work.Finish].
type Wakeups[T any] struct{ first *waiter[T] }

// Empty reports whether nobody waits.
func (l *WaitList[T]) Empty() bool { return l.waiters.Len() == 0 }

// Take moves the waiters of l to wakeups.
func (l *WaitList[T]) Take(wakeups *Wakeups[T]) {
	for w := l.waiters.Back(); w != nil; w = l.waiters.Back() {
		l.waiters.Remove(&w.inList)
		w.next, wakeups.first = wakeups.first, w
	}
}

// Sleep unlocks mu, waits in l until it is woken or done is closed, and locks mu again. If
// lender is a running task, its permit is lent for that time.
func (s *Scope[T]) Sleep(l *WaitList[T], mu *sync.Mutex, lender *Job[T], done <-chan struct{}) {
	e := s.engine
	w := e.newWaiter()
	w.lender = lender
	l.waiters.PushBack(&w.inList, w)
	mu.Unlock()
	if lender != nil {
		e.lock()
		e.lendFor(w)
		e.unlock()
	}
	if !w.receive(done) {
		var self Wakeups[T]
		if mu.Lock(); w.inList.Linked() {
			l.waiters.Remove(&w.inList)
			self.first = w
		}
		mu.Unlock()
		s.Wake(self)
		<-w.wake
	}
	e.freeWaiter(w)
	mu.Lock()
}

// Wake wakes wakeups. It needs the lock only for those that lend a permit, so the caller must
// hold no mutex.
func (s *Scope[T]) Wake(wakeups Wakeups[T]) {
	for w := wakeups.first; w != nil; {
		if w.lender != nil {
			s.engine.lock()
			s.engine.signalAll(Wakeups[T]{w})
			s.engine.unlock()
			return
		}
		next := w.next
		w.next = nil
		w.wake <- struct{}{}
		w = next
	}
}

func (e *engine[T]) signalAll(wakeups Wakeups[T]) {
	for w := wakeups.first; w != nil; {
		next := w.next
		e.signal(w)
		w = next
	}
}
