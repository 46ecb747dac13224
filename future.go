package workpool

import (
	"context"

	"github.com/workpool/workpool/internal/flow"
)

// A Future is the result of a function that was handed to [Go] or [TryGo]. Its
// methods are safe for concurrent use.
type Future[R any] struct{ future flow.Future[R] }

// Do runs task on pool and returns its error. It is [Go] and [Future.Wait] in one,
// except that once task has started, Do returns only when task has returned.
func Do(ctx context.Context, pool *Pool, task func(context.Context) error) error {
	if err := checkWork(pool, "task", task == nil); err != nil {
		return err
	}
	return pool.pool.Do(ctx, task)
}

// Go waits for room in pool, and submits fn. If the pool refuses it, the Future holds the reason.
//
// The context that fn gets has the values of ctx, and ends when ctx does or the pool is stopped. If
// that happens before fn starts, it never does, and the Future ends at once. Neither the return of
// fn nor a graceful close ends it, so a result such as a response body may depend on it.
//
// A panic in fn becomes a [*PanicError] in the Future. If nobody is waiting because a Wait has given
// up or ctx has ended, it goes to the pool's error handler too.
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
	return f.future.Submit(ctx, pool.pool.Home(), fn, wait)
}

// Wait returns the function's result. If ctx ends first, Wait gives up with the
// context's error, and the function is not disturbed.
//
// A task that passes its own context lends its place in the pool while it waits.
func (f *Future[R]) Wait(ctx context.Context) (R, error) { return f.future.Wait(ctx) }

// Done returns a channel that is closed when the result is ready, for use in a
// select. A task that receives from it keeps its place in the pool, and so can
// deadlock a pool that [Future.Wait] would not.
func (f *Future[R]) Done() <-chan struct{} { return f.future.Done() }
