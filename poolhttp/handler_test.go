package poolhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/workpool/workpool"
)

func expectRefusal(t *testing.T, server *httptest.Server) {
	t.Helper()
	got, err := fetch(t.Context(), server.Client(), server.URL)
	if err != nil || got.code != http.StatusServiceUnavailable || got.header.Get("Retry-After") != "1" {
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

func TestNextGetsTheServersOwnWriterAndRequest(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool := newPool(t, 1)
		server := p.serve(t, http.HandlerFunc(func(outerW http.ResponseWriter, outerR *http.Request) {
			Handler(pool, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprint(w, w == outerW, r == outerR, r.ProtoMajor)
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
