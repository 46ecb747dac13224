package docs_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/workpool/workpool"
)

func Example_budget() {
	run(func(ctx context.Context) error {
		files, load, shrink := slices.Values([]string{"1", "22"}), parse, square
		sizeOf := func(name string) int64 { return int64(len(name)) << 20 }
		pool, err := workpool.New(8, workpool.WithBudget(512<<20))
		if err != nil {
			return err
		}
		defer pool.Close()
		images := workpool.Map(ctx, pool, files, load, workpool.WithItemCost(sizeOf))
		for thumbnail, err := range workpool.Then(ctx, pool, images, shrink) {
			fmt.Println(thumbnail, err) // the file's size counts until here
		}
		return nil
	})
	// Output:
	// 1 <nil>
	// 484 <nil>
}

func Example_tokens() {
	run(func(ctx context.Context) error {
		const tokens = 1200
		ask := func(ctx context.Context) error { return ping(ctx, "down") }
		pool, err := workpool.New(64,
			workpool.WithRateLimit(rate.NewLimiter(50, 10)),        // requests a second
			workpool.WithCostRate(rate.NewLimiter(20_000, 10_000))) // tokens a second
		if err != nil {
			return err
		}
		defer pool.Close()
		return workpool.Do(ctx, pool.Costing(tokens), ask)
	})
	// Output: error: down is unreachable
}

//nolint:bodyclose // a later stage or the discard function closes each
func Example_resultsThatMustBeClosed() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer server.Close()
	urls := slices.Values(slices.Repeat([]string{server.URL}, 50))
	fetch := func(ctx context.Context, url string) (*http.Response, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return nil, err
		}
		return server.Client().Do(req)
	}
	readAndClose := func(_ context.Context, r *http.Response) ([]byte, error) {
		defer r.Body.Close()
		return io.ReadAll(r.Body)
	}
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		unread := workpool.WithDiscard(func(r *http.Response) { r.Body.Close() })
		pages := workpool.Then(ctx, pool, workpool.Map(ctx, pool, urls, fetch, unread), readAndClose)
		bytes := 0
		for page, err := range pages {
			if err != nil {
				return err
			}
			bytes += len(page)
		}
		fmt.Println(bytes)
		return nil
	})
	// Output: 250
}

func Example_fromWeightedSemaphore() {
	const size = 100
	task := func(ctx context.Context) error { return ping(ctx, "down") }
	run(func(ctx context.Context) error {
		sem := semaphore.NewWeighted(512)
		if err := sem.Acquire(ctx, size); err != nil {
			return err
		}
		defer sem.Release(size)
		return task(ctx)
	})
	run(func(ctx context.Context) error {
		pool, err := workpool.New(64, workpool.WithBudget(512))
		if err != nil {
			return err
		}
		defer pool.Close()
		return workpool.Do(ctx, pool.Costing(size), task)
	})
	// Output:
	// error: down is unreachable
	// error: down is unreachable
}
