package flow

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/workpool/workpool/internal/cancel"
	"github.com/workpool/workpool/internal/engine"
)

// A Future is a job whose result is kept for whoever asks.
type Future[R any] struct {
	job      job
	fn       func(context.Context) (R, error)
	audience atomic.Pointer[audience] // nil until someone has to wait
	ended    atomic.Bool              // publishes value and err
	value    R
	err      error
}

// An audience is those who wait for a future.
type audience struct {
	mu       sync.Mutex
	waiters  waitList
	done     chan struct{} // made when first asked for
	gaveUp   bool          // some waiter has
	panicked bool          // the function has, and the result is about to come
}

// Submit submits fn to p. If wait is false, it does not wait for room.
func (f *Future[R]) Submit(ctx context.Context, p *pool, fn func(context.Context) (R, error), wait bool) error {
	f.fn = fn
	return p.Go(ctx, &f.job, f, wait)
}

// Refuse ends a future that was not submitted.
func (f *Future[R]) Refuse(err error) { f.Finish(engine.Outcome{Err: err}) }

// Run implements [engine.Work].
func (f *Future[R]) Run() (extra int, err error) {
	f.value, err = f.fn(&f.job)
	return 0, err
}

// Failed implements [engine.Work]. It reports a panic that it has reason to think nobody will see.
func (f *Future[R]) Failed(o engine.Outcome) {
	if !o.Panicked() {
		return
	}
	a, s := f.attend(), f.job.Scope()
	a.mu.Lock()
	a.panicked = true
	unheard := a.waiters.Empty() && (a.gaveUp || s.Over())
	if a.mu.Unlock(); unheard {
		s.Report(o.Err)
	}
}

// Finish implements [engine.Work].
func (f *Future[R]) Finish(o engine.Outcome) (wake engine.Wakeups[func()]) {
	if f.fn = nil; o.Err != nil {
		f.err = o.Err
	}
	f.ended.Store(true)
	// A waiter makes the audience and then reads ended, so one of us sees the other.
	if a := f.audience.Load(); a != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.closeDoneLocked()
		a.waiters.Take(&wake)
	}
	return wake
}

func (f *Future[R]) attend() *audience {
	if f.audience.Load() == nil {
		f.audience.CompareAndSwap(nil, new(audience))
	}
	return f.audience.Load()
}

func (a *audience) closeDoneLocked() {
	if a.done != nil && !cancel.IsClosed(a.done) {
		close(a.done)
	}
}

// Wait returns the result, or the error of ctx if that ends first.
func (f *Future[R]) Wait(ctx context.Context) (R, error) {
	if f.ended.Load() && f.audience.Load() == nil || f.await(ctx) {
		return f.value, f.err
	}
	var none R
	return none, engine.ContextError(ctx)
}

func (f *Future[R]) await(ctx context.Context) (ended bool) {
	s := f.job.Scope()
	if f.ended.Load() {
		return f.sleep(nil, nil)
	}
	caller := s.Caller(ctx)
	if caller != nil && ctx.Err() == nil {
		wait := new(engine.Wait)
		defer wait.End()
		f.job.Adopt(caller, wait)
	}
	if f.sleep(caller, ctx.Done()) {
		return true
	}
	if s.Over() { // now rather than in a moment, so that the room is free
		f.job.Cancel(s.Err())
	}
	return f.ended.Load() && f.sleep(nil, nil)
}

// sleep waits until f has ended or done is closed, and reports whether f has ended.
func (f *Future[R]) sleep(caller *job, done <-chan struct{}) (ended bool) {
	a := f.attend()
	a.mu.Lock()
	defer a.mu.Unlock()
	for !f.ended.Load() {
		if a.panicked {
			done = nil
		} else if cancel.IsClosed(done) {
			a.gaveUp = true
			return false
		}
		f.job.Scope().Sleep(&a.waiters, &a.mu, caller, done)
	}
	a.closeDoneLocked() // Done must not lag behind
	return true
}

// Done returns a channel that is closed when the result is ready.
func (f *Future[R]) Done() <-chan struct{} {
	a := f.attend()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.done == nil {
		a.done = make(chan struct{})
	}
	if f.ended.Load() {
		a.closeDoneLocked()
	}
	return a.done
}
