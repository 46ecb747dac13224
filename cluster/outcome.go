package cluster

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/workpool/workpool"
)

// An outcome is how one run of a task ended.
type outcome struct {
	err        error
	permanent  bool // another attempt would end the same way
	throttled  bool
	retryAfter time.Duration // the pause that the backend asked for
	stack      []byte        // of a panic
	result     []byte
	hasResult  bool
}

// recordOutcome acts on a run's outcome. A failure after an interruption, or during a
// shutdown, may have been caused by it, and is not counted.
func (a *attempt) recordOutcome(o outcome, interrupted bool) {
	if o.err == nil && !a.task.redelivered && a.task.turn == nil && !a.task.wantsResult() {
		a.ack()
		return
	}
	h := &a.history
	if a.stopMark != nil {
		h.seq = a.stopMark()
	}
	a.record(func(ctx context.Context) error {
		switch {
		case o.err == nil:
			return a.finish(ctx, o)
		case !a.intake.holds(a.task):
			a.report(slog.LevelWarn, "workpool: task's lease was lost", o.err)
			return nil
		case interrupted:
			if o.retryAfter > 0 {
				h.RetryAt = a.store.clock.now().Add(a.config.backoff.atLeast(o.retryAfter))
			}
			return a.retryLater(ctx)
		}
		now := a.store.clock.now()
		pause := h.failed(o, a.config, now)
		if h.Final {
			a.warn(a.store.writeHistory(ctx, &a.task.stored, h)) // in case the rest fails
			return a.moveToDead(ctx, o.err)
		}
		a.report(slog.LevelWarn, "workpool: task failed", o.err, slog.Duration("retry_in", pause))
		h.RetryAt = now.Add(pause)
		return a.retryLater(ctx)
	})
}

// forgo ends a delivery whose handler has not run.
func (a *attempt) forgo(cause error) {
	if errors.Is(cause, ErrCancelled) {
		a.record(a.drop)
		return
	}
	pause, _ := workpool.IsThrottled(cause)
	a.nak(nakAfter(pause))
}

// record runs steps, which make requests to the servers. If they fail, the task is left
// until its lease runs out, and is then delivered again.
func (a *attempt) record(steps func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), recordLimit)
	defer cancel()
	err := steps(ctx)
	if err == nil {
		return
	}
	a.report(slog.LevelWarn, "workpool: task will be delivered again", err)
	if a.stopMark != nil && a.intake.holds(a.task) {
		// The running mark would say that this process died.
		ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
		defer cancel()
		a.warn(a.store.writeHistory(ctx, &a.task.stored, &a.history))
	}
}

// retryLater stores the history, and leaves the task until its RetryAt. A pause that is
// longer than maxBackoff takes several naks, so that the history is renewed before it expires.
func (a *attempt) retryLater(ctx context.Context) error {
	if a.store.resting(&a.history) {
		a.history.Reply = a.task.reply
		if a.task.turn != nil {
			a.history.Turn = a.task.slot
		}
	}
	if err := a.store.writeHistory(ctx, &a.task.stored, &a.history); err != nil {
		return err
	}
	if cancelled, _ := a.cancelled(ctx); !cancelled { // in doubt, a nak does no harm
		a.nak(nakAfter(min(a.store.clock.until(a.history.RetryAt), maxBackoff)))
	}
	return nil
}

// cancelled reports whether the task has left the queue, and if so drops it.
func (a *attempt) cancelled(ctx context.Context) (bool, error) {
	task, err := a.store.get(ctx, tasksPart, query{Seq: a.task.Sequence})
	if err != nil || task != nil {
		return false, err
	}
	return true, a.drop(ctx)
}

// drop deletes the history of a task that has been cancelled, and lets its key go on.
func (a *attempt) drop(ctx context.Context) error {
	if a.history.seq != 0 {
		a.warn(a.store.remove(ctx, historyPart, a.history.seq))
	}
	if a.task.turn != nil {
		return a.passTurn(ctx)
	}
	return nil
}

// moveToDead makes the task a dead letter.
func (a *attempt) moveToDead(ctx context.Context, cause error) error {
	if cancelled, err := a.cancelled(ctx); cancelled || err != nil {
		return err
	}
	if err := a.store.putDead(ctx, &a.task.stored, &a.history); err != nil {
		return err
	}
	a.report(slog.LevelError, "workpool: task became a dead letter", cause)
	return a.finish(ctx, outcome{err: cause})
}

// finish takes the task out of the queue.
func (a *attempt) finish(ctx context.Context, o outcome) error {
	if err := a.store.putResult(ctx, a.task, o); err != nil {
		return err
	}
	if a.task.turn != nil {
		a.intake.succeed(a.task, a.history.seq)
		return nil
	}
	if a.history.seq == 0 {
		a.ack()
		return nil
	}
	// The history is needed for as long as the task could come back.
	if err := a.store.ackSync(ctx, a.task.reply, ackDone); err != nil {
		return err
	}
	a.warn(a.store.remove(ctx, historyPart, a.history.seq))
	return nil
}

func (a *attempt) ack() {
	a.store.ack(a.task.reply, ackDone)
	a.acked = true
}

// nak is not confirmed, since a repeat could take the task from its next worker.
func (a *attempt) nak(kind string) {
	a.intake.stopRenewing(a.task)
	if a.intake.holds(a.task) {
		a.store.ack(a.task.reply, kind)
	}
}
