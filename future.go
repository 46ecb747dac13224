package workpool

import (
	"context"
	"sync/atomic"

	"github.com/workpool/workpool/internal/list"
)

// A Future is the result of a function that was handed to [Go] or [TryGo]. Its
// methods are safe for concurrent use.
type Future[R any] struct {
	call call[func()]
	fn   func(context.Context) (R, error)

	ended   atomic.Bool // publishes value and err
	awaited atomic.Bool // done or waiters may need telling
	hasDone atomic.Bool
	value   R
	err     error

	// Under the lock.
	done    chan struct{} // made when first asked for
	waiters list.List[waiter[func()]]
}

// Do runs task on pool and returns its error. It is [Go] and [Future.Wait] in one,
// except that once task has started, Do returns only when task has.
func Do(ctx context.Context, pool *Pool, task func(context.Context) error) error {
	if task == nil {
		return errNil("task")
	}
	f := Go(ctx, pool, func(ctx context.Context) (struct{}, error) { return struct{}{}, task(ctx) })
	_, err := f.wait(ctx, nil)
	return err
}

// Go waits for room in pool, and submits fn. If the pool refuses it, the Future
// holds the reason.
//
// The context that fn gets has the values of ctx, and ends when ctx does or the
// pool is stopped. If that happens before fn starts, it never does, and the
// Future ends at once. A panic in fn becomes a [*PanicError] in the Future, and
// goes nowhere else.
func Go[R any](ctx context.Context, pool *Pool, fn func(context.Context) (R, error)) *Future[R] {
	f := &Future[R]{fn: fn}
	if err := f.submit(ctx, pool, false); err != nil {
		f.call.scope, f.done = nil, make(chan struct{})
		close(f.done)
		f.publish(outcome{err: err})
	}
	return f
}

// TryGo is [Go] that never waits. If the pool refuses fn it returns no Future and
// the reason, such as [ErrFull].
func TryGo[R any](ctx context.Context, pool *Pool, fn func(context.Context) (R, error)) (*Future[R], error) {
	f := &Future[R]{fn: fn}
	if err := f.submit(ctx, pool, true); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Future[R]) submit(ctx context.Context, pool *Pool, try bool) error {
	if err := checkWork(pool, "task", f.fn == nil); err != nil {
		return err
	}
	if err := contextError(ctx); err != nil {
		return err
	}
	e, l := pool.engine, pool.lane
	caller := e.caller(ctx)
	var counted *scope[func()]
	if caller == nil && l.direct {
		if counted = l.pool.knownScope(ctx.Done()); counted != nil {
			f.call.init(ctx, counted, f)
			if counted.added.Add(1); !counted.forgotten.Load() && e.pushJob(&f.call) {
				return nil
			}
		}
	}

	e.lock()
	defer e.unlock()
	if counted != nil {
		e.release(counted)
	}
	parent, err := e.admit(l, &request[func()]{ctx: ctx, caller: caller, try: try})
	if err != nil {
		return explain(ctx, err)
	}
	if isClosed(ctx.Done()) { // its scope may have been swept already
		e.review(l)
		return contextError(ctx)
	}
	f.call.init(ctx, e.sharedScope(ctx, l.pool, caller), f)
	f.call.scope.added.Add(1)
	e.accept(l, parent, slot[func()]{call: &f.call})
	return nil
}

func (f *Future[R]) run() outcome {
	var err error
	f.value, err = f.fn(&f.call)
	return f.call.outcome(err)
}

func (f *Future[R]) publish(o outcome) bool {
	f.fn, f.err = nil, o.err
	f.ended.Store(true)
	return f.awaited.Load()
}

func (f *Future[R]) announce(outcome) {
	f.closeDone()
	f.call.scope.engine.signalAll(&f.waiters)
}

func (f *Future[R]) closeDone() {
	if f.done != nil && f.ended.Load() && !isClosed(f.done) {
		close(f.done)
	}
}

// Wait returns the function's result. If ctx ends first, Wait gives up with the
// context's error, and the function is not disturbed.
//
// A task that passes its own context lends its place in the pool while it waits.
func (f *Future[R]) Wait(ctx context.Context) (R, error) { return f.wait(ctx, ctx.Done()) }

func (f *Future[R]) wait(ctx context.Context, giveUp <-chan struct{}) (R, error) {
	if !f.ended.Load() && !f.await(ctx, giveUp) {
		var none R
		return none, contextError(ctx)
	}
	if f.hasDone.Load() { // Done must not lag behind
		f.call.scope.engine.mu.Lock()
		f.closeDone()
		f.call.scope.engine.mu.Unlock()
	}
	return f.value, f.err
}

func (f *Future[R]) await(ctx context.Context, giveUp <-chan struct{}) (ended bool) {
	s := f.call.scope
	e := s.engine
	caller := e.caller(ctx)
	e.lock()
	if f.awaited.Store(true); f.ended.Load() {
		e.unlock()
		return true
	}
	if parent := caller.running(); parent != nil {
		e.adopt(&f.call, parent)
	}
	e.await(&f.waiters, caller, giveUp)
	if !f.ended.Load() && s.ended() {
		e.lock()
		e.sweep(s) // now rather than in a moment, so that the room is free
		e.unlock()
	}
	return f.ended.Load()
}

// Done returns a channel that is closed when the result is ready, for use in a
// select. A task that receives from it keeps its place in the pool, and so can
// deadlock a pool that [Future.Wait] would not.
func (f *Future[R]) Done() <-chan struct{} {
	if f.call.scope == nil { // it was refused
		return f.done
	}
	e := f.call.scope.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if f.done == nil {
		f.done = make(chan struct{})
		f.hasDone.Store(true)
		f.awaited.Store(true)
	}
	f.closeDone()
	return f.done
}
