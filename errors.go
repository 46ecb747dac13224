package workpool

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
)

var (
	// ErrFull is returned by the calls that never wait, when there is no room.
	ErrFull = errors.New("workpool: pool is full")

	// ErrClosed is returned once a pool refuses new tasks. It is also the cause
	// with which [Of.Stop] cancels contexts.
	ErrClosed = errors.New("workpool: pool is closed")

	errGoexit   = errors.New("runtime.Goexit was called")
	errSelfWait = errors.New("workpool: a task cannot wait for its own pool, which waits for the task")
	errNotPlain = errors.New("workpool: pool has a handler or workers of its own; results need a pool made by New")
)

// A PanicError reports a panic, or a call of [runtime.Goexit], in a function
// that the pool ran.
type PanicError struct {
	// Value is what was passed to panic. After Goexit it is an error that
	// says so.
	Value any

	// Stack is the stack of the goroutine at the time, as by [debug.Stack].
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("workpool: panic: %v", e.Value) }

// Unwrap returns Value if it is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// guard calls f, and caught if f does not return. A panic ends there. After
// Goexit the goroutine goes on exiting, so work that must follow belongs in
// caught or in a deferred call.
func guard(f func(), caught func(*PanicError)) {
	returned := false
	defer func() {
		if returned {
			return
		}
		value := recover()
		if value == nil {
			value = errGoexit
		}
		caught(&PanicError{Value: value, Stack: debug.Stack()})
	}()
	f()
	returned = true
}

// isolate calls f on a goroutine of its own, so that it returns even if f calls
// Goexit.
func isolate(f func()) *PanicError {
	ended := make(chan *PanicError, 1)
	go guard(func() { f(); ended <- nil }, func(pe *PanicError) { ended <- pe })
	return <-ended
}

func errNil(argument string) error {
	return fmt.Errorf("workpool: %s is nil", argument)
}

func checkLimit(limit int) error {
	if limit < 1 {
		return fmt.Errorf("workpool: limit is %d, want at least 1", limit)
	}
	return nil
}

func checkSize[N ~int | ~int64](argument string, n N) error {
	if n < 0 {
		return fmt.Errorf("workpool: %s is %v, want 0 or more", argument, n)
	}
	return nil
}

// contextError returns nil while ctx is live, and then an error that matches both its
// Err and its cause.
func contextError(ctx context.Context) error { return explain(ctx, ctx.Err()) }

// explain adds the cause of ctx to err, if err is the context's own error. It runs under
// the lock, and so calls no method of the cause, which is the user's.
func explain(ctx context.Context, err error) error {
	//nolint:errorlint // errors.Is would call such methods
	if err == nil || err != ctx.Err() || err == context.Cause(ctx) {
		return err
	}
	return &causedError{context.Cause(ctx), err}
}

// A causedError is a cancellation, with what caused it.
type causedError struct{ cause, err error }

func (e *causedError) Error() string   { return fmt.Sprintf("%v (%v)", e.cause, e.err) }
func (e *causedError) Unwrap() []error { return []error{e.cause, e.err} }
