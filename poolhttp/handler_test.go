package poolhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func expectRefusal(t *testing.T, server *httptest.Server) {
	t.Helper()
	got, err := fetch(t.Context(), server.Client(), server.URL)
	if err != nil || got.code != http.StatusServiceUnavailable || got.header.Get("Retry-After") == "" {
		t.Errorf("got %+v, %v; want 503 with Retry-After", got, err)
	}
}

func TestRequestsBeyondTheLimitWaitTheirTurn(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool, entered, proceed := newPool(t, 2), make(chan struct{}, 5), make(chan struct{})
		server := p.serve(t, Handler(pool, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			entered <- struct{}{}
			<-proceed
			hello(w, r)
		})))
		var clients sync.WaitGroup
		for range 5 {
			clients.Go(func() {
				if got, err := fetch(t.Context(), server.Client(), server.URL); got.text != "hello" {
					t.Errorf("got %+v, %v", got, err)
				}
			})
		}
		awaitQueued(t, pool, 3)
		if len(entered) > 2 {
			t.Errorf("%d requests are being handled", len(entered))
		}
		close(proceed)
		clients.Wait()
		if s := atRest(t, pool); s.Completed != 5 || s.Failed != 0 || s.Workers != 0 {
			t.Error(s)
		}
	})
}

func TestRequestThatCannotStartInTimeAnswers503(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool := newPool(t, 1, workpool.WithMaxWait(time.Millisecond))
		occupy(t, pool)
		expectRefusal(t, p.serve(t, Handler(pool, hello)))
		if s := pool.Stats(); s.Rejected != 1 {
			t.Error(s)
		}
	})
}

func TestClosedPoolAnswers503(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool := newPool(t, 1)
		must(t, pool.Close())
		expectRefusal(t, p.serve(t, Handler(pool, hello)))
	})
}

func TestContextThatEndsBeforeItsClientLeavesAnswers503(t *testing.T) {
	limited := Handler(newPool(t, 1), hello)
	expectRefusal(t, protocol(1).serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 0)
		defer cancel()
		limited.ServeHTTP(w, r.WithContext(ctx))
	})))
}

func TestClientThatLeavesTheQueueIsNeverHandled(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool := newPool(t, 1)
		server := p.serve(t, Handler(pool, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("handled") })))
		free := occupy(t, pool)
		ctx, leave := context.WithCancel(t.Context())
		var client sync.WaitGroup
		client.Go(func() {
			if _, err := fetch(ctx, server.Client(), server.URL); !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		})
		awaitQueued(t, pool, 1)
		leave()
		awaitQueued(t, pool, 0)
		free()
		client.Wait()
	})
}

func TestNextGetsTheServersOwnWriterAndBody(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool := newPool(t, 1)
		server := p.serve(t, http.HandlerFunc(func(outerW http.ResponseWriter, outerR *http.Request) {
			Handler(pool, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprint(w, w == outerW, r.Body == outerR.Body, r.ProtoMajor)
			})).ServeHTTP(outerW, outerR)
		}))
		if got, err := fetch(t.Context(), server.Client(), server.URL); got.text != fmt.Sprint(true, true, p) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func TestFlushedBytesArriveAndAnAbandonedRequestFails(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool := newPool(t, 1)
		server := p.serve(t, Handler(pool, endless))
		resp, err := send(t.Context(), server.Client(), http.MethodGet, server.URL)
		must(t, err)
		_, err = io.ReadFull(resp.Body, make([]byte, len("first")))
		if s := pool.Stats(); err != nil || s.Running != 1 {
			t.Errorf("%v; %v", err, s)
		}
		resp.Body.Close()
		if s := atRest(t, pool); s.Failed != 1 {
			t.Error(s)
		}
	})
}

func TestHijackedConnectionHoldsItsPermitUntilNextReturns(t *testing.T) {
	pool := newPool(t, 1)
	server := protocol(1).serve(t, Handler(pool, echo))
	resp, err := send(t.Context(), server.Client(), http.MethodGet, server.URL)
	must(t, err)
	defer resp.Body.Close()
	if s := pool.Stats(); s.Running != 1 {
		t.Error(s)
	}
	expectEcho(t, resp)
	if s := atRest(t, pool); s.Completed != 1 {
		t.Error(s)
	}
}

type logLines chan string

func (l logLines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func explode() { panic("boom") }

func TestPanicReachesTheServerAndCostsNoPermit(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool, logged := newPool(t, 1), make(logLines, 10)
		for _, end := range []func(){func() { panic(http.ErrAbortHandler) }, explode} {
			server := p.serve(t, Handler(pool, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { end() })))
			server.Config.ErrorLog.SetOutput(logged)
			if got, err := fetch(t.Context(), server.Client(), server.URL); err == nil {
				t.Errorf("got %+v, want a broken response", got)
			}
		}
		// The server is silent about ErrAbortHandler.
		if line := <-logged; !strings.Contains(line, "boom") || !strings.Contains(line, "poolhttp.explode") {
			t.Errorf("logged %s, want the panic and its stack", line)
		}
		if s := atRest(t, pool); s.Failed != 2 {
			t.Error(s)
		}
	})
}

