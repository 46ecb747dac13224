package engine

import (
	"cmp"
	"context"

	"github.com/workpool/workpool/internal/cancel"
)

// Call submits j for a caller who will wait for it, and returns the task through whose context
// it does so, or nil. That caller watches the context itself, so the engine keeps nothing on it. If
// the job is prompt, the caller need not until the work is Delayed. The job may use s as its scope.
func (p *Pool[T]) Call(ctx context.Context, j *Job[T], s *Scope[T], work CallWork[T]) (caller *Job[T], prompt bool, err error) {
	if ctx.Err() != nil {
		return nil, false, ContextError(ctx)
	}
	e, n, parent := p.engine, p.node, jobOf[T](ctx)
	if n == nil {
		n = p.pin()
		defer p.unpin(n)
	}
	caller = e.callerOf(parent)
	switch o := originOf(ctx, parent, n.pool); {
	case o.outer != nil:
		s = &e.newSharedBatch(n, o).Scope
	case !o.base.CanEnd():
		s = &n.pool.background
	default:
		s.init(e, n)
		s.source.Init(o.base, n.pool.stop, e.links)
	}
	j.init(ctx, parent, s, work)
	if caller == nil && s.push(j) {
		return nil, s.source.Base().CanEnd() && e.startsPromptly(), nil
	}
	return caller, false, e.submitAlone(ctx, n, &request[T]{slot: slot[T]{job: j}, ctx: ctx, caller: caller, waiter: caller, awaited: true})
}

// Go submits j, which may never be waited for. If wait is false, it does not wait for room.
func (p *Pool[T]) Go(ctx context.Context, j *Job[T], work Work[T], wait bool) error {
	if cancel.IsBackground(ctx) && p.isRoot {
		if j.init(ctx, nil, &p.state.background, work); j.scope.push(j) {
			return nil
		}
	}
	if ctx.Err() != nil {
		return ContextError(ctx)
	}
	e, n, parent := p.engine, p.node, jobOf[T](ctx)
	if n == nil {
		n = p.pin()
		defer p.unpin(n)
	}
	caller := e.callerOf(parent)
	if o := originOf(ctx, parent, n.pool); !o.base.CanEnd() && o.outer == nil {
		if j.init(ctx, parent, &n.pool.background, work); caller == nil && j.scope.push(j) {
			return nil
		}
	} else {
		counted, pushed := false, false
		if b := n.pool.recentFor(o); b != nil {
			j.init(ctx, parent, &b.Scope, work)
			counted, pushed = b.join(j, caller == nil)
		}
		if !counted {
			b := e.newRecentBatch(n, o)
			j.init(ctx, parent, &b.Scope, work)
			pushed = caller == nil && b.push(j)
		}
		if pushed {
			return nil
		}
	}
	r := request[T]{slot: slot[T]{job: j}, caller: caller}
	if wait {
		r.ctx = ctx
	}
	return e.submitAlone(ctx, n, &r)
}

// push is the fast path of a job from outside that has no batch.
func (s *Scope[T]) push(j *Job[T]) (ok bool) {
	q := s.pool.queue.Load()
	if q == nil || !s.pool.direct || s.batch != nil {
		return false
	}
	if j.position, ok = q.Push(slot[T]{job: j}); ok {
		s.engine.pushed()
	}
	return ok
}

// submitAlone submits the job of a call or a future under the lock. If it is refused, its batch
// ceases to count it.
func (e *engine[T]) submitAlone(ctx context.Context, n *node[T], r *request[T]) error {
	b := r.job.scope.batch
	if b != nil {
		b.watchNow()
	}
	err := e.submitRequest(ctx, n, r)
	if err != nil && b != nil {
		b.Leave()
	}
	return err
}

// submitRequest is submit for a job that came with ctx, and a caller who does not hold the lock.
func (e *engine[T]) submitRequest(ctx context.Context, n *node[T], r *request[T]) error {
	e.lock()
	err := e.submit(n, r)
	e.unlock()
	if err != errGaveUp { //nolint:errorlint // it is never wrapped
		return err
	}
	return cmp.Or(r.job.scope.Err(), ContextError(ctx), err)
}
