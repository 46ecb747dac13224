package workpool

// A job is a task that has a waiter: a future's, a group's or a stream's.
//
// Jobs from outside go through the lock-free queue as plain tasks do, and one that
// succeeds ends without the lock. It is given an entry only when something needs
// a hold on it: a cancellation while it is queued (spill), or a use of its context
// while it runs (call.running).
type job interface {
	// run calls the user's function, on a worker.
	run() outcome

	// publish makes the result visible. It is called once, after the job's room
	// is free, whether or not the job ran. It may be called without the lock,
	// and reports whether announce must then follow.
	publish(outcome) bool

	// announce wakes those who wait for the result, under the lock. It always
	// follows publish when there is an error.
	announce(outcome)
}

// An outcome is how a task ended.
type outcome struct {
	err   error
	kind  outcomeKind
	extra int // tasks that succeeded before this one, in a job that runs many
}

type outcomeKind uint8

const (
	returned  outcomeKind = iota
	cancelled             // it returned its context's error
	panicked
	skipped // it never started
)

// checkWork refuses a pool that cannot run jobs, or an argument that is nil.
func checkWork(pool *Pool, argument string, missing bool) error {
	switch {
	case pool == nil:
		return errNil("pool")
	case !pool.engine.plain:
		return errNotPlain
	case missing:
		return errNil(argument)
	}
	return nil
}

// pushJob is the fast path of submitting the job whose context is c, and which its
// scope already counts.
func (e *engine[T]) pushJob(c *call[T]) bool {
	if !e.queue.Push(slot[T]{call: c}) {
		return false
	}
	e.pushed()
	if c.scope.ended() { // the sweep may have come before the push
		e.lock()
		e.sweep(c.scope)
		e.unlock()
	}
	return true
}

// conclude ends a job under the lock.
func (e *engine[T]) conclude(c *call[T], o outcome) {
	c.entry.Store(&e.gone)
	c.job.publish(o)
	c.job.announce(o)
	e.release(c.scope)
}

// concludeQuickly ends a job that succeeded, and takes the lock only to wake a
// waiter.
func (e *engine[T]) concludeQuickly(c *call[T]) {
	s := c.scope
	awaited := c.job.publish(outcome{})
	finished := s.finished.Add(1)
	if !awaited && (!s.watched.Load() || finished != s.added.Load()) {
		return
	}
	e.lock()
	defer e.unlock()
	if awaited {
		c.job.announce(outcome{})
	}
	if s.pending() == 0 {
		e.signalAll(&s.waiters)
	}
}

// release takes one job off the count of s.
func (e *engine[T]) release(s *scope[T]) {
	s.finished.Add(1)
	if s.waiters.Len() > 0 && s.pending() == 0 {
		e.signalAll(&s.waiters)
	}
}
