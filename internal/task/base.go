package task

import (
	"context"
	"time"
)

// A Base is a context that can be asked whether it has ended, without running users' code.
//
// For most contexts that takes their Done channel. A standard context that can be cancelled makes
// its channel only when asked, which is a tenth of the cost of a call, so it is asked for Err instead.
type Base struct {
	Context context.Context
	done    <-chan struct{} // nil if it never ends, or else unasked
}

// unasked stands for the channel of a standard context. Nothing receives from it.
var unasked = make(<-chan struct{})

// withCancel and withDeadline are of the types of standard contexts that can be cancelled.
var withCancel, withDeadline = canceled, expired()

func expired() context.Context {
	ctx, cancel := context.WithDeadline(context.Background(), time.Time{})
	defer cancel()
	return ctx
}

// BaseOf returns ctx as a Base.
func BaseOf(ctx context.Context) Base {
	if sameType(ctx, withCancel) || sameType(ctx, withDeadline) {
		return Base{ctx, unasked}
	}
	return Base{ctx, ctx.Done()}
}

// CanEnd reports whether b has a Done channel.
func (b Base) CanEnd() bool { return b.done != nil }

// Done returns the Done channel of b.
func (b Base) Done() <-chan struct{} {
	if b.done == unasked {
		return b.Context.Done()
	}
	return b.done
}

// Over reports whether b has ended.
func (b Base) Over() bool {
	if b.done == unasked {
		return b.Context.Err() != nil
	}
	return IsClosed(b.done)
}

// Until returns a Base that has only a channel.
func Until(done <-chan struct{}) Base { return Base{done: done} }

func (b Base) isStandard() bool { return b.done == unasked }

// flattened returns b, which derives from the context of parent. Now and then it notes the deadline, for
// the same reason as a memo does the values.
func (b Base) flattened(parent *Job) Base {
	if r := parent.rare.Load(); r == nil || r.derived%memoEvery != memoEvery-1 || !b.CanEnd() {
		return b
	}
	deadline, _ := b.Context.Deadline()
	return Base{WithDeadline(b.Context, deadline), b.Done()}
}
