package engine

import (
	"context"
	"sync/atomic"

	"github.com/workpool/workpool/internal/quota"
)

// A Job is a task that has a waiter, and is the context of its function (context.go). Its
// user embeds it, so that the two take one allocation.
//
// A job from outside goes through the root's queue as a plain task does, and if it succeeds
// it ends without the lock.
type Job[T any] struct {
	scope  *Scope[T]
	values context.Context
	work   Work[T]

	entry atomic.Pointer[entry[T]] // nil while it has none, and engine.ended once it has ended
	rare  atomic.Pointer[jobRare[T]]

	position uint64 // in the queue, if it went there
}

// jobRare is what only nested and retried jobs need.
type jobRare[T any] struct {
	parent  atomic.Pointer[Job[T]] // the task whose context it came with, in whichever engine
	retries atomic.Int32
}

func (j *Job[T]) more() *jobRare[T] {
	if j.rare.Load() == nil {
		j.rare.Store(new(jobRare[T]))
	}
	return j.rare.Load()
}

func (j *Job[T]) parent() *Job[T] {
	if r := j.rare.Load(); r != nil {
		return r.parent.Load()
	}
	return nil
}

func (j *Job[T]) retries() int32 {
	if r := j.rare.Load(); r != nil {
		return r.retries.Load()
	}
	return 0
}

// Work is what a job does.
type Work[T any] interface {
	// Run calls the user's function, on a worker. Extra counts further tasks that it stood for.
	Run() (extra int, err error)

	// Failed follows the last Run, if that returned an error or panicked. It is called on the
	// worker and without the lock, while the job still holds its permit.
	Failed(Outcome)

	// Finish makes the result visible, and returns whom to wake. It is called once, when the
	// job's room is free, whether or not the job ran. It may be called under the lock, so it
	// must not call the engine or users' code.
	Finish(Outcome) Wakeups[T]
}

// init readies j to be submitted with ctx, which is or derives from the context of parent.
func (j *Job[T]) init(ctx context.Context, parent *Job[T], s *Scope[T], work Work[T]) {
	if j.scope, j.values, j.work = s, ctx, work; parent != nil {
		j.descendFrom(parent)
	}
	s.engine.expectJobs()
}

func (j *Job[T]) descendFrom(parent *Job[T]) {
	j.values = valuesOf(j.values, parent, j.scope)
	j.more().parent.Store(parent.live())
}

func (e *engine[T]) expectJobs() {
	if !e.hasJobs.Load() {
		e.hasJobs.Store(true)
	}
}

// Host returns [Options.Host] of the batch that j was added to.
func (j *Job[T]) Host() any { return j.scope.batch.host }

// Scope returns the scope of an accepted job.
func (j *Job[T]) Scope() *Scope[T] { return j.scope }

func (j *Job[T]) hasEnded() bool { return j.entry.Load() == j.scope.engine.ended }

// live returns the nearest of j and its ancestors that has not ended, or nil.
func (j *Job[T]) live() *Job[T] {
	for j != nil && j.hasEnded() {
		j = j.parent()
	}
	return j
}

// forgetAncestors keeps tasks that each submit the next from forming a chain.
func (j *Job[T]) forgetAncestors() {
	if r := j.rare.Load(); r != nil {
		r.parent.Store(r.parent.Load().live())
	}
}

// running returns the entry of j, which has left the queue, and gives it one if it has none. It
// returns nil if j is nil, has ended or is between attempts.
func (e *engine[T]) running(j *Job[T]) *entry[T] {
	if j == nil {
		return nil
	}
	if j.entry.Load() == nil {
		en := e.entries.get()
		en.node, en.job, en.state, en.item.Owner = e.root, j, running, en
		if !j.entry.CompareAndSwap(nil, en) { // its worker has just ended it
			e.freeEntry(en)
		}
	}
	if en := j.entry.Load(); en.state.started() {
		return en
	}
	return nil
}

// conclude ends a job under the lock.
func (e *engine[T]) conclude(j *Job[T], o Outcome) {
	j.entry.Store(e.ended)
	j.forgetAncestors()
	b := j.scope.batch
	if e.signalAll(j.work.Finish(o)); b != nil {
		wakeups, closed := b.countEnd()
		if e.signalAll(wakeups); closed {
			e.after = append(e.after, b.unwatch)
		}
	}
}

// Cancel drops j with err, unless it has started.
func (j *Job[T]) Cancel(err error) { j.withdraw(skipped(err)) }

// Withdraw ends j as a success, unless it has started. Others have done its work.
func (j *Job[T]) Withdraw() { j.withdraw(Outcome{Result: quota.Succeeded}) }

func (j *Job[T]) withdraw(o Outcome) {
	e := j.scope.engine
	e.lock()
	defer e.unlock()
	switch en := j.entry.Load(); {
	case en == nil:
		if e.freezeQueue(); e.erase(j) {
			e.root.quota.Drop(o.Result)
			e.conclude(j, o)
		}
	case en != e.ended && !en.state.started():
		e.drop(en, o)
	}
}
