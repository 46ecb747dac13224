package engine

import (
	"cmp"
	"context"
)

// Call submits j for a caller who will wait for it, and returns the task through whose context
// it does so, or nil. That caller watches the context itself, so the engine keeps nothing on it.
// The job may use s as its scope.
func (p *Pool[T]) Call(ctx context.Context, j *Job[T], s *Scope[T], work Work[T]) (caller *Job[T], err error) {
	if err := ContextError(ctx); err != nil {
		return nil, err
	}
	e, n, parent := p.engine, p.pin(), jobOf[T](ctx)
	defer p.unpin(n)
	caller = e.callerOf(parent)
	switch o := originOf(ctx, parent, n.pool); {
	case o.outer != nil:
		s = &e.newSharedBatch(n, o).Scope
	case o.done == nil:
		s = &n.pool.background
	default:
		s.init(e, n)
		s.source.Init(o.base, o.done, n.pool.stop, e.links)
	}
	j.init(ctx, parent, s, work)
	return caller, e.submitAlone(ctx, n, &request[T]{slot: slot[T]{job: j}, ctx: ctx, caller: caller, waiter: caller, awaited: true})
}

// Go submits j, which may never be waited for. If wait is false, it does not wait for room.
func (p *Pool[T]) Go(ctx context.Context, j *Job[T], work Work[T], wait bool) error {
	if err := ContextError(ctx); err != nil {
		return err
	}
	e, n, parent := p.engine, p.pin(), jobOf[T](ctx)
	defer p.unpin(n)
	r := request[T]{slot: slot[T]{job: j}, caller: e.callerOf(parent)}
	if wait {
		r.ctx = ctx
	}
	o, s := originOf(ctx, parent, n.pool), &n.pool.background
	if o.done != nil || o.outer != nil {
		if b := n.pool.recentFor(o); b != nil {
			j.init(ctx, parent, &b.Scope, work)
			if counted, pushed := b.join(j, n.direct() && r.caller == nil); pushed {
				return nil
			} else if counted {
				return e.submitAlone(ctx, n, &r)
			}
		}
		s = &e.newRecentBatch(n, o).Scope
	}
	j.init(ctx, parent, s, work)
	return e.submitAlone(ctx, n, &r)
}

// submitAlone submits the job of a call or a future. If it is refused, its batch ceases to count it.
func (e *engine[T]) submitAlone(ctx context.Context, n *node[T], r *request[T]) error {
	j := r.job
	if n.direct() && r.caller == nil && j.scope.batch == nil {
		if position, ok := n.pool.queue.Load().Push(r.slot); ok {
			j.position = position
			e.pushed()
			return nil
		}
	}
	err := e.submitRequest(ctx, n, r)
	if b := j.scope.batch; err != nil && b != nil {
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
