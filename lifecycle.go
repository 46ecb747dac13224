package workpool

import (
	"context"
)

// Wait blocks until nothing is queued or running, or until ctx ends. The pool
// stays open. The end of each task that it waited for happens before it returns.
//
// A task cannot wait for its own pool. One that passes its context gets an error;
// a plain task deadlocks. A task may wait for a child pool that it is not in, and lends
// its places to that pool's tasks meanwhile.
func (p *Of[T]) Wait(ctx context.Context) error { return p.pool.Wait(ctx) }

// Pause stops tasks from starting, and returns when the running ones have ended.
// Submits are still accepted, as far as there is room. Work that a running task
// waits for goes on, in that task's place.
//
// Pauses overlap: tasks start again when resume has been called for each. Resume
// is never nil, and may be called more than once. On an error the pause has been
// undone. Closing the pool ends all pauses, and a pending or later one gets
// [ErrClosed].
func (p *Of[T]) Pause(ctx context.Context) (resume func(), err error) { return p.pool.Pause(ctx) }

// Shutdown refuses new tasks other than subtasks, runs those that are queued, and
// waits for the workers to exit. It returns the errors of their Close methods, joined. If ctx
// ends first it returns the context's error, and the pool goes on draining. To
// give up instead:
//
//	if pool.Shutdown(ctx) != nil {
//		left := pool.Stop()
//	}
//
// If a factory fails while the pool drains with no worker alive, Shutdown returns
// that error and leaves the queue for Stop.
//
// Shutdown, Stop and Close may be called from many goroutines, in any order and
// more than once. Waiting submitters get [ErrClosed].
func (p *Of[T]) Shutdown(ctx context.Context) error { return p.pool.Shutdown(ctx) }

// Close is [Of.Shutdown] with no deadline.
func (p *Of[T]) Close() error { return p.Shutdown(context.Background()) }

// Closed reports whether the pool refuses new tasks.
func (p *Of[T]) Closed() bool { return p.pool.Closed() }

// Stop refuses new tasks, and returns those that have not started, in the order in
// which they were accepted. It cancels the contexts that the pool gave to running
// tasks, with cause [ErrClosed]. Unstarted work that has a waiter, such as a
// [Future], reports ErrClosed there and is not returned.
//
// Stop does not wait for running tasks; Wait or Close after it does.
func (p *Of[T]) Stop() []T { return p.pool.Stop() }
