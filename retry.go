package workpool

import (
	"context"
	"time"

	"github.com/workpool/workpool/internal/retry"
)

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

// Attempt returns the number of the attempt that ctx was given to, counted from 1. For any
// other context it returns 1.
func Attempt(ctx context.Context) int { return retry.Attempt(ctx) }
