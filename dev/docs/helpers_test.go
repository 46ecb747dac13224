package docs_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/workpool/workpool"
)

// run lets an example return errors, as the code that it stands for would. One that
// does spoils its output, and so fails.
func run(example func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if err := example(ctx); err != nil {
		fmt.Println("error:", err)
	}
}

// runOnPool is run with a pool, which it drains afterwards.
func runOnPool(example func(context.Context, *workpool.Pool) error) {
	run(func(ctx context.Context) error {
		pool, err := workpool.New(8)
		if err != nil {
			return err
		}
		return errors.Join(example(ctx, pool), pool.Close())
	})
}

func parse(_ context.Context, s string) (int, error) { return strconv.Atoi(s) }

func square(_ context.Context, n int) (int, error) { return n * n, nil }

func ping(ctx context.Context, host string) error {
	switch host {
	case "down":
		return errors.New("down is unreachable")
	case "silent":
		<-ctx.Done()
	}
	return ctx.Err()
}
