package workpool

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/workpool/workpool/internal/engine"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/runner"
)

var (
	// ErrFull is returned by the calls that never wait, when there is no room. Work that
	// [WithMaxWait] sheds gets an error that wraps it.
	ErrFull = engine.ErrFull

	// ErrClosed is returned once a pool refuses new tasks. It is also the cause
	// with which [Of.Stop] cancels contexts.
	ErrClosed = engine.ErrClosed

	// ErrDeadlock is wrapped by the error of a call that could never have started, because tasks were
	// waiting for each other's places or costs: as when those of two keys call each other's key. After a second of
	// that, the youngest such call fails, and the others go on. The error names the pools, and goes to the
	// error handler too. A program that calls sibling pools and keys in one fixed order never sees it,
	// unless a task with a cost waits for other work.
	ErrDeadlock = engine.ErrDeadlock

	// ErrRetire is for a [Worker] that can do no more, as when its connection has broken. If the
	// error that it returns wraps ErrRetire, it is closed, and replaced when a task needs it. The task
	// has failed as with any other error, and under [WithRetry] goes to another Worker.
	ErrRetire = runner.ErrRetire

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

func newPanicError(value any, stack []byte) error { return &PanicError{Value: value, Stack: stack} }

func defaultLog() observe.Log { return observe.Log{Catch: newPanicError, Stack: stackOf} }

// stackOf returns the stack of a panic, or nil for another error.
func stackOf(err error) []byte {
	if pe := (*PanicError)(nil); errors.As(err, &pe) {
		return pe.Stack
	}
	return nil
}

func isPanic(err error) bool { return stackOf(err) != nil }

// checkLimiter refuses one that is nil, or a nil pointer.
func checkLimiter[L any](limiter L) error {
	if v := reflect.ValueOf(limiter); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return errNil("limiter")
	}
	return nil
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

// checkWork refuses a pool that cannot run functions with results, or an argument that is nil.
func checkWork(pool *Pool, argument string, missing bool) error {
	switch {
	case pool == nil:
		return errNil("pool")
	case !pool.plain:
		return errNotPlain
	case missing:
		return errNil(argument)
	}
	return nil
}
