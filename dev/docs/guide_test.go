package docs_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/workpool/workpool"
)

func Example_boundedWork() {
	run(func(ctx context.Context) error {
		pool, err := workpool.New(8)
		if err != nil {
			return err
		}
		defer pool.Close()

		var sum atomic.Int64
		for i := range int64(100) {
			if err := pool.Submit(ctx, func() { sum.Add(i) }); err != nil {
				return err
			}
		}
		err = pool.Wait(ctx)
		fmt.Println(sum.Load()) // 4950
		return err
	})
	// Output: 4950
}

func Example_typedPool() {
	run(func(ctx context.Context) error {
		mailer, err := workpool.NewFunc(1, func(to string) { fmt.Println("mail to", to) })
		if err != nil {
			return err
		}
		defer mailer.Close()
		n, err := mailer.SubmitAll(ctx, []string{"ada", "bob"}) // the first n were accepted
		err = errors.Join(err, mailer.Wait(ctx))
		fmt.Println(n, "accepted")
		return err
	})
	// Output:
	// mail to ada
	// mail to bob
	// 2 accepted
}

type batcher struct{ rows []string }

func (b *batcher) Do(_ context.Context, row string) error {
	b.rows = append(b.rows, row) // no lock: a worker has one task at a time
	return nil
}

func (b *batcher) Close() error { // optional; called when the worker retires
	_, err := fmt.Println("flush", b.rows)
	return err
}

func Example_workersWithState() {
	run(func(ctx context.Context) error {
		writers, err := workpool.NewWorkers(1, func(int) (workpool.Worker[string], error) {
			return new(batcher), nil
		}, workpool.WithIdleTimeout(0)) // by default a worker retires after 2 s idle
		if err != nil {
			return err
		}
		_, err = writers.SubmitAll(ctx, []string{"a", "b"})
		return errors.Join(err, writers.Close())
	})
	// Output: flush [a b]
}

func Example_backPressure() {
	run(func(ctx context.Context) error {
		slowTask := func() { <-ctx.Done() }
		pool, err := workpool.New(1, workpool.WithQueue(1)) // room for two
		if err != nil {
			return err
		}
		for i := range 3 {
			if err := pool.TrySubmit(slowTask); errors.Is(err, workpool.ErrFull) {
				fmt.Println("shed task", i) // shed task 2
			}
		}
		pool.Stop()
		return nil
	})
	// Output: shed task 2
}

// stuck is a worker that ends a task only when the pool is stopped.
type stuck struct{ started chan struct{} }

func (s stuck) Do(ctx context.Context, _ string) error {
	close(s.started)
	<-ctx.Done()
	return nil
}

func Example_shutdown() {
	run(func(ctx context.Context) error {
		const grace = time.Millisecond
		worker := stuck{make(chan struct{})}
		pool, err := workpool.NewWorkers(1, func(int) (workpool.Worker[string], error) { return worker, nil })
		if err != nil {
			return err
		}
		if _, err := pool.SubmitAll(ctx, []string{"a", "b", "c"}); err != nil {
			return err
		}
		<-worker.started

		ctx, cancel := context.WithTimeout(context.Background(), grace)
		defer cancel()
		if pool.Shutdown(ctx) != nil {
			fmt.Println("never started:", pool.Stop()) // with a typed pool, values that can be saved
		}
		return pool.Close() // waits for the tasks that Stop interrupted
	})
	// Output: never started: [b c]
}

func Example_pauseAndResize() {
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		resume, err := pool.Pause(ctx)
		if err != nil {
			return err
		}
		fmt.Println(pool.Stats().Running) // 0: a safe time to swap what the tasks use
		resume()

		err = pool.Resize(16)
		fmt.Println(pool.Stats().Limit)
		return err
	})
	// Output:
	// 0
	// 16
}

func Example_futures() {
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		future := workpool.Go(ctx, pool, func(ctx context.Context) (int, error) {
			return parse(ctx, "42")
		})
		n, err := future.Wait(ctx)
		fmt.Println(n, err) // 42 <nil>
		return nil
	})
	// Output: 42 <nil>
}

func Example_groups() {
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		g := workpool.NewGroup(ctx, pool)
		for _, host := range []string{"a", "down", "c"} {
			g.Go(ctx, func(ctx context.Context) error { return ping(ctx, host) })
		}
		fmt.Println(g.Wait()) // down is unreachable
		return nil
	})
	// Output: down is unreachable
}

func Example_streams() {
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		numbers := workpool.Map(ctx, pool, slices.Values([]string{"1", "two", "3"}), parse)
		for n, err := range workpool.Then(ctx, pool, numbers, square) {
			fmt.Println(n, err) // 1, then the error of "two", then 9
		}
		return nil
	})
	// Output:
	// 1 <nil>
	// 0 strconv.Atoi: parsing "two": invalid syntax
	// 9 <nil>
}

func fib(ctx context.Context, pool *workpool.Pool, n int) (int, error) {
	if n < 2 {
		return n, nil
	}
	terms, err := workpool.MapSlice(ctx, pool, []int{n - 1, n - 2},
		func(ctx context.Context, n int) (int, error) {
			return fib(ctx, pool, n) // this ctx, not the outer one
		})
	if err != nil {
		return 0, err
	}
	return terms[0] + terms[1], nil
}

func Example_nesting() {
	run(func(ctx context.Context) error {
		pool, err := workpool.New(1, workpool.WithQueue(0))
		if err != nil {
			return err
		}
		defer pool.Close()
		fmt.Println(fib(ctx, pool, 10))
		return nil
	})
	// Output: 55 <nil>
}

