package engine

import (
	"context"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/bypass"
	"github.com/workpool/workpool/internal/task"
)

// Submit hands p a plain task, and waits for room if there is none.
func (p *Pool[T]) Submit(ctx context.Context, t T) error {
	if p.queue == nil || !task.IsBackground(ctx) || isNil(t) {
		return p.submit(ctx, t)
	}
	if !p.queue.Cells.Put(bypass.Slot[T]{Task: t}) {
		return p.engine.submitPlain(ctx, p.target, bypass.Slot[T]{Task: t})
	}
	p.engine.pushed()
	return nil
}

// TrySubmit is Submit that never waits.
func (p *Pool[T]) TrySubmit(t T) error {
	return p.submit(nil, t) //nolint:staticcheck // it does not wait, so it has no context
}

func (p *Pool[T]) submit(ctx context.Context, t T) error {
	e, s := p.engine, bypass.Slot[T]{Task: t}
	subtask, pushed := false, false
	if ctx == nil || !task.IsBackground(ctx) || isNil(t) {
		var err error
		subtask, err = p.prepare(ctx, &s)
		if err != nil {
			return err
		}
	}
	switch {
	case subtask:
	case p.queue == nil:
		e.lock()
		pushed = e.tryPushLocked(p.nodeLocked(), &s)
		e.unlockPlain()
	case p.queue.Cells.Put(s):
		e.pushed()
		pushed = true
	}
	if pushed {
		return nil
	}
	return e.submitPlain(ctx, p.target, s)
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

// tryPushLocked is the short way for a plain task from outside, to a child pool or a key that has room.
func (e *engine[T]) tryPushLocked(n *node[T], s *bypass.Slot[T]) (ok bool) {
	if !e.queue.Still() {
		e.queue.Seal()
	}
	if n.Admits() <= 0 || n.closed() || e.sampling.On() {
		n.Touch() // so that a key is forgotten if it has nothing
		return false
	}
	e.queue.Cells.SetGate(true)
	e.pushRingLocked(n, s)
	return true
}

func (e *engine[T]) pushRingLocked(n *node[T], s *bypass.Slot[T]) {
	c := n.ring.Push(&e.buffers)
	c.age, c.task, c.labels = e.tree.NewAge(), s.Task, s.Labels
	n.Push(c.age)
}

// pushLocked accepts a task from outside, unless it needs a record.
func (e *engine[T]) pushLocked(n *node[T], s *bypass.Slot[T]) (ok bool) {
	switch {
	case n == e.root && (s.Job == nil || n.home.Direct):
		e.queue.Open(*s)
	case s.Job != nil || e.sampling.On():
		return false
	default:
		e.pushRingLocked(n, s)
	}
	return true
}

// submitPlain submits a task that the short ways have not taken. With no ctx it never waits.
func (e *engine[T]) submitPlain(ctx context.Context, to target[T], s bypass.Slot[T]) error {
	r := request[T]{engine: e, target: to, Slot: s, kind: admit.Plain, ctx: ctx}
	r.via, r.caller = e.callerOf(ctx)
	return r.submit()
}

// Submit implements [task.Engine].
func (e *engine[T]) Submit(s task.Submission) error {
	r := request[T]{engine: e, caller: s.Caller, via: s.Via, until: s.Until}
	r.node, r.Job = nodeOf[T](s.Node), s.Job
	if s.Wait {
		r.ctx = s.Ctx
	}
	return r.submit()
}