func TestGoexitCostsNoPermit(t *testing.T) {
	pool := newPool(t, 1)
	server := protocol(1).serve(t, Handler(pool, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { runtime.Goexit() })))
	if got, err := fetch(t.Context(), server.Client(), server.URL); err == nil {
		t.Errorf("got %+v, want a broken response", got)
	}
	if s := atRest(t, pool); s.Failed != 1 {
		t.Error(s)
	}
}

func TestNilArgumentsAreNamed(t *testing.T) {
	var none *workpool.Pool
	for _, c := range []struct {
		want string
		call func()
	}{
		{"pool is nil", func() { Handler(none, hello) }},
		{"handler is nil", func() { Handler(newPool(t, 1), nil) }},
		{"pool is nil", func() { Transport(none, nil) }},
		{"newPool is nil", func() { ByHost(nil, nil) }},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, c.want) {
					t.Errorf("panicked with %s, want %q", got, c.want)
				}
			}()
			c.call()
		}()
	}
}

// get serves a request in memory.
func get(ctx context.Context, h http.Handler) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	return w
}

func taking(d time.Duration) http.Handler {
	return http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(d) })
}

// asRootChildAndKey runs test in a bubble, on each kind of pool that has that limit and queue.
func asRootChildAndKey(t *testing.T, limit, queue int, test func(t *testing.T, pool func() *workpool.Pool)) {
	for _, kind := range []string{"root", "child", "key"} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool, parent := newPool(t, limit, workpool.WithQueue(queue)), newPool(t, 100)
				child, err := parent.Child(limit, workpool.WithQueue(queue))
				must(t, err)
				keys, err := workpool.NewKeyed[int](parent, workpool.WithKeyLimit(limit), workpool.WithQueue(queue))
				must(t, err)
				test(t, func() *workpool.Pool {
					return map[string]*workpool.Pool{"root": pool, "child": child, "key": keys.For(1)}[kind]
				})
			})
		})
	}
}

func TestNextMayWaitForItsOwnPool(t *testing.T) {
	asRootChildAndKey(t, 1, 8, func(t *testing.T, pool func() *workpool.Pool) {
		h := Handler(pool(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			err := workpool.Do(r.Context(), pool(), func(ctx context.Context) error {
				Handler(pool(), hello).ServeHTTP(w, r.WithContext(ctx))
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		}))
		var clients sync.WaitGroup
		for range 4 {
			clients.Go(func() {
				if got := get(t.Context(), h).Body.String(); got != "hello" {
					t.Errorf("got %q", got)
				}
			})
		}
		clients.Wait()
	})
}

func TestFullPoolAnswers503WithTheTimeOfItsBacklog(t *testing.T) {
	asRootChildAndKey(t, 2, 9, func(t *testing.T, pool func() *workpool.Pool) {
		request := func() *httptest.ResponseRecorder { return get(t.Context(), Handler(pool(), taking(4*time.Second))) }
		request()
		var clients sync.WaitGroup
		for range 11 {
			clients.Go(func() {
				if w := request(); w.Code != http.StatusOK {
					t.Error("a request that had room got", w.Code)
				}
			})
		}
		synctest.Wait()
		w := request()
		if s := pool().Stats(); w.Code != http.StatusServiceUnavailable || w.Header().Get("Retry-After") != "20" || s.Rejected != 1 || s.Waiting != 0 {
			t.Errorf("got %d, %v; %v", w.Code, w.Header(), s)
		}
		clients.Wait()
	})
}

func TestRetryAfterCoversAWaitForOtherWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 1, workpool.WithQueue(1))
		time.AfterFunc(30*time.Second, occupy(t, pool))
		get(t.Context(), Handler(pool, hello))
		must(t, pool.ResizeQueue(0))
		occupy(t, pool)
		if got := get(t.Context(), Handler(pool, hello)).Header().Get("Retry-After"); got != "30" {
			t.Error("Retry-After is", got)
		}
	})
}

func TestRetryAfterThatWasSetStays(t *testing.T) {
	pool, w := newPool(t, 1, workpool.WithQueue(0)), httptest.NewRecorder()
	occupy(t, pool)
	w.Header().Set("Retry-After", "77")
	Handler(pool, hello).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if w.Code != http.StatusServiceUnavailable || w.Header().Get("Retry-After") != "77" {
		t.Errorf("got %d, %v", w.Code, w.Header())
	}
}

