package workpool_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/workpool/workpool"
)

// The caller does the work itself, under the pool's limit, and says how it went.
func ExampleOf_Acquire() {
	pool, _ := workpool.New(8)
	defer pool.Close()

	lookUp := func(ctx context.Context, id string) (err error) {
		done, err := pool.Acquire(ctx)
		if err != nil {
			return err
		}
		defer func() { done(err) }()
		_, err = parse(ctx, id)
		return err
	}
	_ = lookUp(context.Background(), "42")
	_ = lookUp(context.Background(), "forty-two")

	stats := pool.Stats()
	fmt.Println(stats.Completed, "completed,", stats.Failed, "failed")
	// Output: 2 completed, 1 failed
}

func ExampleOf_TryAcquire() {
	pool, _ := workpool.New(1)
	defer pool.Close()

	done, _ := pool.TryAcquire()
	_, err := pool.TryAcquire()
	fmt.Println(err)
	done(nil)
	// Output: workpool: pool is full
}

// A key's pool works wherever a pool does. One tenant's backlog delays no other.
func ExampleKeyed_For() {
	ctx := context.Background()
	pool, _ := workpool.New(8)
	defer pool.Close()
	tenants, _ := workpool.NewKeyed[string](pool)

	busy := make(chan struct{})
	defer close(busy)
	_ = tenants.For("acme").Submit(ctx, func() { <-busy })

	fmt.Println(workpool.MapSlice(ctx, tenants.For("globex"), []string{"1", "2", "3"}, parse))
	// Output: [1 2 3] <nil>
}

func ExampleWithKeyLimit() {
	pool, _ := workpool.New(8)
	defer pool.Close()
	tenants, _ := workpool.NewKeyed[string](pool, workpool.WithKeyLimit(2))

	for _, tenant := range []string{"acme", "acme", "acme", "globex"} {
		done, err := tenants.For(tenant).TryAcquire()
		defer done(nil)
		fmt.Println(tenant, err)
	}
	// Output:
	// acme <nil>
	// acme <nil>
	// acme workpool: pool is full
	// globex <nil>
}

// Each task holds a connection while it waits for a subtask. No third task
// begins meanwhile, so two connections are enough.
func ExampleDo_nested() {
	pool, _ := workpool.New(2)
	defer pool.Close()
	connections := make(chan struct{}, 2)

	orders := slices.Values([]string{"1", "2", "3", "4", "5"})
	fmt.Println(workpool.ForEach(context.Background(), pool, orders, func(ctx context.Context, order string) error {
		connections <- struct{}{}
		defer func() { <-connections }()
		return workpool.Do(ctx, pool, func(ctx context.Context) error {
			_, err := parse(ctx, order)
			return err
		})
	}))
	// Output: <nil>
}
