package poolhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/workpool/workpool"
)

func clientOf(server *httptest.Server, pool *workpool.Pool) *http.Client {
	return &http.Client{Transport: Transport(pool, server.Client().Transport)}
}

// spy returns a client of server, and the outcomes that it tells pool.
func spy(server *httptest.Server, pool *workpool.Pool) (*http.Client, <-chan error) {
	outcomes := make(chan error, 10)
	acquire := func(req *http.Request) (permit, error) {
		done, err := pool.Acquire(req.Context())
		return permit{done: func(outcome error) { done(outcome); outcomes <- outcome }}, err
	}
	return &http.Client{Transport: newTransport(server.Client().Transport, acquire)}, outcomes
}

func kindOf(outcome error) string {
	switch after, throttled := workpool.IsThrottled(outcome); {
	case outcome == nil:
		return "success"
	case throttled:
		return fmt.Sprint("throttled ", after)
	case workpool.IsPermanent(outcome):
		return "permanent"
	}
	return "failure"
}

func expectOutcome(t *testing.T, outcomes <-chan error, want string) {
	t.Helper()
	if got := <-outcomes; kindOf(got) != want {
		t.Errorf("the outcome is %s (%v), want %s", kindOf(got), got, want)
	}
}

// withStatus answers with the status in the path.
var withStatus = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	code, _ := strconv.Atoi(r.URL.Path[1:])
	w.Header().Set("Date", "Sun, 06 Nov 1994 08:49:37 GMT")
	w.Header().Set("Retry-After", r.FormValue("after"))
	w.WriteHeader(code)
	fmt.Fprint(w, r.FormValue("text"))
})

func TestResponsesAreUnchangedAndThePoolIsToldOfThem(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool, server := newPool(t, 1), p.serve(t, withStatus)
		client, outcomes := spy(server, pool)
		for path, want := range map[string]string{
			"/200?text=a":         "success",
			"/404?text=a&after=3": "success",
			"/500?text=a":         "failure",
			"/403?text=a":         "success",
			"/403?text=a&after=3": "throttled 3s",
			"/403?after=0":        "throttled 0s",
			"/502?after=2.5":      "throttled 2.5s",
			"/529":                "throttled 0s",
			"/504":                "failure",
			"/429":                "throttled 0s",
			"/429?text=a&after=3": "throttled 3s",
			"/503?text=a&after=Sun,+06+Nov+1994+08:51:37+GMT": "throttled 2m0s",
		} {
			direct, err := fetch(t.Context(), server.Client(), server.URL+path)
			must(t, err)
			if got, err := fetch(t.Context(), client, server.URL+path); err != nil || !reflect.DeepEqual(got, direct) {
				t.Errorf("%s: got %+v, %v; want %+v", path, got, err, direct)
			}
			expectOutcome(t, outcomes, want)
		}
		if s := pool.Stats(); s.Completed != 12 || s.Failed != 9 || s.Throttled != 7 {
			t.Error(s)
		}
	})
}

func TestPermitIsHeldUntilTheBodyEnds(t *testing.T) {
	for name, c := range map[string]struct {
		handler http.Handler
		end     func(body io.ReadCloser, server *httptest.Server, cancel func())
		want    string
	}{
		"read":      {hello, func(b io.ReadCloser, _ *httptest.Server, _ func()) { _, _ = io.ReadAll(b) }, "success"},
		"closed":    {endless, func(b io.ReadCloser, _ *httptest.Server, _ func()) { b.Close() }, "success"},
		"cancelled": {endless, func(_ io.ReadCloser, _ *httptest.Server, cancel func()) { cancel() }, "permanent"},
		"closed while read": {endless, func(b io.ReadCloser, _ *httptest.Server, _ func()) {
			_, _ = io.ReadFull(b, make([]byte, len("first")))
			go b.Close()
			_, _ = io.ReadAll(b)
		}, "success"},
		"cut off": {endless, func(b io.ReadCloser, server *httptest.Server, _ func()) {
			server.CloseClientConnections()
			_, _ = io.ReadAll(b)
		}, "failure"},
	} {
		t.Run(name, func(t *testing.T) {
			overBothProtocols(t, func(t *testing.T, p protocol) {
				pool, server := newPool(t, 1), p.serve(t, c.handler)
				client, outcomes := spy(server, pool)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				resp, err := send(ctx, client, http.MethodGet, server.URL)
				must(t, err)
				if s := pool.Stats(); s.Running != 1 {
					t.Errorf("before the body: %v", s)
				}
				c.end(resp.Body, server, cancel)
				expectOutcome(t, outcomes, c.want)
				resp.Body.Close()
				if len(outcomes) > 0 {
					t.Error("a second outcome:", <-outcomes)
				}
			})
		})
	}
}

