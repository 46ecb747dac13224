package docs_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/poolhttp"
)

// The guide's sections on servers, clients and pipelines.

var api = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })

func printPage(client *http.Client, url string) error {
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	fmt.Printf("%d %s\n", resp.StatusCode, page)
	return err
}

func printFrom(handler http.Handler, path string) error {
	server := httptest.NewServer(handler)
	defer server.Close()
	return printPage(server.Client(), server.URL+path)
}

func Example_httpServer() {
	run(func(context.Context) error {
		mux := http.NewServeMux()

		pool, err := workpool.New(64, workpool.WithMaxWait(100*time.Millisecond))
		if err != nil {
			return err
		}
		mux.Handle("/api/", poolhttp.Handler(pool, api))

		return errors.Join(printFrom(mux, "/api/"), pool.Close(), printFrom(mux, "/api/"))
	})
	// Output:
	// 200 hello
	// 503 Service Unavailable
}

func Example_httpClient() {
	server := httptest.NewServer(api)
	defer server.Close()
	run(func(context.Context) error {
		pool, err := workpool.New(256, workpool.WithAutoTune()) // 256 is the ceiling
		if err != nil {
			return err
		}
		base := http.DefaultTransport.(*http.Transport).Clone()
		base.MaxIdleConns, base.MaxIdleConnsPerHost = 256, 256 // the default keeps only 2 for a host
		client := &http.Client{Transport: poolhttp.Transport(pool, base), Timeout: 10 * time.Second}

		err = printPage(client, server.URL)
		fmt.Println(pool.Stats().Completed)
		return errors.Join(err, pool.Close())
	})
	// Output:
	// 200 hello
	// 1
}

func Example_manyHosts() {
	server := httptest.NewServer(api)
	defer server.Close()
	runOnPool(func(_ context.Context, parent *workpool.Pool) error {
		client, base := new(http.Client), server.Client().Transport
		client.Transport = poolhttp.ByHost(base, func(host string) (*workpool.Pool, error) {
			return parent.Child(64, workpool.WithAutoTune(), workpool.WithName(host))
		})
		return printPage(client, server.URL)
	})
	// Output: 200 hello
}

func Example_overload() {
	run(func(ctx context.Context) error {
		task := func(context.Context) error { return nil }

		pool, err := workpool.New(8, workpool.WithMaxWait(50*time.Millisecond))
		if err != nil {
			return err
		}

		defer pool.Close()
		if _, err := pool.Pause(ctx); err != nil {
			return err
		}

		if err := workpool.Do(ctx, pool, task); errors.Is(err, workpool.ErrFull) {
			fmt.Println("shed") // it never started, so it is safe to send elsewhere
		}
		return nil
	})
	// Output: shed
}

func Example_fairShare() {
	runOnPool(func(_ context.Context, pool *workpool.Pool) error {
		tenantOf := func(r *http.Request) string { return r.URL.Path }

		tenants, err := workpool.NewKeyed[string](pool, workpool.WithKeyLimit(8), workpool.WithFairShare())
		if err != nil {
			return err
		}
		handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			poolhttp.Handler(tenants.For(tenantOf(r)), api).ServeHTTP(w, r)
		})

		return printFrom(handler, "/acme")
	})
	// Output: 200 hello
}

func Example_stuckTask() {
	run(func(ctx context.Context) error {
		const tooLong = time.Millisecond
		alerted := make(chan struct{})
		alert := func(order string, age time.Duration, stack []byte) {
			fmt.Println(order, age >= tooLong, len(stack) > 0)
			close(alerted)
		}
		ship := func(context.Context) error { <-alerted; return nil }

		pool, err := workpool.New(8, workpool.WithSlowTask(tooLong, func(t workpool.SlowTask) {
			alert(t.Labels["order"], t.Age, t.Stack)
		}))
		if err != nil {
			return err
		}
		err = workpool.Do(pprof.WithLabels(ctx, pprof.Labels("order", "1042")), pool, ship)

		return errors.Join(err, pool.Close())
	})
	// Output: 1042 true true
}

func Example_pipeline() {
	runOnPool(func(ctx context.Context, pool *workpool.Pool) error {
		lines, sum := slices.Values([]string{"1", "2", "3"}), 0
		insert := func(ctx context.Context, rows []int) error {
			for _, n := range rows {
				sum += n
			}
			return ctx.Err()
		}

		numbers := workpool.MapUnordered(ctx, pool, lines, parse)
		squares := workpool.ThenUnordered(ctx, pool, numbers, square)
		for rows, err := range workpool.Batch(ctx, squares, 500, 50*time.Millisecond) {
			if err == nil {
				err = insert(ctx, rows)
			}
			if err != nil {
				return err // cancels the earlier stages
			}
		}

		fmt.Println(sum)
		return nil
	})
	// Output: 14
}

type sender struct{ net.Conn } // its Close closes the connection

func (s sender) Do(_ context.Context, line string) error {
	if _, err := fmt.Fprintln(s, line); err != nil {
		return fmt.Errorf("%w: %w", workpool.ErrRetire, err)
	}
	return nil
}

func Example_retireAWorker() {
	run(func(ctx context.Context) error {
		dials, received := 0, make(chan string)
		senders, err := workpool.NewWorkers(1, func(int) (workpool.Worker[string], error) {
			near, far := net.Pipe()
			if dials++; dials == 1 {
				return sender{near}, far.Close() // this one is broken
			}
			go func() {
				text, _ := io.ReadAll(far)
				received <- string(text)
			}()
			return sender{near}, nil
		}, workpool.WithRetry(2, 0, 0))
		if err != nil {
			return err
		}
		err = errors.Join(senders.Submit(ctx, "hello"), senders.Close())
		fmt.Print(dials, " dials: ", <-received)
		return err
	})
	// Output: 2 dials: hello
}
