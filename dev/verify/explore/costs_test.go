//go:build explore

package explore_test

import (
	"context"
	"slices"

	"github.com/workpool/workpool"
)

const budget = 4

// spender returns a function that makes n calls of a cost, and counts them in spent.
func (w *world) spender(n int, cost int64, spent *int64, f func(context.Context) error) func() {
	return w.caller(n, w.pool.Costing(cost), func(ctx context.Context) error {
		*spent += cost
		defer func() { *spent -= cost }()
		w.expect(*spent <= budget, "costs of %d under a budget of %d", *spent, budget)
		return f(ctx)
	})
}

// spareBudget has calls take and return costs without the lock, while others wait for them or get records.
func spareBudget(w *world) {
	w.open(2, w.queue, workpool.WithBudget(budget))
	first, err := w.pool.Acquire(bg)
	w.check(err)
	w.check(workpool.Do(bg, w.pool.Costing(1), w.job))
	first(nil)
	var spent int64
	nested := func(ctx context.Context) error { return workpool.Do(ctx, w.pool, w.job) }
	w.together(w.spender(2, 1, &spent, w.job), w.spender(2, 2, &spent, w.job), w.spender(1, 3, &spent, nested))
	w.expect(w.pool.Stats().Cost == 0, "a cost of %d is left", w.pool.Stats().Cost)
}

// keptCosts leaves a pipeline at some point. Each result is seen once, and a batch that holds the budget is yielded.
func keptCosts(w *world) {
	w.open(2, w.queue, workpool.WithBudget(budget))
	made, seen := 0, 0
	first := workpool.Map(bg, w.pool, slices.Values([]int{2, 1, 3, 2}), func(_ context.Context, v int) (int, error) {
		made++
		return v, nil
	}, workpool.WithItemCost(func(v int) int64 { return int64(v) }), workpool.WithDiscard(func(int) { seen++ }))
	left := w.choose(4)
	for _, err := range workpool.Then(bg, w.pool, workpool.Batch(bg, first, 3, 1<<50), func(_ context.Context, batch []int) (int, error) {
		seen += len(batch)
		return 0, nil
	}) {
		w.check(err)
		left--
		if left < 0 {
			break
		}
	}
	w.expect(made == seen && w.pool.Stats().Cost == 0, "%d results, %d seen; %v", made, seen, w.pool.Stats())
}