func TestResponseWithNoBodyFreesItsPermitAtOnce(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool, server := newPool(t, 1), p.serve(t, withStatus)
		for _, request := range []string{"HEAD /200?text=a", "GET /200", "GET /204", "GET /304"} {
			method, path, _ := strings.Cut(request, " ")
			resp, err := send(t.Context(), clientOf(server, pool), method, server.URL+path)
			must(t, err)
			if s := pool.Stats(); s.Running != 0 {
				t.Errorf("%s: %v", request, s)
			}
			resp.Body.Close()
		}
	})
}

func TestNotModifiedWithALengthHasNoBody(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool, server := newPool(t, 1), p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1234")
			w.WriteHeader(http.StatusNotModified)
		}))
		resp, err := send(t.Context(), clientOf(server, pool), http.MethodGet, server.URL)
		must(t, err)
		defer resp.Body.Close()
		s := pool.Stats()
		if text, err := io.ReadAll(resp.Body); len(text) > 0 || err != nil || s.Completed != 1 || s.Failed != 0 {
			t.Errorf("read %q, %v; %v", text, err, s)
		}
	})
}

func TestSwitchedConnectionCanBeWrittenToAndHoldsNoPermit(t *testing.T) {
	pool, server := newPool(t, 1), protocol(1).serve(t, echo)
	resp, err := send(t.Context(), clientOf(server, pool), http.MethodGet, server.URL)
	must(t, err)
	defer resp.Body.Close()
	if s := pool.Stats(); s.Running != 0 {
		t.Error(s)
	}
	expectEcho(t, resp)
}

func TestTrailersArrive(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		server := p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", "Sum")
			hello(w, r)
			w.Header().Set("Sum", "5")
		}))
		resp, err := send(t.Context(), clientOf(server, newPool(t, 1)), http.MethodGet, server.URL)
		must(t, err)
		defer resp.Body.Close()
		if _, err := io.ReadAll(resp.Body); err != nil || resp.Trailer.Get("Sum") != "5" {
			t.Errorf("got %v, %v", resp.Trailer, err)
		}
	})
}

func TestTrailersThatWereNotAnnouncedArrive(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		server := p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			hello(w, r)
			w.(http.Flusher).Flush()
			w.Header().Set(http.TrailerPrefix+"Sum", "5")
		}))
		resp, err := send(t.Context(), clientOf(server, newPool(t, 1)), http.MethodGet, server.URL)
		must(t, err)
		defer resp.Body.Close()
		if _, err := io.ReadAll(resp.Body); err != nil || resp.Trailer.Get("Sum") != "5" {
			t.Errorf("got %v, %v", resp.Trailer, err)
		}
	})
}

func TestRedirectNeedsOnlyOnePermitAtATime(t *testing.T) {
	pool, mux := newPool(t, 1), http.NewServeMux()
	mux.Handle("/old", http.RedirectHandler("/new", http.StatusFound))
	mux.Handle("/new", hello)
	server := protocol(1).serve(t, mux)
	if got, err := fetch(t.Context(), clientOf(server, pool), server.URL+"/old"); got.text != "hello" || pool.Stats().Completed != 2 {
		t.Errorf("got %+v, %v; %v", got, err, pool.Stats())
	}
}

func TestTaskMaySendThroughItsOwnPool(t *testing.T) {
	pool, server := newPool(t, 1, workpool.WithQueue(0)), protocol(1).serve(t, hello)
	client := clientOf(server, pool)
	must(t, workpool.Do(t.Context(), pool, func(ctx context.Context) error {
		_, err := fetch(ctx, client, server.URL)
		return err
	}))

	// The permit outlives the task that lent its place for it.
	resp, err := workpool.Go(t.Context(), pool, func(ctx context.Context) (*http.Response, error) { //nolint:bodyclose // below
		return send(ctx, client, http.MethodGet, server.URL)
	}).Wait(t.Context())
	must(t, err)
	defer resp.Body.Close()
	if text, err := io.ReadAll(resp.Body); string(text) != "hello" {
		t.Errorf("read %q, %v", text, err)
	}
}

type closeCounter struct {
	io.Reader
	closes int
}

func (c *closeCounter) Close() error {
	c.closes++
	return nil
}