func Example_childPools() {
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		tenant, err := pool.Child(2, workpool.WithQueue(100), workpool.WithName("acme"))
		if err != nil {
			return err
		}
		defer tenant.Close() // pool stays open
		err = tenant.Submit(ctx, func() {})
		fmt.Println(tenant.Stats().Submitted, pool.Stats().Submitted)
		return err
	})
	// Output: 1 1
}

func Example_priorities() {
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		resume, err := pool.Pause(ctx)
		defer resume()
		if err := errors.Join(err, pool.Resize(1)); err != nil {
			return err
		}
		urgent, err := pool.Child(8, workpool.WithPriority(1))
		if err != nil {
			return err
		}
		err = errors.Join(
			pool.Submit(ctx, func() { fmt.Println("routine") }),
			urgent.Submit(ctx, func() { fmt.Println("urgent") }), // first, if both are queued
		)
		return err
	})
	// Output:
	// urgent
	// routine
}

func Example_keys() {
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		orders, err := workpool.NewKeyed[int](pool, workpool.WithQueue(10)) // ten may wait per key
		if err != nil {
			return err
		}
		for _, step := range []string{"paid", "packed", "shipped"} {
			if err := orders.Submit(ctx, 1042, func() { fmt.Println(step) }); err != nil {
				return err
			}
		}
		return nil
	})
	// Output:
	// paid
	// packed
	// shipped
}

func Example_rateLimit() {
	run(func(ctx context.Context) error {
		start := time.Now()
		pool, err := workpool.New(8, workpool.WithRateLimit(rate.NewLimiter(100, 1))) // 100 starts a second
		if err != nil {
			return err
		}
		_, err = pool.SubmitAll(ctx, slices.Repeat([]func(){func() {}}, 6))
		err = errors.Join(err, pool.Close())
		fmt.Println("paced:", time.Since(start) > 45*time.Millisecond)
		return err
	})
	// Output: paced: true
}

func Example_timeout() {
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		err := workpool.Do(ctx, pool, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
			defer cancel()
			return ping(ctx, "silent")
		})
		fmt.Println(err) // context deadline exceeded
		return nil
	})
	// Output: context deadline exceeded
}

func Example_do() {
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		err := workpool.Do(ctx, pool, func(ctx context.Context) error {
			return ping(ctx, "a") // the outcome counts in Stats, and for the tuner
		})
		fmt.Println(pool.Stats().Completed)
		return err
	})
	// Output:
	// 1
}

func Example_yield() {
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		if err := pool.Resize(1); err != nil {
			return err
		}
		return workpool.Do(ctx, pool, func(ctx context.Context) error {
			ready := make(chan struct{})
			if err := pool.Submit(ctx, func() { close(ready) }); err != nil {
				return err
			}
			err := workpool.Yield(ctx, func() error {
				<-ready // closed by another task of this pool
				return nil
			})
			fmt.Println("ready")
			return err
		})
	})
	// Output:
	// ready
}

func Example_keyAsPool() {
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		users, err := workpool.NewKeyed[string](pool, workpool.WithKeyLimit(2))
		if err != nil {
			return err
		}
		err = workpool.Do(ctx, users.For("ada"), func(ctx context.Context) error { return ping(ctx, "a") })
		fmt.Println(pool.Stats().Completed)
		return err
	})
	// Output:
	// 1
}

func Example_retries() {
	run(func(ctx context.Context) error {
		errBusy, errBadRow := errors.New("busy"), errors.New("bad row")
		call := func(ctx context.Context) int { return []int{500, 429, 200}[workpool.Attempt(ctx)-1] }
		pool, err := workpool.New(8, workpool.WithRetry(5, 10*time.Millisecond, time.Minute))
		if err != nil {
			return err
		}
		defer pool.Close()
		err = workpool.Do(ctx, pool, func(ctx context.Context) error {
			fmt.Println("attempt", workpool.Attempt(ctx))
			switch status := call(ctx); status {
			case http.StatusOK:
				return nil
			case http.StatusTooManyRequests:
				return workpool.Throttled(errBusy, 20*time.Millisecond) // the time that the backend named
			case http.StatusBadRequest:
				return workpool.Permanent(errBadRow)
			default:
				return fmt.Errorf("status %d", status)
			}
		})
		return err
	})
	// Output:
	// attempt 1
	// attempt 2
	// attempt 3
}

func Example_watching() {
	run(func(ctx context.Context) error {
		var last workpool.Report
		show := func(r workpool.Report) { last = r }
		logger := slog.New(slog.NewTextHandler(os.Stderr, nil))
		pool, err := workpool.New(8,
			workpool.WithName("thumbnails"),
			workpool.WithLogger(logger),
			workpool.WithTiming(),
			workpool.WithReport(time.Second, show),
		)
		if err != nil {
			return err
		}
		var profile strings.Builder
		err = workpool.Do(ctx, pool, func(context.Context) error {
			return pprof.Lookup("goroutine").WriteTo(&profile, 1)
		})
		err = errors.Join(err, pool.Close())
		fmt.Println("timed:", pool.Stats().Timing.Run.Count)
		fmt.Println("reported:", last.Stats.Completed)
		fmt.Println("labelled:", strings.Contains(profile.String(), `"workpool":"thumbnails"`))
		return err
	})
	// Output:
	// timed: 1
	// reported: 1
	// labelled: true
}

func TestTenTasksOnFiveWorkersTakeTwoRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, err := workpool.NewFunc(5, time.Sleep)
		if err != nil {
			t.Fatal(err)
		}
		start := time.Now()
		_, err = pool.SubmitAll(t.Context(), slices.Repeat([]time.Duration{time.Hour}, 10))
		if err := errors.Join(err, pool.Close()); err != nil {
			t.Fatal(err)
		}
		if took := time.Since(start); took != 2*time.Hour {
			t.Errorf("took %v", took)
		}
	})
}
