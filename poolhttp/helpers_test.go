package poolhttp

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"time"

	"github.com/workpool/workpool"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newPool returns a pool, and fails the test if it ends with a permit held.
func newPool(t *testing.T, limit int, opts ...workpool.Option) *workpool.Pool {
	t.Helper()
	pool, err := workpool.New(limit, opts...)
	must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), time.Minute)
		defer cancel()
		if err := pool.Shutdown(ctx); err != nil {
			t.Errorf("a permit is still held: %v", pool.Stats())
		}
	})
	return pool
}

// occupy takes a permit until the returned function is called or the test ends.
func occupy(t *testing.T, pool *workpool.Pool) (free func()) {
	t.Helper()
	done, err := pool.TryAcquire()
	must(t, err)
	free = func() { done(nil) }
	t.Cleanup(free)
	return free
}

// atRest returns the stats of pool once it has no tasks.
func atRest(t *testing.T, pool *workpool.Pool) workpool.Stats {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, pool.Wait(ctx))
	return pool.Stats()
}

func awaitQueued(t *testing.T, pool *workpool.Pool, n int) {
	t.Helper()
	await(t, fmt.Sprint(n, " are queued"), func() bool { return pool.Stats().Queued == n })
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatal("it never came about that", what)
		}
	}
}

// A protocol is the major version of HTTP.
type protocol int

func overBothProtocols(t *testing.T, test func(*testing.T, protocol)) {
	t.Run("HTTP1", func(t *testing.T) { test(t, 1) })
	t.Run("HTTP2", func(t *testing.T) { test(t, 2) })
}

func (p protocol) serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if server.EnableHTTP2 = p == 2; server.EnableHTTP2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return server
}

func send(ctx context.Context, client *http.Client, method, url string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, err
	}
	return client.Do(req)
}

// An answer is a response that has been read.
type answer struct {
	code   int
	header http.Header
	text   string
}

func fetch(ctx context.Context, client *http.Client, url string) (answer, error) {
	resp, err := send(ctx, client, http.MethodGet, url)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(text)}, err
}

var hello = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })

// endless sends "first", and then nothing until the client leaves.
var endless = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, "first")
	w.(http.Flusher).Flush()
	<-r.Context().Done()
})

// echo switches protocols, and sends back the next four bytes.
var echo = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
	conn, buffered, err := w.(http.Hijacker).Hijack()
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	_, _ = io.CopyN(conn, buffered, 4) // the client checks
})

func expectEcho(t *testing.T, resp *http.Response) {
	t.Helper()
	conn, ok := resp.Body.(io.ReadWriter)
	if !ok {
		t.Fatalf("the body of a %d response is a %T, which cannot be written to", resp.StatusCode, resp.Body)
	}
	fmt.Fprint(conn, "ping")
	if got, err := io.ReadAll(conn); string(got) != "ping" {
		t.Errorf("read %q, %v", got, err)
	}
}
