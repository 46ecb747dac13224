package poolhttp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/workpool/workpool/internal/edge"
	"github.com/workpool/workpool/internal/observe"
)

// A body is that of a response as its caller has it. Nothing else may refer to it, so that it is collected when
// the caller drops it. Since net/http keeps the response that it made, the caller's is a copy.
type body struct {
	exchange *exchange
	resp     *http.Response // the copy
	cleanup  runtime.Cleanup
}

// An exchange is a response that is still coming, and holds its request's permit.
type exchange struct {
	ctx     context.Context
	resp    *http.Response
	status  error // the outcome by the status alone
	done    func(error)
	request *observe.Request // or nil
	unwatch func() bool
	closed  atomic.Bool // so that a Read which Close interrupts is no failure

	// A task that lent its place for the request has it back when done returns. Once makes the task
	// wait for that, even if the context's goroutine is the one that calls done.
	once sync.Once
}

// hold returns a copy of resp whose body ends the permit p.
func hold(req *http.Request, resp *http.Response, status error, p permit) *http.Response {
	ctx := req.Context()
	x := &exchange{ctx: ctx, resp: resp, status: status, done: p.done, request: p.request}
	// net/http lets go of the connection when the context ends, closed or not.
	x.unwatch = context.AfterFunc(ctx, func() { x.release(ctx.Err()) })

	own := *resp
	b := &body{exchange: x, resp: &own}
	own.Body = b
	b.cleanup = edge.WhenCollected(b, func() {
		if x.unwatch() {
			x.close()
			p.log.Report(fmt.Errorf("workpool/poolhttp: the response to %s was never closed, and held its place until it was collected", describe(req)))
		}
	})
	return &own
}

// describe leaves out the parts of a URL that most often hold secrets.
func describe(req *http.Request) string {
	if req.URL == nil {
		return req.Method
	}
	return fmt.Sprintf("%s %q", req.Method, req.URL.Host+req.URL.Path)
}

func (b *body) Read(p []byte) (int, error) {
	x := b.exchange
	x.request.Enter(observe.AwaitsBody)
	n, err := x.resp.Body.Read(p)
	x.request.Enter(observe.AwaitsReader)
	if err == io.EOF && b.resp.Trailer == nil && x.resp.Trailer != nil {
		b.resp.Trailer = x.resp.Trailer // one that was not announced
	}
	if err != nil {
		b.cleanup.Stop()
		x.unwatch()
		x.release(err)
	}
	runtime.KeepAlive(b)
	return n, err
}

func (b *body) Close() error {
	defer runtime.KeepAlive(b)
	b.cleanup.Stop()
	b.exchange.unwatch()
	return b.exchange.close()
}

func (x *exchange) close() error {
	x.closed.Store(true)
	defer x.release(io.EOF)
	return x.resp.Body.Close()
}

// release ends the permit of a body that ended with err.
func (x *exchange) release(err error) {
	x.once.Do(func() {
		if x.status != nil || err == io.EOF || x.closed.Load() { //nolint:errorlint // a Reader never wraps it
			x.done(x.status)
		} else {
			x.done(edge.Failure(x.ctx, err))
		}
	})
}
