package docs_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/gammazero/workerpool"
	"github.com/panjf2000/ants/v2"
	"github.com/sourcegraph/conc/stream"
	"golang.org/x/sync/errgroup"

	"github.com/workpool/workpool"
)

// Each example runs the other library's code and then ours, for the same output twice.

func Example_fromErrgroup() {
	hosts := []string{"a", "down", "silent"}
	run(func(ctx context.Context) error {
		g, ctx := errgroup.WithContext(ctx)
		g.SetLimit(4)
		for _, host := range hosts {
			g.Go(func() error { return ping(ctx, host) })
		}
		return g.Wait()
	})
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		g := workpool.NewGroup(ctx, pool, workpool.WithGroupLimit(4))
		for _, host := range hosts {
			g.Go(ctx, func(ctx context.Context) error { return ping(ctx, host) })
		}
		return g.Wait()
	})
	// Output:
	// error: down is unreachable
	// error: down is unreachable
}

func Example_fromAnts() {
	greet := func(name string) { fmt.Println("hello", name) }
	run(func(context.Context) error {
		pool, err := ants.NewPoolWithFuncGeneric(8, greet)
		if err != nil {
			return err
		}
		return errors.Join(pool.Invoke("ada"), pool.ReleaseTimeout(time.Minute))
	})
	run(func(ctx context.Context) error {
		pool, err := workpool.NewFunc(8, greet, workpool.WithQueue(0))
		if err != nil {
			return err
		}
		return errors.Join(pool.Submit(ctx, "ada"), pool.Close())
	})
	// Output:
	// hello ada
	// hello ada
}

func Example_fromPond() {
	numbers := []int{1, 2, 3}
	run(func(ctx context.Context) error {
		pool := pond.NewResultPool[int](8)
		defer pool.StopAndWait()
		group := pool.NewGroupContext(ctx)
		for _, n := range numbers {
			group.SubmitErr(func() (int, error) { return square(ctx, n) })
		}
		squares, err := group.Wait()
		fmt.Println(squares)
		return err
	})
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		squares, err := workpool.MapSlice(ctx, pool, numbers, square)
		fmt.Println(squares)
		return err
	})
	// Output:
	// [1 4 9]
	// [1 4 9]
}

func Example_fromConc() {
	numbers := []int{2, 3}
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		s := stream.New().WithMaxGoroutines(8)
		for _, n := range numbers {
			s.Go(func() stream.Callback {
				r, err := square(ctx, n)
				return func() { fmt.Println(r, err) }
			})
		}
		s.Wait()

		for r, err := range workpool.Map(ctx, pool, slices.Values(numbers), square) {
			fmt.Println(r, err)
		}
		return nil
	})
	// Output:
	// 4 <nil>
	// 9 <nil>
	// 4 <nil>
	// 9 <nil>
}

func Example_fromWorkerpool() {
	task := func() { fmt.Println("done") }
	wp := workerpool.New(8)
	wp.Submit(task)
	wp.StopWait()

	run(func(ctx context.Context) error {
		pool, err := workpool.New(8, workpool.WithQueue(workpool.Unbounded))
		if err != nil {
			return err
		}
		return errors.Join(pool.Submit(ctx, task), pool.Close())
	})
	// Output:
	// done
	// done
}
