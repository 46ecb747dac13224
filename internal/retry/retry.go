// Package retry holds what a task can say about its failure, and what it can ask about its
// attempt. The pool, the tuner and package cluster share it.
package retry

import (
	"context"
	"errors"
	"time"
)

// A PermanentError is a failure that another attempt would repeat.
type PermanentError struct{ Err error }

func (e *PermanentError) Error() string { return e.Err.Error() }
func (e *PermanentError) Unwrap() error { return e.Err }

// IsPermanent reports whether err is or wraps a [PermanentError].
func IsPermanent(err error) bool {
	var permanent *PermanentError
	return errors.As(err, &permanent)
}

// A ThrottledError is a refusal by a backend that wants less load.
type ThrottledError struct {
	Err   error
	After time.Duration // 0 if the backend named no time
}

func (e *ThrottledError) Error() string { return e.Err.Error() }
func (e *ThrottledError) Unwrap() error { return e.Err }

// IsThrottled reports whether err is or wraps a [ThrottledError], and the delay that it asks for.
func IsThrottled(err error) (after time.Duration, ok bool) {
	var throttled *ThrottledError
	if !errors.As(err, &throttled) {
		return 0, false
	}
	return throttled.After, true
}

// A SpentError is the last error of a subtask that has used its attempts. A task that returns it is not retried,
// or the attempts would multiply.
type SpentError struct{ Err error }

func (e *SpentError) Error() string { return e.Err.Error() }
func (e *SpentError) Unwrap() error { return e.Err }

// PolicyKey is the context key under which a Worker's context has a value if its pool retries.
type PolicyKey struct{}

// AttemptKey is the context key of the attempt's number, an int.
type AttemptKey struct{}

// WithAttempt returns a context for attempt n of a task.
func WithAttempt(ctx context.Context, n int) context.Context {
	return context.WithValue(ctx, AttemptKey{}, n)
}

// Attempt returns the number of the attempt that ctx was made for, or 1.
func Attempt(ctx context.Context) int {
	n, _ := ctx.Value(AttemptKey{}).(int)
	return max(n, 1)
}
