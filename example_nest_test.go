package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/workpool/workpool"
)

// The pool cannot see a wait on a channel. Without Yield, the reader would keep the only place from the writer.
func ExampleYield() {
	ctx := context.Background()
	pool, _ := workpool.New(1)
	defer pool.Close()
	messages := make(chan string, 1)

	group := workpool.NewGroup(ctx, pool)
	group.Go(ctx, func(ctx context.Context) error {
		var message string
		err := workpool.Yield(ctx, func() error {
			select {
			case message = <-messages:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		fmt.Println("read", message)
		return err
	})
	group.Go(ctx, func(context.Context) error {
		messages <- "hello"
		return nil
	})
	fmt.Println(group.Wait())
	// Output:
	// read hello
	// <nil>
}

// Two transfers each hold one account and call the other's. After a second one of them fails, and the other
// goes on. Transfers that always took the lower account first would not meet this.
func ExampleErrDeadlock() {
	ctx := context.Background()
	pool, _ := workpool.New(8, workpool.WithName("accounts"), workpool.WithErrorHandler(func(error) {}))
	defer pool.Close()
	accounts, _ := workpool.NewKeyed[string](pool)

	var bothBegun sync.WaitGroup
	bothBegun.Add(2)
	transfers := workpool.NewGroup(ctx, pool, workpool.WithAllErrors())
	transfer := func(from, to string) {
		transfers.Go(ctx, func(ctx context.Context) error {
			return workpool.Do(ctx, accounts.For(from), func(ctx context.Context) error {
				bothBegun.Done()
				bothBegun.Wait()
				return workpool.Do(ctx, accounts.For(to), func(context.Context) error {
					fmt.Println("a transfer is made")
					return nil
				})
			})
		})
	}
	transfer("ann", "bob")
	transfer("bob", "ann")
	fmt.Println(errors.Is(transfers.Wait(), workpool.ErrDeadlock))
	// Output:
	// a transfer is made
	// true
}
