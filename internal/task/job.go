// Package task is the side of a task that its function and its waiter see: its context, the cancellation
// of that, and the batches of tasks that end together. It knows the engine only as an [Engine], and never
// holds that engine's lock, so it is here that the methods of users' contexts are called.
//
// Its words:
//
//   - A job is a task that has a waiter, and is the context of its own function.
//   - A home is what the jobs of one pool or key share.
//   - A scope is what jobs share that are cancelled together, and a batch is a scope that counts them.
package task

import (
	"context"
	"sync/atomic"

	"github.com/workpool/workpool/internal/admit"
)

// A Job is a task that has a waiter, and is the context of its function (context.go). Its user embeds it,
// so that the two take one allocation.
type Job struct {
	scope  *Scope
	values context.Context
	work   Work

	record atomic.Pointer[admit.Task] // nil while it needs none, and then ended
	rare   atomic.Pointer[jobRare]

	// Position is where it went in the root's queue, if it did.
	Position uint64
}

// jobRare is what only subtasks, retried jobs and watched ones that wait need.
type jobRare struct {
	parent  atomic.Pointer[Job]    // the task whose context it came with, in whichever engine
	labels  atomic.Pointer[Labels] // once they are known, so that a lookup ends here
	notes   atomic.Pointer[notes]
	retries atomic.Int32
	derived uint32 // of its ancestors, how many came with a context derived from their parent's
}

// ended is the record of every job that has ended.
var ended = new(admit.Task)

// Work is what a job does.
type Work interface {
	// Run calls the user's function. Extra counts further tasks that it stood for.
	Run() (extra int, err error)

	// Func returns that function.
	Func() any

	// Failed follows the last Run on a worker, if that returned an error or panicked. It is called
	// without the engine's lock, while the job still has its places.
	Failed(Outcome)

	// Finish makes the result visible. It is called once, when the job's room is free, whether or not
	// the job ran. That may be under the lock, so it must not call the engine or users' code. If it
	// returns true, the loans to the job's batch end at once, before another job can borrow.
	Finish(Outcome) (endLoans bool)
}

// init readies j to be submitted with ctx, which is or derives from the context of parent. That may be nil.
func (j *Job) init(ctx context.Context, parent *Job, s *Scope, work Work) {
	j.scope, j.values, j.work = s, ctx, work
	if parent != nil {
		j.descendFrom(parent)
	}
}

func (j *Job) descendFrom(parent *Job) {
	r := j.more()
	r.parent.Store(parent.live())
	if above := parent.rare.Load(); above != nil {
		r.derived = above.derived
	}
	values, flat := valuesOf(j.values, parent, j.scope)
	if !flat {
		r.derived++
		if r.derived%memoEvery == 0 {
			values = &memo{Context: values}
		}
	}
	j.values = values
}

func (j *Job) more() *jobRare {
	if j.rare.Load() == nil {
		j.rare.CompareAndSwap(nil, new(jobRare))
	}
	return j.rare.Load()
}

func (j *Job) parent() *Job {
	if r := j.rare.Load(); r != nil {
		return r.parent.Load()
	}
	return nil
}

// Attempt returns the number of the attempt that j is making, or is next to make.
func (j *Job) Attempt() int {
	if r := j.rare.Load(); r != nil {
		return int(r.retries.Load()) + 1
	}
	return 1
}

// Retry counts an attempt of j that is not its last.
func (j *Job) Retry() { j.more().retries.Add(1) }

// Scope returns the scope of an accepted job.
func (j *Job) Scope() *Scope { return j.scope }

// Batch returns the batch that j is in, or nil.
func (j *Job) Batch() *Batch { return j.scope.batch }

// Host returns [Options.Host] of the batch that j was added to.
func (j *Job) Host() any { return j.scope.batch.host }

// Follows reports whether j has the scope and the values of last, and so needs no look of its own at them.
func (j *Job) Follows(last *Job) bool { return j.scope == last.scope && Same(j.values, last.values) }

// Record returns the record of j, or nil if it has none or has ended.
func (j *Job) Record() *admit.Task {
	if t := j.record.Load(); t != ended {
		return t
	}
	return nil
}

// SetRecord gives j a record, unless it has just ended without one.
func (j *Job) SetRecord(t *admit.Task) (ok bool) { return j.record.CompareAndSwap(nil, t) }

// Ended reports whether j has ended.
func (j *Job) Ended() bool { return j.record.Load() == ended }

// TryEnd is End for a caller who does not hold the engine's lock. It fails if j has a record.
func (j *Job) TryEnd() (ok bool) {
	ok = j.record.CompareAndSwap(nil, ended)
	if ok && j.rare.Load() != nil {
		j.forgetAncestors()
	}
	return ok
}

// End makes j a context like any other.
func (j *Job) End() {
	j.record.Store(ended)
	j.forgetAncestors()
}

// forgetAncestors keeps tasks that each submit the next from forming a chain.
func (j *Job) forgetAncestors() {
	if r := j.rare.Load(); r != nil {
		r.parent.Store(r.parent.Load().live())
	}
}

// live returns the nearest of j and its ancestors that has not ended, or nil.
func (j *Job) live() *Job {
	for j != nil && j.Ended() {
		j = j.parent()
	}
	return j
}

// Run makes one attempt.
func (j *Job) Run() (extra int, err error) {
	if j.scope.home.Exclusive {
		return holdKey(j)
	}
	return j.work.Run()
}

// Work returns what j does.
func (j *Job) Work() Work { return j.work }

// Cancel drops j with err, unless it has started.
func (j *Job) Cancel(err error) { j.scope.home.Engine.Withdraw(j, Skipped(err)) }

// Withdraw ends j as a success, unless it has started. Others have done its work.
func (j *Job) Withdraw() { j.scope.home.Engine.Withdraw(j, Outcome{}) }
