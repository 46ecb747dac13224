package engine

import (
	"context"

	"github.com/workpool/workpool/internal/cancel"
)

// A Scope is what jobs that end together have in common.
type Scope[T any] struct {
	engine *engine[T]
	pool   *poolState[T]
	source cancel.Source
	batch  *Batch[T] // which it is part of, or nil if nobody need count its jobs
}

func (s *Scope[T]) init(e *engine[T], n *node[T]) { s.engine, s.pool = e, n.pool }

// An origin is where the cancellation of some work comes from, apart from its own pool.
type origin struct {
	base cancel.Base

	// The signals of the task that submitted it, where those can fire alone. The work follows the
	// first while it is unfinished, and the second, of that task's pool, for good.
	outer, outerStop *cancel.Signal
}

// originOf returns the origin of work for p that comes with ctx, whose nearest job is parent. If
// ctx ends just when that task's context does, the origin is the task's own. So a context that
// has passed through many tasks and pools costs no more than a fresh one.
func originOf[T any](ctx context.Context, parent *Job[T], p *poolState[T]) (o origin) {
	if parent == nil || ctx != context.Context(parent) && (ctx.Done() == nil || ctx.Done() != parent.Done()) {
		return origin{base: cancel.BaseOf(ctx)}
	}
	o.base, o.outer = parent.scope.source.Inherit()
	if o.outer != nil && !p.stop.Follows(parent.scope.pool.stop) {
		o.outerStop = parent.scope.pool.stop
	}
	if o.outer == nil || p.stop.Follows(o.outer) || parent.hasEnded() {
		o.outer = o.outerStop
	}
	return o
}

// Over reports whether jobs of s may no longer start. It runs no code of a user's.
func (s *Scope[T]) Over() bool { return s.source.Over() }

// Err returns why s has ended, or nil.
func (s *Scope[T]) Err() error {
	if ended := s.source.Ended(); ended != nil {
		return ContextError(ended)
	}
	return nil
}

// BaseDone returns the channel of the context that s came from. A caller who has submitted a job
// with [Pool.Call] cancels it when this is closed.
func (s *Scope[T]) BaseDone() <-chan struct{} { return s.source.Base().Done() }

// Caller returns the running task of s's engine that ctx came through, or nil.
func (s *Scope[T]) Caller(ctx context.Context) *Job[T] { return s.engine.caller(ctx) }

// Report sends err to the pool's error handler.
func (s *Scope[T]) Report(err error) { s.pool.log.Report(err) }

// Guard calls f, and then caught if f panics or calls Goexit.
func (s *Scope[T]) Guard(f func(), caught func(error)) { s.engine.catch.Guard(f, caught) }
