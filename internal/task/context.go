package task

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/retry"
)

// A Job is a context. It has the values of its submitter's context and the cancellation of its scope, and
// it tells the engine which task is asking when it is passed back.

// jobKey is the context key of the nearest Job.
type jobKey struct{}

// Of returns the nearest job, of whichever engine, that ctx is or derives from, or nil.
func Of(ctx context.Context) *Job {
	j, _ := ctx.Value(jobKey{}).(*Job)
	return j
}

// Deadline is the method of a context.
func (j *Job) Deadline() (time.Time, bool) { return j.scope.source.Deadline() }

// Done is the method of a context.
func (j *Job) Done() <-chan struct{} { return j.scope.source.Done() }

// Err is the method of a context.
func (j *Job) Err() error { return j.scope.source.Err() }

// AfterFunc lets package context derive from j without a goroutine.
func (j *Job) AfterFunc(f func()) (stop func() bool) { return j.scope.source.AfterFunc(f) }

// String keeps package fmt, and the contexts derived from j, from reading its fields.
func (*Job) String() string { return "workpool.task" }

// Value is the method of a context.
func (j *Job) Value(key any) any {
	switch key.(type) {
	case jobKey:
		return j
	case retry.AttemptKey:
		return j.Attempt()
	}
	if key == labelKey {
		return j.Labels().Value(key)
	}
	if v, ok := j.scope.source.Value(key); ok {
		return v
	}
	if v := j.values.Value(key); v != nil {
		return v
	}
	if b := j.scope.batch; b != nil && b.values != nil {
		return b.values.Value(key)
	}
	return nil
}

// valuesOf returns a context with the values of ctx, for a job of s. If ctx is parent itself, that is
// flat: it is what parent has them from, so that a lookup does not pass through every level.
func valuesOf(ctx context.Context, parent *Job, s *Scope) (values context.Context, flat bool) {
	if ctx != context.Context(parent) {
		return ctx, false
	}
	from := parent.scope.batch
	if from == nil || from.values == nil || &from.Scope == s || fault.Equal(from.values, parent.values) {
		return parent.values, true
	}
	return ctx, false
}

// memoEvery is how many levels of derived contexts lie between two memos.
const memoEvery = 16

// A memo remembers what lookups have found above it. Without one now and then, a lookup deep in nested
// work would take a stack as deep as the nesting, on the goroutine of each level. And in nested groups,
// whose jobs have two ways to the same outer task, it would double in cost with each.
type memo struct {
	context.Context
	values sync.Map
}

func (m *memo) Value(key any) any {
	if !reflect.ValueOf(key).Comparable() {
		return m.Context.Value(key)
	}
	v, ok := m.values.Load(key)
	if !ok {
		v = m.Context.Value(key)
		m.values.Store(key, v)
	}
	return v
}

// A workerContext is what a user's Worker is given. It ends when its pool is stopped.
type workerContext struct {
	source  *Source
	labels  context.Context
	attempt int
	retries bool
}

// WorkerContext returns the context for an attempt of a task with those labels, which may be nil.
func (h *Home) WorkerContext(labels *Labels, attempt int) context.Context {
	if labels == nil && attempt == 1 {
		return &h.forWorkers
	}
	return &workerContext{&h.background.source, h.Labeller.Or(labels), attempt, h.Retry != nil}
}

func (*workerContext) Deadline() (time.Time, bool)      { return time.Time{}, false }
func (c *workerContext) Done() <-chan struct{}          { return c.source.Done() }
func (c *workerContext) Err() error                     { return c.source.Err() }
func (c *workerContext) AfterFunc(f func()) func() bool { return c.source.AfterFunc(f) }
func (*workerContext) String() string                   { return "workpool.worker" }

func (c *workerContext) Value(key any) any {
	if key == (retry.AttemptKey{}) {
		return c.attempt
	}
	if key == (retry.PolicyKey{}) && c.retries {
		return true
	}
	if v, ok := c.source.Value(key); ok {
		return v
	}
	return c.labels.Value(key)
}
