package cluster

import (
	"context"

	"github.com/workpool/workpool"
)

// Each task goes to the pool as a future of its own, so the pool counts a run for each
// run, and one that is given back as dropped. A permit would be cheaper, but comes with
// no context: the pool's Stop could not interrupt a handler, and a handler that used
// its own pool could deadlock it.

// A ticket is the context with which a task is handed to the pool. Cancelling it takes
// the task out of the pool's queue. One that was not cancelled is used again.
type ticket struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// dispatch hands tasks to the pool as they become ready. It has a goroutine of its own
// because it may wait for room.
func (w *worker) dispatch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.intake.demand:
		}
		for d, ticket := w.intake.next(nil, nil); d != nil; {
			task := d
			future := workpool.Go(ticket, w.pool, func(ctx context.Context) (struct{}, error) {
				return struct{}{}, w.attempt(ctx, task)
			})
			d, ticket = w.intake.next(d, future)
		}
	}
}

// next notes the future of the last task, if there was one, and returns the next that
// is ready with its ticket.
func (in *intake) next(last *delivery, future *workpool.Future[struct{}]) (*delivery, context.Context) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if last != nil {
		if last.future = future; last.state == recalled {
			go in.awaitRecall(last)
		}
	}
	if len(in.ready) == 0 {
		return nil, nil
	}
	d := pop(&in.ready)
	if n := len(in.tickets) - 1; n >= 0 {
		d.ticket, in.tickets = in.tickets[n], in.tickets[:n]
	} else {
		d.ticket.ctx, d.ticket.cancel = context.WithCancel(in.values)
	}
	in.setStateLocked(d, dispatched)
	in.dispatched = append(in.dispatched, d)
	return d, d.ticket.ctx
}

func pop(queue *[]*delivery) *delivery {
	d := (*queue)[0]
	(*queue)[0], *queue = nil, (*queue)[1:]
	return d
}

// begin notes that the pool has started a task, and returns the state that it had.
func (in *intake) begin(d *delivery) (was state) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if was = d.state; was >= running {
		return was
	}
	in.setStateLocked(d, running)
	for len(in.dispatched) > 0 && in.dispatched[0].state != dispatched {
		pop(&in.dispatched)
	}
	in.window.started(in.waitingLocked())
	in.refillLocked()
	return was
}

// recallLocked gives back the tasks that became ready before a tick and have not
// started, and reports whether there were any.
func (in *intake) recallLocked(before int) (some bool) {
	for len(in.dispatched) > 0 && in.dispatched[0].arrived < before {
		if d := pop(&in.dispatched); d.state == dispatched {
			in.setStateLocked(d, recalled)
			d.ticket.cancel()
			if d.ticket, some = (ticket{}), true; d.future != nil {
				go in.awaitRecall(d)
			}
		}
	}
	for len(in.ready) > 0 && in.ready[0].arrived < before {
		in.giveBackLocked(pop(&in.ready))
		some = true
	}
	return some
}

// awaitRecall gives back a task once the pool has dropped it. The pool may have started
// it just before the recall, and then it runs.
func (in *intake) awaitRecall(d *delivery) {
	<-d.future.Done()
	in.mu.Lock()
	defer in.mu.Unlock()
	if d.state == recalled {
		in.giveBackLocked(d)
	}
}
