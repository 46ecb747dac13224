package workpool

import (
	"context"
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
// it was given. It then waits only for its own subtasks, if it has a pool's room of them.
func (p *Of[T]) Submit(ctx context.Context, task T) error {
	return p.pool.Submit(ctx, task)
}

// TrySubmit is like [Of.Submit], but never waits. It returns [ErrFull] if the pool
// holds its limit plus its queue size of unfinished tasks, or owes what room it has
// to waiting submitters. But up to its limit more are let in if they can start at once.
func (p *Of[T]) TrySubmit(task T) error {
	return p.pool.TrySubmit(task)
}

// SubmitAll is [Of.Submit] for each of tasks in turn. It stops at the first error.
// The first n tasks were accepted, and the rest never run.
func (p *Of[T]) SubmitAll(ctx context.Context, tasks []T) (n int, err error) {
	if n, err = p.pool.SubmitAll(ctx, tasks[:firstNil(tasks)]); err == nil && n < len(tasks) {
		err = errNil(fmt.Sprintf("task %d", n))
	}
	return n, err
}

// Acquire waits for a permit: the right to do some work under the pool's limit, on the caller's own
// goroutine. It is for work that does not fit in one function, such as a response whose body is read
// later. Otherwise prefer [Do], which also sees a panic.
//
//	done, err := pool.Acquire(ctx)
//	if err != nil {
//		return err
//	}
//	outcome := errPanicked
//	defer func() { done(outcome) }()
//	outcome = work()
//
// A permit is a task. It waits its turn among the others, takes room, and counts in [Stats] and for
// [WithAutoTune]; Wait, Pause and Shutdown wait for it. It works on every kind of pool. The context
// bounds the wait and nothing else, and [Of.Stop] ends the wait with [ErrClosed].
//
// Call done with the work's error, or nil. It is never nil, and calls after the first do nothing.
// The pool cannot see a panic in the work: defer done, and pass it an error then too.
//
// A task that passes its own context may share its places with one permit at a time. The holder of a
// permit has no such context: if it waits for the same pool, it can deadlock it.
func (p *Of[T]) Acquire(ctx context.Context) (done func(error), err error) {
	return p.pool.Acquire(ctx, nil)
}

// TryAcquire is like [Of.Acquire], but never waits its turn. It returns [ErrFull] unless the
// work can start now. It gives a [Limiter] a millisecond to answer.
func (p *Of[T]) TryAcquire() (done func(error), err error) { return p.pool.TryAcquire() }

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
