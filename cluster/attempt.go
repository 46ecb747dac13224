package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/workpool/workpool"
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

	// stopMark is set by markRunning. Once it returns, the mark no longer changes.
	// It returns the sequence number of the last record that was written.
	stopMark func() uint64
}

// load reads the task of a turn, deals with the history of a task that has been delivered
// before, and admits the task if it is to run now. It takes no place in the pool.
func (w *worker) load(d *delivery) {
	a := attempt{worker: w, task: d, ctx: w.stopping}
	toRun := false
	a.record(func(ctx context.Context) (err error) {
		toRun = true
		if d.turn != nil {
			toRun, err = a.takeTurn(ctx)
		}
		if toRun && d.redelivered {
			toRun, err = a.prepare(ctx)
		}
		return err
	})
	if toRun && a.history.Suspect {
		if d.trial = beginTrial(a.history.Crashes); d.trial == nil {
			a.nak(nakAfter(trialRetry))
			toRun = false
		}
	}
	if !toRun {
		w.intake.end(d, a.acked)
		return
	}
	if d.redelivered {
		d.ctx.history = new(a.history)
	}
	w.intake.admit(d)
}

// prepare reports whether the task is to run. If not, it has dealt with the task.
func (a *attempt) prepare(ctx context.Context) (toRun bool, err error) {
	h := &a.history
	if *h, err = a.store.readHistory(ctx, nameOf(&a.task.stored)); err != nil {
		return false, err
	}
	if !a.intake.holds(a.task) {
		return false, nil
	}
	if h.Running {
		if err := a.recordCrash(ctx); err != nil {
			return false, err
		}
	}
	switch {
	case h.Final || h.Failures >= a.config.attempts:
		return false, a.moveToDead(ctx, errors.New(h.Cause))
	case a.store.clock.until(h.RetryAt) > clockSlack:
		// The nak was lost, the lease was cut, or the pause is longer than one nak.
		return false, a.retryLater(ctx)
	}
	h.RetryAt, h.Reply, h.Turn = time.Time{}, "", 0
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
		message = "workpool: task is a suspect after repeated crashes"
		a.warn(a.store.markSuspect(ctx, &a.task.stored))
	}
	a.report(slog.LevelWarn, message, nil, slog.Int("crashes", h.Crashes))
	return nil
}

// attempt is what the pool runs. It passes a handler's error or panic on, for the pool's
// counts and its tuner.
func (w *worker) attempt(ctx context.Context, d *delivery) (err error) {
	ctx, wasRecalled, cause := w.intake.begin(ctx, d)
	if wasRecalled {
		// The context is not the pool's, and so cannot tell of the pool's Stop.
		defer context.AfterFunc(w.poolClosed, func() { w.intake.interrupt(d, context.Cause(w.poolClosed)) })()
	}
	var shared *place
	if w.config.limit != nil && cause == nil {
		if shared, cause = w.takePlace(ctx, d); cause == nil {
			ctx = shared
		}
	}
	d.ctx.Context = ctx
	a := attempt{worker: w, task: d, history: *d.ctx.history, ctx: &d.ctx}
	if cause != nil {
		a.forgo(cause)
		w.intake.end(d, a.acked)
		return nil
	}
	if d.redelivered {
		a.markRunning()
	}

	var o outcome
	returned := false
	defer func() {
		value := recover()
		if !returned {
			o = outcome{stack: debug.Stack()}
			o.err = &workpool.PanicError{Value: cmp.Or[any](value, errGoexit), Stack: o.stack}
		}
		interrupted := o.err != nil && (ctx.Err() != nil || w.stopping.Err() != nil)
		if shared != nil {
			shared.leave()
		}
		a.recordOutcome(o, interrupted)
		if err = o.err; err != nil {
			// This also keeps a pool that retries failures from doing so as well.
			d.ticket.cancel(nil)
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

// takePlace waits for a place under the shared limit, unless the task is interrupted or a
// shutdown begins.
func (w *worker) takePlace(ctx context.Context, d *delivery) (*place, error) {
	wait, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.stopping, cancel)()
	shared, err := w.config.limit.take(wait, ctx)
	if err != nil {
		if wait.Err() != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		w.log.Warn("workpool: task cannot have its shared limit; still trying", "error", err)
		return nil, workpool.Throttled(err, time.Second)
	}
	if cause := w.intake.resume(d); cause != nil {
		shared.leave()
		return nil, cause
	}
	return shared, nil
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
	if panicked, ok := errors.AsType[*workpool.PanicError](o.err); ok {
		o.stack = panicked.Stack
	}
	o.permanent = workpool.IsPermanent(o.err)
	o.retryAfter, o.throttled = workpool.IsThrottled(o.err)
	if errors.Is(context.Cause(ctx), errTimeout) {
		o.err = fmt.Errorf("timed out after %v: %w", a.config.timeout, o.err)
	}
	return o
}

// markRunning stores the mark by which a crash is noticed, and clears it as soon as a
// shutdown begins. A process that is killed for taking too long over that has not been
// killed by its tasks. If the servers are away, the task runs unmarked, as a new one does.
// A suspect's mark also changes when it has outlived its trial.
func (a *attempt) markRunning() {
	var mu sync.Mutex
	stopped := false
	// A copy, which other goroutines use while the handler runs.
	mark := &attempt{worker: a.worker, task: a.task, history: a.history, ctx: a.ctx}
	write := func(change func(*history)) {
		mu.Lock()
		defer mu.Unlock()
		if stopped || !mark.intake.holds(mark.task) {
			return
		}
		// Not cut short by a shutdown, since the mark could be stored without this worker
		// knowing to clear it, and would count as a crash.
		ctx, cancel := context.WithTimeout(context.Background(), recordLimit)
		defer cancel()
		change(&mark.history)
		mark.warn(mark.store.writeHistory(ctx, &mark.task.stored, &mark.history))
	}

	t := a.task.trial
	write(func(h *history) { h.Running, h.Crowded = true, t != nil && t.crowded })
	stopWatching := context.AfterFunc(a.stopping, func() { write(func(h *history) { h.Running = false }) })
	var verdict *time.Timer
	if t != nil {
		verdict = time.AfterFunc(t.length, func() {
			write(func(h *history) { h.Suspect = false })
			t.adjourn()
		})
	}
	a.stopMark = func() uint64 {
		stopWatching()
		if verdict != nil {
			verdict.Stop()
		}
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		return mark.history.seq
	}
}

func (a *attempt) warn(err error) {
	if err != nil {
		a.report(slog.LevelWarn, "workpool: task's history is out of date", err)
	}
}

func (a *attempt) report(level slog.Level, message string, err error, attrs ...slog.Attr) {
	attrs = append(attrs, slog.String("id", idOf(a.task.Header)), slog.Int("failures", a.history.Failures),
		slog.String("handle", string(locationOf(&a.task.stored).handle(a.store.name))))
	if err != nil {
		attrs = append(attrs, slog.Any("error", err))
	}
	if pe, ok := errors.AsType[*workpool.PanicError](err); ok {
		attrs = append(attrs, slog.String("stack", string(pe.Stack)))
	}
	a.log.LogAttrs(context.WithoutCancel(a.ctx), level, message, attrs...)
}
