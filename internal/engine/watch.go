package engine

import (
	"context"
	"sync"

	"github.com/workpool/workpool/internal/cancel"
)

// A goal is a state of a node that a watcher waits for.
type goal uint8

const (
	quiet   goal = iota // nothing runs: Pause
	emptied             // nothing is queued either: Wait
	exited              // and the workers have gone: Shutdown
	goals
)

// Wait returns when p has no unfinished task, or ctx ends.
func (p *Pool[T]) Wait(ctx context.Context) error {
	var w watch[T]
	w.init(ctx, p.engine)
	n := p.lock()
	w.begin(n, emptied)
	p.unlock(n)
	return w.wait()
}

// Pause stops the tasks of p from starting, and returns when the running ones have ended.
func (p *Pool[T]) Pause(ctx context.Context) (resume func(), err error) {
	if err := ctx.Err(); err != nil {
		return func() {}, err
	}
	e := p.engine
	var w watch[T]
	w.init(ctx, e)
	n := p.lock()
	n.pauses++
	e.changes.Add(1)
	e.holdStrangers(n)
	e.update(n)
	w.begin(n, quiet)
	e.unlock()
	err = w.wait()

	resume = sync.OnceFunc(func() {
		e.lock()
		if n.pauses--; n.pauses == 0 {
			e.releasePaused(n)
		}
		p.unlock(n)
	})
	if err != nil {
		resume()
	}
	return resume, err
}

// A watch is a wait for a node to achieve a goal, if only for a moment.
type watch[T any] struct {
	engine *engine[T]
	ctx    context.Context
	done   <-chan struct{}
	caller *Job[T]

	node   *node[T]
	waiter *waiter[T] // nil if there is nothing to wait for,
	err    error      // with this result
}

// init asks ctx for all that w needs of it, so the lock must be free.
func (w *watch[T]) init(ctx context.Context, e *engine[T]) {
	w.engine, w.ctx, w.done, w.caller = e, ctx, ctx.Done(), e.caller(ctx)
}

// achieved reports whether the wait for g in n is over, and with what error.
func (e *engine[T]) achieved(n *node[T], g goal) (bool, error) {
	switch {
	case g == quiet && n.closed():
		return true, ErrClosed
	case g == quiet:
		return n.quota.Running()+n.quota.Lent()+n.nested == 0, nil
	case n.quota.Unfinished() > 0:
		err := e.failure()
		return err != nil, err
	case g == emptied || n != e.root:
		return true, nil
	}
	// A limiter that ignores its context must not hold up Shutdown.
	return e.workers.size == e.workers.inState[asking] && e.observers.ticking.Len() == 0, nil
}

// begin starts to watch n, which is pinned. The caller gives up the lock and calls wait.
func (w *watch[T]) begin(n *node[T], g goal) {
	e := w.engine
	if e.inboxes.open {
		e.drainInbox()
	}
	over, err := e.achieved(n, g)
	if w.err = err; over {
		return
	}
	self := e.running(w.caller)
	switch {
	case self != nil && self.node.within(n):
		w.err = errSelfWait
		return
	case cancel.IsClosed(w.done):
		w.err = errGaveUp
		return
	}

	sleeper := e.newWaiter()
	w.node, w.waiter, sleeper.goal = n, sleeper, g
	n.more().watchers[g].PushBack(&sleeper.inList, sleeper)
	n.watchers++
	e.inboxes.watchers++
	if self != nil {
		sleeper.lender = w.caller
		e.beginTaskWatch(sleeper, self, n)
		e.lendFor(sleeper)
	}
}

// wait returns the result of w. Whoever achieves the goal ends the watch, so only a task, or a
// watcher that gives up, needs the lock again.
func (w *watch[T]) wait() error {
	if e, sleeper := w.engine, w.waiter; sleeper != nil {
		if !sleeper.receive(w.done) {
			if e.lock(); sleeper.inList.Linked() {
				e.endWatch(sleeper, w.node, errGaveUp)
				e.update(w.node)
			}
			e.unlock()
			<-sleeper.wake
		}
		if sleeper.lender != nil {
			e.lock()
			e.endTaskWatch(sleeper, w.node)
			e.unlock()
		}
		w.err = sleeper.err
		e.freeWaiter(sleeper)
	}
	if w.err == errGaveUp { //nolint:errorlint // it is never wrapped
		return w.ctx.Err()
	}
	return w.err
}

// notify ends the watches of n whose wait is over.
func (e *engine[T]) notify(n *node[T]) {
	for g := range goals {
		if watchers := &n.rare.watchers[g]; watchers.Len() > 0 {
			for over, err := e.achieved(n, g); over && watchers.Len() > 0; {
				e.endWatch(watchers.Front(), n, err)
			}
		}
	}
}

func (e *engine[T]) endWatch(w *waiter[T], n *node[T], err error) {
	n.rare.watchers[w.goal].Remove(&w.inList)
	n.watchers--
	e.inboxes.watchers--
	w.err = err
	e.signal(w)
}
