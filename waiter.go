package workpool

import "github.com/workpool/workpool/internal/list"

// maxSpares bounds the waiters and the entries that an engine keeps for reuse.
const maxSpares = 2048

// A waiter is a goroutine that sleeps until the lock's holder signals it. Every
// wait in the package is one, so a task that waits lends its place in one way.
type waiter[T any] struct {
	wake      chan struct{} // receives once for each signal
	node      list.Node[waiter[T]]
	nextWoken *waiter[T]
	signalled bool
	lender    *call[T] // the task whose place is lent meanwhile, or nil

	lane *lane[T] // a submitter's: where its task is going
	goal goal     // a watcher's: what it waits for,
	met  bool     // whether that has happened,
	err  error    // and what to return
}

// join returns a new waiter at the back of line.
func (e *engine[T]) join(line *list.List[waiter[T]]) *waiter[T] {
	w := pop(&e.spare.waiters)
	if w == nil {
		w = &waiter[T]{wake: make(chan struct{}, 1)}
	}
	line.PushBack(&w.node, w)
	return w
}

func (e *engine[T]) leave(line *list.List[waiter[T]], w *waiter[T]) {
	line.Remove(&w.node)
	*w = waiter[T]{wake: w.wake}
	push(&e.spare.waiters, w)
}

// await sleeps in line until signalAll, or until done is closed.
func (e *engine[T]) await(line *list.List[waiter[T]], caller *call[T], done <-chan struct{}) {
	w := e.join(line)
	e.sleep(w, caller, done, nil)
	e.leave(line, w)
}

// sleep gives up the lock until w is signalled or either channel is closed. If
// caller is a running task, its place is lent for that time.
func (e *engine[T]) sleep(w *waiter[T], caller *call[T], done, alsoDone <-chan struct{}) {
	if en := caller.running(); en != nil && !w.signalled {
		w.lender = caller
		e.lend(en)
	}
	e.unlock()
	if done == nil && alsoDone == nil {
		<-w.wake
	} else if !w.wokenBefore(done, alsoDone) {
		e.lock()
		e.signal(w)
		e.unlock()
		<-w.wake
	}
	e.lock()
	w.signalled, w.lender = false, nil
}

func (w *waiter[T]) wokenBefore(done, alsoDone <-chan struct{}) bool {
	select {
	case <-w.wake:
		return true
	case <-done:
	case <-alsoDone:
	}
	return false
}

// signal ends w's sleep: at unlock, or when its task has its place back.
func (e *engine[T]) signal(w *waiter[T]) {
	if w.signalled {
		return
	}
	w.signalled = true
	if en := w.lender.running(); en != nil {
		e.reclaim(en, w)
	} else {
		e.wake(w)
	}
}

func (e *engine[T]) signalAll(line *list.List[waiter[T]]) {
	for w := range line.All() {
		e.signal(w)
	}
}

func (e *engine[T]) wake(w *waiter[T]) { w.nextWoken, e.woken = e.woken, w }

func pop[V any](spares *[]*V) (v *V) {
	if n := len(*spares) - 1; n >= 0 {
		v, (*spares)[n] = (*spares)[n], nil
		*spares = (*spares)[:n]
	}
	return v
}

func push[V any](spares *[]*V, v *V) {
	if len(*spares) < maxSpares {
		*spares = append(*spares, v)
	}
}
