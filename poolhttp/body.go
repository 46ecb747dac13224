package poolhttp

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
)

// A body is that of a response, and holds its request's permit.
type body struct {
	io.ReadCloser
	ctx     context.Context
	status  error // the outcome by the status alone
	done    func(error)
	unwatch func() bool
	closed  atomic.Bool // so that a Read which Close interrupts is no failure

	// A task that lent its place for the request has it back when done returns. Once makes the task
	// wait for that, even if the context's goroutine is the one that calls done.
	once sync.Once
}

func newBody(ctx context.Context, content io.ReadCloser, status error, done func(error)) *body {
	b := &body{ReadCloser: content, ctx: ctx, status: status, done: done}
	// net/http lets go of the connection when the context ends, closed or not.
	b.unwatch = context.AfterFunc(ctx, func() { b.release(ctx.Err()) })
	return b
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.unwatch()
		b.release(err)
	}
	return n, err
}

func (b *body) Close() error {
	b.closed.Store(true)
	b.unwatch()
	defer b.release(io.EOF)
	return b.ReadCloser.Close()
}

// release ends the permit of a body that ended with err.
func (b *body) release(err error) {
	b.once.Do(func() {
		if b.status != nil || err == io.EOF || b.closed.Load() { //nolint:errorlint // a Reader never wraps it
			b.done(b.status)
		} else {
			b.done(failure(b.ctx, err))
		}
	})
}
