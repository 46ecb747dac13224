package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"sync"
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

func ExampleOf_Histograms() {
	pool, err := workpool.New(8, workpool.WithTiming())
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()
	for range 3 {
		if err := workpool.Do(context.Background(), pool, func(context.Context) error { return nil }); err != nil {
			log.Panic(err)
		}
	}

	_, run := pool.Histograms()
	var quick uint64
	for i, bound := range run.Bounds {
		if bound <= 100*time.Second {
			quick += run.Counts[i]
		}
	}
	fmt.Println(quick, "tasks took at most 100 s")
	// Output: 3 tasks took at most 100 s
}
