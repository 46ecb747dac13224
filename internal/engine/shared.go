package engine

import "github.com/workpool/workpool/internal/cancel"

// Shared batches.
//
// A queued future must leave when its context ends, though nobody may be waiting for it. Watching
// a context costs more than a future does, so futures that come with the same one in a row share
// a batch. It closes itself when it is empty, and then nothing of it is left on that context.
//
// The root's second batch in a row for one context stays open while the root has workers, or a flood
// would open one for each future whenever the workers keep up.
// A child's must not: the context would keep the child.

// newSharedBatch returns a batch that counts one job, and closes itself when it counts none.
func (e *engine[T]) newSharedBatch(n *node[T], o origin) *Batch[T] {
	b := &Batch[T]{shared: true, added: 1}
	b.target.Store(1)
	b.open(e, n, o)
	return b
}

// recentFor returns the batch that futures from o last used, or nil.
func (p *poolState[T]) recentFor(o origin) *Batch[T] {
	if b := p.recent.Load(); b != nil && b.BaseDone() == o.base.Done() && b.outer == o.outer {
		return b
	}
	return nil
}

func (e *engine[T]) newRecentBatch(n *node[T], o origin) *Batch[T] {
	o.base = cancel.BaseOf(cancel.Bare(o.base.Context))
	b := e.newSharedBatch(n, o)
	address := cancel.Address(o.base.Done())
	b.mu.Lock()
	kept := n.pool.lastDone.Swap(address) == address && n == e.root && o.outer == nil && !b.swept
	b.kept = kept
	if b.mu.Unlock(); kept { // it must go when its context does
		b.watchNow()
	}
	if old := n.pool.recent.Swap(b); old != nil {
		old.letGo()
	}
	if n.pool.closing.Ended() != nil {
		b.letGo()
	}
	return b
}

// join counts j in a shared batch unless that has closed, and if it is from outside, tries to push it.
func (b *Batch[T]) join(j *Job[T], outside bool) (counted, pushed bool) {
	b.mu.Lock()
	if counted = !b.closed; counted {
		b.added++
		pushed = outside && b.pushLocked(j)
	}
	if b.mu.Unlock(); pushed {
		b.pushed()
	}
	return counted, pushed
}

// push tries to push j, which b counts and is from outside.
func (b *Batch[T]) push(j *Job[T]) bool {
	b.mu.Lock()
	pushed := b.pushLocked(j)
	if b.mu.Unlock(); pushed {
		b.pushed()
	}
	return pushed
}

// letGo lets a shared batch close when it is empty.
func (b *Batch[T]) letGo() {
	b.mu.Lock()
	b.kept = false
	b.mu.Unlock()
	b.settle()
}

// forgetRecent lets go of the root's latest batch, at unlock.
func (e *engine[T]) forgetRecent() {
	if b := e.root.pool.recent.Load(); b != nil {
		e.after = append(e.after, b.letGo)
	}
}
