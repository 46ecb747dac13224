package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/workpool/workpool"
)

func parse(_ context.Context, s string) (int, error) { return strconv.Atoi(s) }

func ExampleDo() {
	pool, _ := workpool.New(8)
	defer pool.Close()

	fmt.Println(workpool.Do(context.Background(), pool, func(context.Context) error {
		return errors.New("no such user")
	}))
	// Output: no such user
}

// A task may wait for tasks on its own pool, however small, if it passes on the context
// that it was given.
func ExampleGo() {
	pool, _ := workpool.New(1, workpool.WithQueue(0))
	defer pool.Close()

	var factorial func(ctx context.Context, n int) (int, error)
	factorial = func(ctx context.Context, n int) (int, error) {
		if n == 0 {
			return 1, nil
		}
		f := workpool.Go(ctx, pool, func(ctx context.Context) (int, error) { return factorial(ctx, n-1) })
		rest, err := f.Wait(ctx)
		return n * rest, err
	}
	fmt.Println(factorial(context.Background(), 10))
	// Output: 3628800 <nil>
}

func ExampleGroup() {
	ctx := context.Background()
	pool, _ := workpool.New(8)
	defer pool.Close()

	g := workpool.NewGroup(ctx, pool)
	g.Go(ctx, func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
	g.Go(ctx, func(context.Context) error { return errors.New("disk full") })
	fmt.Println(g.Wait())
	// Output: disk full
}

func ExampleWithAllErrors() {
	ctx := context.Background()
	pool, _ := workpool.New(8)
	defer pool.Close()

	g := workpool.NewGroup(ctx, pool, workpool.WithAllErrors(), workpool.WithGroupLimit(1))
	for _, host := range []string{"alpha", "beta"} {
		g.Go(ctx, func(context.Context) error { return fmt.Errorf("%s is down", host) })
	}
	fmt.Println(g.Wait())
	// Output:
	// alpha is down
	// beta is down
}

func ExampleMap() {
	ctx := context.Background()
	pool, _ := workpool.New(8)
	defer pool.Close()

	numbers := workpool.Map(ctx, pool, slices.Values([]string{"3", "x", "5"}), parse)
	squares := workpool.Then(ctx, pool, numbers, func(_ context.Context, n int) (int, error) { return n * n, nil })
	for square, err := range squares {
		fmt.Println(square, err)
	}
	// Output:
	// 9 <nil>
	// 0 strconv.Atoi: parsing "x": invalid syntax
	// 25 <nil>
}

func ExampleMapUnordered() {
	pool, _ := workpool.New(8)
	defer pool.Close()

	for n, err := range workpool.MapUnordered(context.Background(), pool, slices.Values([]string{"1", "2"}), parse) {
		fmt.Println(n, err)
	}
	// Unordered output:
	// 1 <nil>
	// 2 <nil>
}

func ExampleMapSlice() {
	pool, _ := workpool.New(8)
	defer pool.Close()

	fmt.Println(workpool.MapSlice(context.Background(), pool, []string{"1", "2", "3"}, parse))
	// Output: [1 2 3] <nil>
}

func ExampleForEach() {
	pool, _ := workpool.New(8)
	defer pool.Close()

	fmt.Println(workpool.ForEach(context.Background(), pool, slices.Values([]string{"1", "two"}),
		func(ctx context.Context, s string) error {
			_, err := parse(ctx, s)
			return err
		}))
	// Output: strconv.Atoi: parsing "two": invalid syntax
}

func ExampleWithRetry() {
	pool, err := workpool.New(4, workpool.WithRetry(3, time.Millisecond, time.Second))
	if err != nil {
		panic(err)
	}
	defer pool.Close()
	err = workpool.Do(context.Background(), pool, func(ctx context.Context) error {
		if workpool.Attempt(ctx) == 1 {
			return workpool.Throttled(errors.New("busy"), 2*time.Millisecond)
		}
		return workpool.Permanent(errors.New("no such row"))
	})
	fmt.Println(err, pool.Stats().Retried)
	// Output: no such row 1
}

func ExampleBatch() {
	ctx := context.Background()
	pool, err := workpool.New(4)
	if err != nil {
		panic(err)
	}
	defer pool.Close()
	double := func(_ context.Context, n int) (int, error) { return 2 * n, nil }
	doubled := workpool.Map(ctx, pool, slices.Values([]int{1, 2, 3, 4, 5}), double)
	for rows, err := range workpool.Batch(ctx, doubled, 2, time.Minute) {
		fmt.Println(rows, err)
	}
	// Output:
	// [2 4] <nil>
	// [6 8] <nil>
	// [10] <nil>
}

func ExampleWithMaxWait() {
	ctx := context.Background()
	pool, err := workpool.New(1, workpool.WithMaxWait(time.Millisecond))
	if err != nil {
		panic(err)
	}
	defer pool.Close()
	done, err := pool.TryAcquire() // the pool is now busy
	defer done(err)
	err = workpool.Do(ctx, pool, func(context.Context) error { return nil })
	fmt.Println(errors.Is(err, workpool.ErrFull))
	// Output: true
}

func ExampleWithFairShare() {
	ctx := context.Background()
	pool, err := workpool.NewFunc(1, func(name string) { fmt.Println(name) })
	if err != nil {
		panic(err)
	}
	defer pool.Close()
	tenants, err := workpool.NewKeyed[string](pool, workpool.WithFairShare())
	if err != nil {
		panic(err)
	}
	done, err := tenants.For("heavy").Acquire(ctx)
	for _, name := range []string{"heavy", "heavy", "quiet"} {
		err = errors.Join(err, tenants.Submit(ctx, name, name))
	}
	time.Sleep(time.Millisecond) // time that the heavy tenant uses
	done(err)
	// Output:
	// quiet
	// heavy
	// heavy
}

func ExampleWithSlowTask() {
	slow := make(chan workpool.SlowTask)
	pool, err := workpool.New(4, workpool.WithName("mail"),
		workpool.WithSlowTask(time.Millisecond, func(t workpool.SlowTask) { slow <- t }))
	if err != nil {
		panic(err)
	}
	defer pool.Close()
	err = pool.Submit(context.Background(), func() { fmt.Println("stuck in", (<-slow).Pool) })
	if err != nil {
		panic(err)
	}
	// Output: stuck in mail
}
