package cluster

import (
	"context"
	"log/slog"
	"sync"

	"github.com/workpool/workpool"
)

// A worker is one call of Work or Serve, or the part of it for tasks with keys. These words
// have one meaning each:
//
//	delivery   one hand-out of a task by the servers, under a lease
//	attempt    one run of the handler
//	ack, nak   tell the servers that a task is finished, or is to be delivered again
//	release    nak a task that has not run, at no cost to its attempts
//	recall     take a task out of the pool's queue, in order to release it
//	history    the stored record of a task's failures and crashes
//	suspect    a task that was running in repeated crashes, and so runs on trial
//	turn       the right to run a key's tasks, which is delivered in their stead
//	part       one of the queue's streams
//
// A task passes through these files:
//
//	pull.go, window.go   ask for it
//	intake.go            holds it, and lease.go renews its lease
//	turn.go              reads it, if it has a key
//	attempt.go           reads its history, if it has been delivered before
//	dispatch.go          hands it to the pool
//	attempt.go           runs it
//	outcome.go           stores how it ended, and acks or naks it
type worker struct {
	store  *store
	source part // the tasks, or the turns of keys
	config *config
	log    *slog.Logger
	pool   *workpool.Pool
	handle func(context.Context, *delivery) outcome

	intake     intake
	stopping   context.Context // ends when the shutdown begins
	stop       context.CancelCauseFunc
	poolClosed context.Context
}

func (w *worker) run(ctx context.Context) (err error) {
	if ctx.Err() != nil {
		return nil
	}
	w.stopping, w.stop = context.WithCancelCause(ctx)
	defer w.stop(nil)

	// Running tasks need their contexts and their leases to the end.
	workCtx, finish := context.WithCancel(context.WithoutCancel(ctx))
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer finish()
	var closePool context.CancelCauseFunc
	w.poolClosed, closePool = context.WithCancelCause(workCtx)
	defer closePool(nil)

	w.intake = intake{
		store: w.store, source: w.source, values: workCtx, helpers: &helpers, load: w.load, fail: w.stop,
		limit: w.pool.Stats().Limit, limited: w.config.limit != nil,
	}
	if err := w.intake.start(); err != nil {
		return err
	}
	helpers.Go(func() { w.dispatch(workCtx) })
	helpers.Go(func() { w.watch(workCtx, closePool) })
	if w.source == tasksPart {
		helpers.Go(func() { w.noticeDeletion(w.stopping) })
		helpers.Go(func() { w.refresh(w.stopping) })
		helpers.Go(func() { runScheduler(w.stopping, w.store, w.log) })
		helpers.Go(w.workKeys)
	}

	<-w.stopping.Done()
	if ctx.Err() == nil {
		err = context.Cause(w.stopping)
	}
	if unconfirmed := w.intake.close(); unconfirmed != nil {
		w.log.Warn("workpool: finished tasks may run again, and released ones wait for their lease", "error", unconfirmed)
	}
	return err
}

// workKeys runs a second worker, on the turns of keys, once the queue has any.
func (w *worker) workKeys() {
	select {
	case <-w.stopping.Done():
	case <-w.store.keyed.done:
		second := &worker{store: w.store, source: turnsPart, config: w.config, log: w.log, pool: w.pool, handle: w.handle}
		w.stop(second.run(w.stopping))
	}
}
