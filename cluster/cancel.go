package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Cancel removes an unfinished task, whether it is delayed, queued, running or in
// back-off. It is not retried, and does not become a dead letter. If it is running, its
// handler's context ends with the cause [ErrCancelled]. Its id may be used again. Cancel
// returns [ErrNotFound] if there is no such task any more, or the handle is another queue's.
//
// If stopped is true, the task is not running and will not start. If it is false, a
// worker may have the task, and Cancel does not wait for that attempt to end.
//
// With replicas, only a task that is delayed or in back-off can be stopped, and only if
// it is under half the size limit. A queued one is removed all the same, but a replica
// that is behind may still hand it out. docs/cluster.md has the limits of this promise
// when a process is killed.
func (q *Queue[T]) Cancel(ctx context.Context, handle Handle) (stopped bool, err error) {
	s := q.store
	p, err := handle.location(s.name)
	switch {
	case err != nil:
	case p.delayed:
		stopped, err = s.cancelDelayed(ctx, p.seq)
	default:
		stopped, err = s.cancel(ctx, p.seq)
	}
	if err != nil {
		return false, q.wrap(fmt.Errorf("task %.90q: %w", handle, err))
	}
	return stopped, nil
}

// withdraw deletes task seq of a part, and returns it. It frees the task's id first, since
// nothing would be left to cancel again if it failed afterwards.
func (s *store) withdraw(ctx context.Context, p part, seq uint64) (*stored, error) {
	msg, err := s.get(ctx, p, query{Seq: seq})
	if err != nil {
		return nil, err
	}
	if msg == nil {
		return nil, ErrNotFound
	}
	first := location{true, seq}
	if p == tasksPart {
		first = locationOf(msg)
	}
	refused := s.markCancelled(ctx, first)
	if refused != nil && codeOf(refused) == 0 {
		return nil, refused
	}
	// Servers that are out of room refuse the mark, and a cancel is how to make some.
	if err := s.remove(ctx, p, seq); err != nil || refused == nil {
		return msg, err
	}
	if err := s.markCancelled(ctx, first); err != nil {
		return nil, fmt.Errorf("it is removed, but workers and submitters cannot be told: %w", err)
	}
	return msg, nil
}

// cancel deletes a task from the queue, and then its history. A worker stores the
// history and then looks for the task, so one of the two sees what the other did.
//
// A task that was never delivered is stopped only on a lone server, which deletes,
// delivers and reports under one lock. In a cluster the stream and the consumer are
// separate Raft groups. The consumer's leader delivers from its own copy of the stream,
// which may not have the deletion yet, and it reports a delivery only once that is
// replicated. No wait would be long enough, since a server that is down can come back
// and lead the consumer before its stream has caught up. Only a worker could tell, by
// asking the stream's leader before each start. It does that for a task that is delivered
// again, but for every task it would cost a round trip more.
//
// A task with a key is read only once the one before it has gone, so it is stopped if that
// one is still there.
//
// A task in back-off is stopped if the pause is not about to end. A worker starts it only
// after seeing the pause end or the history go, and then finding the task in the queue.
func (s *store) cancel(ctx context.Context, seq uint64) (stopped bool, err error) {
	task, err := s.withdraw(ctx, tasksPart, seq)
	if err != nil {
		return false, err
	}
	// The notice ends ctx if a handler is cancelling its own task.
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), recordLimit)
	defer stop()
	if err := s.announce(ctx, notice{Cancelled: seq}); err != nil {
		return false, err
	}
	consumer, err := s.consumerInfo(ctx, tasksPart)
	if err != nil {
		return false, err
	}
	alone, key := consumer.Cluster == nil || len(consumer.Cluster.Replicas) == 0, s.keyOf(task)
	if key == "" && consumer.Delivered.Stream < seq {
		return alone, nil
	}
	h, err := s.readHistory(ctx, nameOf(task))
	switch {
	case err != nil || h.seq == 0 && key == "":
		return false, err
	case h.seq == 0:
		first, err := s.firstOf(ctx, key)
		return alone && first != nil && first.Sequence < seq, err
	case key != "" && s.resting(&h):
		if err := s.replaceTurn(ctx, key, h.Turn, nil); err != nil && !isConflict(err) {
			return false, err
		}
	}
	stopped = s.resting(&h) && !s.mayBeStale(task)
	return stopped, s.remove(ctx, historyPart, h.seq)
}

// cancelDelayed follows a task that has been moved to the queue, or is being moved.
func (s *store) cancelDelayed(ctx context.Context, seq uint64) (stopped bool, err error) {
	switch info, err := s.info(ctx, delayedPart); {
	case err != nil:
		return false, err
	case seq > info.State.LastSeq:
		return false, ErrNotFound
	}
	task, err := s.withdraw(ctx, delayedPart, seq)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return false, err
	}
	if task != nil {
		if stopped, err = s.awaitScheduler(ctx, s.secondOf(task)); stopped || err != nil {
			return stopped && !s.mayBeStale(task), err
		}
	}
	moved, err := s.forwarded(ctx, seq)
	if err != nil {
		return false, err
	}
	found := task != nil
	for _, seq := range moved {
		switch inTime, err := s.cancel(ctx, seq); {
		case err == nil:
			found, stopped = true, inTime && len(moved) == 1
		case !errors.Is(err, ErrNotFound):
			return false, err
		}
	}
	if !found {
		return false, ErrNotFound
	}
	return stopped, nil
}

// awaitScheduler reports whether a delayed task that has just been deleted is one that
// no scheduler can have read. If not, it waits for the move that may be under way.
func (s *store) awaitScheduler(ctx context.Context, due int64) (unread bool, err error) {
	var first claim
	for n, start := 0, time.Now(); time.Since(start) < claimTerm; n++ {
		msg, err := s.get(ctx, indexPart, query{Last: s.claimSubject()})
		if err != nil {
			return false, err
		}
		c := claimOf(msg)
		if n == 0 {
			first = c
		}
		if due > first.Horizon || c.Holder == "" || c.seq != first.seq {
			return due > first.Horizon, nil
		}
		if err := polling.sleep(ctx, n); err != nil {
			return false, err
		}
	}
	return false, nil
}
