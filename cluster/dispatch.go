package cluster

import (
	"context"
	"time"

	"github.com/workpool/workpool"
)

// Each task goes to the pool by itself, so the pool counts a run for each run, and one
// that is recalled as dropped. A permit would be cheaper, but comes with no context:
// the pool's Stop could not interrupt a handler, and a handler that used its own pool
// could deadlock it.

// A ticket submits one task at a time to the pool. Cancelling it takes that task out of
// the pool's queue, or interrupts it. A ticket that has not been cancelled is reused. It holds a group
// because the pool starts watching a group's context once, but a future's for each task.
type ticket struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	group  *workpool.Group
}

// discard returns when the pool has finished with t's task, or dropped it. It may be called again.
func (t *ticket) discard() {
	t.cancel(nil)
	_ = t.group.Wait() // its task has dealt with its own error
}

// dispatch hands tasks to the pool as they become ready. It has a goroutine of its own
// because it may wait for room.
func (w *worker) dispatch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.intake.wake:
		}
		for d, t := w.intake.next(nil); d != nil; d, t = w.intake.next(d) {
			if t.group == nil {
				t.group = workpool.NewGroup(t.ctx, w.pool)
			}
			t.group.Go(t.ctx, func(ctx context.Context) error { return w.attempt(ctx, d) })
		}
	}
}

// next returns the next task that is ready, with its ticket. Last is the one before,
// if any, which the pool has now accepted or refused.
func (in *intake) next(last *delivery) (*delivery, *ticket) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.submitting = nil; last != nil && last.state == recalled {
		go in.awaitRecall(last)
	}
	if len(in.ready) == 0 {
		return nil, nil
	}
	d := pop(&in.ready)
	if n := len(in.tickets) - 1; n >= 0 {
		d.ticket, in.tickets = in.tickets[n], in.tickets[:n]
	} else {
		d.ticket = new(ticket)
		d.ticket.ctx, d.ticket.cancel = context.WithCancelCause(in.values)
	}
	in.setStateLocked(d, dispatched)
	in.dispatched, in.submitting = append(in.dispatched, d), d
	return d, d.ticket
}

func pop(queue *[]*delivery) *delivery {
	d := (*queue)[0]
	(*queue)[0], *queue = nil, (*queue)[1:]
	return d
}

// begin notes that the pool has started a task, and returns the context for its handler. If
// there is a cause, the handler must not run.
func (in *intake) begin(ctx context.Context, d *delivery) (_ context.Context, wasRecalled bool, cause error) {
	now := time.Now()
	in.mu.Lock()
	defer in.mu.Unlock()
	d.cancel = d.ticket.cancel
	if !in.limited {
		d.ctx.started = now
	}
	if wasRecalled = d.state == recalled; wasRecalled {
		ctx, d.cancel = context.WithCancelCause(context.WithoutCancel(ctx)) // it has ended with its ticket
	}
	in.checkLeaseLocked(d, now)
	if _, ok := in.cancelled[d.Sequence]; ok {
		d.cause = ErrCancelled
	}
	in.setStateLocked(d, running)
	for len(in.dispatched) > 0 && in.dispatched[0].state != dispatched {
		pop(&in.dispatched)
	}
	in.window.started(in.count[ready] + in.count[dispatched])
	in.refillLocked()
	return ctx, wasRecalled, d.cause
}

// resume notes that a task which has begun has its place under a shared limit. If there is a
// cause, the handler must not run.
func (in *intake) resume(d *delivery) (cause error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	d.ctx.started = time.Now()
	in.checkLeaseLocked(d, d.ctx.started)
	return d.cause
}

// interrupt ends the context of a handler that has begun.
func (in *intake) interrupt(d *delivery, cause error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	d.interruptLocked(cause)
}

// recallLocked releases the tasks that became ready before a tick and have not
// started, and reports whether there were any.
func (in *intake) recallLocked(before int) (some bool) {
	for len(in.dispatched) > 0 && in.dispatched[0].arrived < before {
		if d := pop(&in.dispatched); d.state == dispatched {
			in.setStateLocked(d, recalled)
			d.ticket.cancel(nil)
			if some = true; d != in.submitting {
				go in.awaitRecall(d)
			}
		}
	}
	for len(in.ready) > 0 && in.ready[0].arrived < before {
		in.releaseAndEndLocked(pop(&in.ready))
		some = true
	}
	return some
}

// awaitRecall releases a task once the pool has dropped it. The pool may have started
// it just before the recall, and then it runs.
func (in *intake) awaitRecall(d *delivery) {
	d.ticket.discard()
	in.mu.Lock()
	defer in.mu.Unlock()
	if d.state == recalled {
		in.releaseAndEndLocked(d)
	}
}
