package workpool

import (
	"context"
	"fmt"

	"github.com/workpool/workpool/internal/flow"
)

// A Group is a set of tasks on one pool that are waited for together. The first
// to fail cancels the rest: the contexts of running tasks end, and queued tasks
// never start. Its methods are safe for concurrent use.
//
// Call [Group.Wait] on every Group. It can then be used again, unless it has
// failed and does not have [WithAllErrors].
type Group struct {
	invalid error // from NewGroup's arguments
	group   *flow.Group
}

// A GroupOption configures a [Group].
type GroupOption struct {
	apply func(*Group) error
}

// WithGroupLimit lets at most limit of a group's tasks run at a time, inside the
// pool's own limit. As many more may be queued; beyond that [Group.Go] waits, so
// that a slow group does not fill the pool.
//
// A wait for that limit is no overload: [WithMaxWait] sheds none of the tasks once one has started.
func WithGroupLimit(limit int) GroupOption {
	return GroupOption{func(g *Group) error {
		if g.group.Limit == 0 || limit < g.group.Limit {
			g.group.Limit = limit
		}
		return checkLimit(limit)
	}}
}

// WithAllErrors makes a group run every task, whichever fail. [Group.Wait] returns
// their errors joined, in the order in which they happened. Tasks that are added
// after that run too, and the next Wait returns theirs alone.
func WithAllErrors() GroupOption {
	return GroupOption{func(g *Group) error {
		g.group.KeepAll = true
		return nil
	}}
}

// NewGroup returns an empty group on pool. Its tasks are cancelled when ctx ends.
// If an argument is bad, no task runs, and Wait says why.
func NewGroup(ctx context.Context, pool *Pool, opts ...GroupOption) *Group {
	both := new(struct { // in one allocation, though a Group is comparable and a flow.Group is not
		outer Group
		inner flow.Group
	})
	g := &both.outer
	g.invalid, g.group = checkWork(pool, "", false), &both.inner
	if g.invalid == nil {
		g.group.Ctx, g.group.Pool, g.group.Cost = ctx, &pool.pool, pool.pool.Cost()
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
// The context is the caller's own. It bounds the wait for room. A task that adds
// tasks passes the one that it was given, and then waits only if it has a pool's
// room of unfinished subtasks. The context that
// task gets has the values of ctx and of the group's. It ends when the group is
// cancelled, the pool is stopped, or Wait returns.
func (g *Group) Go(ctx context.Context, task func(context.Context) error) {
	_ = g.add(ctx, task, true) // it is recorded
}

// TryGo is like [Group.Go], but never waits. If task cannot be added, it returns
// the reason, such as [ErrFull], and the group is not affected.
func (g *Group) TryGo(ctx context.Context, task func(context.Context) error) error {
	return g.add(ctx, task, false)
}

func (g *Group) add(ctx context.Context, task func(context.Context) error, wait bool) error {
	switch {
	case g.invalid != nil:
		return g.invalid
	case task != nil:
		return g.group.Add(ctx, task, wait)
	case wait:
		g.group.Fail(errNil("task"))
	}
	return errNil("task")
}

// Wait returns when every task of the group has ended or been skipped, those that
// tasks add meanwhile included. It returns the first real error, and not the
// cancellations that this set off. It never returns nil if a task was skipped.
// A panic that comes before the call of Wait goes to the pool's error handler too.
//
// If the group was made with a task's context, that task lends its places to the
// group while it waits. A task must not wait for the group that it is in.
func (g *Group) Wait() error {
	if g.invalid != nil || g.group == nil {
		return g.invalid
	}
	return g.group.Wait()
}
