package cluster

import (
	"cmp"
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

// errGoexit stands in for a panic's value, as it does in the pool's own PanicErrors.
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

// turn is what the pool runs. It passes a handler's error or panic on, for the pool's
// counts and its tuner.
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
		value := recover()
		if !returned {
			o = outcome{err: &workpool.PanicError{Value: cmp.Or[any](value, errGoexit), Stack: debug.Stack()}}
		}
		a.conclude(o, ctx.Err() != nil || w.stopping.Err() != nil)
		if err = o.err; value != nil {
			panic(value)
		}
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
