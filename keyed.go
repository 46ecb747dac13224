package workpool

import (
	"cmp"
	"context"
	"fmt"

	"github.com/workpool/workpool/internal/engine"
)

// Keyed submits tasks to a pool under keys. Tasks with the same key run one at a time, in the order
// accepted. A key's backlog holds no worker and delays no other key, and a key with no unfinished
// task takes no memory.
//
// The tasks are the pool's: its limit, room, Wait, Pause, Stop and Stats cover them. A Keyed is
// safe for concurrent use, and needs no closing.
type Keyed[K comparable, T any] struct {
	keys *engine.Keys[K, T]
	pool *Of[T]
}

// NewKeyed returns a Keyed on pool, as in NewKeyed[string](pool). [WithKeyLimit] lets several tasks
// of a key run at once. [WithQueue] bounds how many more may wait, so that a hot key cannot fill
// the pool. [WithFairShare] treats the keys as tenants. All other options go on the pool.
func NewKeyed[K comparable, T any](pool *Of[T], opts ...Option) (*Keyed[K, T], error) {
	if pool == nil {
		return nil, errNil("pool")
	}
	c := config{Config: engine.Config{Limit: 1, Queue: Unbounded}}
	if err := cmp.Or(pool.checkNotKey("NewKeyed"), c.apply(forKeys, opts)); err != nil {
		return nil, err
	}
	return &Keyed[K, T]{keys: engine.NewKeys[K](&pool.pool, &c.Config), pool: pool}, nil
}

// Submit is [Of.Submit] under a key. It waits for room in the key's queue and in the pool.
func (k *Keyed[K, T]) Submit(ctx context.Context, key K, task T) error {
	return k.keys.Submit(ctx, key, task)
}

// TrySubmit is [Of.TrySubmit] under a key.
func (k *Keyed[K, T]) TrySubmit(key K, task T) error {
	return k.keys.Submit(nil, key, task) //nolint:staticcheck // it does not wait, so it has no context
}

// For returns a key as a pool, so that [Do], [Go], groups, streams and [Of.Acquire] work by key.
// The result is a small handle, which need not be kept or closed: all those of equal keys share one
// limit and one queue.
//
// Its methods concern that key's tasks alone, and it remembers nothing once the key is idle:
//
//   - Submit and TrySubmit are those of k.
//   - Wait and Pause work as on a child pool.
//   - Stats counts from when the key was last idle.
//   - Shutdown, Close and Stop refuse the key's new tasks until its unfinished ones have ended.
//     Then the key can be used again.
//   - Resize, ResizeQueue and Child return an error.
//
// A task that waits lends its key only to its own subtasks. With a key limit of 1 it does so only for a wait
// on its own goroutine, so it should call its key with a [Group] rather than from goroutines that it starts.
// If the tasks of two keys call each other's, one of the calls fails with [ErrDeadlock].
func (k *Keyed[K, T]) For(key K) *Of[T] {
	return &Of[T]{pool: k.keys.For(key), log: k.pool.log, plain: k.pool.plain}
}

// WithKeyLimit lets up to n tasks of one key run at a time; they still start in order. The default
// is 1. It applies only to [NewKeyed].
func WithKeyLimit(n int) Option {
	return Option{"WithKeyLimit", forKeys, func(c *config) error {
		if c.Limit = n; n < 1 {
			return fmt.Errorf("workpool: key limit is %d, want at least 1", n)
		}
		return nil
	}}
}

func (p *Of[T]) checkNotKey(operation string) error {
	if p.pool.IsKey() {
		return fmt.Errorf("workpool: %s does not apply to a key's pool", operation)
	}
	return nil
}
