package workpool

import (
	"context"
	"sync"
)

// Wait blocks until nothing is queued or running, or until ctx ends. The pool
// stays open. The end of each task that it waited for happens before it returns.
//
// A task cannot wait for its own pool. One that passes its context gets an error;
// a plain task deadlocks. A task may wait for a child pool that it is not in, but a
// Pause above them both then waits for the task while it holds the child's queue.
func (p *Of[T]) Wait(ctx context.Context) error {
	e := p.engine
	caller := e.caller(ctx)
	e.lock()
	return e.watch(ctx, p.lane, caller, emptied)
}

// Pause stops tasks from starting, and returns when the running ones have ended.
// Submits are still accepted, as far as there is room.
//
// Pauses overlap: tasks start again when resume has been called for each. Resume
// is never nil, and may be called more than once. On an error the pause has been
// undone. Closing the pool ends all pauses, and a pending or later one gets
// [ErrClosed].
func (p *Of[T]) Pause(ctx context.Context) (resume func(), err error) {
	if err := ctx.Err(); err != nil {
		return func() {}, err
	}
	e, l := p.engine, p.lane
	caller := e.caller(ctx)
	e.lock()
	l.pauses++
	e.interrupts.Add(1)
	e.review(l)
	resume = sync.OnceFunc(func() {
		e.lock()
		defer e.unlock()
		l.pauses--
		e.unbench()
		e.review(l)
	})
	if err = e.watch(ctx, l, caller, quiet); err != nil {
		resume()
	}
	return resume, err
}

// A goal is a state of a lane that a watcher waits for.
type goal uint8

const (
	quiet   goal = iota // nothing runs: Pause
	emptied             // nothing is queued either: Wait
	exited              // and the workers have gone: Shutdown
)

// achieved reports whether the wait for g in l is over, and with what error.
func (e *engine[T]) achieved(l *lane[T], g goal) (bool, error) {
	switch {
	case g == quiet && l.closed():
		return true, ErrClosed
	case g == quiet:
		return l.running+l.lent+l.nested == 0, nil
	case l.held() > 0:
		err := e.failure()
		return err != nil, err
	}
	return g == emptied || l != e.root || e.crew.size == 0 && !e.ticking(), nil
}

// watch gives up the lock, and waits until l achieves g, if only for a moment, or
// ctx ends.
func (e *engine[T]) watch(ctx context.Context, l *lane[T], caller *call[T], g goal) error {
	over, err := e.achieved(l, g)
	if self := caller.running(); self != nil && self.lane.within(l) && !over {
		over, err = true, errSelfWait
	}
	if over {
		e.unlock()
		return err
	}
	w := e.join(&l.watchers)
	w.lane, w.goal = l, g
	if l != e.root {
		e.review(l)
	}
	e.sleep(w, caller, ctx.Done(), nil)
	if err = w.err; !w.met {
		err = ctx.Err()
	}
	e.freeWaiter(w)
	return err
}

// notify signals the watchers of l whose wait is over.
func (e *engine[T]) notify(l *lane[T]) {
	for w := range l.watchers.All() {
		if w.met, w.err = e.achieved(l, w.goal); w.met {
			e.signal(w)
		}
	}
}

func (l *lane[T]) watchedFor(g goal) bool {
	for w := range l.watchers.All() {
		if w.goal == g {
			return true
		}
	}
	return false
}
