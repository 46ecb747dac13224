package poolhttp

import (
	"context"
	"errors"
	"net/http"

	"github.com/workpool/workpool"
)

// Transport returns a RoundTripper that sends each request through base, under a permit of pool. A
// nil base means [http.DefaultTransport]. It panics if pool is nil.
//
// A request waits its turn, for as long as its context, the client's Timeout and
// [workpool.WithMaxWait] allow. If it gets no permit it is not sent, and the error is the pool's.
//
// The permit is held until the response's body has been read to its end or closed, or the request's
// context ends. A response that has no body frees it at once. So does one that switches protocols,
// whose connection no longer counts for [http.Transport.MaxConnsPerHost] either.
//
// Every response is returned with its status, headers and content as they came, and nothing is
// retried. The pool is told how the request went, for its Stats and for [workpool.WithAutoTune]:
//
//   - 429 and 503 are [workpool.Throttled], with the delay from [RetryAfter].
//   - Any other 5xx is a failure, as is an error in sending the request or reading the body.
//   - A request that its caller cancels is [workpool.Permanent]: it says nothing of the server.
//   - The rest are successes.
func Transport[T any](pool *workpool.Of[T], base http.RoundTripper) http.RoundTripper {
	if pool == nil {
		panic("workpool/poolhttp: pool is nil")
	}
	if base == nil {
		base = http.DefaultTransport // read now, so that the result can take its place
	}
	return &transport{acquire: pool.Acquire, base: base}
}

type transport struct {
	acquire func(context.Context) (done func(error), err error)
	base    http.RoundTripper
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	done, err := t.acquire(ctx)
	if err != nil {
		if req.Body != nil {
			req.Body.Close() // a RoundTripper must, even on errors
		}
		return nil, err
	}

	outcome, handedOn := errPanicked, false
	defer func() {
		if !handedOn {
			done(outcome)
		}
	}()
	resp, err := t.base.RoundTrip(req)
	if err != nil || resp == nil { // http.Client names a base that returns neither
		outcome = failure(ctx, err)
		return resp, err
	}
	if outcome = statusOutcome(resp); hasBody(req, resp) {
		resp.Body, handedOn = newBody(ctx, resp.Body, outcome, done), true
	}
	return resp, nil
}

// CloseIdleConnections is what [http.Client.CloseIdleConnections] looks for.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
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
	switch code := resp.StatusCode; {
	case code == http.StatusTooManyRequests, code == http.StatusServiceUnavailable:
		return workpool.Throttled(errServer, RetryAfter(resp))
	case code >= http.StatusInternalServerError:
		return errServer
	}
	return nil
}

// failure returns the outcome of a request that broke off with err. A deadline that passes may be
// the server's doing, and a cancellation is not.
func failure(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return workpool.Permanent(err)
	}
	return err
}
