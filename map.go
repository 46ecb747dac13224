package workpool

import (
	"context"
	"iter"
)

// Map runs fn on pool for each value of in, and yields the results in the order of
// the input. An item's error is yielded in its place, and the stream goes on.
// Nothing happens until the loop starts.
//
// The input is read lazily, on another goroutine, so a result is yielded as soon
// as it is ready even if in is blocked. Map keeps a bounded window in flight, so
// endless input takes constant memory: twice the pool's limit, plus 16 items, or up to 512
// if they are very quick. The loop may hold as many results again.
//
// Leaving the loop cancels the calls that are under way, and waits for them. The
// goroutine that reads in then lives until in next yields. A stream that is cut
// short by ctx, by the pool's closing or by a panic in the input yields one last
// error.
func Map[T, R any](ctx context.Context, pool *Pool, in iter.Seq[T], fn func(context.Context, T) (R, error)) iter.Seq2[R, error] {
	return mapStream(ctx, pool, withoutErrors(in), fn, inputOrder)
}

// MapUnordered is [Map] that yields each result as it finishes.
func MapUnordered[T, R any](ctx context.Context, pool *Pool, in iter.Seq[T], fn func(context.Context, T) (R, error)) iter.Seq2[R, error] {
	return mapStream(ctx, pool, withoutErrors(in), fn, finishOrder)
}

// Then is [Map] over the results of an earlier stage, which may be on the same pool.
// That stage's errors pass through in their places, without a call of fn.
//
// If results comes straight from Map, MapUnordered or Then, leaving the loop cancels that
// stage too, and waits for it. If other code stands between them, cancel its context.
func Then[T, R any](ctx context.Context, pool *Pool, results iter.Seq2[T, error], fn func(context.Context, T) (R, error)) iter.Seq2[R, error] {
	return mapStream(ctx, pool, results, fn, inputOrder)
}

// ForEach runs fn on pool for each value of in, which it reads as [Map] does. The
// first error cancels the other calls, and is returned when they have ended.
func ForEach[T any](ctx context.Context, pool *Pool, in iter.Seq[T], fn func(context.Context, T) error) error {
	if fn == nil {
		return errNil("fn")
	}
	each := func(ctx context.Context, v T) (struct{}, error) { return struct{}{}, fn(ctx, v) }
	for _, err := range mapStream(ctx, pool, withoutErrors(in), each, verdictOnly) {
		return err
	}
	return nil
}

func mapStream[T, R any](ctx context.Context, pool *Pool, in iter.Seq2[T, error], fn func(context.Context, T) (R, error), d delivery) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		err := checkWork(pool, "fn", fn == nil)
		if err == nil && in == nil {
			err = errNil("input")
		}
		if err == nil {
			err = contextError(ctx)
		}
		if err == nil {
			s := &stream[T, R]{fn: fn, delivery: d}
			err = s.loop(ctx, pool, in, yield)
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
