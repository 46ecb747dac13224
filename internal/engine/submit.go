package engine

import (
	"cmp"
	"context"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/queue"
	"github.com/workpool/workpool/internal/task"
)

// Submit hands p a plain task, and waits for room if there is none.
func (p *Pool[T]) Submit(ctx context.Context, t T) error {
	if p.queue != nil && task.IsBackground(ctx) && !isNil(t) && p.queue.Put(slot[T]{task: t}) {
		p.engine.pushed()
		return nil
	}
	return p.submitPlain(ctx, t, !task.IsBackground(ctx))
}

// TrySubmit is Submit that never waits.
func (p *Pool[T]) TrySubmit(t T) error {
	return p.submitPlain(nil, t, true) //nolint:staticcheck // it does not wait, so it has no context
}

func (p *Pool[T]) submitPlain(ctx context.Context, t T, tryQueue bool) error {
	var r request[T]
	if err := p.prepare(ctx, &r, t); err != nil {
		return err
	}
	if tryQueue && p.queue != nil && r.caller == nil && p.queue.Put(r.slot) {
		p.engine.pushed()
		return nil
	}
	return p.engine.submit(&r, p.nodeLocked)
}

// prepare makes r the request for a plain task. With no ctx it never waits.
func (p *Pool[T]) prepare(ctx context.Context, r *request[T], t T) error {
	if isNil(t) {
		return errNilTask
	}
	r.task, r.ctx, r.kind = t, ctx, admit.Plain
	if ctx == nil || task.IsBackground(ctx) {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	r.labels = p.state.Labeller.For(ctx)
	r.via, r.caller = p.engine.callerOf(ctx)
	return nil
}

// callerOf returns the nearest job of ctx, and the unfinished task of e that ctx came through. Each may be nil.
func (e *engine[T]) callerOf(ctx context.Context) (via, caller *task.Job) {
	if !e.callsTasks {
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
			pushed = pushAll(p.queue, tasks[n:], labels)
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

// pushAll returns how many of tasks it has pushed without the lock.
func pushAll[T any](q *queue.Queue[slot[T]], tasks []T, labels *task.Labels) int {
	run := q.Claim(len(tasks))
	for i, t := range tasks[:run.Len()] {
		run.At(i).task = t
	}
	for i := 0; labels != nil && i < run.Len(); i++ {
		run.At(i).labels = labels
	}
	run.Publish()
	return run.Len()
}

// Submit implements [task.Engine].
func (e *engine[T]) Submit(s task.Submission) error {
	r := request[T]{slot: slot[T]{job: s.Job}, caller: s.Caller, via: s.Via, until: s.Until}
	if s.Wait {
		r.ctx = s.Ctx
	}
	return e.submit(&r, func() *node[T] { return nodeOf[T](s.Node) })
}

// A request is a task on its way in.
type request[T any] struct {
	slot[T]
	kind   admit.Kind
	caller *task.Job // the task whose subtask it is, or nil
	via    *task.Job // the nearest job of its context, or nil

	// What bounds its wait. With no ctx there is none.
	ctx   context.Context
	until <-chan struct{} // if set, in place of ctx
	base  task.Base       // the same, as the lock's holder may ask it
	where admit.Where     // of a call that has a caller

	// Set by tryLocked.
	waiter *waiter    // that is to sleep, or nil
	record *record[T] // for which it does; nil if it waits for the subtasks of its caller
}

// submit is the one way in for every task that needs a worker, and has not used a standing permission.
// It calls target under the lock.
func (e *engine[T]) submit(r *request[T], target func() *node[T]) error {
	if r.ctx != nil && !task.IsBackground(r.ctx) {
		r.readContext()
	}
	e.lock()
	n := target()
	if r.job == nil && r.caller == nil && n.Admits() > 0 && e.pushPlainLocked(n, &r.slot) {
		e.unlock()
		return nil
	}
	err := e.tryLocked(n, r)
	e.unlock()
	if r.waiter != nil {
		err = e.follow(r, target, e.tryLocked)
	}
	return r.explain(err)
}

// readContext asks the context of r for what the lock's holder needs to know.
func (r *request[T]) readContext() {
	switch {
	case r.until != nil:
		r.base = task.Until(r.until)
	case r.caller == nil: // or else Done may be dear, and will hardly be needed
		r.base = task.BaseOf(r.ctx)
	}
}

func (r *request[T]) done() <-chan struct{} {
	if r.until != nil {
		return r.until
	}
	return r.ctx.Done()
}

// explain puts the error of a context in place of errGaveUp.
func (r *request[T]) explain(err error) error {
	switch {
	case err != errGaveUp: //nolint:errorlint // it is never wrapped
		return err
	case r.kind == admit.Plain:
		return r.ctx.Err()
	case r.job != nil && r.job.Scope().Over():
		return r.job.Scope().Err()
	}
	return cmp.Or(task.ContextError(r.ctx), err)
}

// pushPlainLocked is the short way for a plain task of a child pool or a key, for which there seems to be room.
func (e *engine[T]) pushPlainLocked(n *node[T], s *slot[T]) (ok bool) {
	if n == e.root || e.queue.Opened() || n.closed() || e.sampling.On() {
		return false
	}
	e.pushRingLocked(n, s)
	return true
}

func (e *engine[T]) pushRingLocked(n *node[T], s *slot[T]) {
	c := n.ring.Push(&e.buffers)
	c.age, c.task, c.labels = e.tree.NewAge(), s.task, s.labels
	n.Push(c.age)
}

// tryLocked accepts r, refuses it, or gives it a waiter.
func (e *engine[T]) tryLocked(n *node[T], r *request[T]) error {
	n.Pin() // so that a key is forgotten if it gets nothing
	defer n.Unpin()
	parent, fits, err := e.admitsLocked(n, r)
	switch {
	case err != nil || r.waiter != nil:
		return err
	case fits && parent == nil && e.pushLocked(n, &r.slot):
		return nil
	}
	rec := e.newRecord(n, r)
	if parent == nil && n.pool.patience != nil {
		e.setDeadlineLocked(rec, !fits)
	}
	if fits {
		e.acceptLocked(rec, parent)
		return nil
	}
	e.applyLocked(rec, r)
	return nil
}

// admitsLocked returns the task whose subtask r is, if any, and whether n can take r now. If r has to wait
// for the other subtasks first, it gets a waiter.
func (e *engine[T]) admitsLocked(n *node[T], r *request[T]) (parent *record[T], fits bool, err error) {
	e.sealLocked()
	parent = e.begunLocked(r.caller)
	if err := n.refusal(parent != nil); err != nil {
		return nil, false, err
	}
	switch {
	case r.job != nil && r.job.Scope().Over(): // its sweep may have been already
		return nil, false, errGaveUp
	case parent == nil:
		fits = n.Admits() > 0 || n.AdmitsExtra() && e.unthrottledLocked(n)
		err = n.overloaded(r)
	default:
		fits = parent.MaySubmit() || r.job != nil && r.job.Batch() != nil && r.job.Batch().Paced
	}
	if err == nil && !fits && r.ctx == nil {
		err = ErrFull
	}
	if err != nil {
		n.Reject()
	} else if !fits && parent != nil {
		r.waiter = e.newWaiter()
	}
	return parent, fits, err
}

// pushLocked accepts a task from outside, unless it needs a record.
func (e *engine[T]) pushLocked(n *node[T], s *slot[T]) (ok bool) {
	switch {
	case s.job != nil && (n != e.root || !n.home.Direct):
		return false
	case n == e.root:
		e.pushQueueLocked(*s)
	case e.sampling.On():
		return false
	default:
		e.pushRingLocked(n, s)
	}
	return true
}
