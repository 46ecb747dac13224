package engine

import (
	"context"
	"runtime/pprof"

	"github.com/workpool/workpool/internal/cancel"
)

// Every task runs with the pprof labels of its submitter's context, and its pool's name. They
// are set before each task, since the one before may have left others.

// labelKey is the context key under which package pprof keeps labels.
var labelKey = cancel.KeyOf(func(ctx context.Context) { pprof.Label(ctx, "") })

func poolLabels(name string) context.Context { return withName(context.Background(), name) }

func withName(ctx context.Context, name string) context.Context {
	if name == "" {
		return ctx
	}
	return pprof.WithLabels(ctx, pprof.Labels("workpool", name))
}

// labelsOf returns the labels for a plain task that comes with ctx, or nil if ctx has none. They
// travel as a Job that has no work, so that a slot needs no third field.
func (p *poolState[T]) labelsOf(ctx context.Context) *Job[T] {
	if labels := ctx.Value(labelKey); labels != nil {
		return p.carrier(labels)
	}
	return nil
}

// A carrier is such a Job, with the labels that it was made from.
type carrier[T any] struct {
	Job[T]
	labels any
}

// carrier keeps nothing of the submitter's context but its labels, and reuses the last result.
func (p *poolState[T]) carrier(labels any) *Job[T] {
	c := p.labelled.Load()
	if c == nil || c.labels != labels {
		c = &carrier[T]{labels: labels}
		c.values = withName(context.WithValue(context.Background(), labelKey, labels), p.name)
		p.labelled.Store(c)
	}
	return &c.Job
}

// labels returns a context with the labels for j.
func (j *Job[T]) labels() context.Context {
	if !cancel.IsBackground(j.values) {
		if labels := j.values.Value(labelKey); labels != nil {
			return j.scope.pool.carrier(labels).values
		}
	}
	if b := j.scope.batch; b != nil {
		return b.labels
	}
	return j.scope.pool.labels
}
