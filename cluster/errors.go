package cluster

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/workpool/workpool"
)

var (
	// ErrNotFound is returned for a queue, a task, a dead letter or a result that
	// does not exist, or no longer does.
	ErrNotFound = errors.New("not found")

	// ErrMismatch is returned by [Open] when what is stored under the queue's
	// name has other settings, or another version of the format.
	ErrMismatch = errors.New("it exists with other settings")

	// ErrTooLarge is returned for a task that is over the queue's size limit.
	ErrTooLarge = errors.New("too large")

	// ErrDead is returned by [Future.Wait], with the cause, when the task has
	// become a dead letter.
	ErrDead = errors.New("the task became a dead letter")

	// ErrCancelled is the [context.Cause] of a handler's context that [Queue.Cancel] has ended.
	ErrCancelled = errors.New("the task was cancelled")

	// ErrLeaseLost is the [context.Cause] of a context that has ended because its process
	// could not renew a lease in time. Another process may have the task or the place.
	ErrLeaseLost = errors.New("the lease was lost")

	errDeleted = fmt.Errorf("%w: it was deleted", ErrNotFound)
)

// A fullError is [workpool.ErrFull] in other words, since no pool is full.
type fullError struct{}

func (fullError) Error() string { return "no room" }
func (fullError) Unwrap() error { return workpool.ErrFull }

// queueError is how every error leaves the package. It passes nil through.
func queueError(name string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = fmt.Errorf("%w: %w", errDeleted, err)
	}
	return fmt.Errorf("cluster: queue %q: %w", name, err)
}
