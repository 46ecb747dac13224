package workpool

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/workpool/workpool/internal/list"
)

// A scope is a set of jobs that are cancelled together: by the context that they
// came with, by their pool's Stop, or by a failure among them. It knows those
// that are still queued, so that they leave at once, wherever they wait.
type scope[T any] struct {
	engine *engine[T]
	pool   *poolState[T]
	parent context.Context
	done   <-chan struct{} // the parent's
	ctx    context.Context
	cancel context.CancelCauseFunc
	batch  *batch // whose scope it is, or nil if it is shared

	aborted   atomic.Bool // cheaper to ask than ctx
	forgotten atomic.Bool // its pool no longer watches it
	handedOn  atomic.Bool // see handOn

	// values, if set, remembers the parent's values for jobs whose submitter has
	// none under a key. Both usually lead to the same outer task, so without
	// it a lookup would double in cost with each level of nesting.
	values *sync.Map

	// Under the lock.
	queued    list.List[entry[T]]  // those of its jobs that wait in the scheduler
	waiters   list.List[waiter[T]] // until none is pending
	node      list.Node[scope[T]]  // in its pool's scopes
	unwatch   func() bool
	onClosing func() // if set, called when s or its pool closes

	// Submitters write the first, and workers the last.
	_        [64]byte
	added    atomic.Uint64
	_        [64]byte
	watched  atomic.Bool // there may be waiters
	finished atomic.Uint64
}

// pending returns the number of jobs that are being submitted or have not ended.
func (s *scope[T]) pending() uint64 {
	finished := s.finished.Load()
	return s.added.Load() - finished
}

func (s *scope[T]) init(parent context.Context, e *engine[T], pool *poolState[T]) {
	s.engine, s.pool, s.parent, s.done = e, pool, parent, parent.Done()
	s.ctx, s.cancel = context.WithCancelCause(parent)
}

// newScope returns a scope that lasts until parent ends or closeScope is called.
func (e *engine[T]) newScope(parent context.Context, pool *poolState[T]) *scope[T] {
	s := new(scope[T])
	s.init(parent, e, pool)
	pool.scopes.PushBack(&s.node, s)
	pool.lane.track()
	if s.done != nil {
		s.unwatch = context.AfterFunc(s.ctx, func() {
			e.lock()
			defer e.unlock()
			e.closeScope(s, nil)
		})
	}
	return s
}

// forget stops watching s, and leaves its context as it is.
func (e *engine[T]) forget(s *scope[T]) {
	p := s.pool
	s.forgotten.Store(true)
	p.scopes.Remove(&s.node)
	if p.shared[s.done] == s {
		delete(p.shared, s.done)
		p.recent.CompareAndSwap(s, nil)
	}
	if s.unwatch != nil {
		s.unwatch()
	}
	p.lane.track()
}

// closeScope cancels s, drops its queued jobs and forgets it.
func (e *engine[T]) closeScope(s *scope[T], cause error) {
	if !s.node.Linked() {
		return
	}
	e.forget(s)
	s.abort(cause)
	e.sweep(s)
	if s.onClosing != nil {
		s.onClosing()
	}
}

// sweep drops the queued jobs of s, which has ended.
func (e *engine[T]) sweep(s *scope[T]) {
	if s.pool.lane.direct && s.pending() > uint64(s.queued.Len()) {
		e.spill()
	}
	if s.queued.Len() == 0 {
		return
	}
	err := s.err()
	for s.queued.Len() > 0 {
		e.drop(s.queued.Front(), err)
	}
}

// ended reports whether jobs of s may no longer start. It asks the parent too,
// whose end takes a moment to spread.
func (s *scope[T]) ended() bool { return s.aborted.Load() || s.done != nil && isClosed(s.done) }

// abort cancels the context of s.
func (s *scope[T]) abort(cause error) {
	s.cancel(cause)
	s.aborted.Store(true)
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// err returns why s has ended, or nil.
func (s *scope[T]) err() error {
	if err := contextError(s.ctx); err != nil {
		return err
	}
	return contextError(s.parent)
}

func (s *scope[T]) value(key any) any {
	if s.values == nil {
		return nil
	}
	v, ok := s.values.Load(key)
	if !ok {
		v = s.parent.Value(key)
		s.values.Store(key, v)
	}
	return v
}
