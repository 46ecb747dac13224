package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/workpool/workpool/cluster"
)

func ExampleOpenLimit() {
	ctx, conn, _, done := setUp()
	defer done()
	partner, err := cluster.OpenLimit(ctx, conn, "partner", 5)
	if err != nil {
		log.Panic(err)
	}
	err = partner.Do(ctx, func(ctx context.Context) error {
		status, err := partner.Status(ctx)
		fmt.Println(status.Holders[0].Places, "of", status.Size)
		return err
	})
	fmt.Println(err, partner.Resize(ctx, 10))
	// Output:
	// 1 of 5
	// <nil> <nil>
}

func ExampleWithKey() {
	ctx, conn, pool, done := setUp()
	defer done()
	type Event struct{ Customer, What string }
	partner := must(cluster.OpenLimit(ctx, conn, "partner", 5))

	q, err := cluster.Open[Event](ctx, conn, "events",
		cluster.WithLimit(partner),
		cluster.WithKey(func(e Event) string { return e.Customer }))
	if err != nil {
		log.Panic(err)
	}
	defer background(ctx, func(ctx context.Context) error {
		return q.Work(ctx, pool, func(_ context.Context, e Event) error {
			fmt.Println(e.Customer, e.What)
			return nil
		})
	})()
	_, err = q.SubmitAll(ctx, []Event{{"ann", "ordered"}, {"ann", "paid"}, {"ann", "left"}})
	fmt.Println(errors.Join(err, q.Wait(ctx)))
	// Output:
	// ann ordered
	// ann paid
	// ann left
	// <nil>
}

func ExampleQueue_Cancel() {
	ctx, conn, pool, done := setUp()
	defer done()
	q := must(cluster.Open[string](ctx, conn, "exports"))
	started, ended := make(chan struct{}), make(chan error)
	defer background(ctx, func(ctx context.Context) error {
		return q.Work(ctx, pool, func(ctx context.Context, _ string) error {
			close(started)
			<-ctx.Done()
			ended <- context.Cause(ctx)
			return ctx.Err()
		})
	})()

	handle, _, err := q.Enqueue(ctx, "everything", cluster.WithTaskID("export-7"))
	fmt.Println(handle, err)
	<-started
	fmt.Println(q.Cancel(ctx, handle))
	fmt.Println(<-ended)
	// Output:
	// exports:1 <nil>
	// false <nil>
	// the task was cancelled
}

func ExampleQueue_RunNow() {
	ctx, conn, pool, done := setUp()
	defer done()
	q := must(cluster.Open[string](ctx, conn, "reports", cluster.WithAttempts(1), cluster.WithLogger(discard)))
	handle, _, err := q.Enqueue(ctx, "yearly", cluster.WithStart(time.Now().AddDate(1, 0, 0)))
	stop := background(ctx, func(ctx context.Context) error {
		return q.Work(ctx, pool, func(context.Context, string) error { return errors.New("503 from upstream") })
	})
	fmt.Println(errors.Join(err, q.RunNow(ctx, handle), q.Wait(ctx)))
	stop()

	fmt.Println(q.RetryDeadFunc(ctx, func(letter cluster.DeadLetter) bool { return strings.Contains(letter.Cause, "503") }))
	fmt.Println(q.Delete(ctx))
	// Output:
	// <nil>
	// 1 <nil>
	// <nil>
}