func TestRefusedRequestIsNotSentAndItsBodyIsClosed(t *testing.T) {
	pool := newPool(t, 1)
	server := protocol(1).serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("sent") }))
	must(t, pool.Close())
	content := &closeCounter{Reader: strings.NewReader("a")}
	_, err := clientOf(server, pool).Post(server.URL, "text/plain", content) //nolint:bodyclose // there is none
	if !errors.Is(err, workpool.ErrClosed) || content.closes != 1 {
		t.Errorf("got %v, and %d closes", err, content.closes)
	}
}

func TestRequestThatCannotStartInTimeIsErrFull(t *testing.T) {
	pool, server := newPool(t, 1, workpool.WithMaxWait(time.Millisecond)), protocol(1).serve(t, hello)
	occupy(t, pool)
	if got, err := fetch(t.Context(), clientOf(server, pool), server.URL); !errors.Is(err, workpool.ErrFull) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestClientTimeoutCoversTheWaitForAPermit(t *testing.T) {
	pool, server := newPool(t, 1), protocol(1).serve(t, hello)
	occupy(t, pool)
	client := clientOf(server, pool)
	client.Timeout = time.Millisecond
	_, err := fetch(t.Context(), client, server.URL)
	if timeout := net.Error(nil); !errors.As(err, &timeout) || !timeout.Timeout() {
		t.Errorf("got %v, want a timeout", err)
	}
}

func TestTimeoutIsAFailureAndCancellationIsNot(t *testing.T) {
	arrived := make(chan struct{}, 1)
	server := protocol(1).serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-r.Context().Done()
	}))
	client, outcomes := spy(server, newPool(t, 1))
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-arrived; cancel() }()
	if _, err := fetch(ctx, client, server.URL); !errors.Is(err, context.Canceled) || workpool.IsPermanent(err) {
		t.Errorf("got %v, want the cancellation as it is", err)
	}
	expectOutcome(t, outcomes, "permanent")

	server.Client().Transport.(*http.Transport).ResponseHeaderTimeout = time.Millisecond
	if _, err := fetch(t.Context(), client, server.URL); err == nil {
		t.Error("no timeout")
	}
	expectOutcome(t, outcomes, "failure")
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestFaultyBaseCostsNoPermit(t *testing.T) {
	pool, server := newPool(t, 1), protocol(1).serve(t, hello)
	through := func(base roundTripFunc) (err error) {
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v", value)
			}
		}()
		_, err = fetch(t.Context(), &http.Client{Transport: Transport(pool, base)}, server.URL)
		return err
	}
	for want, base := range map[string]roundTripFunc{
		"panic: boom":   func(*http.Request) (*http.Response, error) { panic("boom") },
		"nil *Response": func(*http.Request) (*http.Response, error) { return nil, nil },
		"<nil>":         func(*http.Request) (*http.Response, error) { return &http.Response{StatusCode: http.StatusOK}, nil },
	} {
		if err := through(base); !strings.Contains(fmt.Sprint(err), want) || pool.Stats().Running != 0 {
			t.Fatalf("got %v, want %s; %v", err, want, pool.Stats())
		}
	}
}

func TestConnectionsAreReusedUntilIdleOnesAreClosed(t *testing.T) {
	server := protocol(1).serve(t, hello)
	client := clientOf(server, newPool(t, 1))
	var reused []bool
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { reused = append(reused, info.Reused) },
	})
	for _, before := range []func(){func() {}, func() {}, client.CloseIdleConnections} {
		before()
		_, err := fetch(ctx, client, server.URL)
		must(t, err)
	}
	if fmt.Sprint(reused) != "[false true false]" {
		t.Errorf("reused: %v", reused)
	}
}

func TestTransportCanReplaceTheDefaultOne(t *testing.T) {
	pool, server := newPool(t, 1), protocol(1).serve(t, hello)
	defer func(original http.RoundTripper) { http.DefaultTransport = original }(http.DefaultTransport)
	http.DefaultTransport = Transport(pool, nil)
	if got, err := fetch(t.Context(), http.DefaultClient, server.URL); got.text != "hello" || pool.Stats().Completed != 1 {
		t.Errorf("got %+v, %v; %v", got, err, pool.Stats())
	}
}

// A copy would miss the proxy, certificates or protocols that a program sets on the default.
func TestNilBaseIsTheDefaultTransportItself(t *testing.T) {
	server := protocol(1).serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) }))
	plain, err := fetch(t.Context(), http.DefaultClient, server.URL)
	must(t, err)
	pooled, err := fetch(t.Context(), &http.Client{Transport: Transport(newPool(t, 1), nil)}, server.URL)
	must(t, err)
	if pooled.text != plain.text {
		t.Errorf("it used the connection from %s, not the default's from %s", pooled.text, plain.text)
	}
}
