package docs_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/destel/rill"
	"github.com/gammazero/workerpool"
	"github.com/panjf2000/ants/v2"
	"github.com/sourcegraph/conc/stream"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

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

func Example_fromErrgroupWithAChannel() {
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		ch := make(chan int)
		check := func(ctx context.Context) error { return ping(ctx, "down") }
		produce := func(ctx context.Context, _ chan<- int) error { return ping(ctx, "silent") }

		g := workpool.NewGroup(ctx, pool)
		g.Go(ctx, check)
		g.Go(ctx, func(ctx context.Context) error { return produce(ctx, ch) }) // no defer close(ch)
		waited := make(chan error, 1)
		go func() {
			defer close(ch)
			waited <- g.Wait()
		}()
		for v := range ch {
			fmt.Println(v)
		}
		return <-waited
	})
	// Output: error: down is unreachable
}

func TestOnlyErrgroupStartsATaskAfterASiblingHasFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, err := workpool.New(8)
		if err != nil {
			t.Fatal(err)
		}
		defer pool.Close()
		theirs, ctx := errgroup.WithContext(t.Context())
		ours := workpool.NewGroup(t.Context(), pool)
		theirs.Go(func() error { return ping(ctx, "down") })
		ours.Go(t.Context(), func(ctx context.Context) error { return ping(ctx, "down") })
		synctest.Wait()

		var theirsRan, oursRan bool
		theirs.Go(func() error { theirsRan = true; return nil })
		ours.Go(t.Context(), func(context.Context) error { oursRan = true; return nil })
		if theirErr, ourErr := theirs.Wait(), ours.Wait(); theirErr == nil || ourErr == nil || !theirsRan || oursRan {
			t.Errorf("theirs: %v, ran: %v; ours: %v, ran: %v", theirErr, theirsRan, ourErr, oursRan)
		}
	})
}

func Example_fromSemaphore() {
	sem := semaphore.NewWeighted(8)
	run(func(ctx context.Context) error {
		if err := sem.Acquire(ctx, 1); err != nil {
			return err
		}
		defer sem.Release(1)
		return ping(ctx, "down")
	})
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		return workpool.Do(ctx, pool, func(ctx context.Context) error { return ping(ctx, "down") })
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

// Ants' Release and workerpool's Stop run the tasks that found a free worker, so what the page
// puts in their place must too.
func TestEndingAPoolRunsTheTasksThatFoundAFreeWorker(t *testing.T) {
	ours := func(queue int, end func(*workpool.Pool)) func() (func(func()) error, func(), error) {
		return func() (func(func()) error, func(), error) {
			pool, err := workpool.New(8, workpool.WithQueue(queue))
			return func(task func()) error { return pool.Submit(context.Background(), task) }, func() { end(pool) }, err
		}
	}
	for name, open := range map[string]func() (submit func(func()) error, end func(), err error){
		"ants' Release": func() (func(func()) error, func(), error) {
			pool, err := ants.NewPool(8)
			return pool.Submit, pool.Release, err
		},
		"workerpool's Stop": func() (func(func()) error, func(), error) {
			pool := workerpool.New(8)
			return pool.Do, pool.Stop, nil
		},
		"Close":    ours(workpool.Unbounded, func(pool *workpool.Pool) { pool.Close() }),
		"go Close": ours(0, func(pool *workpool.Pool) { go pool.Close() }),
		"Shutdown, then Stop": ours(workpool.Unbounded, func(pool *workpool.Pool) {
			ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
			defer cancel()
			if pool.Shutdown(ctx) != nil {
				pool.Stop()
			}
		}),
	} {
		synctest.Test(t, func(t *testing.T) {
			var ran atomic.Int64
			for range 200 {
				submit, end, err := open()
				for i := 0; i < 4 && err == nil; i++ {
					err = submit(func() { time.Sleep(time.Second); ran.Add(1) })
				}
				if err != nil {
					t.Fatal(err)
				}
				end()
			}
			time.Sleep(time.Minute)
			if ran.Load() != 800 {
				t.Errorf("%s ran %d of 800", name, ran.Load())
			}
		})
	}
}

func Example_fromRill() {
	texts := []string{"7"}
	save := func(batch []int) error {
		_, err := fmt.Println(batch)
		return err
	}
	run(func(ctx context.Context) error {
		parsed := rill.Map(rill.FromSlice(texts, nil), 8, func(s string) (int, error) { return parse(ctx, s) })
		return rill.ForEach(rill.Batch(parsed, 500, time.Second), 1, save)
	})
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		parsed := workpool.MapUnordered(ctx, pool, slices.Values(texts), parse)
		for batch, err := range workpool.Batch(ctx, parsed, 500, time.Second) {
			if err == nil {
				err = save(batch)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	// Output:
	// [7]
	// [7]
}
