package flow

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

// A Future is a job whose result is kept for whoever asks.
type Future[R any] struct {
	job      task.Job
	fn       func(context.Context) (R, error)
	audience atomic.Pointer[audience] // nil until someone has to wait
	ended    atomic.Bool              // publishes value and err
	value    R
	err      error
}

// An audience is those who wait for a future.
type audience struct {
	done chan struct{}

	mu       sync.Mutex
	waiters  int
	closed   bool
	panicked bool // the function has, and the result is about to come
}

// Submit submits fn to h. If wait is false, it does not wait for room.
func (f *Future[R]) Submit(ctx context.Context, h *task.Home, fn func(context.Context) (R, error), cost int64, wait bool) error {
	f.fn = fn
	err := h.Go(ctx, &f.job, f, admit.Cost{Amount: cost}, wait)
	h.Release()
	return err
}

// Refuse ends a future that was not submitted.
func (f *Future[R]) Refuse(err error) { f.Finish(task.Outcome{Err: err}) }

// Run implements [task.Work].
func (f *Future[R]) Run() (extra int, err error) {
	f.value, err = f.fn(&f.job)
	return 0, err
}

// Func implements [task.Work].
func (f *Future[R]) Func() any { return f.fn }

// Failed implements [task.Work]. It reports a panic, unless someone is waiting.
func (f *Future[R]) Failed(o task.Outcome) {
	if !o.Panicked() {
		return
	}
	a := f.attend()
	a.mu.Lock()
	a.panicked = true
	unheard := a.waiters == 0
	a.mu.Unlock()
	if unheard {
		f.job.Scope().Home().Report(o.Err)
	}
}

// Finish implements [task.Work].
func (f *Future[R]) Finish(o task.Outcome) bool {
	f.fn = nil
	if o.Err != nil {
		f.err = o.Err
	}
	f.ended.Store(true)
	// A waiter makes the audience and then reads ended, so one of us sees the other.
	if a := f.audience.Load(); a != nil {
		a.close()
	}
	return false
}

func (f *Future[R]) attend() *audience {
	if f.audience.Load() == nil {
		f.audience.CompareAndSwap(nil, &audience{done: make(chan struct{})})
	}
	return f.audience.Load()
}

func (a *audience) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		a.closed = true
		close(a.done)
	}
}

// add counts waiters who come or go, and reports whether the function has panicked.
func (a *audience) add(waiters int) (panicked bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiters += waiters
	return a.panicked
}

// Wait returns the result, or the error of ctx if that ends first.
func (f *Future[R]) Wait(ctx context.Context) (R, error) {
	if !f.ended.Load() {
		if err := f.await(ctx); err != nil {
			var none R
			return none, err
		}
	}
	if a := f.audience.Load(); a != nil {
		a.close() // Done must not lag behind
	}
	return f.value, f.err
}

// await returns nil when f has ended.
func (f *Future[R]) await(ctx context.Context) (deadlock error) {
	a := f.attend()
	a.add(1)
	if !f.ended.Load() && ctx.Err() == nil {
		deadlock = f.job.Await(ctx, a.done)
	}
	if a.add(-1) { // its panic has been left to us
		_ = f.job.Await(context.WithoutCancel(ctx), f.Done()) // its function has ended, so it waits for nothing
	}
	if s := f.job.Scope(); !f.ended.Load() && s.Over() {
		f.job.Cancel(s.Err()) // now rather than in a moment, so that the room is free
	}
	if f.ended.Load() {
		return nil
	}
	return cmp.Or(deadlock, task.ContextError(ctx))
}

// Done returns a channel that is closed when the result is ready.
func (f *Future[R]) Done() <-chan struct{} {
	a := f.attend()
	if f.ended.Load() {
		a.close()
	}
	return a.done
}
