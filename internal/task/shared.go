package task

import (
	"context"

	"github.com/workpool/workpool/internal/admit"
)

// Shared batches.
//
// A queued future must leave when its context ends, though nobody may be waiting for it. Watching a context
// costs more than a future does, so futures that come with the same one in a row share a batch. It closes
// itself when it is empty, and then nothing of it is left on that context.
//
// The root's second batch in a row for one context stays open while the root has workers, or a flood would
// open one for each future whenever the workers keep up. A child's must not: the context would keep the child.

// Go submits j, which may never be waited for. If wait is false, it does not wait for room.
func (h *Home) Go(ctx context.Context, j *Job, work Work, cost admit.Cost, wait bool) error {
	var parent *Job
	o := origin{}
	if !IsBackground(ctx) {
		if ctx.Err() != nil {
			return ContextError(ctx)
		}
		parent = Of(ctx)
		o = h.originOf(ctx, parent)
	}
	caller := h.Caller(parent)
	if !o.base.CanEnd() && o.outer == nil {
		j.init(ctx, parent, &h.background, work)
		if caller == nil && cost.Amount == 0 && h.Direct && h.Engine.Push(j) {
			h.Engine.Pushed(false)
			return nil
		}
		return h.Engine.Submit(Submission{Job: j, Cost: cost, Node: h.Node, Caller: caller, Via: parent, Wait: wait, Ctx: ctx})
	}

	direct := caller == nil && cost.Amount == 0 && h.direct(ctx)
	b := h.lockSharedBatch(o)
	j.init(ctx, parent, &b.Scope, work)
	pushed := direct && b.pushLocked(j)
	b.mu.Unlock()
	if pushed {
		b.pushed()
		return nil
	}
	err := b.addSlow(&Request{Ctx: ctx, NoWait: !wait, Cost: cost}, j, parent, caller)
	if err != nil {
		b.Leave()
	}
	return err
}

// lockSharedBatch returns a locked batch for futures from o, which counts one more job.
func (h *Home) lockSharedBatch(o origin) *Batch {
	if b := h.recent.Load(); b != nil && b.Base().Done() == o.base.Done() && b.outer() == o.outer {
		b.mu.Lock()
		if !b.closed {
			b.added++
			return b
		}
		b.mu.Unlock()
	}
	b := h.newRecentBatch(o)
	b.mu.Lock()
	return b
}

func (b *Batch) outer() *Signal {
	if b.watch == nil {
		return nil
	}
	return b.watch.outer
}

// newSharedBatch returns a batch that counts one job, and closes itself when it counts none. If watch is
// false, the submitter watches the context itself.
func (h *Home) newSharedBatch(o origin, watch bool) *Batch {
	b := &Batch{Node: h.Node, direct: h.Direct, shared: true, added: 1}
	b.home = h
	b.target.Store(1)
	signal := h.Stop
	if o.outer != nil { // not the batch's own: its contexts may outlive it, and must not keep it
		signal = &Signal{Parent: h.Stop, Other: o.outerStop}
	}
	b.source.Init(o.base, signal, h.Links)
	b.open(o, nil)
	b.unwatched.Store(watch && o.base.CanEnd())
	return b
}

func (h *Home) newRecentBatch(o origin) *Batch {
	o.base = BaseOf(bare(o.base.Context))
	b := h.newSharedBatch(o, true)
	address := addressOf(o.base.Done())
	b.mu.Lock()
	kept := h.lastDone.Swap(address) == address && h.Stop.Parent == nil && o.outer == nil && !b.swept
	b.kept = kept
	b.mu.Unlock()
	if kept { // it must go when its context does
		b.Watch()
	}
	if old := h.recent.Swap(b); old != nil {
		old.letGo()
	}
	if h.Closing.Ended() != nil {
		b.letGo()
	}
	return b
}

// letGo lets a shared batch close when it is empty.
func (b *Batch) letGo() {
	b.mu.Lock()
	b.kept = false
	b.mu.Unlock()
	if b.settle() {
		b.Unwatch()
	}
}

// Rest lets go of the batch that h keeps open for futures, if there is one.
func (h *Home) Rest() {
	if b := h.recent.Load(); b != nil {
		b.letGo()
	}
}
