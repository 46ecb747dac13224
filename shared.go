package workpool

import "context"

// Shared scopes.
//
// The context of a future must end with the submitter's, and with Stop. A scope for each
// future would have to be cancelled when the future ends, to take it off its parent, and
// that would cancel work which the function has left running. So futures whose contexts
// end together share one scope, which lasts until they do or the pool has closed.

// minPruning is the fewest shared scopes that are searched for unused ones.
const minPruning = 64

// handOn is a context key. Looking it up tells the scope of each task that the context
// came through that another pool's work now depends on it.
type handOn struct{}

// knownScope is sharedScope as far as it can go without the lock, or nil.
func (p *poolState[T]) knownScope(done <-chan struct{}) *scope[T] {
	if done == nil {
		return &p.base
	}
	if s := p.recent.Load(); s != nil && s.done == done {
		return s
	}
	return nil
}

// sharedScope returns the scope for a future that comes with ctx.
func (e *engine[T]) sharedScope(ctx context.Context, p *poolState[T], caller *call[T]) *scope[T] {
	done := ctx.Done()
	if s := p.knownScope(done); s != nil {
		return s
	}
	if caller != nil && caller.Done() == done {
		if s := caller.scope; s.pool == p && s.batch == nil && !s.forgotten.Load() {
			return s
		}
	}
	s := p.shared[done]
	if s == nil {
		if len(p.shared) >= p.pruneAt {
			e.prune(p)
		}
		ctx.Value(handOn{})
		s = e.newScope(ctx, p)
		p.shared[done] = s
	}
	p.recent.Store(s)
	return s
}

// prune forgets the shared scopes that have no job, since their contexts may never end.
// Each leaves a bare context under its parent, so it is done only as the map doubles.
func (e *engine[T]) prune(p *poolState[T]) {
	kept := make(map[<-chan struct{}]*scope[T])
	for done, s := range p.shared {
		// A submitter counts its job and then reads forgotten, so one sees the other.
		if s.forgotten.Store(true); s.pending() == 0 {
			e.forget(s)
		} else {
			s.forgotten.Store(false)
			kept[done] = s
		}
	}
	p.shared, p.pruneAt = kept, max(2*len(kept), minPruning)
}

// detach ends the shared scopes of a pool that has closed and drained, and of its
// children, so that a long-lived context keeps nothing of them.
func (e *engine[T]) detach(top *lane[T]) {
	top.pool.detached = true
	for _, l := range top.inUse() {
		for _, s := range l.pool.shared {
			if s.handedOn.Load() {
				e.forget(s)
			} else {
				e.closeScope(s, ErrClosed)
			}
		}
	}
}
