package engine

import (
	"context"
	"errors"

	"github.com/workpool/workpool/internal/cancel"
	"github.com/workpool/workpool/internal/queue"
)

// Submit hands p a plain task, and waits for room if there is none.
func (p *Pool[T]) Submit(ctx context.Context, task T) error {
	if isNil(task) {
		return errNilTask
	}
	s := slot[T]{task: task}
	var caller *Job[T]
	if !cancel.IsBackground(ctx) {
		if err := ctx.Err(); err != nil {
			return err
		}
		caller, s.job = p.engine.caller(ctx), p.state.labelsOf(ctx)
	}
	if q := p.queue.Load(); q != nil && caller == nil && q.Put(s) {
		p.engine.pushed()
		return nil
	}
	return p.submitPlain(ctx, caller, s)
}

// TrySubmit is Submit that never waits.
func (p *Pool[T]) TrySubmit(task T) error {
	if isNil(task) {
		return errNilTask
	}
	s := slot[T]{task: task}
	if q := p.queue.Load(); q != nil && q.Put(s) {
		p.engine.pushed()
		return nil
	}
	return p.submitPlain(nil, nil, s) //nolint:staticcheck // it does not wait, so it has no context
}

// isNil reports whether task is a nil function. In a typed pool the zero value
// is a task like any other. The check is here so that the public methods can be inlined.
func isNil[T any](task T) bool {
	f, ok := any(&task).(*func())
	return ok && *f == nil
}

// SubmitAll is Submit for each of tasks, up to the first error.
func (p *Pool[T]) SubmitAll(ctx context.Context, tasks []T) (n int, err error) {
	e := p.engine
	inBulk := e.caller(ctx) == nil
	labels := p.state.labelsOf(ctx)
	for err = ctx.Err(); err == nil && n < len(tasks); {
		pushed := 0
		if q := p.queue.Load(); inBulk && q != nil {
			pushed = pushAll(q, tasks[n:], labels)
		}
		if pushed > 0 {
			e.pushed()
			n += pushed
		} else if err = p.Submit(ctx, tasks[n]); err == nil {
			n++
		}
	}
	return n, err
}

// pushAll returns how many of tasks it has pushed without the lock.
func pushAll[T any](q *queue.Queue[slot[T]], tasks []T, labels *Job[T]) int {
	run := q.Claim(len(tasks))
	for i, task := range tasks[:run.Len()] {
		run.At(i).task = task
	}
	if labels != nil {
		for i := range run.Len() {
			run.At(i).job = labels
		}
	}
	run.Publish()
	return run.Len()
}

// submitPlain submits a task that the queue has not taken. With no ctx it never waits.
func (p *Pool[T]) submitPlain(ctx context.Context, caller *Job[T], s slot[T]) error {
	if p.key != nil {
		return p.key.submit(ctx, caller, s)
	}
	e := p.engine
	if caller == nil && p.state.inbox.Load().push(p.node, s) {
		e.pushed()
		return nil
	}
	var r request[T]
	r.initPlain(ctx, caller, s)
	e.lock()
	err := e.submit(p.node, &r)
	if r.handedOff {
		return nil
	}
	if err == nil && caller == nil && !p.isRoot && !r.pushed {
		e.openPoolInbox(p.node)
	}
	e.unlock()
	return r.plainError(err)
}

// A request is a task on its way in.
type request[T any] struct {
	slot[T]
	acquirer *waiter[T] // set if the request is for a permit alone
	entry    *entry[T]  // of a permit, once accepted

	pushed    bool // it has gone into the queue
	handedOff bool // a worker has accepted it, and its submitter no longer holds the lock

	caller   *Job[T] // the task whose context it came with, if any
	waiter   *Job[T] // a task that will wait for it, if any
	awaited  bool    // its submitter waits for it at once
	deadline deadline
	inOrder  bool // it keeps its turn even if it is nested

	// What bounds the wait for room. With no ctx there is none.
	ctx      context.Context
	done     <-chan struct{}
	batch    *Batch[T] // whose end does too, or nil
	prepared bool
}

func (r *request[T]) initPlain(ctx context.Context, caller *Job[T], s slot[T]) {
	r.slot, r.caller, r.ctx = s, caller, ctx
	if ctx != nil && caller == nil { // or else Done may be dear, and will hardly be needed
		r.prepare()
	}
}

