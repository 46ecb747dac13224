package workpool

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
)

// A Group is a set of tasks on one pool that are waited for together. The first
// to fail cancels the rest: the contexts of running tasks end, and queued tasks
// never start. Its methods are safe for concurrent use.
//
// Call [Group.Wait] on every Group. One that has not failed can be used again.
type Group struct {
	ctx     context.Context
	engine  *engine[func()]
	lane    *lane[func()]
	owner   *call[func()]
	keepAll bool
	invalid error // from NewGroup's arguments

	current atomic.Pointer[round] // or nil; set under the lock
}

// A GroupOption configures a [Group].
type GroupOption struct {
	apply func(*Group) error
}

// WithGroupLimit lets at most limit of a group's tasks run at a time, inside the
// pool's own limit. As many more may be queued; beyond that [Group.Go] waits, so
// that a slow group does not fill the pool.
func WithGroupLimit(limit int) GroupOption {
	return GroupOption{func(g *Group) error {
		g.lane = newLane(g.lane, limit, limit)
		return checkLimit(limit)
	}}
}

// WithAllErrors makes a group run every task, whichever fail. [Group.Wait] returns
// their errors joined, in the order in which they happened.
func WithAllErrors() GroupOption {
	return GroupOption{func(g *Group) error {
		g.keepAll = true
		return nil
	}}
}

// NewGroup returns an empty group on pool. Its tasks are cancelled when ctx ends.
// If an argument is bad, no task runs, and Wait says why.
func NewGroup(ctx context.Context, pool *Pool, opts ...GroupOption) *Group {
	g := &Group{ctx: ctx, invalid: checkWork(pool, "", false)}
	if g.invalid == nil {
		g.engine, g.lane, g.owner = pool.engine, pool.lane, pool.engine.caller(ctx)
	}
	for i := 0; i < len(opts) && g.invalid == nil; i++ {
		if opts[i].apply == nil {
			g.invalid = fmt.Errorf("workpool: option %d is the zero GroupOption", i)
		} else {
			g.invalid = opts[i].apply(g)
		}
	}
	return g
}

// Go waits for room in the pool, and adds task to the group. If task cannot be
// added, that is a failure of the group, which Wait reports.
//
// The context is the caller's own. It bounds the wait for room; a task that adds
// tasks passes the one that it was given, and then never waits. The context that
// task gets has the values of ctx and of the group's. It ends when the group is
// cancelled, the pool is stopped, or Wait returns.
func (g *Group) Go(ctx context.Context, task func(context.Context) error) {
	_ = g.add(ctx, task, false) // it is recorded
}

// TryGo is [Group.Go] that never waits. If task cannot be added, it returns the
// reason, such as [ErrFull], and the group is not affected.
func (g *Group) TryGo(ctx context.Context, task func(context.Context) error) error {
	return g.add(ctx, task, true)
}

func (g *Group) add(ctx context.Context, task func(context.Context) error, try bool) error {
	if g.invalid != nil {
		return g.invalid
	}
	e := g.engine
	b, number := g.enter()
	var err error
	switch {
	case task == nil:
		err = errNil("task")
	case ctx.Err() != nil:
		err = contextError(ctx)
	default:
		caller := e.caller(ctx)
		t := b.newTask(number, caller != g.owner)
		t.fn = task
		t.call.init(ctx, b.scope, t)
		if err = b.submit(&request[func()]{ctx: ctx, caller: caller, try: try}, &t.call); err != nil {
			t.fn = nil // its slab may live on
		}
	}
	if err != nil {
		e.lock()
		defer e.unlock()
		if !try {
			b.record(outcome{err: err, kind: skipped})
		}
		e.release(b.scope)
	}
	return err
}

// enter counts one more task in the current round, and returns that and the task's number.
func (g *Group) enter() (b *round, number uint64) {
	b = g.current.Load()
	if b != nil {
		// Wait clears current and then reads the count, so one of us sees the other.
		if number = b.scope.added.Add(1); g.current.Load() == b {
			return b, number
		}
	}
	e := g.engine
	e.lock()
	defer e.unlock()
	now := g.current.Load()
	if now == nil {
		now = &round{batch: batch{keepAll: g.keepAll}}
		now.begin(g.ctx, e, g.lane, g.owner)
		now.scope.values = new(sync.Map)
		g.current.Store(now)
	}
	if number = now.scope.added.Add(1); b != nil {
		e.release(b.scope)
	}
	return now, number
}

// Wait returns when every task of the group has ended or been skipped, those that
// tasks add meanwhile included. It returns the first real error, and not the
// cancellations that this set off. It never returns nil if a task was skipped.
//
// If the group was made with a task's context, that task lends its place in the
// pool while it waits. A task must not wait for the group that it is in.
func (g *Group) Wait() error {
	if g.invalid != nil {
		return g.invalid
	}
	g.engine.lock()
	b := g.current.Load()
	if b == nil {
		g.engine.unlock()
		return nil
	}
	for {
		b.awaitJobs()
		// A round that has failed stays, and refuses further tasks.
		if b.verdict() != nil || !g.current.CompareAndSwap(b, nil) || b.scope.pending() == 0 {
			return b.end()
		}
		g.current.Store(b) // a task was being added just then
	}
}
