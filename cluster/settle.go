package cluster

import (
	"context"
	"log/slog"
)

// conclude acts on a run's outcome. A failure during a shutdown may be its doing,
// and is not counted.
func (a *attempt) conclude(o outcome, interrupted bool) {
	if o.err == nil && !a.task.again && !a.task.wantsResult() {
		a.intake.acknowledge(a.task)
		return
	}
	if a.stopPardon != nil {
		a.stopPardon()
	}
	a.settle(func(ctx context.Context) error {
		switch {
		case o.err == nil:
			return a.finish(ctx, o)
		case interrupted:
			return a.putOff(ctx, sayReleased)
		}
		h := &a.history
		h.fail(o.err.Error())
		h.Suspect = false // it has shown that it can end without a crash
		if o.final || h.Failures >= a.config.attempts {
			a.warn(a.store.writeHistory(ctx, a.task, h)) // in case the burial fails
			return a.bury(ctx, o.err)
		}
		pause := a.config.backoff.pause(h.Failures - 1)
		a.report(slog.LevelWarn, "workpool: task failed", o.err, slog.Duration("retry_in", pause))
		return a.putOff(ctx, sayLater(pause))
	})
}

// settle takes the steps that end an attempt, and gives up the task if one fails.
func (a *attempt) settle(steps func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), settleLimit)
	defer cancel()
	if err := steps(ctx); err != nil {
		a.abandon(err)
	}
}

// putOff stores the history, and leaves the task for a later delivery.
func (a *attempt) putOff(ctx context.Context, words string) error {
	if err := a.store.writeHistory(ctx, a.task, &a.history); err != nil {
		return err
	}
	a.leave(words)
	return nil
}

// leave is not confirmed, since a repeat could take the task from its next worker.
func (a *attempt) leave(words string) {
	a.intake.drop(a.task)
	a.store.say(a.task.msg.Reply, words)
}

// abandon lets the lease run out, when the servers refuse a request or are silent.
func (a *attempt) abandon(err error) {
	a.report(slog.LevelWarn, "workpool: task will be delivered again", err)
	if a.stopPardon != nil {
		// The running mark would say that this process died.
		ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
		defer cancel()
		a.warn(a.store.writeHistory(ctx, a.task, &a.history))
	}
	a.intake.drop(a.task)
}

func (a *attempt) bury(ctx context.Context, cause error) error {
	if err := a.store.putDead(ctx, a.task, a.history.Failures, cause); err != nil {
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
	if a.history.seq == 0 {
		a.intake.acknowledge(a.task)
		return nil
	}
	// The history is needed for as long as the task could come back.
	if err := a.store.confirm(ctx, a.task.msg.Reply, sayDone); err != nil {
		return err
	}
	a.intake.drop(a.task)
	a.warn(remove(ctx, a.store.history, a.history.seq))
	return nil
}