// hasWaiter reports whether someone will hear of it if r never starts.
func (r *request[T]) hasWaiter() bool { return r.isJob() || r.acquirer != nil }

// blocks reports whether the caller of r waits for it to start, and so can have only one.
func (r *request[T]) blocks() bool { return r.ctx != nil && (r.acquirer != nil || r.awaited) }

// prepare gets the channel that ends a wait. It runs users' code, so the lock must be free.
func (r *request[T]) prepare() {
	if r.prepared = true; r.done == nil {
		r.done = r.ctx.Done()
	}
}

// errGaveUp stands, under the lock, for the error of a context that has ended.
var errGaveUp = errors.New("workpool: context has ended")

func (r *request[T]) plainError(err error) error {
	if err == errGaveUp { //nolint:errorlint // it is never wrapped
		return r.ctx.Err()
	}
	return err
}

// submit is the one way in for every task that did not use a standing permission. It may give
// up the lock for a while, and does not take it back for a plain task that has been handed off.
func (e *engine[T]) submit(n *node[T], r *request[T]) error {
	n.pin()
	parent, err := e.admit(n, r)
	switch {
	case r.handedOff:
		return nil
	case err != nil:
	case r.isJob() && r.job.scope.source.Over(): // its sweep may have been already
		err = errGaveUp
	default:
		e.accept(n, parent, r)
	}
	if r.deadline.at > 0 && r.hasWaiter() { // no entry has taken it over
		n.rare.shedding.stopWaiting()
	}
	e.unpin(n)
	return err
}

// admit returns a nil error when n may take one more task. If that is nested, parent is the
// task that asked.
func (e *engine[T]) admit(n *node[T], r *request[T]) (parent *entry[T], err error) {
	for {
		e.seal()
		if parent = e.running(r.caller); parent == nil {
			parent = e.running(r.waiter)
		}
		err := e.refusal(n, parent)
		if err == nil && parent == nil && n.pool.patience != nil && r.deadline.at == 0 {
			err = e.setDeadline(n, r)
		}
		switch {
		case err != nil:
			return nil, err
		case parent != nil || n.quota.Admits() > 0 || n.borrowsRoom(r):
			return parent, nil
		case r.ctx == nil:
			n.quota.Reject()
			return nil, ErrFull
		case r.prepared:
			return nil, e.waitForRoom(n, r)
		}
		e.unlock()
		r.prepare()
		e.lock()
	}
}

// refusal returns why n is closed to a task from parent, which may be nil. A draining node
// still takes the work that its own tasks need to finish.
func (e *engine[T]) refusal(n *node[T], parent *entry[T]) error {
	for ; n != nil; n = n.parent {
		switch {
		case n.phase == open:
		case n.rare != nil && n.rare.refusal != nil:
			return n.rare.refusal
		case n.phase == stopped || parent == nil || !parent.node.within(n) && !e.needs(n, parent):
			return ErrClosed
		}
	}
	return nil
}

// accept queues a task for which admit has found room. The caller updates n.
func (e *engine[T]) accept(n *node[T], parent *entry[T], r *request[T]) {
	if parent == nil && r.acquirer == nil && (r.deadline.at == 0 || !r.isJob()) && e.mayPush(n, r.isJob()) {
		e.pushAndOpen(n, r.slot)
		r.pushed = true
		return
	}
	en := e.newEntry(n, r.slot)
	if r.acquirer != nil {
		en.acquirer, r.entry = r.acquirer, en
	}
	if parent != nil && !r.inOrder {
		if en.nestIn(parent); e.running(r.waiter) != nil {
			en.addWaiter(dependent[T]{task: r.waiter})
		}
	}
	if r.deadline.at > 0 && r.hasWaiter() {
		e.expires(en, r.deadline)
		r.deadline = deadline{}
	}
	e.enqueue(en)
}

// pushAndOpen puts s in the queue, which n owns, and lets submitters follow it for as long as there
// is room.
func (e *engine[T]) pushAndOpen(n *node[T], s slot[T]) {
	if e.noteTask(n); s.isJob() {
		e.notePush(s.job)
	}
	if more := max(n.quota.Admits()-1, 0); e.sampled() {
		e.pushSampled(s, more)
	} else {
		e.queue.Open(s, more, false)
	}
	e.syncCounts()
}
