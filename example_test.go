package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool"
)

func Example() {
	ctx := context.Background()
	pool, err := workpool.New(8)
	if err != nil {
		panic(err)
	}
	defer pool.Close()

	var sum atomic.Int64
	for i := range int64(100) {
		if err := pool.Submit(ctx, func() { sum.Add(i) }); err != nil {
			panic(err)
		}
	}
	if err := pool.Wait(ctx); err != nil {
		panic(err)
	}
	fmt.Println(sum.Load())
	// Output: 4950
}

func ExampleNewFunc() {
	pool, _ := workpool.NewFunc(1, func(name string) { fmt.Println("hello,", name) })
	defer pool.Close()

	_, _ = pool.SubmitAll(context.Background(), []string{"Ada", "Ken"})
	// Output:
	// hello, Ada
	// hello, Ken
}

// A batcher is a Worker with state of its own, which needs no lock.
type batcher struct {
	id    int
	lines []string
}

func (b *batcher) Do(_ context.Context, line string) error {
	b.lines = append(b.lines, line)
	return nil
}

func (b *batcher) Close() error {
	_, err := fmt.Println("worker", b.id, "writes", b.lines)
	return err
}

func ExampleNewWorkers() {
	pool, _ := workpool.NewWorkers(1, func(id int) (workpool.Worker[string], error) {
		return &batcher{id: id}, nil
	})
	_, _ = pool.SubmitAll(context.Background(), []string{"a", "b", "c"})
	fmt.Println(pool.Close())
	// Output:
	// worker 0 writes [a b c]
	// <nil>
}

func ExampleOf_TrySubmit() {
	pool, _ := workpool.New(1, workpool.WithQueue(1))
	defer pool.Close()
	release := make(chan struct{})
	defer close(release)

	for range 3 {
		fmt.Println(pool.TrySubmit(func() { <-release }))
	}
	// Output:
	// <nil>
	// <nil>
	// workpool: pool is full
}

func ExampleOf_Pause() {
	ctx := context.Background()
	pool, _ := workpool.NewFunc(4, func(s string) { fmt.Println(s) })
	defer pool.Close()

	resume, _ := pool.Pause(ctx)
	_ = pool.Submit(ctx, "task")
	fmt.Println("maintenance")
	resume()
	// Output:
	// maintenance
	// task
}

func ExampleOf_Resize() {
	pool, _ := workpool.New(1)
	defer pool.Close()

	meeting := make(chan string)
	_ = pool.TrySubmit(func() { meeting <- "both are running" })
	_ = pool.TrySubmit(func() { fmt.Println(<-meeting) })
	_ = pool.Resize(2)
	// Output: both are running
}

func ExampleOf_Stop() {
	pool, _ := workpool.NewFunc(4, func(string) {})
	_, _ = pool.Pause(context.Background())
	_, _ = pool.SubmitAll(context.Background(), []string{"a", "b", "c"})

	fmt.Println("save for later:", pool.Stop())
	// Output: save for later: [a b c]
}

func ExampleOf_Child() {
	ctx := context.Background()
	pool, _ := workpool.NewFunc(1, func(s string) { fmt.Println(s) })
	defer pool.Close()
	urgent, _ := pool.Child(1, workpool.WithPriority(1))
	defer urgent.Close()

	resume, _ := pool.Pause(ctx)
	_ = pool.Submit(ctx, "newsletter")
	_ = urgent.Submit(ctx, "password reset")
	resume()
	// Output:
	// password reset
	// newsletter
}

func ExampleKeyed() {
	pool, _ := workpool.NewFunc(8, func(event string) { fmt.Println(event) })
	defer pool.Close()
	orders, _ := workpool.NewKeyed[int](pool)

	for event := range strings.FieldsSeq("placed paid shipped") {
		_ = orders.Submit(context.Background(), 1042, event)
	}
	// Output:
	// placed
	// paid
	// shipped
}

// everyTick is a Limiter. Most programs use golang.org/x/time/rate's.
type everyTick struct{ *time.Ticker }

func (t everyTick) Wait(ctx context.Context) error {
	select {
	case <-t.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func ExampleWithRateLimit() {
	began := time.Now()
	pool, _ := workpool.NewFunc(8, func(int) {}, workpool.WithRateLimit(everyTick{time.NewTicker(time.Millisecond)}))
	_, _ = pool.SubmitAll(context.Background(), []int{1, 2, 3})
	_ = pool.Close()
	fmt.Println(time.Since(began) >= 3*time.Millisecond)
	// Output: true
}

func ExampleWithErrorHandler() {
	pool, _ := workpool.New(1, workpool.WithErrorHandler(func(err error) {
		if pe := (*workpool.PanicError)(nil); errors.As(err, &pe) {
			fmt.Println("a task panicked:", pe.Value)
		}
	}))
	defer pool.Close()

	_ = pool.TrySubmit(func() { panic("oops") })
	// Output: a task panicked: oops
}

func ExampleWithAutoTune() {
	pool, _ := workpool.New(1024, workpool.WithAutoTune()) // 1,024 is the ceiling
	defer pool.Close()

	fmt.Println("starts below the ceiling:", pool.Stats().Limit < 1024)
	// Output: starts below the ceiling: true
}

func ExampleWithTiming() {
	pool, _ := workpool.NewFunc(4, time.Sleep, workpool.WithTiming())
	_, _ = pool.SubmitAll(context.Background(), []time.Duration{0, 2 * time.Millisecond})
	_ = pool.Close()

	run := pool.Stats().Timing.Run
	fmt.Println(run.Count, run.Max >= 2*time.Millisecond)
	// Output: 2 true
}

func ExampleWithReport() {
	pool, _ := workpool.NewFunc(4, func(int) {}, workpool.WithReport(time.Minute, func(r workpool.Report) {
		fmt.Println(r.Stats.Completed, "done,", r.Stats.Queued, "to go")
	}))
	_, _ = pool.SubmitAll(context.Background(), []int{1, 2, 3})
	_ = pool.Close() // brings the last report forward
	// Output: 3 done, 0 to go
}

func ExampleStats() {
	pool, _ := workpool.New(8)
	_ = pool.TrySubmit(func() {})
	_ = pool.Close()
	fmt.Println(pool.Stats())
	// Output: running 0/8 (peak 1), queued 0 (peak 1), workers 0, submitted 1, completed 1
}
