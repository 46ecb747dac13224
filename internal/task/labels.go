package task

import (
	"context"
	"runtime/pprof"
	"sync/atomic"
)

// labelKey is the context key under which package pprof keeps labels.
var labelKey = keyOf(func(ctx context.Context) { pprof.Label(ctx, "") })

// Labels are a context that has the pprof labels of a submitter and the name of a pool, and nothing else.
// They are set before each task, since the one before may have left others.
type Labels struct {
	context.Context
	from any // the submitter's
	tag  Job // has no work, and only leads back here
}

// Tag returns a Job that stands for l, or nil if l is nil. It lets one word hold either.
func (l *Labels) Tag() *Job {
	if l == nil {
		return nil
	}
	return &l.tag
}

// Untag returns j, which may be nil, or else the labels that it stands for.
func (j *Job) Untag() (*Job, *Labels) {
	if j == nil || j.work != nil {
		return j, nil
	}
	return nil, j.values.(*Labels)
}

// A Labeller makes the labels for the tasks of one pool.
type Labeller struct {
	name string
	own  Labels
	last atomic.Pointer[Labels]
}

// NewLabeller returns the Labeller of a pool with that name, which may be empty.
func NewLabeller(name string) *Labeller {
	l := &Labeller{name: name}
	l.own.Context = l.withName(background)
	return l
}

func (l *Labeller) withName(ctx context.Context) context.Context {
	if l.name == "" {
		return ctx
	}
	return pprof.WithLabels(ctx, pprof.Labels("workpool", l.name))
}

// For returns the labels for a task that comes with ctx, or nil if ctx has none.
func (l *Labeller) For(ctx context.Context) *Labels {
	from := ctx.Value(labelKey)
	if from == nil {
		return nil
	}
	labels := l.last.Load()
	if labels == nil || labels.from != from {
		labels = &Labels{Context: l.withName(context.WithValue(background, labelKey, from)), from: from}
		labels.tag.values = labels
		l.last.Store(labels)
	}
	return labels
}

// Or returns the context of labels, or if that is nil, one with the pool's name alone.
func (l *Labeller) Or(labels *Labels) context.Context {
	if labels == nil {
		return l.own.Context
	}
	return labels.Context
}

// Labels returns those that j runs with.
func (j *Job) Labels() *Labels {
	r := j.rare.Load()
	if r == nil {
		return j.findLabels()
	}
	if r.labels.Load() == nil {
		r.labels.Store(j.findLabels())
	}
	return r.labels.Load()
}

func (j *Job) findLabels() *Labels {
	l := j.scope.home.Labeller
	if !IsBackground(j.values) {
		if labels := l.For(j.values); labels != nil {
			return labels
		}
	}
	if b := j.scope.batch; b != nil && b.labels != nil {
		return b.labels
	}
	return &l.own
}
