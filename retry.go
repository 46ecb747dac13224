package workpool

import (
	"context"
	"fmt"
	"time"

	"github.com/workpool/workpool/internal/retry"
)

// WithRetry runs a function or a [Worker] that returns an error again, up to attempts times in all.
// The delay doubles from first to longest, and is shortened at random by up to half. After an error
// from [Throttled] it is at least the time that the backend named, and up to a fifth more. If that time is over an
// hour, and over longest, the error is final. If the next attempt would come after the context's deadline, the call
// fails at once, with an error that is both [context.DeadlineExceeded] and the last one.
//
// It covers [Do], futures, groups, streams and [MapSlice], item by item, and the pool's keys and
// children, unless a child has its own. A panic, an error from [Permanent] and a context that has
// ended are final. A permit is never retried. Only the last error is reported. Attempts do not multiply: a task
// is not retried if its error wraps that of a subtask which has used its attempts, or panicked.
//
// Between attempts a task counts as queued. It keeps its room and its key's turn, and holds no place
// under the limit. Each attempt waits for the rate limit and counts for the tuner. [Of.Shutdown]
// waits for retries. [Of.Stop] hands a Worker's task back, and a waiter gets [ErrClosed].
func WithRetry(attempts int, first, longest time.Duration) Option {
	return Option{"WithRetry", forRoot | forChild, func(c *config) error {
		switch {
		case attempts < 1:
			return fmt.Errorf("workpool: retry attempts is %d, want at least 1", attempts)
		case first < 0:
			return checkSize("first retry delay", first)
		case longest < first:
			return fmt.Errorf("workpool: longest retry delay is %v, want at least the first, %v", longest, first)
		}
		c.Retry = &retry.Policy{Attempts: attempts, First: first, Longest: longest, Panicked: isPanic}
		return nil
	}}
}

// Permanent marks err as a failure that another attempt would repeat, such as bad input. The
// task is not retried, and the error says nothing of the backend's load.
//
// The result has the text of err, and [errors.Is] and [errors.As] see through it. It is nil if
// err is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &retry.PermanentError{Err: err}
}

// Throttled marks err as a refusal by a backend that wants less load, such as an HTTP 429. A
// retry of the task waits at least retryAfter, which is 0 if the backend named no time.
//
// The result has the text of err, and [errors.Is] and [errors.As] see through it. It is nil if
// err is nil.
func Throttled(err error, retryAfter time.Duration) error {
	if err == nil {
		return nil
	}
	return &retry.ThrottledError{Err: err, After: max(retryAfter, 0)}
}

// IsPermanent reports whether err is or wraps an error from [Permanent].
func IsPermanent(err error) bool { return retry.IsPermanent(err) }

// IsThrottled reports whether err is or wraps an error from [Throttled], and the delay that was named.
func IsThrottled(err error) (retryAfter time.Duration, ok bool) { return retry.IsThrottled(err) }

// Attempt returns the number of the attempt that ctx was given to, counted from 1. For any
// other context it returns 1.
func Attempt(ctx context.Context) int { return retry.Attempt(ctx) }
