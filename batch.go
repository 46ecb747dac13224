package workpool

import (
	"context"
	"errors"
)

// A batch is a set of jobs with one scope and one verdict. Groups, streams and
// MapSlice are built on it.
type batch struct {
	engine  *engine[func()]
	lane    *lane[func()]
	scope   *scope[func()]
	owner   *call[func()] // the task whose context it was made with, or nil
	lender  *call[func()] // the same, unless its waits are not the task's own
	keepAll bool          // collect errors rather than cancel at the first

	// Under the lock.
	errs     []error // real failures
	cutShort error   // the cancellation or closing that skipped or ended some job
	unheard  []error // panics that no waiter will see
}

// begin readies b for jobs in l. It needs the lock.
func (b *batch) begin(ctx context.Context, e *engine[func()], l *lane[func()], owner *call[func()]) {
	b.engine, b.lane, b.owner, b.lender = e, l, owner, owner
	b.scope = e.newScope(ctx, l.pool)
	b.scope.batch = b
}

// submit hands the pool a job that the scope already counts. After an error the
// caller takes it off the count.
func (b *batch) submit(r *request[func()], c *call[func()]) error {
	e := b.engine
	if r.caller == nil && b.owner == nil && b.lane.direct && !b.scope.ended() && e.pushJob(c) {
		return nil
	}
	e.lock()
	defer e.unlock()
	parent, err := b.admit(r)
	if err == nil {
		e.accept(b.lane, parent, slot[func()]{call: c})
	}
	return err
}

func (b *batch) admit(r *request[func()]) (parent *entry[func()], err error) {
	if b.scope.ended() {
		return nil, b.scope.err()
	}
	if r.scope = b.scope; r.caller.running() == nil {
		r.caller = b.owner
	}
	if parent, err = b.engine.admit(b.lane, r); err != nil {
		return nil, explain(r.ctx, err)
	}
	return parent, nil
}

// record adds o to the verdict. The first real failure cancels the other jobs.
func (b *batch) record(o outcome) {
	switch {
	case o.err == nil:
	case (o.kind == skipped || o.kind == cancelled) && b.scope.ended(),
		o.kind == skipped && b.lane.closed(): // Shutdown lets what it accepted run
		if b.cutShort == nil {
			b.cutShort = o.err
		}
	case b.keepAll:
		b.errs = append(b.errs, o.err)
	case len(b.errs) == 0:
		b.errs = append(b.errs, o.err)
		b.engine.closeScope(b.scope, o.err)
	case o.kind == panicked:
		b.unheard = append(b.unheard, o.err)
	}
}

// awaitJobs returns, with the lock held again, when no job is pending.
func (b *batch) awaitJobs() {
	e, s := b.engine, b.scope
	s.watched.Store(true)
	for s.pending() > 0 {
		e.await(&s.waiters, b.lender, nil)
		e.lock()
	}
}

// end closes b, whose jobs have ended, gives up the lock and returns the verdict.
func (b *batch) end() error {
	b.engine.closeScope(b.scope, nil)
	err, unheard := b.verdict(), b.unheard
	b.unheard = nil
	b.engine.unlock()

	for _, pe := range unheard {
		b.lane.pool.report(pe)
	}
	return err
}

func (b *batch) verdict() error {
	switch {
	case len(b.errs) == 0:
		return b.cutShort
	case b.keepAll:
		return errors.Join(append(b.errs[:len(b.errs):len(b.errs)], b.cutShort)...)
	}
	return b.errs[0]
}
