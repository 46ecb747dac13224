package engine

import (
	"context"
	"sync/atomic"

	"github.com/workpool/workpool/internal/quota"
	"github.com/workpool/workpool/internal/sched"
)

// Permits.
//
// A caller of Acquire is a task that brings its own goroutine. It queues as any other does, and
// whoever holds the lock when its turn comes starts it. While nothing is queued, a turn of the
// lock that served a permit ends by offering the pool's spare ones, and Acquire and done are then
// one atomic operation each.

// Acquire waits for a permit, and returns the function that ends it.
func (p *Pool[T]) Acquire(ctx context.Context) (done func(error), err error) {
	if err := ContextError(ctx); err != nil {
		return func(error) {}, err
	}
	caller := p.engine.caller(ctx)
	if caller == nil && p.node != nil && p.state.spares.Take() {
		return p.plainPermit(), nil
	}
	return p.acquireSlow(ctx, caller)
}

// TryAcquire is Acquire that never waits.
func (p *Pool[T]) TryAcquire() (done func(error), err error) {
	if p.node != nil && p.state.spares.Take() {
		return p.plainPermit(), nil
	}
	return p.acquireSlow(nil, nil) //nolint:staticcheck // it does not wait, so it has no context
}

// plainPermit returns the function that ends a permit which has no entry.
func (p *Pool[T]) plainPermit() (done func(error)) {
	var ended atomic.Bool
	return func(err error) {
		if !ended.Swap(true) && (err != nil || !p.state.spares.Return()) {
			p.release(nil, nil, err)
		}
	}
}

func (p *Pool[T]) acquireSlow(ctx context.Context, caller *Job[T]) (done func(error), err error) {
	e := p.engine
	w := e.newWaiter()
	r := request[T]{acquirer: w, caller: caller, waiter: caller, ctx: ctx}
	if ctx != nil {
		r.prepare()
		if w.withdrawn = r.done; p.state.slow != nil {
			r.job = p.state.labelsOf(ctx)
		}
	}
	n := p.lock()
	if ctx == nil {
		err = e.checkFreePermit(n)
	}
	if err == nil {
		err = e.submit(n, &r)
	}
	if err == nil {
		w.lender = caller
		e.lendFor(w)
		if w.present = true; ctx == nil { // there is a permit for each task before it too
			e.grant(r.entry)
		} else {
			e.next()
		}
		w.present = false
	}
	if e.unpin(n); w.met {
		e.offering = p.node
	}
	waits := err == nil && !w.met
	if e.unlock(); waits {
		err = e.awaitPermit(w, r.entry)
	}
	if err != nil {
		e.freeWaiter(w)
		if err == errGaveUp { //nolint:errorlint // it is never wrapped
			err = ContextError(ctx)
		}
		return func(error) {}, err
	}

	en := w.entry
	if w.entry = nil; !w.lent {
		e.freeWaiter(w)
		w = nil
	}
	if en == nil {
		return p.plainPermit(), nil
	}
	var ended atomic.Bool
	return func(err error) {
		if !ended.Swap(true) {
			p.release(en, w, err)
		}
	}, nil
}

// awaitPermit waits until the entry en of w has started or been dropped.
func (e *engine[T]) awaitPermit(w *waiter[T], en *entry[T]) error {
	if !w.receive(w.withdrawn) {
		if e.lock(); !w.met && !w.signalled {
			e.drop(en, skipped(errGaveUp))
		}
		e.unlock()
		<-w.wake
	}
	return w.err
}

// checkFreePermit returns an error unless a new task of n would start at once. It may give up the
// lock, to ask limiters.
func (e *engine[T]) checkFreePermit(n *node[T]) error {
	for asked := false; ; asked = true {
		e.seal()
		if err := e.refusal(n, nil); err != nil {
			return err
		}
		free, othersFirst := true, e.next() != nil
		for at := n; at != nil && free; at = at.parent {
			free = at.admits() == sched.Outside && (at.throttle == nil || !at.throttle.paced || at.throttle.due <= e.now()) &&
				(!othersFirst || at.quota.Queued() < at.quota.FreePermits()-at.quota.Lent())
		}
		switch {
		case free && n.lackingToken() == nil:
			return nil
		case !free || asked || !e.tryTokens(n):
			n.quota.Reject()
			return ErrFull
		}
	}
}

// grant starts an entry that wants only a permit. Most need no entry from then on.
func (e *engine[T]) grant(en *entry[T]) {
	w := en.acquirer
	e.start(en)
	e.updateOne(e.root)
	if en.acquirer = nil; en.sample != nil {
		en.sample.started = e.now()
	}
	watched := en.node.pool.slow != nil
	if watched {
		en.more().run = new(run[T])
		en.rare.run.begin(e, en.job)
		e.beginRun(en.rare.run, en.node)
	}
	if watched || en.item.Class == sched.Nested || en.sample != nil || en.node.key != nil {
		w.entry = en
	} else {
		e.freeEntry(en)
	}
	// A lender's permit stays lent until done, or a limit of 1 could not serve both.
	if w.met = true; !w.present {
		e.wake(w)
	}
}

// release ends a permit of p under the lock. Its entry, and the waiter that lent for it, may be
// nil.
func (p *Pool[T]) release(en *entry[T], w *waiter[T], err error) {
	e, o := p.engine, Outcome{Result: quota.Succeeded}
	if err != nil {
		o.Result, _ = classify(err)
	}
	e.lock()
	if en == nil {
		p.node.quota.Finish(o.Result, 0)
		e.update(p.node)
		e.offering = p.node
	} else {
		if en.sample != nil {
			en.sample.ended = e.now()
			e.record(en.sample, o)
		}
		if en.rare != nil && en.rare.run != nil {
			e.endRun(en.rare.run)
		}
		e.finish(en, o)
	}
	if w == nil {
		e.unlock()
		return
	}
	e.signal(w)
	e.unlock()
	<-w.wake
	e.freeWaiter(w)
}

// openOffer offers the spare permits of e.offering, unless something needs to see them come and
// go.
func (e *engine[T]) openOffer() {
	n := e.offering
	e.offering = nil
	if e.root.quota.Queued()+e.root.quota.Waiting()+e.root.quota.Lent() > 0 || e.sampled() ||
		e.queue.Opened() || e.inboxes.open || n.pool.slow != nil {
		return
	}
	for at := n; at != nil; at = at.parent {
		if at.phase != open || at.pauses > 0 || at.throttle != nil || at.observer != nil || at.lane.Fair || at.watchers > 0 {
			return
		}
	}
	n.pool.spares.Open(&n.quota)
	e.offered = n
}

func (e *engine[T]) closeOffer() {
	n := e.offered
	e.offered = nil
	n.pool.spares.Close(&n.quota)
	e.update(n)
}
