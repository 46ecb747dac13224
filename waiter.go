package workpool

import "github.com/workpool/workpool/internal/list"

// A waiter is a goroutine that sleeps until the lock's holder signals it. Every
// wait in the package is one, so a task that waits lends its place in one way.
type waiter[T any] struct {
	wake      chan struct{} // receives once for each signal
	node      list.Node[waiter[T]]
	line      *list.List[waiter[T]] // which it leaves when signalled, or nil
	nextWoken *waiter[T]
	signalled bool
	lender    *call[T] // the task whose place is lent meanwhile, or nil

	offer offer[T] // a submitter's
	lane  *lane[T] // where a submitter's task is going, or what a watcher watches
	goal  goal     // what a watcher waits for,
	met   bool     // whether that has happened,
	err   error    // and what to return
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
	w.signalled, w.met = false, false
	w.line, w.lender, w.lane, w.err = nil, nil, nil, nil
	e.spares.waiters.put(w)
}

// join returns a new waiter at the back of line.
func (e *engine[T]) join(line *list.List[waiter[T]]) *waiter[T] {
	w := e.newWaiter()
	w.line = line
	line.PushBack(&w.node, w)
	return w
}

// await gives up the lock, and sleeps in line until signalAll or until done is
// closed. It returns without the lock.
func (e *engine[T]) await(line *list.List[waiter[T]], caller *call[T], done <-chan struct{}) {
	w := e.join(line)
	e.sleep(w, caller, done, nil)
	e.freeWaiter(w)
}

// sleep gives up the lock, and returns without it when w is signalled or either
// channel is closed. If caller is a running task, its place is lent for that time.
func (e *engine[T]) sleep(w *waiter[T], caller *call[T], done, alsoDone <-chan struct{}) {
	if en := caller.running(); en != nil && !w.signalled {
		w.lender = caller
		e.lend(en)
	}
	e.unlock()
	if done == nil && alsoDone == nil {
		<-w.wake
		return
	}
	select {
	case <-w.wake:
		return
	case <-done:
	case <-alsoDone:
	}
	e.lock()
	e.signal(w)
	if w.lane != nil {
		e.review(w.lane)
	}
	e.unlock()
	<-w.wake
}

// signal ends w's sleep: at unlock, or when its task has its place back.
func (e *engine[T]) signal(w *waiter[T]) {
	if w.signalled {
		return
	}
	w.signalled = true
	if w.line != nil {
		w.line.Remove(&w.node)
	}
	if en := w.lender.running(); en != nil {
		e.reclaim(en, w)
	} else {
		e.wake(w)
	}
}

func (e *engine[T]) signalAll(line *list.List[waiter[T]]) {
	for line.Len() > 0 {
		e.signal(line.Front())
	}
}

func (e *engine[T]) wake(w *waiter[T]) { w.nextWoken, e.woken = e.woken, w }
