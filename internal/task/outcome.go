package task

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/workpool/workpool/internal/tally"

	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/retry"
)

// ErrClosed is the error of a pool that refuses new tasks.
var ErrClosed = errors.New("workpool: pool is closed")

// An Outcome is how an attempt ended. The zero Outcome is a success.
type Outcome struct {
	Err    error
	Result tally.Result
	Echo   bool // Err only repeats a cancellation, or the closing of the pool
	Extra  int  // tasks that succeeded before this one, in a job that runs many
}

// Skipped is the outcome of a task that never started, because of a cancellation or closing.
func Skipped(err error) Outcome { return Outcome{Err: err, Result: tally.Skipped, Echo: true} }

// Refused is the outcome of a task that the pool would not start, for a reason of its own.
func Refused(err error) Outcome { return Outcome{Err: err, Result: tally.Skipped} }

// Panicked is the outcome of a function that did not return.
func Panicked(err error) Outcome { return Outcome{Err: err, Result: tally.Panicked} }

// Panicked reports whether Err stands for a panic or a Goexit.
func (o Outcome) Panicked() bool { return o.Result == tally.Panicked }

// Skipped reports whether the task never ran.
func (o Outcome) Skipped() bool { return o.Result == tally.Skipped }

// Classify returns what err says of its attempt, and the delay that it asks for.
func Classify(err error) (result tally.Result, after time.Duration) {
	if err == nil {
		return tally.Succeeded, 0
	}
	result = tally.Failed
	defer func() { _ = recover() }() // its methods are the user's, and it may be a nil pointer
	if retry.IsPermanent(err) {
		return tally.Permanent, 0
	}
	if after, ok := retry.IsThrottled(err); ok {
		return tally.Throttled, after
	}
	return result, 0
}

// A Failure is an attempt that returned an error.
type Failure struct {
	Outcome
	Retry bool
	Delay time.Duration // before the next attempt
}

// Judge returns what follows from err, which that attempt returned under ctx. The policy may be nil.
func Judge(ctx context.Context, err error, policy *retry.Policy, attempt int) (f Failure) {
	result, after := Classify(err)
	f.Outcome = Outcome{Err: err, Result: result}
	if policy != nil && attempt < policy.Attempts && result != tally.Permanent && ctx.Err() == nil {
		f.Retry, f.Delay = true, max(policy.Delay(attempt), after)
	}
	return f
}

// Judge is the function of that name for an attempt of j. It also notes whether err is a mere cancellation
// of j, and if so adds the cause.
func (j *Job) Judge(err error) Failure {
	f := Judge(j, err, j.scope.home.Retry, j.Attempt())
	if j.Err() == nil {
		return f
	}
	switch cause := context.Cause(j); {
	case errors.Is(err, cause):
		f.Echo = true
	case errors.Is(err, j.Err()):
		f.Err, f.Echo = WithCause(cause, err), true
	}
	return f
}

// ContextError returns nil while ctx is live, and then an error that matches both its Err and its cause.
func ContextError(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); !fault.Equal(cause, err) {
		return WithCause(cause, err)
	}
	return err
}

// WithCause returns an error that matches both cause and err, or cause alone if err is nil.
func WithCause(cause, err error) error {
	if err == nil {
		return cause
	}
	return &causedError{cause, err}
}

type causedError struct{ cause, err error }

func (e *causedError) Error() string   { return fmt.Sprintf("%v (%v)", e.cause, e.err) }
func (e *causedError) Unwrap() []error { return []error{e.cause, e.err} }
