package poolhttp

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/internal/edge"
	"github.com/workpool/workpool/internal/httpload"
	"github.com/workpool/workpool/internal/inside"
	"github.com/workpool/workpool/internal/observe"
)

// Transport returns a RoundTripper that sends each request through base, under a permit of pool. A
// nil base means [http.DefaultTransport]. It panics if pool is nil.
//
// A request waits its turn, for as long as its context, the client's Timeout and
// [workpool.WithMaxWait] allow. If it gets no permit it is not sent, and the error is the pool's.
//
// The permit is held until the response's body has been read to its end or closed, or the request's
// context ends. A response that has no body frees it at once. So does one that switches protocols,
// whose connection no longer counts for [http.Transport.MaxConnsPerHost] either. A body that is dropped
// unclosed is closed when it is collected, which may take minutes, and the pool's error handler is told.
//
// Every response is returned with its status, headers and content as they came, and nothing is
// retried. The pool is told how the request went, for its Stats and for [workpool.WithAutoTune]:
//
//   - 429, 503 and 529 are [workpool.Throttled], with the delay from [RetryAfter]. So is a 403 or
//     any other 5xx that names a delay.
//   - The other 5xx are failures, as is an error in sending the request or reading the body. A 504 is
//     a time-out, as a deadline that passes is.
//   - A request that its caller cancels is [workpool.Permanent]: it says nothing of the server.
//   - The rest are successes.
func Transport[T any](pool *workpool.Of[T], base http.RoundTripper) http.RoundTripper {
	if pool == nil {
		panic("workpool/poolhttp: pool is nil")
	}
	p := inside.Open(pool)
	return newTransport(base, func(req *http.Request) (permit, error) { return acquire(p, req) })
}

type transport struct {
	base    http.RoundTripper
	acquire func(*http.Request) (permit, error)
}

type permit struct {
	done    func(outcome error)
	log     *observe.Log     // of its pool
	request *observe.Request // nil unless that is watched
}

func acquire(pool inside.Pool, req *http.Request) (p permit, err error) {
	p.log = pool.Log
	if pool.Engine.Watched() && req.URL != nil {
		p.request = newRequest(req, req.URL.Host)
		p.request.Enter(observe.AwaitsResponse)
	}
	p.done, err = pool.Engine.Acquire(req.Context(), p.request)
	return p, err
}

// newRequest leaves out the parts of a URL that most often hold secrets.
func newRequest(req *http.Request, host string) *observe.Request {
	var path string
	if req.URL != nil {
		path = req.URL.EscapedPath()
	}
	return edge.NewRequest(cmp.Or(req.Method, http.MethodGet), host, path)
}

func newTransport(base http.RoundTripper, acquire func(*http.Request) (permit, error)) *transport {
	if base == nil {
		base = http.DefaultTransport // read now, so that the result can take its place
	}
	return &transport{base, acquire}
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	p, err := t.acquire(req)
	if err != nil {
		if req.Body != nil {
			req.Body.Close() // a RoundTripper must, even on errors
		}
		return nil, err
	}

	outcome, handedOn := edge.ErrPanicked, false
	defer func() {
		if !handedOn {
			p.done(outcome)
		}
	}()
	resp, err := t.base.RoundTrip(req)
	if err != nil || resp == nil { // http.Client names a base that returns neither
		outcome = edge.Failure(req.Context(), err)
		return resp, err
	}
	outcome = statusOutcome(resp)
	if resp.Body != nil && forbidsBody(resp.StatusCode) {
		// Over HTTP/2, net/http takes a Content-Length here for that of a body, and fails to read it.
		resp.Body.Close()
		resp.Body = http.NoBody
	}
	if handedOn = hasBody(req, resp); handedOn {
		p.request.Enter(observe.AwaitsReader)
		p.request.Answered()
		resp = hold(req, resp, outcome, p)
	}
	return resp, nil
}

// CloseIdleConnections is what [http.Client.CloseIdleConnections] looks for.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}

func forbidsBody(status int) bool {
	return status == http.StatusNoContent || status == http.StatusNotModified
}

// hasBody reports whether the exchange goes on after the response's headers.
func hasBody(req *http.Request, resp *http.Response) bool {
	switch {
	case resp.Body == nil, resp.Body == http.NoBody, req.Method == http.MethodHead:
		return false
	case resp.ProtoMajor > 1: // HTTP/2 does not use NoBody
		return resp.ContentLength != 0
	}
	return resp.StatusCode != http.StatusSwitchingProtocols
}

var errServer = errors.New("workpool/poolhttp: the server refused or failed the request")

func statusOutcome(resp *http.Response) error {
	if delay, ok := httpload.Throttled(resp); ok {
		return workpool.Throttled(errServer, delay)
	}
	if resp.StatusCode == http.StatusGatewayTimeout {
		return context.DeadlineExceeded
	}
	if resp.StatusCode >= http.StatusInternalServerError {
		return errServer
	}
	return nil
}
