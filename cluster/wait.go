package cluster

import "context"

// Wait blocks until every task has finished or become a dead letter, whoever
// submitted it, or until ctx ends. It waits for delayed tasks too.
func (q *Queue[T]) Wait(ctx context.Context) error {
	const reapEvery = 8 // polls
	for n := 0; ; n++ {
		empty, err := q.store.empty(ctx)
		if err != nil || empty {
			return q.wrap(err)
		}
		if n%reapEvery == reapEvery-1 {
			_ = q.store.reap(ctx) // an outage shows in the next poll
		}
		if err := polling.sleep(ctx, n); err != nil {
			return q.wrap(err)
		}
	}
}

// empty reads the queue both before and after the delayed tasks, since a task can move
// either way between two reads: a handler may delay one, and the scheduler moves them back.
func (s *store) empty(ctx context.Context) (bool, error) {
	before, err := s.info(ctx, tasksPart)
	if err != nil || before.State.Msgs > 0 {
		return false, err
	}
	delayed, err := s.info(ctx, delayedPart)
	if err != nil || delayed.State.LastSeq == 0 || delayed.State.Msgs > 0 {
		return err == nil && delayed.State.Msgs == 0, err
	}
	after, err := s.info(ctx, tasksPart)
	return err == nil && after.State.LastSeq == before.State.LastSeq, err
}

// reap deletes the tasks that are acknowledged and still stored. A lone server leaves
// them for good if its disk was full at the time, whereas a cluster does this itself.
func (s *store) reap(ctx context.Context) error {
	consumer, err := s.consumerInfo(ctx, tasksPart)
	if err != nil {
		return err
	}
	tasks, err := s.info(ctx, tasksPart)
	floor := consumer.AckFloor.Stream
	if err != nil || s.replicated.Load() || tasks.State.Msgs == 0 || tasks.State.FirstSeq > floor || floor > tasks.State.LastSeq {
		return err
	}
	for task, err := range s.scan(ctx, tasksPart, tasksPart.subject(s.name)) {
		if err != nil || task.Sequence > floor {
			return err
		}
		if err := s.remove(ctx, tasksPart, task.Sequence); err != nil {
			return err
		}
	}
	return nil
}
