package engine

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/runner"
	"github.com/workpool/workpool/internal/task"
)

// Acquire waits for a permit, and returns the function that ends it. The purpose may be nil.
func (p *Pool[T]) Acquire(ctx context.Context, purpose *observe.Request) (done func(error), err error) {
	if err := task.ContextError(ctx); err != nil {
		return refused(err)
	}
	via, caller := p.engine.callerOf(ctx)
	if caller == nil && p.hasPlainPermits() && p.state.spares.Take() {
		return p.plainPermit(), nil
	}
	r := request[T]{engine: p.engine, target: p.target, kind: admit.Permit, call: true, ctx: ctx, via: via, caller: caller}
	r.cost.Amount = p.cost
	if caller != nil {
		r.where = caller.Where(via)
	}
	if p.Watched() {
		r.Labels = p.state.Labeller.For(ctx)
	}
	err = r.submit(p.state)
	if err == nil && r.asleep && ctx.Err() != nil { // it ended as the places came
		err = task.ContextError(ctx)
		r.leave(task.Failure{Outcome: task.Skipped(err)})
	}
	return p.permit(&r, purpose, err)
}

// hasPlainPermits reports whether a permit of p may be only counted.
func (p *Pool[T]) hasPlainPermits() bool { return p.node != nil && p.cost == 0 && !p.Watched() }

// TryAcquire is Acquire that never waits.
func (p *Pool[T]) TryAcquire() (done func(error), err error) {
	if p.hasPlainPermits() && p.state.spares.Take() {
		return p.plainPermit(), nil
	}
	e := p.engine
	r := request[T]{engine: e, cost: admit.Cost{Amount: p.cost}}
	if err := p.tryToll(); err != nil {
		return refused(err)
	}
	for tokens := []*node[T](nil); ; {
		var lacking *node[T]
		p.with(func(n *node[T]) { lacking, err = r.tryAcquireLocked(n, tokens) })
		if lacking == nil {
			return p.permit(&r, nil, err)
		}
		if !lacking.throttle.Try(e.Catch, lacking.pool.Report) {
			p.with(func(n *node[T]) { n.Reject() })
			return refused(ErrFull)
		}
		tokens = append(tokens, lacking)
	}
}

// tryToll checks the cost of p. If a permit could start now, it pays the tolls that it can pay at once.
func (p *Pool[T]) tryToll() error {
	err := p.state.tariff.Check(p.cost)
	if err != nil || p.cost == 0 {
		return err
	}
	p.with(func(n *node[T]) { err = p.engine.checkFreePlaceLocked(n, p.cost) })
	if err == nil && !p.state.tariff.Try(p.cost) {
		p.with(func(n *node[T]) { n.Reject() })
		return ErrFull
	}
	return err
}

// tryAcquireLocked starts r or refuses it, unless all that it lacks is a token. Then it returns whose. It has
// brought one from each of tokens.
func (r *request[T]) tryAcquireLocked(n *node[T], tokens []*node[T]) (lacking *node[T], err error) {
	if err := r.engine.checkFreePlaceLocked(n, r.cost.Amount); err != nil {
		return nil, err
	}
	for at := n.lackingToken(); at != nil; at = at.parent.lackingToken() {
		if !slices.Contains(tokens, at) {
			return at, nil
		}
	}
	for _, at := range tokens {
		at.throttle.AddToken()
	}
	r.node = n
	r.beginLocked()
	return nil, nil
}

// checkFreePlaceLocked returns an error unless a new task of n could start at once, given its tokens. Under a
// rate, the next token belongs to any task that is queued.
func (e *engine[T]) checkFreePlaceLocked(n *node[T], cost int64) error {
	e.queue.Seal()
	if err := n.refusal(false); err != nil {
		return err
	}
	free := n.StartsAtOnce() && n.Affords(cost) && (n.Admits() > 0 || n.AdmitsExtra(cost))
	for at := n; at != nil && free; at = at.parent {
		free = at.throttle == nil || !at.Wanted() && !e.isPacedLocked(at)
	}
	if !free {
		n.Reject()
		return ErrFull
	}
	return nil
}

func refused(err error) (func(error), error) { return func(error) {}, err }

// permit returns the function that ends r, unless that has failed with err. The purpose may be nil.
func (p *Pool[T]) permit(r *request[T], purpose *observe.Request, err error) (func(error), error) {
	if err != nil {
		return refused(err)
	}
	if r.record == nil && p.hasPlainPermits() && !r.attempt.Sample.Taken() {
		return p.plainPermit(), nil
	}
	n, rec, attempt := r.node, r.record, r.attempt
	attempt.Begin(&n.pool.Pool, nil)
	if p.Watched() {
		r.watchPermit(&attempt, purpose)
	}
	var ended atomic.Bool
	return func(err error) {
		if !ended.Swap(true) {
			purpose.Answered()
			attempt.End(&n.pool.Pool, err, nil)
			p.release(n, rec, attempt, err)
		}
	}, nil
}

// watchPermit notes the permit r, which has started.
func (r *request[T]) watchPermit(attempt *runner.Attempt, purpose *observe.Request) {
	n := r.node
	if purpose != nil && r.via.Watched() {
		purpose.Note = r.via.Note(task.Awaited{Need: task.NeedResponse, Node: &n.Node, Request: purpose.Text})
	}
	attempt.Watch(&n.pool.Pool, &observe.Work{
		Node: &n.Node, Cost: r.cost.Amount, Attempt: 1, Labels: r.Labels, Request: purpose, Callers: observe.NewCallers(),
	})
}

// plainPermit returns the function that ends a permit which is only counted.
func (p *Pool[T]) plainPermit() (done func(error)) {
	var ended atomic.Bool
	return func(err error) {
		if !ended.Swap(true) && (err != nil || !p.state.spares.Return()) {
			p.release(p.node, nil, runner.Attempt{}, err)
		}
	}
}

func (p *Pool[T]) release(n *node[T], rec *record[T], attempt runner.Attempt, err error) {
	r := request[T]{engine: p.engine, target: target[T]{node: n}, record: rec, attempt: attempt}
	r.cost.Amount, r.charged = p.cost, rec == nil
	result, _ := task.Classify(err)
	r.leave(task.Failure{Outcome: task.Outcome{Result: result}})
}
