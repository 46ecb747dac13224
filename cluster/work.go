package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool"
)

var errNilHandler = errors.New("handler is nil")

// Work runs handler on pool for the queue's tasks, until ctx ends. A task is done
// when handler returns nil. After an error or a panic it is tried again, as
// [WithAttempts] and [WithBackoff] say.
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
			return outcome{err: fmt.Errorf("encoding the result: %w", err), final: true}
		}
		if err := q.store.checkSize("result", result); err != nil {
			return outcome{err: err, final: true}
		}
		return outcome{result: result, hasResult: true}
	})
}

func (q *Queue[T]) work(ctx context.Context, pool *workpool.Pool, handle func(ctx context.Context, task T, resultWanted bool) outcome) error {
	if err := checkPool(pool); err != nil {
		return q.wrap(err)
	}
	w := &worker{
		store:  q.store,
		config: &q.config,
		log:    q.config.logger.With("queue", q.store.name),
		pool:   pool,
		handle: func(ctx context.Context, d *delivery) outcome {
			// A copy, since a task may share these bytes, and a dead letter needs them intact.
			task, err := q.codec.Decode(bytes.Clone(d.msg.Data))
			if err != nil {
				return outcome{err: fmt.Errorf("decoding the task: %w", err), final: true}
			}
			return handle(ctx, task, d.wantsResult())
		},
	}
	return q.wrap(w.run(ctx))
}

// checkPool learns whether pool can run turns from one that is sure to be refused.
func checkPool(pool *workpool.Pool) error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if err := workpool.Do(ended, pool, func(context.Context) error { return nil }); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// A worker is one call of Work or Serve.
type worker struct {
	store  *store
	config *config
	log    *slog.Logger
	pool   *workpool.Pool
	handle func(context.Context, *delivery) outcome

	intake   *intake
	stopping context.Context // ends when the shutdown begins
	stop     context.CancelCauseFunc
}

func (w *worker) run(ctx context.Context) (err error) {
	if ctx.Err() != nil {
		return nil
	}
	w.stopping, w.stop = context.WithCancelCause(ctx)
	defer w.stop(nil)
	if w.intake, err = startIntake(w.store, w.log, w.pool.Stats().Limit, w.stop); err != nil {
		return err
	}

	// Running tasks need their contexts and their leases to the end.
	living, finish := context.WithCancel(context.WithoutCancel(ctx))
	var helpers sync.WaitGroup
	helpers.Go(func() { w.feed(living) })
	helpers.Go(func() { w.watch(living) })
	helpers.Go(func() { w.noticeDeletion(w.stopping) })
	defer helpers.Wait()
	defer finish()

	<-w.stopping.Done()
	if ctx.Err() == nil {
		err = context.Cause(w.stopping)
	}
	if unconfirmed := w.intake.close(); unconfirmed != nil {
		w.log.Warn("workpool: finished tasks may run again, and released ones wait for their lease", "error", unconfirmed)
	}
	return err
}

// feed gives the pool a turn for each task that waits. It has a goroutine of its
// own because it may wait for room.
func (w *worker) feed(ctx context.Context) {
	turn := w.turn
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.intake.demand:
		}
		for w.intake.needTurn() {
			workpool.Go(ctx, w.pool, turn)
		}
	}
}

func (w *worker) watch(ctx context.Context) {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for {
		switch {
		case w.pool.Closed():
			w.stop(workpool.ErrClosed)
		case w.store.conn.IsClosed():
			w.stop(nats.ErrConnectionClosed)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			w.intake.tick(w.pool.Stats().Limit)
		}
	}
}

// noticeDeletion stops the worker if its queue has gone. The servers tell only the
// pull requests that are waiting at the time; to later ones it looks like an outage.
// They must say so twice, as one that is starting may not have found the queue yet.
func (w *worker) noticeDeletion(ctx context.Context) {
	for denials := 0; denials < 2; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(requestTimeout):
		}
		if w.intake.unanswered() && w.store.denied(ctx) {
			denials++
		} else {
			denials = 0
		}
	}
	w.stop(errDeleted)
}
