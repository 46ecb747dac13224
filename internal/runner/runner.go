// Package runner calls users' functions: on a worker's goroutine, or on the caller's. Nothing here holds the
// engine's lock, and a busy worker spends its time here. It gets each task from the engine, and hands back how
// that ended.
package runner

import (
	"context"

	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/task"
)

// A Pool is what running a task needs to know of its pool. It never changes.
type Pool struct {
	task.Settings
	Log      *observe.Log
	Sampling *observe.Sampling
	Subject  observe.Subject
}

// A Handler is a user's Worker. It is closed if it is an io.Closer.
type Handler[T any] interface {
	Do(ctx context.Context, task T) error
}

// Tasks says how the plain tasks of an engine are run. If neither is set, T is func() and a task is called.
type Tasks[T any] struct {
	Handle  func(T)
	Factory func(id int) (Handler[T], error)
}

// AreFuncs reports whether tasks are simply called. Only then are there jobs.
func (t *Tasks[T]) AreFuncs() bool { return t.Handle == nil && t.Factory == nil }
