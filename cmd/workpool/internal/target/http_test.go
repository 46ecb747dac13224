package target

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/workpool/workpool/internal/retry"
)

func TestHTTPSendsWhatItIsGiven(t *testing.T) {
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- strings.Join([]string{r.Method, r.RequestURI, r.Header.Get("X-Key"), r.Header.Get("Content-Type"), string(body)}, "|")
	}))
	defer server.Close()
	values := writeFile(t, "p.csv", "id;name\n7;\"a/\"\"b\"\"&\"\n")
	for want, spec := range map[string]Spec{
		`GET|/a%2F%22b%22&?id=7|hunter2||`:                     {Address: "/{{name}}?id={{id}}", Headers: []string{"X-Key: hunter2"}},
		`POST|/||application/json|{"n":7,"s":"a/\"b\"\u0026"}`: {Body: `{"n":{{id}},"s":"{{name}}"}`},
		`PUT|/|||a/"b"&`: {Method: "put", Body: "{{name}}"},
		`POST|/||` + formType + `|s=a%2F%22b%22%26`: {Body: "s={{name}}", Headers: []string{"Content-Type: " + formType}},
	} {
		spec.Address, spec.Params = server.URL+spec.Address, values
		if err := firstError(t, spec); err != nil {
			t.Fatal(err)
		}
		if got := <-requests; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestHTTPErrorsAndRedirectsAreFailures(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/moved", http.RedirectHandler("/", http.StatusFound))
	server := httptest.NewServer(mux)
	defer server.Close()
	wantError(t, firstError(t, Spec{Address: server.URL + "/moved"}), "302 Found")
	wantError(t, firstError(t, Spec{Address: server.URL + "/missing?q=hunter2"}), "404 Not Found")
}

func TestHTTPKeepsAConnectionForEachWorker(t *testing.T) {
	const workers = 12
	var arrived [2]sync.WaitGroup
	var requests, conns atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		wave := &arrived[(requests.Add(1)-1)/workers]
		wave.Done()
		wave.Wait()
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			conns.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	target := open(t, Spec{Address: server.URL, Conns: workers})
	for i := range arrived {
		arrived[i].Add(workers)
		together(t, target, workers)
	}
	if conns.Load() != workers {
		t.Errorf("two waves of %d requests opened %d connections", workers, conns.Load())
	}
}

func TestHTTPMarksARefusalWithItsDelay(t *testing.T) {
	for _, c := range []struct {
		status int
		after  string
		want   time.Duration // or 0 if it is no refusal
	}{
		{http.StatusTooManyRequests, "7", 7 * time.Second},
		{http.StatusTooManyRequests, "Sun, 06 Nov 1994 08:49:42 GMT", 5 * time.Second},
		{http.StatusServiceUnavailable, "2.0", 2 * time.Second},
		{http.StatusForbidden, "7", 7 * time.Second},
		{http.StatusForbidden, "", 0},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Sun, 06 Nov 1994 08:49:37 GMT")
			w.Header().Set("Retry-After", c.after)
			w.WriteHeader(c.status)
		}))
		if after, ok := retry.IsThrottled(firstError(t, Spec{Address: server.URL})); ok != (c.want > 0) || after != c.want {
			t.Errorf("%+v: got %v, %v", c, after, ok)
		}
		server.Close()
	}
}

func TestHTTPCountsADroppedConnection(t *testing.T) {
	type requestsKey struct{}
	var requests, dropped atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Context().Value(requestsKey{}).(*atomic.Int64).Add(1) == 2 {
			dropped.Add(1)
			panic(http.ErrAbortHandler)
		}
	}))
	server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, requestsKey{}, new(atomic.Int64))
	}
	server.Start()
	defer server.Close()

	target := open(t, Spec{Address: server.URL})
	// Which connection a task gets is up to net/http, so the tasks go on until ten were dropped.
	var tasks, failed int64
	for ; dropped.Load() < 10 && tasks < 100; tasks++ {
		if err := target.Do(t.Context(), int(tasks)); err != nil {
			wantError(t, err, "closed a kept-alive connection")
			failed++
		}
	}
	if failed != 10 || dropped.Load() != 10 || requests.Load() != tasks {
		t.Errorf("of %d tasks %d failed; the server saw %d requests and dropped %d",
			tasks, failed, requests.Load(), dropped.Load())
	}
}

func TestHTTPSendsHeadersAsTyped(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	received := make(chan []string, 1)
	go func() { // net/http's server would change their case
		var lines []string
		defer func() { received <- lines }()
		conn, err := l.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		for s := bufio.NewScanner(conn); s.Scan() && s.Text() != ""; {
			lines = append(lines, s.Text())
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
	}()

	typed := []string{"SOAPAction: a", "x-key: 1", "x-key: 2", "user-agent: me", "authorization: b", "accept-encoding: br", "content-type: text/json"}
	check(t, firstError(t, Spec{Address: "http://me:hunter2@" + l.Addr().String(), Body: "[]", Headers: append(typed, "host: there")}))
	want := slices.Concat(typed, []string{"POST / HTTP/1.1", "Host: there", "Content-Length: 2"})
	if got := <-received; !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q", got)
	}
}
