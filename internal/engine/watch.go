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
	w := p.newWatch(ctx)
	n := p.lock()
	err := p.engine.watch(w, n, emptied)
	p.unlock(n)
	return w.result(err)
}

// Pause stops the tasks of p from starting, and returns when the running ones have ended.
func (p *Pool[T]) Pause(ctx context.Context) (resume func(), err error) {
	if err := ctx.Err(); err != nil {
		return func() {}, err
	}
	e, w := p.engine, p.newWatch(ctx)
	n := p.lock()
	n.pauses++
	e.changes.Add(1)
	e.holdStrangers(n)
	err = e.watch(w, n, quiet)
	e.unlock()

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
	return resume, w.result(err)
}

// A watch is what a watcher needs of its context, so as not to ask under the lock.
type watch[T any] struct {
	ctx    context.Context
	done   <-chan struct{}
	caller *Job[T]
}

func (p *Pool[T]) newWatch(ctx context.Context) watch[T] {
	return watch[T]{ctx, ctx.Done(), p.engine.caller(ctx)}
}

func (w watch[T]) result(err error) error {
	if err == errGaveUp { //nolint:errorlint // it is never wrapped
		return w.ctx.Err()
	}
	return err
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

// watch waits until n, which is pinned, achieves g, if only for a moment. It may give up the
// lock for a while.
func (e *engine[T]) watch(how watch[T], n *node[T], g goal) error {
	if e.inboxes.open {
		e.drainInbox()
	}
	e.update(n)
	self := e.running(how.caller)
	switch over, err := e.achieved(n, g); {
	case over:
		return err
	case self != nil && self.node.within(n):
		return errSelfWait
	case cancel.IsClosed(how.done):
		return errGaveUp
	}

	w, rare := e.newWaiter(), n.more()
	defer e.freeWaiter(w)
	rare.watchers[g].PushBack(&w.inList, w)
	n.watchers++
	e.inboxes.watchers++
	defer func() {
		n.watchers--
		e.inboxes.watchers--
	}()
	if self != nil {
		w.lender = how.caller
		e.beginTaskWatch(w, self, n, g)
		defer e.endTaskWatch(w, n)
	}
	if e.sleep(w, how.done, nil); w.met {
		return w.err
	}
	rare.watchers[g].Remove(&w.inList)
	return errGaveUp
}

// notify signals the watchers of n whose wait is over.
func (e *engine[T]) notify(n *node[T]) {
	for g := range goals {
		watchers := &n.rare.watchers[g]
		if watchers.Len() == 0 {
			continue
		}
		if over, err := e.achieved(n, g); over {
			for w := range watchers.All() {
				watchers.Remove(&w.inList)
				w.met, w.err = true, err
				e.signal(w)
			}
		}
	}
}