func TestRequestIsNeverRetried(t *testing.T) {
	pool, runs := newPool(t, 1, workpool.WithRetry(3, 0, 0)), 0
	defer func() {
		if value, s := recover(), pool.Stats(); value != "boom" || runs != 1 || s.Failed != 1 {
			t.Errorf("recovered %v after %d runs; %v", value, runs, s)
		}
	}()
	get(t.Context(), Handler(pool, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		runs++
		explode()
	})))
}

func TestStopCancelsRunningRequestsAndRefusesWaitingOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, codes := newPool(t, 1), make(chan int)
		for range 2 {
			go func() { codes <- get(t.Context(), Handler(pool, endless)).Code }()
		}
		synctest.Wait()
		pool.Stop()
		if a, b := <-codes, <-codes; min(a, b) != http.StatusOK || max(a, b) != http.StatusServiceUnavailable {
			t.Error(a, b)
		}
	})
}

type adder struct{ sum *int }

func (a adder) Do(_ context.Context, n int) error {
	*a.sum += n
	return nil
}

func TestRequestsShareTheLimitOfAPoolOfWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sum := 0
		pool, err := workpool.NewWorkers(1, func(int) (workpool.Worker[int], error) { return adder{&sum}, nil })
		must(t, err)
		h := Handler(pool, Handler(pool, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if err := pool.Submit(r.Context(), 10); err != nil {
				t.Error(err)
			}
			time.Sleep(time.Second)
			sum++
		})))
		start := time.Now()
		var clients sync.WaitGroup
		for range 3 {
			clients.Go(func() { get(t.Context(), h) })
		}
		clients.Wait()
		must(t, pool.Close())
		if sum != 33 || time.Since(start) != 3*time.Second {
			t.Error(sum, time.Since(start))
		}
	})
}

func TestServerStillRemovesTheFilesOfAFormAndMiddlewareSeesThePattern(t *testing.T) {
	files, patterns, mux := make(chan string, 1), make(chan string, 1), http.NewServeMux()
	mux.HandleFunc("POST /upload", func(_ http.ResponseWriter, r *http.Request) {
		defer close(files)
		if err := r.ParseMultipartForm(0); err != nil {
			t.Error(err)
		} else if file, _, err := r.FormFile("file"); err == nil {
			defer file.Close()
			files <- file.(*os.File).Name()
		}
	})
	limited := Handler(newPool(t, 1), mux)
	server := protocol(1).serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		limited.ServeHTTP(w, r)
		patterns <- r.Pattern
	}))
	var content strings.Builder
	form := multipart.NewWriter(&content)
	part, err := form.CreateFormFile("file", "a.txt")
	must(t, err)
	fmt.Fprint(part, "text")
	must(t, form.Close())
	resp, err := server.Client().Post(server.URL+"/upload", form.FormDataContentType(), strings.NewReader(content.String()))
	must(t, err)
	resp.Body.Close()
	name := <-files
	if pattern := <-patterns; pattern != "POST /upload" || name == "" {
		t.Fatalf("the pattern is %q, and the file %q", pattern, name)
	}
	await(t, "the file is removed", func() bool {
		_, err := os.Stat(name)
		return err != nil
	})
}

func BenchmarkHandler(b *testing.B) {
	pool, _ := workpool.New(8)
	h, r := Handler(pool, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})), httptest.NewRequest(http.MethodGet, "/", nil)
	b.ReportAllocs()
	for b.Loop() {
		h.ServeHTTP(nil, r)
	}
}

func TestCostThatCouldNeverBeMetAnswers413AndIsReported(t *testing.T) {
	reports := make(chan error, 1)
	pool := newPool(t, 1, workpool.WithBudget(10), workpool.WithErrorHandler(func(err error) { reports <- err }))
	server := protocol(1).serve(t, Handler(pool.Costing(11), hello))
	got, err := fetch(t.Context(), server.Client(), server.URL)
	if got.code != http.StatusRequestEntityTooLarge || got.header.Get("Retry-After") != "" {
		t.Fatalf("got %+v, %v", got, err)
	}
	if err := <-reports; !strings.Contains(err.Error(), "budget of 10") {
		t.Error(err)
	}
}

func TestRequestThatStopCutsShortIsNoSuccessUnlessNextSaysSo(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		for text, want := range map[string]int{"": http.StatusServiceUnavailable, "done": http.StatusOK} {
			pool := newPool(t, 1)
			server := p.serve(t, Handler(pool, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				go pool.Stop()
				<-r.Context().Done()
				if text != "" {
					fmt.Fprint(w, text)
				}
			})))
			if got, err := fetch(t.Context(), server.Client(), server.URL); got.code != want || got.text != text {
				t.Errorf("got %+v, %v, want %d", got, err, want)
			}
		}
	})
}
