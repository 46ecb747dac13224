package workpool

import (
	"context"
	"errors"

	"github.com/workpool/workpool/internal/list"
)

// A batch is a set of jobs with one waiter and one verdict. Groups, streams and
// MapSlice are built on it.
type batch struct {
	engine  *engine[func()]
	lane    *lane[func()]
	ctx     context.Context
	owner   *call[func()] // the task that ctx belongs to, or nil
	keepAll bool          // collect errors rather than cancel at the first

	// Under the lock.
	scope   *scope[func()] // from begin until wait
	pending int            // jobs that are being submitted or have not ended
	waiters list.List[waiter[func()]]

	errs     []error // real failures
	cutShort error   // the cancellation that skipped or ended some job
	unheard  []error // panics that no waiter will see
}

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

func (b *batch) init(ctx context.Context, pool *Pool) {
	b.engine, b.lane, b.ctx, b.owner = pool.engine, pool.lane, ctx, pool.engine.caller(ctx)
}

// begin gives b a scope, if it has none.
func (b *batch) begin() {
	if b.scope == nil {
		b.scope = b.engine.newScope(b.lane.pool, b.ctx)
	}
}

// submit adds j, whose context is c, for the submitter described by r.
func (b *batch) submit(r request[func()], j job, c *call[func()]) error {
	e := b.engine
	b.begin()
	if r.scope = b.scope; r.caller.running() == nil {
		r.caller = b.owner
	}
	if b.scope.ended() {
		return b.scope.err()
	}
	b.pending++
	parent, err := e.admit(b.lane, r)
	if err != nil {
		b.release()
		return explain(r.ctx, err)
	}
	c.init(b.scope, r.ctx)
	e.enqueueJob(b.lane, parent, j, c)
	return nil
}

// release ends one pending job.
func (b *batch) release() {
	if b.pending--; b.pending == 0 {
		b.engine.signalAll(&b.waiters)
	}
}

// record adds o to the verdict. The first real failure cancels the other jobs.
func (b *batch) record(o outcome) {
	switch {
	case o.err == nil:
	case (o.kind == skipped || o.kind == cancelled) && b.scope != nil && b.scope.ended():
		if b.cutShort == nil {
			b.cutShort = o.err
		}
	case b.keepAll:
		b.errs = append(b.errs, o.err)
	case len(b.errs) == 0:
		b.errs = append(b.errs, o.err)
		if b.scope != nil {
			b.engine.closeScope(b.scope, o.err)
		}
	case o.kind == panicked:
		b.unheard = append(b.unheard, o.err)
	}
}

// wait returns the verdict when no job is pending. It is called with the lock, and
// gives it up.
func (b *batch) wait() error {
	e := b.engine
	for b.pending > 0 {
		e.await(&b.waiters, b.owner, nil)
	}
	if b.scope != nil {
		e.closeScope(b.scope, nil)
		b.scope = nil
	}
	err, unheard := b.verdict(), b.unheard
	b.unheard = nil
	e.unlock()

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
