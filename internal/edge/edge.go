// Package edge is what the packages for HTTP and gRPC share: a [Gate] for servers, and for clients a way to
// notice a response that has been abandoned.
package edge

import (
	"context"
	"errors"
	"runtime"
	"strings"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/rate"
	"github.com/workpool/workpool/internal/task"
)

// ErrPanicked is the outcome of a request whose goroutine panicked or called Goexit.
var ErrPanicked = errors.New("workpool: request panicked")

// Failure returns the outcome of a request that broke off with err, which may be nil. A deadline that passes may
// be the doing of load, and a cancellation is not.
func Failure(ctx context.Context, err error) error {
	if err != nil && errors.Is(ctx.Err(), context.Canceled) {
		return workpool.Permanent(err)
	}
	return err
}

// longestRequest bounds what a client can make a pool keep and log.
const longestRequest = 300

// NewRequest returns the description of one. Its parts must have no secrets.
func NewRequest(method, host, path string) *observe.Request {
	text := method + " " + host + path
	if len(text) > longestRequest {
		text = strings.ToValidUTF8(text[:longestRequest], "") + "…"
	}
	return &observe.Request{Text: text}
}

// TooCostly reports whether a pool refused a request with err because of its cost, so that to try again is futile.
func TooCostly(err error) bool {
	var refusal *rate.CostError
	return errors.As(err, &refusal)
}

// Stopped reports whether the context of a task has ended because its pool was stopped.
func Stopped(ctx context.Context) bool {
	return ctx.Err() != nil && errors.Is(context.Cause(ctx), workpool.ErrClosed)
}

// WhenCollected calls f, on a goroutine of its own, once ptr is unreachable, unless the result is stopped first.
// So f must not refer to ptr.
//
// In a synctest bubble it does nothing. A cleanup runs outside every bubble, and to wake a goroutine in one from
// there is fatal.
func WhenCollected[T any](ptr *T, f func()) runtime.Cleanup {
	if task.InBubble() {
		return runtime.Cleanup{}
	}
	return runtime.AddCleanup(ptr, func(f func()) { go f() }, f)
}
