package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/internal/retry"
)

// recordLimit bounds the requests before a task, and those after it. It outlasts
// an election. Past it the task is left to be delivered again.
const recordLimit = 20 * time.Second

var (
	// errGoexit stands in for a panic's value, as it does in the pool's own PanicErrors.
	errGoexit = errors.New("runtime.Goexit was called")

	errTimeout = fmt.Errorf("the attempt timed out: %w", context.DeadlineExceeded)
)

// An attempt takes one delivery to its ack or nak. Whatever a task leaves behind is
// stored before that, so a crash or an outage at any point can repeat the task, but
// not lose it.
type attempt struct {
	*worker
	task    *delivery
	history history
	ctx     context.Context // for the log, which may look in it for a trace
	acked   bool

	// stopMark is set by markRunning. Once it returns, a shutdown no longer writes the
	// history. It returns the sequence number of the last record that was written.
	stopMark func() uint64
}

// load deals with the history of a task that has been delivered before, and admits the
// task if it is to run now. It takes no place in the pool.
func (w *worker) load(d *delivery) {
	a := attempt{worker: w, task: d, ctx: w.stopping}
	toRun := false
	a.record(func(ctx context.Context) (err error) {
		toRun, err = a.prepare(ctx)
		return err
	})
	if toRun && a.history.Suspect && !w.intake.isolate(w.stopping, d) {
		a.nak(nakNow)
		toRun = false
	}
	if !toRun {
		w.intake.end(d, a.acked)
		return
	}
	d.ctx.history = new(a.history)
	w.intake.admit(d)
}

// prepare reports whether the task is to run. If not, it has dealt with the task.
func (a *attempt) prepare(ctx context.Context) (toRun bool, err error) {
	h := &a.history
	if *h, err = a.store.readHistory(ctx, keyOf(&a.task.stored)); err != nil {
		return false, err
	}
	if h.Running {
		if err := a.recordCrash(ctx); err != nil {
			return false, err
		}
	}
	switch {
	case h.Failures >= a.config.attempts:
		return false, a.moveToDead(ctx, errors.New(h.Cause))
	case time.Until(h.RetryAt) > clockSlack:
		// The nak was lost, the lease was cut, or the pause is longer than one nak.
		return false, a.retryLater(ctx)
	}
	h.RetryAt = time.Time{}
	// Cancel may have promised that the task would not start while it was on its way here.
	cancelled, err := a.cancelled(ctx)
	return !cancelled && err == nil, err
}

func (a *attempt) recordCrash(ctx context.Context) error {
	h := &a.history
	h.crashed()
	if err := a.store.writeHistory(ctx, &a.task.stored, h); err != nil {
		return err
	}
	message := "workpool: task was under way in a crash"
	if h.Suspect {
		message = "workpool: task is a suspect after repeated crashes, and runs alone"
		a.warn(a.store.markSuspect(ctx, &a.task.stored))
	}
	a.report(slog.LevelWarn, message, nil, slog.Int("crashes", h.Crashes))
	return nil
}

// attempt is what the pool runs. It passes a handler's error or panic on, for the pool's
// counts and its tuner.
func (w *worker) attempt(ctx context.Context, d *delivery) (err error) {
	if w.intake.begin(d) == recalled {
		// Its context has ended with its ticket, and so cannot tell of the pool's Stop.
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(context.WithoutCancel(ctx))
		defer cancel(nil)
		defer context.AfterFunc(w.poolClosed, func() { cancel(context.Cause(w.poolClosed)) })()
	}
	d.ctx.Context = ctx
	a := attempt{worker: w, task: d, history: *d.ctx.history, ctx: &d.ctx}
	if d.redelivered {
		a.markRunning()
	}

	var o outcome
	returned := false
	defer func() {
		value := recover()
		if !returned {
			o = outcome{err: &workpool.PanicError{Value: cmp.Or[any](value, errGoexit), Stack: debug.Stack()}}
		}
		a.recordOutcome(o, o.err != nil && (ctx.Err() != nil || w.stopping.Err() != nil))
		if err = o.err; err != nil {
			// This also keeps a pool that retries failures from doing so as well.
			d.ticket.cancel()
			go d.ticket.discard()
		}
		w.intake.end(d, a.acked)
		if value != nil {
			panic(value)
		}
	}()
	o = a.runHandler()
	returned = true
	return nil
}

// runHandler calls the handler, and then the methods of its error. Those can panic, as on
// a nil pointer. Here that counts as the handler's panic; later it would leave the task
// held for good.
func (a *attempt) runHandler() outcome {
	if a.config.extract != nil {
		if headers := userHeaders(a.task.Header); headers != nil {
			a.ctx = a.config.extract(a.ctx, headers)
		}
	}
	ctx := a.ctx
	if a.config.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, a.config.timeout, errTimeout)
		defer cancel()
	}
	o := a.handle(ctx, a.task)
	if o.err == nil {
		return o
	}
	_ = o.err.Error()
	_, _ = errors.AsType[*workpool.PanicError](o.err)
	o.permanent = retry.IsPermanent(o.err)
	o.retryAfter, _ = retry.IsThrottled(o.err)
	if errors.Is(context.Cause(ctx), errTimeout) {
		o.err = fmt.Errorf("timed out after %v: %w", a.config.timeout, o.err)
	}
	return o
}

// markRunning stores the mark by which a crash is noticed, and clears it as soon as a
// shutdown begins. A process that is killed for taking too long over that has not been
// killed by its tasks. If the servers are away, the task runs unmarked, as a new one does.
func (a *attempt) markRunning() {
	// A copy, which the shutdown's goroutine may use while the handler runs.
	mark := &attempt{worker: a.worker, task: a.task, history: a.history, ctx: a.ctx}
	mark.setRunning(true)
	cleared := make(chan struct{})
	stop := context.AfterFunc(a.stopping, func() {
		defer close(cleared)
		mark.setRunning(false)
	})
	a.stopMark = func() uint64 {
		if !stop() {
			<-cleared
		}
		return mark.history.seq
	}
}

// setRunning is not cut short by a shutdown, since the mark could be stored without
// this worker knowing to clear it, and would count as a crash.
func (a *attempt) setRunning(running bool) {
	ctx, cancel := context.WithTimeout(context.Background(), recordLimit)
	defer cancel()
	a.history.Running = running
	a.warn(a.store.writeHistory(ctx, &a.task.stored, &a.history))
}

func (a *attempt) warn(err error) {
	if err != nil {
		a.report(slog.LevelWarn, "workpool: task's history is out of date", err)
	}
}

func (a *attempt) report(level slog.Level, message string, err error, attrs ...slog.Attr) {
	attrs = append(attrs, slog.String("id", idOf(a.task.Header)), slog.Int("failures", a.history.Failures),
		slog.String("handle", string(handleOf(&a.task.stored))))
	if err != nil {
		attrs = append(attrs, slog.Any("error", err))
	}
	if pe, ok := errors.AsType[*workpool.PanicError](err); ok {
		attrs = append(attrs, slog.String("stack", string(pe.Stack)))
	}
	a.log.LogAttrs(context.WithoutCancel(a.ctx), level, message, attrs...)
}
