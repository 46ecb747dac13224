package workpool

import (
	"context"

	"github.com/workpool/workpool/internal/flow"
)

// A Future is the result of a function that was handed to [Go] or [TryGo]. Its
// methods are safe for concurrent use.
type Future[R any] struct{ future flow.Future[R] }

// Do waits for a place in pool, runs task on the caller's goroutine, and returns its error. The task gets
// a context as it would from [Go], and is retried, counted and stopped like any other.
//
// A panic comes back as a [*PanicError]. A [runtime.Goexit] goes to the error handler, and on to end the
// caller. Afterwards the goroutine has the pprof labels of ctx, as after [runtime/pprof.Do].
func Do(ctx context.Context, pool *Pool, task func(context.Context) error) error {
	if err := checkWork(pool, "task", task == nil); err != nil {
		return err
	}
	return pool.pool.Do(ctx, task, nil)
}

// Go waits for room in pool, and submits fn. If the pool refuses it, the Future holds the reason.
//
// The context that fn gets has the values of ctx, and ends when ctx does or the pool is stopped. If
// that happens before fn starts, it never does, and the Future ends at once. Neither the return of
// fn nor a graceful close ends it, so a result such as a response body may depend on it.
//
// A panic in fn becomes a [*PanicError] in the Future. If nobody is in [Future.Wait] at the time, it
// goes to the pool's error handler too.
func Go[R any](ctx context.Context, pool *Pool, fn func(context.Context) (R, error)) *Future[R] {
	f := new(Future[R])
	if err := f.submit(ctx, pool, fn, true); err != nil {
		f.future.Refuse(err)
	}
	return f
}

// TryGo is like [Go], but never waits. If the pool refuses fn it returns no Future
// and the reason, such as [ErrFull].
func TryGo[R any](ctx context.Context, pool *Pool, fn func(context.Context) (R, error)) (*Future[R], error) {
	f := new(Future[R])
	if err := f.submit(ctx, pool, fn, false); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Future[R]) submit(ctx context.Context, pool *Pool, fn func(context.Context) (R, error), wait bool) error {
	if err := checkWork(pool, "task", fn == nil); err != nil {
		return err
	}
	return f.future.Submit(ctx, pool.pool.Home(), fn, pool.pool.Cost(), wait)
}

// Wait returns the function's result. If ctx ends first, Wait gives up with the
// context's error, and the function is not disturbed.
//
// A task that passes its own context lends its places to the function while it waits. It returns only
// when it has them back, even if ctx has ended.
func (f *Future[R]) Wait(ctx context.Context) (R, error) { return f.future.Wait(ctx) }

// Done returns a channel that is closed when the result is ready, for use in a
// select. The pool cannot see that wait, so a task wraps it in [Yield].
func (f *Future[R]) Done() <-chan struct{} { return f.future.Done() }
