package workpool

import (
	"context"
	"fmt"
	"sync"
)

// A Group is a set of tasks on one pool that are waited for together. The first
// to fail cancels the rest: the contexts of running tasks end, and queued tasks
// never start. Its methods are safe for concurrent use.
//
// Call [Group.Wait] on every Group. One that has not failed can be used again.
type Group struct {
	batch
	invalid error // from NewGroup's arguments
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
	g := &Group{invalid: checkWork(pool, "", false)}
	if g.invalid == nil {
		g.init(ctx, pool)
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
	err := contextError(ctx)
	if task == nil {
		err = errNil("task")
	}
	t := &groupTask{group: g, fn: task}
	r := request[func()]{ctx: ctx, caller: e.caller(ctx), try: try}

	e.lock()
	defer e.unlock()
	if len(g.errs) > 0 && !g.keepAll {
		return g.errs[0]
	}
	if g.scope == nil {
		g.begin()
		g.scope.values = new(sync.Map)
	}
	if err == nil {
		err = g.submit(r, t, &t.call)
	}
	if err != nil && !try {
		g.record(outcome{err: err, kind: skipped})
	}
	return err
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
	return g.wait()
}

type groupTask struct {
	call  call[func()]
	group *Group
	fn    func(context.Context) error
}

func (t *groupTask) run() outcome { return t.call.outcome(t.fn(&t.call)) }

func (t *groupTask) end(o outcome) {
	t.fn = nil
	t.group.record(o)
	t.group.release()
}
