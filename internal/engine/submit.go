package engine

import (
	"context"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/bypass"
	"github.com/workpool/workpool/internal/task"
)

// Submit hands p a plain task, and waits for room if there is none.
func (p *Pool[T]) Submit(ctx context.Context, t T) error {
	if !task.IsBackground(ctx) || isNil(t) {
		return p.submit(ctx, t)
	}
	if p.queue != nil && p.queue.Cells.Put(bypass.Cell[T]{Task: t}) {
		p.engine.pushed()
		return nil
	}
	if p.queue == nil && p.cost == 0 && p.tryPush(t, nil) {
		return nil
	}
	return p.submitPlain(ctx, p.target, bypass.Slot[T]{Task: t})
}

// TrySubmit is Submit that never waits.
func (p *Pool[T]) TrySubmit(t T) error {
	return p.submit(nil, t) //nolint:staticcheck // it does not wait, so it has no context
}

func (p *Pool[T]) submit(ctx context.Context, t T) error {
	s := bypass.Slot[T]{Task: t}
	switch subtask, err := p.prepare(ctx, &s); {
	case err != nil:
		return err
	case subtask:
	case p.queue != nil && p.queue.Cells.Put(s.Cell()):
		p.engine.pushed()
		return nil
	case p.queue == nil && p.cost == 0 && p.tryPush(t, s.Labels):
		return nil
	}
	return p.submitPlain(ctx, p.target, s)
}

// tryPush is the short way for a plain task from outside, to a child pool or a key that has room.
func (p *Pool[T]) tryPush(t T, labels *task.Labels) (ok bool) {
	e, n := p.engine, p.node
	e.lockForRing()
	if n == nil {
		n = p.key.nodeLocked()
	}
	ok = e.tryPushLocked(n, t, labels)
	e.unlockCalm()
	return ok
}

// prepare checks a plain task and its context, which may be nil, and gives it its labels.
func (p *Pool[T]) prepare(ctx context.Context, s *bypass.Slot[T]) (subtask bool, err error) {
	if isNil(s.Task) {
		return false, errNilTask
	}
	if ctx == nil || task.IsBackground(ctx) {
		return false, nil
	}
	s.Labels = p.state.Labeller.For(ctx)
	_, caller := p.engine.callerOf(ctx)
	return caller != nil, ctx.Err()
}

// callerOf returns the nearest job of ctx, and the unfinished task of e that ctx came through. Each may be nil.
func (e *engine[T]) callerOf(ctx context.Context) (via, caller *task.Job) {
	if ctx == nil || !e.tasks.AreFuncs() {
		return nil, nil
	}
	via = task.Of(ctx)
	return via, e.Caller(via)
}

// isNil reports whether task is a nil function. In a typed pool the zero value is a task like any other. The
// check is here so that the public methods can be inlined.
func isNil[T any](task T) bool {
	f, ok := any(&task).(*func())
	return ok && *f == nil
}

// SubmitAll is Submit for each of tasks, up to the first error.
func (p *Pool[T]) SubmitAll(ctx context.Context, tasks []T) (n int, err error) {
	_, caller := p.engine.callerOf(ctx)
	labels := p.state.Labeller.For(ctx)
	for err = ctx.Err(); err == nil && n < len(tasks); {
		pushed := 0
		if p.queue != nil && caller == nil {
			pushed = p.queue.PutAll(tasks[n:], labels)
		}
		if pushed > 0 {
			p.engine.pushed()
			n += pushed
		} else if err = p.Submit(ctx, tasks[n]); err == nil {
			n++
		}
	}
	return n, err
}

// tryPushLocked puts a plain task in the ring of n, unless that needs more care.
func (e *engine[T]) tryPushLocked(n *node[T], t T, labels *task.Labels) (ok bool) {
	if !e.calm {
		e.rings = true
		e.queue.Seal()
	}
	if !n.HasRoom() || n.closed() || e.sampling.On() {
		n.Touch() // so that a key is forgotten if it has nothing
		return false
	}
	age := e.tree.NewAge()
	n.ring.Push(cell[T]{age, t, labels}, &e.buffers)
	n.Push(age)
	return true
}

// pushLocked accepts a task from outside, unless it needs a record.
func (e *engine[T]) pushLocked(n *node[T], s *bypass.Slot[T]) (ok bool) {
	switch {
	case n == e.root && (s.Job == nil || n.home.Direct):
		e.rings = false
		e.queue.Open(*s)
	case s.Job != nil || e.sampling.On():
		return false
	default:
		age := e.tree.NewAge()
		n.ring.Push(cell[T]{age, s.Task, s.Labels}, &e.buffers)
		n.Push(age)
	}
	return true
}

// submitPlain submits a task that the short ways have not taken. With no ctx it never waits.
func (p *Pool[T]) submitPlain(ctx context.Context, to target[T], s bypass.Slot[T]) error {
	r := request[T]{engine: p.engine, target: to, Slot: s, kind: admit.Plain, ctx: ctx, cost: admit.Cost{Amount: p.cost}}
	r.via, r.caller = p.engine.callerOf(ctx)
	return r.submit(p.state)
}

// Submit implements [task.Engine].
func (e *engine[T]) Submit(s task.Submission) error {
	r := request[T]{engine: e, caller: s.Caller, via: s.Via, until: s.Until, cost: s.Cost}
	r.node, r.Job = nodeOf[T](s.Node), s.Job
	if s.Wait {
		r.ctx = s.Ctx
	}
	return r.submit(r.node.pool)
}
