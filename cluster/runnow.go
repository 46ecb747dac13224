package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// nakLag is how long after storing a back-off a worker is taken to have sent its nak.
const nakLag = 500 * time.Millisecond

// RunNow ends a task's delay or its back-off, so that it runs as soon as a worker has a place.
// It does nothing to a task that is already queued or running, or is about to be. It returns
// [ErrNotFound] as [Queue.Cancel] does, and [workpool.ErrFull] if there is no room for a delayed task.
func (q *Queue[T]) RunNow(ctx context.Context, handle Handle) error {
	p, err := handle.location(q.store.name)
	switch {
	case err != nil:
	case p.delayed:
		err = q.store.endDelay(ctx, p.seq)
	default:
		err = q.store.endBackOff(ctx, p.seq)
	}
	if err != nil {
		return q.wrap(fmt.Errorf("task %.90q: %w", handle, err))
	}
	return nil
}

// endDelay moves a task as the scheduler would, and under the same id, so the two may race.
func (s *store) endDelay(ctx context.Context, seq uint64) error {
	switch info, err := s.info(ctx, delayedPart); {
	case err != nil:
		return err
	case seq > info.State.LastSeq:
		return ErrNotFound
	}
	task, err := s.get(ctx, delayedPart, query{Seq: seq})
	if err != nil {
		return err
	}
	if task == nil {
		moved, err := s.forwarded(ctx, seq)
		if err != nil {
			return err
		}
		if len(moved) == 0 {
			return ErrNotFound
		}
		return s.endBackOff(ctx, moved[len(moved)-1])
	}
	m := s.dueTask(task)
	if err := s.put(ctx, m); err != nil {
		return err
	}
	if err := s.putForwards(ctx, forwards{seq: m.seq}); err != nil {
		return err
	}
	return s.remove(ctx, delayedPart, seq)
}

// endBackOff naks the delivery that began the back-off again, with no delay. That would take
// the task from a worker that had it, so it is done only while the task rests, and only by
// the one caller that has changed the history.
func (s *store) endBackOff(ctx context.Context, seq uint64) error {
	for n := 0; ; n++ {
		task, err := s.get(ctx, tasksPart, query{Seq: seq})
		if err != nil {
			return err
		}
		if task == nil {
			return ErrNotFound
		}
		if _, err := s.consumerInfo(ctx, tasksPart); err != nil { // for the time
			return err
		}
		h, err := s.readHistory(ctx, nameOf(task))
		if err != nil || !s.resting(&h) {
			return err
		}
		if h.Reply == "" {
			return fmt.Errorf("its back-off was stored by an earlier release, and ends at %v", h.RetryAt.UTC().Format(time.RFC3339))
		}
		if s.clock.until(h.written) < -nakLag {
			if err := s.wake(ctx, task, h); !isConflict(err) {
				return err
			}
		}
		if err := polling.sleep(ctx, n); err != nil {
			return err
		}
	}
}

func (s *store) wake(ctx context.Context, task *stored, h history) error {
	reply, turn := h.Reply, h.Turn
	h.RetryAt, h.Reply, h.Turn = time.Time{}, "", 0
	data, _ := json.Marshal(h) // it was read from JSON
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := s.js.Publish(ctx, historyPart.entry(s.name, nameOf(task)), data, jetstream.WithExpectLastSequencePerSubject(h.seq)); err != nil {
		return err
	}
	if key := s.keyOf(task); key != "" {
		return s.replaceTurn(ctx, key, turn, resumed)
	}
	_, err := s.conn.RequestWithContext(ctx, reply, []byte(nakNow))
	return err
}
