package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

func ExampleQueue_Enqueue() {
	ctx, conn, _, done := setUp()
	defer done()
	type Reminder struct{ Order string }
	q := must(cluster.Open[Reminder](ctx, conn, "reminders", cluster.WithID(func(r Reminder) string { return r.Order })))

	handle, duplicate, err := q.Enqueue(ctx, Reminder{Order: "A-17"},
		cluster.WithStart(time.Now().Add(24*time.Hour)), cluster.WithHeader("Tenant", "acme"))
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("duplicate:", duplicate)

	for task, err := range q.Tasks(ctx) {
		fmt.Println(task.ID, task.Headers, time.Until(task.Start).Round(time.Hour), err)
	}
	fmt.Println(q.Cancel(ctx, handle))
	// Output:
	// duplicate: false
	// A-17 map[Tenant:acme] 24h0m0s <nil>
	// true <nil>
}

func ExampleCurrent() {
	ctx, conn, pool, done := setUp()
	defer done()
	q := must(cluster.Open[string](ctx, conn, "pages", cluster.WithID(func(path string) string { return path }),
		cluster.WithTimeout(10*time.Millisecond), cluster.WithBackoff(time.Millisecond, time.Second), cluster.WithLogger(discard)))
	defer background(ctx, func(ctx context.Context) error {
		return q.Work(ctx, pool, func(ctx context.Context, _ string) error {
			task, _ := cluster.Current(ctx)
			fmt.Printf("%s, attempt %d, after %q\n", task.ID, workpool.Attempt(ctx), task.Cause)
			switch workpool.Attempt(ctx) {
			case 1:
				<-ctx.Done()
				return ctx.Err()
			case 2:
				return workpool.Throttled(errors.New("429"), 20*time.Millisecond)
			}
			return workpool.Permanent(errors.New("410"))
		})
	})()
	err := errors.Join(q.Submit(ctx, "/index"), q.Wait(ctx))
	fmt.Println("dead:", must(q.Status(ctx)).Dead, err)
	// Output:
	// /index, attempt 1, after ""
	// /index, attempt 2, after "timed out after 10ms: context deadline exceeded"
	// /index, attempt 3, after "429"
	// dead: 1 <nil>
}

func ExampleWithPropagator() {
	ctx, conn, pool, done := setUp()
	defer done()
	type requestID struct{}
	q := must(cluster.Open[string](ctx, conn, "emails", cluster.WithPropagator(
		func(ctx context.Context, headers map[string]string) {
			headers["Request-Id"], _ = ctx.Value(requestID{}).(string)
		},
		func(ctx context.Context, headers map[string]string) context.Context {
			return context.WithValue(ctx, requestID{}, headers["Request-Id"])
		})))
	defer background(ctx, func(ctx context.Context) error {
		return q.Work(ctx, pool, func(ctx context.Context, to string) error {
			fmt.Println(to, "for request", ctx.Value(requestID{}))
			return nil
		})
	})()
	if err := errors.Join(q.Submit(context.WithValue(ctx, requestID{}, "r-42"), "ann"), q.Wait(ctx)); err != nil {
		log.Panic(err)
	}
	// Output: ann for request r-42
}

func ExampleQueue_Update() {
	ctx, conn, _, done := setUp()
	defer done()
	q := must(cluster.Open[string](ctx, conn, "emails", cluster.WithCapacity(100)))

	fmt.Println(q.Pause(ctx))
	fmt.Println(q.Update(ctx, cluster.WithCapacity(5000), cluster.WithLease(time.Minute)))
	status := must(q.Status(ctx))
	fmt.Println(status.Paused, status.Capacity, status.Lease)
	fmt.Println(q.Resume(ctx), must(q.Gauges(ctx))["paused"])
	// Output:
	// <nil>
	// <nil>
	// true 5000 1m0s
	// <nil> 0
}

func ExampleWithAPIPrefix() {
	ctx, conn, _, done := setUp()
	defer done()
	api := cluster.WithAPIPrefix("$JS.API") // or "$JS.hub.API" for the domain "hub"
	must(cluster.Open[string](ctx, conn, "emails", api, cluster.WithMaxBytes(64<<20)))
	fmt.Println(cluster.NamesWith(ctx, conn, api))
	// Output: [emails] <nil>
}
