package engine

import (
	"context"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/runner"
	"github.com/workpool/workpool/internal/task"
)

// A call is a request that brings its own goroutine: one of Do, or a permit. If it can start at once, it is only
// counted. Otherwise it queues as a record, and whoever holds the lock when its turn comes starts it.

// Do runs fn on the caller's goroutine, once it has its places. The server is nil unless the call is one of its
// requests.
func (p *Pool[T]) Do(ctx context.Context, fn func(context.Context) error, server *runner.Server) error {
	if ctx.Err() != nil {
		return task.ContextError(ctx)
	}
	e, home, via := p.engine, p.Home(), task.Of(ctx)
	call := home.NewCall(ctx, via, fn, p.cost)
	defer call.Close()
	var r request[T] // a literal would be built apart, and copied
	r.engine, r.call, r.ctx, r.via, r.server, r.cost.Amount = e, true, ctx, via, server, p.cost
	r.node, r.Job = nodeOf[T](home.Node), &call.Job
	if via != nil {
		r.caller = e.Caller(via)
		if away := e.Away(via); away != nil {
			defer away.End()
		}
		if r.caller != via && via.Watched() {
			defer via.Note(task.Awaited{Need: task.NeedCall, Node: home.Node}).End()
		}
	}
	if r.caller != nil {
		r.where = r.caller.Where(via)
	} else if p.node != nil {
		r.charged = p.cost != 0 && p.state.spareBudget.Take(p.cost)
		if (p.cost == 0 || r.charged) && p.state.spares.Take() {
			return r.attempts()
		}
	}
	err := r.submit(p.state)
	home.Release()
	if err != nil {
		return err
	}
	return r.attempts()
}

// Serve is Do for a request of a server; see [runner.Server]. It returns an error if that did not run.
func (p *Pool[T]) Serve(ctx context.Context, request *observe.Request, waits func(), run func(context.Context), outcome func() error) error {
	ran := false
	err := p.Do(ctx, func(ctx context.Context) error {
		ran = true
		run(ctx)
		return nil
	}, &runner.Server{Waits: waits, Outcome: outcome, Request: request})
	if ran {
		return nil
	}
	return err
}

// beginLocked starts the call r with no record.
func (r *request[T]) beginLocked() {
	e := r.engine
	r.node.Begin()
	r.node.Spend(r.cost.Amount)
	r.charged = r.cost.Amount > 0
	e.useTokensLocked(r.node)
	if e.sampling.On() {
		r.attempt.Sample = e.sampling.New(e.root.Counts().Submitted)
	}
	e.offering = r.node
}

// startCallLocked starts the record of a call, and wakes its goroutine. The task that waits for a call of Do
// goes on waiting.
func (e *engine[T]) startCallLocked(rec *record[T]) {
	w := rec.waiter
	rec.waiter = nil
	e.startLocked(rec)
	if rec.Kind == admit.Permit {
		e.lot.Signal(w)
	} else {
		e.lot.Wake(w)
	}
}

// attempts runs the function of r, which has its places, until that needs no retry.
func (r *request[T]) attempts() error {
	p, scope := r.node.pool, r.Job.Scope()
	var last error
	for !scope.Over() {
		f := r.attempt.Call(r.ctx, &p.Pool, r.Job, r.server, func(f task.Failure) { r.leave(f) })
		unseen := f.Err == nil && r.waiter == nil && !r.attempt.Sample.Taken() && !scope.Home().Key
		ended := unseen && r.Job.TryEnd()
		if ended && r.charged {
			r.charged = !p.spareBudget.Return(r.cost.Amount)
		}
		if ended && !r.charged && p.spares.Return() || !r.leave(f) {
			return f.Err
		}
		last = f.Err
		if err := r.await(); err != nil {
			return task.WithCause(r.explain(err), last)
		}
	}
	err := scope.Err() // it ended as the places came
	r.leave(task.Failure{Outcome: task.Skipped(err)})
	return task.WithCause(err, last)
}

// leave gives up the places of the call r, and reports whether it is to be tried again. If not, it returns when
// the task that waits for r has its places back.
func (r *request[T]) leave(f task.Failure) (again bool) {
	e := r.engine
	e.lock()
	again = r.leaveLocked(f)
	w := r.waiter
	sleeps := w != nil && !again && !e.excusedLocked(w)
	e.unlock()
	if sleeps {
		w.Sleep(nil)
	}
	if w != nil && !again {
		_ = w.Free() // it has no result
	}
	return again
}

func (r *request[T]) leaveLocked(f task.Failure) (again bool) {
	e := r.engine
	if r.attempt.Sample.Taken() {
		e.sampling.Record(&r.attempt.Sample, f.Outcome)
	}
	f.Retry = f.Retry && r.node.mayRetry(r.Job)
	if f.Retry {
		if r.waiter == nil {
			r.waiter = e.lot.New()
		}
		r.record, r.asleep = e.begunLocked(r.Job), true
		r.record.call, r.record.waiter = true, r.waiter
	}
	if r.waiter != nil {
		r.waiter.Signalled = false
	}
	r.charged = r.charged && (r.Job == nil || r.Job.Record() == nil) // or else that has taken it over
	r.refundLocked()
	e.endAttemptLocked(r.node, r.record, r.Job, f)
	if r.waiter != nil && !f.Retry {
		e.lot.Signal(r.waiter)
	}
	if r.caller == nil {
		e.offering = r.node
	}
	return f.Retry
}
