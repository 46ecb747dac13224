package engine

import (
	"context"
	"sync/atomic"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

// Acquire waits for a permit, and returns the function that ends it.
func (p *Pool[T]) Acquire(ctx context.Context) (done func(error), err error) {
	if err := task.ContextError(ctx); err != nil {
		return func(error) {}, err
	}
	via, caller := p.engine.callerOf(ctx)
	if caller == nil && p.node != nil && p.state.spares.take() {
		return p.plainPermit(), nil
	}
	c := call[T]{engine: p.engine}
	c.kind, c.ctx, c.via, c.caller = admit.Permit, ctx, via, caller
	if caller != nil {
		c.where = caller.Where(via, nil)
	}
	if p.state.watched != nil {
		c.labels = p.state.Labeller.For(ctx)
	}
	if err := c.enter(p.nodeLocked); err != nil {
		return func(error) {}, err
	}
	if c.waiter != nil {
		p.engine.freeWaiter(c.waiter)
		c.waiter = nil
	}
	if c.asleep && ctx.Err() != nil { // it ended as the places came
		c.leave(task.Failure{Outcome: task.Skipped(nil)})
		return func(error) {}, task.ContextError(ctx)
	}
	return p.permit(c), nil
}

// TryAcquire is Acquire that never waits.
func (p *Pool[T]) TryAcquire() (done func(error), err error) {
	if p.node != nil && p.state.spares.take() {
		return p.plainPermit(), nil
	}
	e := p.engine
	c := call[T]{engine: e}
	var lacking []*node[T]
	p.with(func(n *node[T]) { lacking, err = c.tryAcquireLocked(n) })
	if lacking != nil {
		got := e.tryTokens(lacking)
		p.with(func(*node[T]) { err = c.retryAcquireLocked(lacking, got) })
	}
	if err != nil {
		return func(error) {}, err
	}
	return p.permit(c), nil
}

// tryAcquireLocked starts c or refuses it, unless all that it lacks is tokens. Then it returns whose, and
// keeps n in use.
func (c *call[T]) tryAcquireLocked(n *node[T]) (lacking []*node[T], err error) {
	e := c.engine
	c.node = n
	if err := e.checkFreePlaceLocked(n); err != nil {
		return nil, err
	}
	for at := n.lackingToken(); at != nil; at = at.parent.lackingToken() {
		at.throttle.AddTries(1)
		lacking = append(lacking, at)
	}
	if lacking == nil {
		c.beginLocked()
	} else {
		n.Pin()
	}
	return lacking, nil
}

// retryAcquireLocked follows the asking of the limiters of lacking, of which the first got have given a token.
func (c *call[T]) retryAcquireLocked(lacking []*node[T], got int) error {
	defer c.node.Unpin()
	for i, at := range lacking {
		at.throttle.AddTries(-1)
		if i < got {
			at.throttle.AddToken()
		}
	}
	if err := c.engine.checkFreePlaceLocked(c.node); err != nil {
		return err
	}
	if c.node.lackingToken() != nil {
		c.node.Reject()
		return ErrFull
	}
	c.beginLocked()
	return nil
}

// checkFreePlaceLocked returns an error unless a new task of n could start at once, given its tokens. Under a
// rate, the next token belongs to any task that is queued.
func (e *engine[T]) checkFreePlaceLocked(n *node[T]) error {
	e.sealLocked()
	if err := n.refusal(false); err != nil {
		return err
	}
	free := n.StartsAtOnce() && (n.Admits() > 0 || n.AdmitsExtra())
	for at := n; at != nil && free; at = at.parent {
		free = at.throttle == nil || at.Demand() == 0 && !e.isPacedLocked(at)
	}
	if !free {
		n.Reject()
		return ErrFull
	}
	return nil
}

// permit returns the function that ends c.
func (p *Pool[T]) permit(c call[T]) (done func(error)) {
	if c.record == nil && p.node != nil && p.state.watched == nil && !c.sample.Taken() {
		return p.plainPermit()
	}
	held := &call[T]{engine: c.engine, node: c.node, sample: c.sample}
	held.record = c.record
	held.observe(c.labels)
	var ended atomic.Bool
	return func(err error) {
		if !ended.Swap(true) {
			held.release(err)
		}
	}
}

// plainPermit returns the function that ends a permit which is only counted.
func (p *Pool[T]) plainPermit() (done func(error)) {
	var ended atomic.Bool
	return func(err error) {
		if !ended.Swap(true) && (err != nil || !p.state.spares.giveBack()) {
			c := call[T]{engine: p.engine, node: p.node}
			c.release(err)
		}
	}
}

func (c *call[T]) release(err error) {
	result, _ := task.Classify(err)
	c.leave(task.Failure{Outcome: task.Outcome{Result: result}})
}
