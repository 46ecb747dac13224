package workpool

import (
	"context"
	"fmt"
)

// Costing returns a handle on p whose tasks have that cost: bytes, tokens, or whatever [WithBudget] and
// [WithCostRate] count. It works for every kind of call, and on a child pool or a key too:
//
//	err := workpool.Do(ctx, pool.Costing(size), task)
//
// The handle is small, and need not be kept or closed. Its other methods are those of p. The cost replaces
// any that p had, and goes for each task of a group, item of a stream, child or key that is made with the handle.
// A task has it until its function returns; [WithItemCost] covers a stream's results too.
//
// A task whose cost is negative, or could never be met, is refused with an error that names it.
func (p *Of[T]) Costing(cost int64) *Of[T] {
	return &Of[T]{pool: p.pool.Costing(cost), log: p.log, stopwatch: p.stopwatch, plain: p.plain}
}

// WithBudget keeps the costs of a pool's started tasks, and those of its children and keys, from adding up to
// more than n; see [Of.Costing] and [WithItemCost]. A task with no cost needs none of it.
//
// A task takes its cost and its places together, and waits in the queue until it can. If it does not fit when its
// turn comes, later tasks with a cost wait behind it, so a large one does not starve. Only work that a holder of
// the budget is waiting for goes ahead. A task keeps its cost while it waits or yields, and gives it up between
// attempts, unless a stream holds it. One that waits for more than can ever be free gets [ErrDeadlock].
func WithBudget(n int64) Option {
	return Option{"WithBudget", forRoot | forChild, func(c *config) error {
		c.Budget = n
		if n < 1 {
			return fmt.Errorf("workpool: budget is %d, want at least 1", n)
		}
		return nil
	}}
}

// A CostLimiter paces tasks by their costs; see [WithCostRate]. The Limiter of golang.org/x/time/rate is one.
//
// If it has a method Burst() int, a higher cost is refused at once. Otherwise a call fails if the limiter refuses
// its cost and yet grants 0. A task that Submit has accepted must run, so it pays such a cost in parts.
type CostLimiter interface {
	// WaitN blocks until a task of cost n may start, or ctx ends. An error that is not due to n goes to the
	// pool's error handler, and WaitN is called again after a back-off.
	WaitN(ctx context.Context, n int) error
}

// WithCostRate makes each task that has a cost wait for limiter before each attempt, as for an API with a quota
// of tokens. Meanwhile it stays queued and holds no place, and later tasks with a cost wait behind it. The
// limiter is asked only when the task could otherwise start.
func WithCostRate(limiter CostLimiter) Option {
	return Option{"WithCostRate", forRoot | forChild, func(c *config) error {
		c.CostLimiter = limiter
		return checkLimiter(limiter)
	}}
}
