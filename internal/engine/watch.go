package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/park"
	"github.com/workpool/workpool/internal/task"
)

// A goal is a state of a node that a watcher waits for.
type goal uint8

const (
	quiet   goal = iota // nothing has begun: Pause
	emptied             // nothing is queued either: Wait
	exited              // and the workers have gone: Shutdown
	goals
)

// Wait returns when p has no unfinished task, or ctx ends.
func (p *Pool[T]) Wait(ctx context.Context) error {
	return p.watch(ctx, emptied, func(*node[T]) {})
}

// Pause stops the tasks of p from starting, and returns when those that have begun have ended.
func (p *Pool[T]) Pause(ctx context.Context) (resume func(), err error) {
	if err := ctx.Err(); err != nil {
		return func() {}, err
	}
	e := p.engine
	var paused *node[T]
	var pause *observe.Pause
	if p.Watched() {
		pause = &observe.Pause{At: e.now(), Callers: observe.NewCallers()}
	}
	err = p.watch(ctx, quiet, func(n *node[T]) {
		paused = n
		n.Pin()
		n.setPauses(append(n.more().pauses, pause))
		e.Changes.Add(1)
	})
	resume = sync.OnceFunc(func() {
		e.lock()
		defer e.unlock()
		i := slices.Index(paused.rare.pauses, pause)
		paused.setPauses(slices.Delete(paused.rare.pauses, i, i+1))
		paused.Unpin()
	})
	if err != nil {
		resume()
	}
	return resume, err
}

func (n *node[T]) setPauses(pauses []*observe.Pause) {
	n.rare.pauses = pauses
	n.SetPaused(len(pauses) > 0 && !n.closed())
}

// watch calls begin under the lock, and waits for the node of p to achieve g, if only for a moment.
func (p *Pool[T]) watch(ctx context.Context, g goal, begin func(*node[T])) error {
	e, done := p.engine, ctx.Done()
	w := e.lot.New()
	via, caller := e.callerOf(ctx)
	if caller != nil {
		w.Wait.Where = caller.Where(via)
	}
	var watched *node[T]
	p.with(func(n *node[T]) {
		watched = n
		begin(n)
		e.beginWatchLocked(w, n, g, e.begunLocked(caller), task.IsClosed(done))
	})
	if via.Watched() {
		defer via.Note(task.Awaited{Need: task.NeedPool, Node: &watched.Node}).End()
	}
	if woken := w.Sleep(done); !woken || caller != nil {
		e.lock()
		if w.InList.Linked() {
			e.endWatchLocked(w, watched, g, errGaveUp)
		}
		e.unlock()
		if !woken {
			w.Sleep(nil)
		}
	}
	err := w.Free()
	if err == errGaveUp { //nolint:errorlint // it is never wrapped
		return ctx.Err()
	}
	return err
}

// beginWatchLocked makes w a watcher of n, or signals it. Self is the task that it waits through, or nil.
func (e *engine[T]) beginWatchLocked(w *park.Waiter, n *node[T], g goal, self *record[T], gaveUp bool) {
	over, err := e.achievedLocked(n, g)
	switch {
	case over:
		w.Err = err
	case self != nil && self.node.Within(&n.Node):
		w.Err = errSelfWait
	case gaveUp:
		w.Err = errGaveUp
	default:
		n.more().watchers[g].PushBack(&w.InList, w)
		n.rare.watching++
		n.Observe(1)
		n.Pin()
		if self != nil && g == quiet {
			e.lendLocked(w, self, admit.Target{Begun: &n.Node}, true)
		} else if self != nil {
			e.lendLocked(w, self, admit.Target{All: &n.Node}, true)
		}
		return
	}
	e.lot.Signal(w)
}

// achievedLocked reports whether the wait for g in n is over, and with what error.
func (e *engine[T]) achievedLocked(n *node[T], g goal) (bool, error) {
	switch {
	case g == quiet && n.closed():
		return true, ErrClosed
	case g == quiet:
		return n.Counts().Begun == 0, nil
	case n.Counts().Unfinished() > 0:
		err := e.failureLocked()
		return err != nil, err
	case g == emptied || n != e.root:
		return true, nil
	}
	return e.crew.Size() == 0 && e.tickers.Len() == 0, nil
}

// notifyLocked ends the watches of n whose wait is over.
func (e *engine[T]) notifyLocked(n *node[T]) {
	for g := range goals {
		watchers := &n.rare.watchers[g]
		if watchers.Len() == 0 {
			continue
		}
		for over, err := e.achievedLocked(n, g); over && watchers.Len() > 0; {
			e.endWatchLocked(watchers.Front(), n, g, err)
		}
	}
}

func (e *engine[T]) endWatchLocked(w *park.Waiter, n *node[T], g goal, err error) {
	n.rare.watchers[g].Remove(&w.InList)
	n.rare.watching--
	n.Observe(-1)
	if !w.Signalled { // or else it has been failed, to end a deadlock
		e.lot.Fail(w, err)
	}
	n.Unpin()
}
