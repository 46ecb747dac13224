package engine

import (
	"context"
	"runtime/pprof"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

// Serve is Do for a server's request, whose client and whose server each have a part that Do would take: the
// request is never retried, it is refused when there is no room, and a panic goes on up the stack.
//
// It calls waits if the request cannot start at once. If the request starts, it calls run, and then outcome
// however that has ended. Otherwise it returns why not.
func (p *Pool[T]) Serve(ctx context.Context, waits func(), run func(context.Context), outcome func() error) error {
	if ctx.Err() != nil {
		return task.ContextError(ctx)
	}
	e, home, via := p.engine, p.Home(), task.Of(ctx)
	call := home.NewCall(ctx, via, func(ctx context.Context) error {
		run(ctx)
		return nil
	})
	defer call.Close()
	r := request[T]{engine: e, call: true, ctx: ctx, via: via}
	r.node, r.Job = nodeOf[T](home.Node), &call.Job
	if via != nil {
		r.caller = e.Caller(via)
		if away := e.Away(via); away != nil {
			defer away.End()
		}
	}
	if r.caller != nil {
		r.where = r.caller.Where(via)
	} else if p.node != nil && p.state.spares.Take() {
		return r.serve(outcome)
	}
	err := r.submitOrRefuse(waits)
	home.Release()
	if err != nil {
		return err
	}
	return r.serve(outcome)
}

// submitOrRefuse is submit for a call that does not apply for room.
func (r *request[T]) submitOrRefuse(waits func()) error {
	e, until := r.engine, r.base()
	e.lock()
	err := r.tryLocked(until)
	full := r.record != nil && r.record.State() == admit.Applying
	if full {
		r.node.Reject()
		e.dropLocked(r.record, task.Refused(ErrFull))
	}
	e.unlock()
	if !full && r.waiter != nil && (r.asleep || r.record == nil) {
		waits()
	}
	for err == nil && r.waiter != nil && r.record == nil {
		err = r.awaitSubtask(until)
	}
	if err == nil && r.record != nil {
		err = r.await()
	}
	return r.explain(err)
}

// serve runs the function of r, which has its places, once.
func (r *request[T]) serve(outcome func() error) error {
	p, scope := r.node.pool, r.Job.Scope()
	if scope.Over() { // it ended as the places came
		err := scope.Err()
		r.leave(task.Failure{Outcome: task.Skipped(err)})
		return err
	}
	labels := r.Job.Labels()
	r.attempt.Begin(&p.Pool, scope.Home().Node, labels, p.Log)
	defer func() {
		pprof.SetGoroutineLabels(r.ctx)
		err := outcome()
		r.attempt.End(&p.Pool, err, p.Log)
		unseen := err == nil && r.waiter == nil && !r.attempt.Observed() && !scope.Home().Key
		if !unseen || !r.Job.TryEnd() || !p.spares.Return() {
			r.leave(task.Judge(r.Job, err, nil, 1))
		}
	}()
	pprof.SetGoroutineLabels(labels.Context)
	run := func() { _, _ = r.Job.Run() } // which returns nothing
	if r.attempt.Run == nil {
		run()
	} else {
		r.attempt.Run.Call(run)
	}
	return nil
}
