package workpool

import (
	"context"
	"errors"
	"fmt"
)

// Submit hands task to the pool, waiting for room if there is none. The context
// bounds that wait and nothing else; one that has already ended is refused.
//
// A nil error means that the task runs exactly once, or comes back from
// [Of.Stop]. Any other means that it never runs. Submit happens before the task.
//
// A plain task or a [Worker] that submits to its own full pool can deadlock it.
// A function run by [Do], [Go] or a [Group] cannot, if it passes the context that
// it was given.
func (p *Of[T]) Submit(ctx context.Context, task T) error {
	if isNil(task) {
		return errNil("task")
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	e := p.engine
	var caller *call[T]
	if e.nesting.Load() { // e.caller, which is too large to be inlined
		caller = e.lookUp(ctx)
	}
	if caller == nil && p.direct && e.queue.Push(slot[T]{task: task}) {
		e.pushed()
		return nil
	}
	return p.submitSlow(&request[T]{ctx: ctx, caller: caller, task: task})
}

// TrySubmit is [Of.Submit] that never waits. It returns [ErrFull] if the pool
// holds its limit plus its queue size of unfinished tasks, or owes what room it
// has to waiting submitters.
func (p *Of[T]) TrySubmit(task T) error {
	if isNil(task) {
		return errNil("task")
	}
	if p.direct && p.engine.queue.Push(slot[T]{task: task}) {
		p.engine.pushed()
		return nil
	}
	return p.submitSlow(&request[T]{try: true, task: task})
}

// SubmitAll is [Of.Submit] for each of tasks in turn, at a fraction of the cost.
// It stops at the first error. The first n tasks were accepted, and the rest
// never run.
func (p *Of[T]) SubmitAll(ctx context.Context, tasks []T) (n int, err error) {
	e := p.engine
	caller := e.caller(ctx)
	valid := tasks[:firstNil(tasks)]
	for err = ctx.Err(); err == nil && n < len(valid); {
		pushed := 0
		if caller == nil && p.direct {
			pushed = e.pushAll(valid[n:])
		}
		if pushed > 0 {
			e.pushed()
			n += pushed
		} else if err = p.Submit(ctx, valid[n]); err == nil {
			n++
		}
	}
	if err == nil && n < len(tasks) {
		err = errNil(fmt.Sprintf("task %d", n))
	}
	return n, err
}

func (p *Of[T]) submitSlow(r *request[T]) error {
	e := p.engine
	e.lock()
	defer e.unlock()
	r.collectable = p.direct
	parent, err := e.admit(p.lane, r)
	switch {
	case err == nil:
		e.accept(p.lane, parent, slot[T]{task: r.task})
	case errors.Is(err, errCollected):
		return nil
	}
	return err
}

// accept queues a task for which admit has found room. If it can go in the lock-free
// queue, so can those that follow it, for as long as there is room.
func (e *engine[T]) accept(l *lane[T], parent *entry[T], s slot[T]) {
	if parent != nil || !l.direct {
		e.enqueue(e.newEntry(l, parent, s))
		return
	}
	if more := max(l.spare()-1, 0); e.stamping() {
		e.pushStamped(s, more)
	} else {
		e.queue.Open(s, more, false)
	}
	e.catchUp()
}

// pushAll is the fast path of SubmitAll. It returns how many tasks it has pushed.
func (e *engine[T]) pushAll(tasks []T) int {
	run := e.queue.Claim(len(tasks))
	for i, task := range tasks[:run.Len()] {
		run.At(i).task = task
	}
	run.Publish()
	return run.Len()
}

// isNil reports whether task is a nil function. In a typed pool the zero value
// is a task like any other.
func isNil[T any](task T) bool {
	f, ok := any(&task).(*func())
	return ok && *f == nil
}

// firstNil returns the index of the first nil function, or len(tasks).
func firstNil[T any](tasks []T) int {
	funcs, _ := any(tasks).([]func())
	for i, f := range funcs {
		if f == nil {
			return i
		}
	}
	return len(tasks)
}
