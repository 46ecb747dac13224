package cluster

import (
	"context"
	"log/slog"
	"sync"

	"github.com/workpool/workpool"
)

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
	if w.intake, err = startIntake(w.store, w.pool.Stats().Limit, w.stop); err != nil {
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
