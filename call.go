package workpool

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// A call is the context of a function that the pool runs for a waiter. It has the
// values of the submitter's context and the cancellation of a scope, and it tells
// the engine which task is asking when it is passed back.
type call[T any] struct {
	scope  *scope[T]
	values context.Context
	job    job

	// entry is nil while the job has none, and engine.gone once it has ended.
	entry atomic.Pointer[entry[T]]
}

func (c *call[T]) init(submitter context.Context, s *scope[T], j job) {
	// Tasks that each add the next must not form a chain of contexts.
	if parent, ok := submitter.(*call[T]); ok && parent.scope == s {
		submitter = parent.values
	}
	c.scope, c.values, c.job = s, submitter, j
	if e := s.engine; !e.nesting.Load() {
		e.nesting.Store(true)
	}
}

func (c *call[T]) Deadline() (time.Time, bool) { return c.scope.ctx.Deadline() }
func (c *call[T]) Done() <-chan struct{}       { return c.scope.ctx.Done() }
func (c *call[T]) Err() error                  { return c.scope.ctx.Err() }

func (c *call[T]) Value(key any) any {
	s := c.scope
	if e, ok := key.(*engine[T]); ok && e == s.engine {
		return c
	}
	if key == (handOn{}) {
		s.handedOn.Store(true)
	}
	// A pool's own context has no values, so a key that it answers is the one by
	// which package context finds the source of a cancellation.
	if s.pool.base.ctx.Value(key) != nil {
		return s.ctx.Value(key)
	}
	if v := c.values.Value(key); v != nil {
		return v
	}
	return s.value(key)
}

// caller returns the call of e's that ctx is or derives from, or nil.
func (e *engine[T]) caller(ctx context.Context) *call[T] {
	if !e.nesting.Load() {
		return nil
	}
	return e.lookUp(ctx)
}

func (e *engine[T]) lookUp(ctx context.Context) *call[T] {
	c, _ := ctx.Value(e).(*call[T])
	return c
}

// running returns the entry of c's task, which has left the queue, and gives it one
// if it has none. It returns nil if c is nil or the task has ended. It needs the
// lock.
func (c *call[T]) running() *entry[T] {
	if c == nil {
		return nil
	}
	return c.scope.engine.inflate(c)
}

func (e *engine[T]) inflate(c *call[T]) *entry[T] {
	if c.entry.Load() == nil {
		en := e.blankEntry(e.root, slot[T]{call: c})
		en.state = running
		c.entry.CompareAndSwap(nil, en) // or else its worker has just ended it
	}
	if en := c.entry.Load(); en != &e.gone {
		return en
	}
	return nil
}

// queued returns the entry of c's task if it waits in the scheduler, or nil.
func (c *call[T]) queued() *entry[T] {
	if en := c.entry.Load(); en != nil && en != &c.scope.engine.gone && en.state == queued {
		return en
	}
	return nil
}

// outcome classifies the error that c's function returned. A mere cancellation
// gains its cause.
func (c *call[T]) outcome(err error) outcome {
	if err == nil || c.Err() == nil {
		return outcome{err: err}
	}
	switch cause := context.Cause(c); {
	case errors.Is(err, cause):
		return outcome{err: err, kind: cancelled}
	case errors.Is(err, c.Err()):
		return outcome{err: &causedError{cause, err}, kind: cancelled}
	}
	return outcome{err: err}
}
