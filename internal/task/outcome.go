package task

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/retry"
	"github.com/workpool/workpool/internal/tally"
)

// ErrClosed is the error of a pool that refuses new tasks.
var ErrClosed = errors.New("workpool: pool is closed")

// ErrDeadlock is wrapped by the error of a call that was failed to end a deadlock.
var ErrDeadlock = errors.New("workpool: deadlock")

// An Outcome is how an attempt ended. The zero Outcome is a success.
type Outcome struct {
	Err     error
	Result  tally.Result
	Echo    bool // Err only repeats a cancellation, or the closing of the pool
	Alone   bool // it was refused for a fault of its own, which says nothing of other tasks
	Retried bool // it was skipped after an attempt had failed, and Err has that error too
	Extra   int  // tasks that succeeded before this one, in a job that runs many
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
	var timeout interface{ Timeout() bool } // as those of contexts, files and networks have
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.As(err, &timeout) && timeout.Timeout():
		return tally.TimedOut, 0
	case errors.Is(err, context.Canceled):
		return tally.Cancelled, 0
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
	if policy == nil || result == tally.Permanent || ctx.Err() != nil || !policy.Allows(attempt, err, after) {
		return f
	}
	left := time.Duration(math.MaxInt64)
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	if delay := max(policy.Delay(attempt), retry.Spread(after, left)); delay < left {
		f.Retry, f.Delay = true, delay
	} else {
		f.Err = WithCause(context.DeadlineExceeded, err)
	}
	return f
}

// Judge is the function of that name for an attempt of j. It also notes whether err is a mere cancellation
// of j, and if so adds the cause.
func (j *Job) Judge(err error) Failure {
	policy := j.scope.home.Retry
	if policy != nil && j.scope.home.Key && is(err, ErrDeadlock) { // a retry would keep the key that others wait for
		policy = nil
	}
	f := Judge(j, err, policy, j.Attempt())
	if j.Err() == nil {
		f.Err = j.markSpent(f, policy)
		return f
	}
	switch cause := context.Cause(j); {
	case is(err, cause):
		f.Echo = true
	case is(err, j.Err()):
		f.Err, f.Echo = WithCause(cause, err), true
	}
	return f
}

// markSpent returns the error of f as the submitter of j is to see it. It is marked only for as long as some task
// above might retry it.
func (j *Job) markSpent(f Failure, policy *retry.Policy) error {
	spent, marked := f.Err.(*retry.SpentError) //nolint:errorlint // only an outermost mark can be taken off
	used := policy != nil && policy.Attempts > 1 && j.Attempt() == policy.Attempts && f.Result != tally.Permanent
	switch {
	case marked && !j.underRetry():
		return spent.Err
	case used && !marked && j.underRetry():
		return &retry.SpentError{Err: f.Err}
	}
	return f.Err
}

// underRetry reports whether j has come from an unfinished task of a pool that retries.
func (j *Job) underRetry() bool {
	for above := j.parent().live(); above != nil; above = above.parent().live() {
		if above.scope.home.Retry != nil {
			return true
		}
	}
	return j.Value(retry.PolicyKey{}) != nil
}

// is is errors.Is for a user's error, which may be a nil pointer.
func is(err, target error) (ok bool) {
	defer func() { _ = recover() }()
	return errors.Is(err, target)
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
