package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/workpool/workpool"
)

func ExampleOf_Costing() {
	pool, _ := workpool.New(8, workpool.WithBudget(512))
	defer pool.Close()

	for _, size := range []int64{200, 600} {
		fmt.Println(workpool.Do(context.Background(), pool.Costing(size), func(context.Context) error {
			fmt.Println("in use:", pool.Stats().Cost)
			return nil
		}))
	}
	// Output:
	// in use: 200
	// <nil>
	// workpool: cost is 600, above the budget of 512
}

// A till stands for a rate.Limiter of golang.org/x/time/rate.
type till struct{}

func (till) WaitN(_ context.Context, n int) error {
	fmt.Println("paid", n)
	return nil
}

func ExampleWithCostRate() {
	pool, _ := workpool.New(8, workpool.WithCostRate(till{}))
	defer pool.Close()

	fmt.Println(workpool.Do(context.Background(), pool.Costing(250), func(context.Context) error { return nil }))
	// Output:
	// paid 250
	// <nil>
}

// The second item does not fit beside the first, so it starts only when the loop has finished with that.
func ExampleWithItemCost() {
	pool, _ := workpool.New(8, workpool.WithBudget(5))
	defer pool.Close()

	size := workpool.WithItemCost(func(s string) int64 { return int64(len(s)) })
	for n, err := range workpool.Map(context.Background(), pool, slices.Values([]string{"1000", "200"}), parse, size) {
		fmt.Println(n, err, "with", pool.Stats().Cost, "in use")
	}
	// Output:
	// 1000 <nil> with 4 in use
	// 200 <nil> with 3 in use
}

func ExampleWithDiscard() {
	pool, _ := workpool.New(1)
	defer pool.Close()

	undo := workpool.WithDiscard(func(n int) { fmt.Println("discard", n) })
	_, err := workpool.MapSlice(context.Background(), pool, []string{"1", "2", "three"}, parse, undo)
	fmt.Println(err)
	// Output:
	// discard 1
	// discard 2
	// strconv.Atoi: parsing "three": invalid syntax
}

func ExampleWithWindow() {
	pool, _ := workpool.New(8)
	defer pool.Close()

	input := func(yield func(string) bool) {
		for _, s := range []string{"1", "2"} {
			fmt.Println("read", s)
			if !yield(s) {
				return
			}
		}
	}
	for n, err := range workpool.Map(context.Background(), pool, input, parse, workpool.WithWindow(1)) {
		fmt.Println("got", n, err)
	}
	// Output:
	// read 1
	// got 1 <nil>
	// read 2
	// got 2 <nil>
}

func ExampleIsThrottled() {
	err := fmt.Errorf("fetch: %w", workpool.Throttled(errors.New("429"), 1500*time.Millisecond))
	fmt.Println(workpool.IsThrottled(err))
	fmt.Println(workpool.IsPermanent(err))
	// Output:
	// 1.5s true
	// false
}
