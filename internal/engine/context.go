package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/retry"
)

// A Job is a context. It has the values of its submitter's context and the cancellation of its
// scope, and it tells the engine which task is asking when it is passed back.

// jobKey is the context key of the nearest Job.
type jobKey struct{}

// Deadline is the method of a context.
func (j *Job[T]) Deadline() (time.Time, bool) { return j.scope.source.Deadline() }

// Done is the method of a context.
func (j *Job[T]) Done() <-chan struct{} { return j.scope.source.Done() }

// Err is the method of a context.
func (j *Job[T]) Err() error { return j.scope.source.Err() }

// AfterFunc lets package context derive from j without a goroutine.
func (j *Job[T]) AfterFunc(f func()) (stop func() bool) { return j.scope.source.AfterFunc(f) }

// String keeps package fmt, and the contexts derived from j, from reading its fields.
func (*Job[T]) String() string { return "workpool.task" }

// Value is the method of a context.
func (j *Job[T]) Value(key any) any {
	switch key.(type) {
	case jobKey:
		return j
	case retry.AttemptKey:
		return int(j.retries()) + 1
	}
	if key == labelKey {
		return j.labels().Value(key)
	}
	if v, ok := j.scope.source.Value(key); ok {
		return v
	}
	if v := j.values.Value(key); v != nil {
		return v
	}
	return j.scope.batch.value(key)
}

// value returns what b, which may be nil, adds to the values of its jobs.
func (b *Batch[T]) value(key any) any {
	switch {
	case b == nil || b.values == nil:
		return nil
	case b.memo == nil:
		return b.values.Value(key)
	}
	v, ok := b.memo.Load(key)
	if !ok {
		v = b.values.Value(key)
		b.memo.Store(key, v)
	}
	return v
}

// jobOf returns the nearest job, of whichever engine, that ctx is or derives from, or nil.
func jobOf[T any](ctx context.Context) *Job[T] {
	j, _ := ctx.Value(jobKey{}).(*Job[T])
	return j
}

// own returns the nearest of j and its ancestors that belongs to e, or nil.
func (e *engine[T]) own(j *Job[T]) *Job[T] {
	for j != nil && j.scope.engine != e {
		j = j.parent()
	}
	return j
}

// caller returns the task of e that ctx came through, or nil if there is none or it has ended.
func (e *engine[T]) caller(ctx context.Context) *Job[T] {
	if !e.hasJobs.Load() {
		return nil
	}
	return e.callerOf(jobOf[T](ctx))
}

func (e *engine[T]) callerOf(j *Job[T]) *Job[T] {
	if j == nil {
		return nil
	}
	return e.ownLive(j)
}

func (e *engine[T]) ownLive(j *Job[T]) *Job[T] {
	if j = e.own(j); j == nil || j.hasEnded() {
		return nil
	}
	return j
}

// valuesOf returns a context with the values of ctx, for a job of s. If ctx is parent itself,
// that is what parent has them from, so that a lookup does not pass through every level.
func valuesOf[T any](ctx context.Context, parent *Job[T], s *Scope[T]) context.Context {
	if ctx != context.Context(parent) {
		return ctx
	}
	if from := parent.scope.batch; from == nil || from.values == nil || &from.Scope == s || fault.Equal(from.values, parent.values) {
		return parent.values
	}
	return ctx
}

// A workerContext is what a Worker is given. It ends when its pool is stopped.
type workerContext[T any] struct {
	*Scope[T]
	labels  context.Context
	attempt int
}

func (p *poolState[T]) workerContext(labels *Job[T], attempt int) context.Context {
	switch {
	case labels != nil:
		return &workerContext[T]{&p.background, labels.values, attempt}
	case attempt > 1:
		return &workerContext[T]{&p.background, p.labels, attempt}
	}
	return &p.forWorkers
}

func (c *workerContext[T]) Deadline() (time.Time, bool)    { return time.Time{}, false }
func (c *workerContext[T]) Done() <-chan struct{}          { return c.source.Done() }
func (c *workerContext[T]) Err() error                     { return c.source.Err() }
func (c *workerContext[T]) AfterFunc(f func()) func() bool { return c.source.AfterFunc(f) }
func (*workerContext[T]) String() string                   { return "workpool.worker" }

func (c *workerContext[T]) Value(key any) any {
	if key == (retry.AttemptKey{}) {
		return c.attempt
	}
	if v, ok := c.source.Value(key); ok {
		return v
	}
	return c.labels.Value(key)
}

// ContextError returns nil while ctx is live, and then an error that matches both its Err and
// its cause.
func ContextError(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); !fault.Equal(cause, err) {
		return &causedError{cause, err}
	}
	return err
}

// explain notes whether the error that a function returned is a mere cancellation of ctx, and if
// so adds its cause.
func explain(ctx context.Context, o Outcome) Outcome {
	if ctx.Err() == nil {
		return o
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(o.Err, cause):
		o.Echo = true
	case errors.Is(o.Err, ctx.Err()):
		o.Err, o.Echo = &causedError{cause, o.Err}, true
	}
	return o
}

// A causedError is an error with what caused it.
type causedError struct{ cause, err error }

func (e *causedError) Error() string   { return fmt.Sprintf("%v (%v)", e.cause, e.err) }
func (e *causedError) Unwrap() []error { return []error{e.cause, e.err} }
