package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/workpool/workpool"
)

var errNilHandler = errors.New("handler is nil")

// Work runs handler on pool for the queue's tasks, until ctx ends. A task is done
// when handler returns nil. After an error or a panic it is tried again, as
// [WithAttempts] and [WithBackoff] say. An error from [workpool.Permanent] makes it a
// dead letter at once. One from [workpool.Throttled] costs no attempt, for three days from
// the first. The task then waits as long as it was told, up to an hour or the longest
// back-off, and up to a quarter more at random.
//
// The handler's context serves [workpool.Attempt] and [Current], and is not to be used once
// the handler has returned. It ends with the cause [ErrCancelled] if the task is cancelled,
// and [ErrLeaseLost] if this process loses touch with the servers for as long as the lease.
//
// The pool is the caller's, and sets the pace: its limit, tuning, pauses and rate
// limit all apply, and it may have other work. Work fetches what the pool is about
// to start, and gives back a task that has not started within about a second.
//
// When ctx ends, Work gives back the tasks that have not started, waits for the
// running ones, and returns nil. Their contexts have the values of ctx but do not
// end with it; to interrupt them, stop the pool. A task that fails during the
// shutdown loses no attempt.
//
// Work outlasts any outage that the connection does. It returns an error if the
// pool or the connection closes first, and [ErrNotFound] if the queue is deleted.
//
// A handler may submit tasks, but one that waits for its own queue, for room or
// for a result, can deadlock it.
func (q *Queue[T]) Work(ctx context.Context, pool *workpool.Pool, handler func(context.Context, T) error) error {
	if handler == nil {
		return q.wrap(errNilHandler)
	}
	return q.work(ctx, pool, func(ctx context.Context, task T, _ bool) outcome {
		return outcome{err: handler(ctx, task)}
	})
}

// Serve is [Queue.Work] for a handler that has a result, which is stored if the
// task was submitted by [Go]. A result that cannot be encoded, or is over the
// size limit for tasks, makes its task a dead letter.
func Serve[T, R any](ctx context.Context, q *Queue[T], pool *workpool.Pool, handler func(context.Context, T) (R, error)) error {
	if handler == nil {
		return q.wrap(errNilHandler)
	}
	codec, err := resultCodec[R](&q.config)
	if err != nil {
		return q.wrap(err)
	}
	return q.work(ctx, pool, func(ctx context.Context, task T, wanted bool) outcome {
		value, err := handler(ctx, task)
		if err != nil || !wanted {
			return outcome{err: err}
		}
		result, err := codec.Encode(value)
		if err != nil {
			return outcome{err: workpool.Permanent(fmt.Errorf("encoding the result: %w", err))}
		}
		if err := q.store.checkSize("result", len(result)); err != nil {
			return outcome{err: workpool.Permanent(err)}
		}
		return outcome{result: result, hasResult: true}
	})
}

func (q *Queue[T]) work(ctx context.Context, pool *workpool.Pool, handle func(ctx context.Context, task T, resultWanted bool) outcome) error {
	if err := checkPool(pool); err != nil {
		return q.wrap(err)
	}
	_, isJSON := q.codec.(jsonCodec[T])
	w := &worker{
		store:  q.store,
		source: tasksPart,
		config: &q.config,
		log:    q.config.logger.With("queue", q.store.name),
		pool:   pool,
		handle: func(ctx context.Context, d *delivery) outcome {
			data := d.Data
			if !isJSON {
				// Another codec's task may share these bytes, and a dead letter needs them intact.
				data = bytes.Clone(data)
			}
			task, err := q.codec.Decode(data)
			if err != nil {
				return outcome{err: fmt.Errorf("decoding the task: %w", err)}
			}
			return handle(ctx, task, d.wantsResult())
		},
	}
	return q.wrap(w.run(ctx))
}

// checkPool learns whether pool can run functions from one that is sure to be refused.
func checkPool(pool *workpool.Pool) error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if err := workpool.Do(ended, pool, func(context.Context) error { return nil }); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
