package cluster

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/workpool/workpool"
)

// settleLimit bounds the requests before a task, and those after it. It outlasts
// an election. Past it the task is left to be delivered again.
const settleLimit = 20 * time.Second

var errGoexit = errors.New("runtime.Goexit was called")

// An outcome is how one run of a task ended.
type outcome struct {
	err       error
	final     bool // another attempt would end the same way
	result    []byte
	hasResult bool
}

// An attempt takes one delivery from its start to the last word on it. Whatever a
// task leaves behind is stored before that word, so a crash or an outage at any
// point can repeat the task, but not lose it.
type attempt struct {
	*worker
	task    *delivery
	history history

	undoIsolation func() // nil unless the task is a suspect
	stopPardon    func() // nil unless the history says that it is running
}

// turn is what the pool runs. Its error is for the pool's counts and its tuner.
func (w *worker) turn(ctx context.Context) (_ struct{}, err error) {
	d := w.intake.start()
	if d == nil {
		return
	}
	defer w.intake.end()
	a := attempt{worker: w, task: d}
	defer a.rejoin()
	if d.again && !a.prepare() {
		return
	}

	var o outcome
	returned := false
	defer func() {
		if !returned {
			o = outcome{err: panicError(recover())}
		}
		a.conclude(o, ctx.Err() != nil || w.stopping.Err() != nil)
		err = o.err
	}()
	o = w.handle(ctx, d)
	probe(o.err)
	returned = true
	return
}

// probe calls the methods of a handler's error that settling will, while a panic
// still counts as the handler's. Those of a nil pointer panic, and doing so later
// would leave the task held for good.
func probe(err error) {
	if err != nil {
		_ = err.Error()
		_, _ = errors.AsType[*workpool.PanicError](err)
	}
}

func panicError(value any) error {
	if value == nil {
		value = errGoexit
	}
	return &workpool.PanicError{Value: value, Stack: debug.Stack()}
}

// prepare reports whether a task that has been delivered before is to run now. If
// not, it has dealt with the task.
func (a *attempt) prepare() bool {
	h := &a.history
	if err := a.before(a.store.readHistory); err != nil {
		a.abandon(err)
		return false
	}
	if h.Failures >= a.config.attempts {
		a.settle(func(ctx context.Context) error { return a.bury(ctx, errors.New(h.Cause)) })
		return false
	}
	if h.Suspect {
		if a.undoIsolation = a.intake.isolate(a.stopping); a.undoIsolation == nil {
			a.leave(sayReleased)
			return false
		}
	}
	h.Running = true
	err := a.before(a.store.writeHistory)
	h.Running = false
	if err != nil {
		a.abandon(err)
		return false
	}
	a.armPardon()
	return true
}

// before makes a request that a shutdown does not cut short, since a mark that was
// stored unbeknown would count as a crash.
func (a *attempt) before(request func(context.Context, *delivery, *history) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), settleLimit)
	defer cancel()
	return request(ctx, a.task, &a.history)
}

// armPardon clears the running mark as soon as a shutdown begins. A process that is
// killed for taking too long over it has not been killed by its tasks.
func (a *attempt) armPardon() {
	pardoned := make(chan struct{})
	disarm := context.AfterFunc(a.stopping, func() {
		defer close(pardoned)
		a.warn(a.before(a.store.writeHistory))
	})
	a.stopPardon = func() {
		if !disarm() {
			<-pardoned
		}
	}
}

func (a *attempt) rejoin() {
	if a.undoIsolation != nil {
		a.undoIsolation()
	}
}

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

func (a *attempt) warn(err error) {
	if err != nil {
		a.report(slog.LevelWarn, "workpool: task's history is out of date", err)
	}
}

func (a *attempt) report(level slog.Level, message string, err error, attrs ...slog.Attr) {
	attrs = append(attrs, slog.String("id", a.task.id()), slog.Int("failures", a.history.Failures), slog.Any("error", err))
	if pe, ok := errors.AsType[*workpool.PanicError](err); ok {
		attrs = append(attrs, slog.String("stack", string(pe.Stack)))
	}
	a.log.LogAttrs(context.Background(), level, message, attrs...)
}
