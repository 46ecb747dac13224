package workpool

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/workpool/workpool/internal/flow"
	"github.com/workpool/workpool/internal/task"
)

// Map runs fn on pool for each value of in, and yields the results in the order of
// the input. An item's error is yielded in its place, and the stream goes on.
// Nothing happens until the loop starts.
//
// The input is read lazily, on another goroutine, so a result is yielded as soon
// as it is ready even if in is blocked. Map keeps a bounded window in flight, so
// endless input takes constant memory; see [WithWindow].
//
// A result, such as a response body, may depend on the context that fn gets. That ends when ctx does, when the
// pool is stopped, or when the loop is left early. [WithDiscard] closes the results that nobody has seen.
//
// Leaving the loop cancels the calls that are under way, and waits for them. The
// goroutine that reads in then lives until in next yields. A stream that is cut
// short by ctx, by the pool's closing or by a panic in the input yields one last
// error.
func Map[T, R any](ctx context.Context, pool *Pool, in iter.Seq[T], fn func(context.Context, T) (R, error), opts ...StreamOption) iter.Seq2[R, error] {
	return mapStream(ctx, pool, withoutErrors(in), flow.Stage[T, R]{Fn: fn, Delivery: flow.InputOrder}, opts)
}

// MapUnordered is like [Map], but yields each result as it finishes.
func MapUnordered[T, R any](ctx context.Context, pool *Pool, in iter.Seq[T], fn func(context.Context, T) (R, error), opts ...StreamOption) iter.Seq2[R, error] {
	return mapStream(ctx, pool, withoutErrors(in), flow.Stage[T, R]{Fn: fn, Delivery: flow.FinishOrder}, opts)
}

// Then is [Map] over the results of an earlier stage, which may be on the same pool.
// That stage's errors pass through in their places, without a call of fn.
//
// If results comes straight from another stage, such as Map or [Batch], leaving the loop cancels
// that stage too, and waits for it. If other code stands between them, cancel its context.
func Then[T, R any](ctx context.Context, pool *Pool, results iter.Seq2[T, error], fn func(context.Context, T) (R, error), opts ...StreamOption) iter.Seq2[R, error] {
	return mapStream(ctx, pool, results, flow.Stage[T, R]{Fn: fn, Delivery: flow.InputOrder}, opts)
}

// ThenUnordered is like [Then], but yields each result as it finishes.
func ThenUnordered[T, R any](ctx context.Context, pool *Pool, results iter.Seq2[T, error], fn func(context.Context, T) (R, error), opts ...StreamOption) iter.Seq2[R, error] {
	return mapStream(ctx, pool, results, flow.Stage[T, R]{Fn: fn, Delivery: flow.FinishOrder}, opts)
}

// Batch gathers the results of an earlier stage into slices of up to size items, which the loop may
// keep. It yields a batch when that is full, when its first item has waited for maxWait, or when other work
// needs the budget that its items hold and no more of them are under way. An error is
// yielded in its place, after the items before it, and the stream goes on. When the input or ctx
// ends, Batch yields what it holds, and then the error of ctx.
//
// The input is read on another goroutine, at most one batch ahead of the loop. Leaving the loop
// cancels the earlier stages, as it does for [Then]. A Batch may also be the input of a later
// stage.
func Batch[T any](ctx context.Context, results iter.Seq2[T, error], size int, maxWait time.Duration) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		err := cmp.Or(checkSize("batch wait", maxWait), task.ContextError(ctx))
		if results == nil {
			err = errNil("input")
		} else if size < 1 {
			err = fmt.Errorf("workpool: batch size is %d, want at least 1", size)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		log := defaultLog()
		flow.Batch(ctx, results, flow.Batching{Size: size, MaxWait: maxWait, Catch: log.Catch, Report: log.Report}, yield)
	}
}

// ForEach runs fn on pool for each value of in, which it reads as [Map] does. The
// first error cancels the other calls, and is returned when they have ended.
func ForEach[T any](ctx context.Context, pool *Pool, in iter.Seq[T], fn func(context.Context, T) error, opts ...StreamOption) error {
	if fn == nil {
		return errNil("fn")
	}
	each := func(ctx context.Context, v T) (struct{}, error) { return struct{}{}, fn(ctx, v) }
	stage := flow.Stage[T, struct{}]{Fn: each, Delivery: flow.VerdictOnly, Wraps: fn}
	for _, err := range mapStream(ctx, pool, withoutErrors(in), stage, opts) {
		return err
	}
	return nil
}

// MapSlice runs fn on pool for each of items, and returns the results in the same
// order. The first error cancels the other calls, and is returned when they have
// ended. Otherwise their contexts live on, as those of [Map] do.
//
// Cheap items are run many to a task, so each costs less than a submit. They are still
// claimed one at a time: a slow item holds up no other, and a pause, a lower limit or a
// rate limit takes effect at the next item. [Stats] counts each item, and may count a
// few tasks more that found none left.
func MapSlice[T, R any](ctx context.Context, pool *Pool, items []T, fn func(context.Context, T) (R, error), opts ...StreamOption) ([]R, error) {
	stage := flow.Stage[T, R]{Fn: fn, Delivery: flow.InPlace}
	if err := cmp.Or(checkWork(pool, "fn", fn == nil), applyStreamOptions(&stage, opts), task.ContextError(ctx)); err != nil {
		return nil, err
	}
	return flow.MapSlice(ctx, &pool.pool, items, stage)
}

func mapStream[T, R any](ctx context.Context, pool *Pool, in iter.Seq2[T, error], stage flow.Stage[T, R], opts []StreamOption) iter.Seq2[R, error] {
	badOption := applyStreamOptions(&stage, opts)
	return func(yield func(R, error) bool) {
		err := cmp.Or(checkWork(pool, "fn", stage.Fn == nil), badOption)
		if err == nil && in == nil {
			err = errNil("input")
		}
		if err == nil {
			err = task.ContextError(ctx)
		}
		if err == nil {
			err = flow.Stream(ctx, &pool.pool, in, stage, yield)
		}
		if err != nil {
			var none R
			yield(none, err)
		}
	}
}

func withoutErrors[T any](in iter.Seq[T]) iter.Seq2[T, error] {
	if in == nil {
		return nil
	}
	return func(yield func(T, error) bool) {
		in(func(v T) bool { return yield(v, nil) })
	}
}
