package task

import (
	"context"
	"reflect"
	"time"
	"unsafe"
)

// keyOf returns the context key that lookUp asks a context for. Packages of the standard library
// keep their keys private, but a context that stands in for theirs has to know them.
func keyOf(lookUp func(context.Context)) any {
	spy := &keySpy{Context: canceled}
	lookUp(spy)
	return spy.key
}

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}

// causeKey is the key under which a standard context finds the one that cancels it.
var causeKey = keyOf(func(ctx context.Context) { _ = context.Cause(ctx) })

// canceller returns the standard context that ends ctx, or nil if ctx has a way of its own.
func canceller(ctx context.Context) context.Context {
	if inner, ok := ctx.Value(causeKey).(context.Context); ok && inner.Done() == ctx.Done() {
		return inner
	}
	return nil
}

// addressOf tells a channel from the others that are alive, and does not keep it alive.
func addressOf(done <-chan struct{}) uint64 { return uint64(reflect.ValueOf(done).Pointer()) }

// bare returns a context that ends as ctx does, without the values that were added after its
// cancellation. Whatever outlives a call holds that, and so keeps nothing of the call.
func bare(ctx context.Context) context.Context {
	inner := canceller(ctx)
	if inner == nil {
		return ctx
	}
	deadline, _ := ctx.Deadline()
	return WithDeadline(inner, deadline)
}

// WithDeadline returns ctx with another answer from its Deadline method: none, if that is zero. It sets no
// timer.
func WithDeadline(ctx context.Context, deadline time.Time) context.Context {
	return &statedDeadline{ctx, deadline}
}

type statedDeadline struct {
	context.Context
	deadline time.Time
}

func (c *statedDeadline) Deadline() (time.Time, bool) { return c.deadline, !c.deadline.IsZero() }

var background = context.Background()

// IsBackground reports whether ctx is context.Background(), which need not be asked anything. It
// compares the interfaces' first words, since == makes a call that costs a seventh of a Submit.
func IsBackground(ctx context.Context) bool { return sameType(ctx, background) }

func sameType(a, b context.Context) bool {
	return *(*uintptr)(unsafe.Pointer(&a)) == *(*uintptr)(unsafe.Pointer(&b))
}

// Same reports whether a and b are sure to be one context. Unlike ==, it cannot panic, and it makes
// no call, which every task of a group would pay for.
func Same(a, b context.Context) bool {
	return *(*[2]uintptr)(unsafe.Pointer(&a)) == *(*[2]uintptr)(unsafe.Pointer(&b))
}
