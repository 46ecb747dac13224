package cluster

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"
)

// A DeadLetter is a task that workers have given up on. It is kept until it is
// retried or purged. Later releases may add fields.
type DeadLetter struct {
	Seq       uint64    // its number among the dead letters, for RetryDead and PurgeDead
	ID        string    // the task's; see WithID
	Data      []byte    // the task as it was stored, since it may not decode
	Cause     string    // the last failure, cut to 1,000 bytes
	Attempts  int       // how many failed
	Submitted time.Time // when the task was stored, or last put back by RetryDead
	Died      time.Time // when it became a dead letter

	Headers map[string]string // the task's; see WithHeader and WithPropagator
	Stack   string            // if the cause was a panic: up to 8 KiB, or what fits beside a large task
}

// DeadLetters yields the dead letters that exist when the loop starts, oldest
// first. The loop may retry or purge them. An error is the last thing yielded.
func (q *Queue[T]) DeadLetters(ctx context.Context) iter.Seq2[DeadLetter, error] {
	s := q.store
	return func(yield func(DeadLetter, error) bool) {
		for msg, err := range s.scan(ctx, deadPart, deadPart.subject(s.name)) {
			if err != nil {
				yield(DeadLetter{}, q.wrap(err))
				return
			}
			if !yield(deadLetterOf(msg), nil) {
				return
			}
		}
	}
}

// RetryDead puts dead letter seq at the back of the queue, with its count of
// attempts reset. If there is no room it returns [workpool.ErrFull], and the dead letter
// stays; if there is no such dead letter, [ErrNotFound]. The task's [Future], if it
// had one, goes on reporting [ErrDead].
func (q *Queue[T]) RetryDead(ctx context.Context, seq uint64) error {
	return q.takeDead(ctx, seq, func(dead *stored) error {
		letter := deadLetterOf(dead)
		// Under its own id the task could be taken for a duplicate, and lost.
		msg := q.store.message(tasksPart, "retry-"+nameOf(dead), letter.Headers, letter.Data)
		if letter.ID != "" && checkID(letter.ID) == nil {
			msg.Header.Set(headerID, letter.ID)
		}
		q.store.address(msg, carriedKey(dead))
		return q.store.put(ctx, msg)
	})
}

// RetryDeadFunc is [Queue.RetryDead] for each dead letter that match accepts, oldest first.
// It stops at the first error, and returns how many it has retried.
func (q *Queue[T]) RetryDeadFunc(ctx context.Context, match func(DeadLetter) bool) (n int, err error) {
	if match == nil {
		return 0, q.wrap(errors.New("match is nil"))
	}
	for letter, err := range q.DeadLetters(ctx) {
		if err != nil {
			return n, err
		}
		if !match(letter) {
			continue
		}
		switch err := q.RetryDead(ctx, letter.Seq); {
		case err == nil:
			n++
		case !errors.Is(err, ErrNotFound): // or else another caller has taken it
			return n, err
		}
	}
	return n, nil
}

// PurgeDead deletes dead letter seq for good, or returns [ErrNotFound].
func (q *Queue[T]) PurgeDead(ctx context.Context, seq uint64) error {
	return q.takeDead(ctx, seq, func(*stored) error { return nil })
}

// takeDead deletes a dead letter once use has succeeded with it.
func (q *Queue[T]) takeDead(ctx context.Context, seq uint64, use func(*stored) error) (err error) {
	var msg *stored
	if seq > 0 {
		msg, err = q.store.get(ctx, deadPart, query{Seq: seq})
	}
	if err == nil && msg == nil {
		err = ErrNotFound
	}
	if err == nil {
		err = use(msg)
	}
	if err == nil {
		err = q.store.remove(ctx, deadPart, seq)
	}
	if err != nil {
		return q.wrap(fmt.Errorf("dead letter %d: %w", seq, err))
	}
	return nil
}

// putDead stores a task as a dead letter: once, if two workers do so.
func (s *store) putDead(ctx context.Context, task *stored, h *history) error {
	msg := s.message(deadPart, nameOf(task), userHeaders(task.Header), task.Data)
	msg.Header.Set(headerCause, encodeCause(h.Cause))
	msg.Header.Set(headerAttempts, strconv.Itoa(h.Failures))
	msg.Header.Set(headerSubmitted, submittedOf(task).UTC().Format(time.RFC3339Nano))
	if id := idOf(task.Header); id != "" {
		msg.Header.Set(headerID, id)
	}
	if key := s.keyOf(task); key != "" {
		msg.Header.Set(headerKey, string(key))
	}
	room := s.maxData + deadHeaderRoom - msg.Size() // which leaves taskHeaderRoom to spare
	if stack := encodeStack(h.Stack, min(room, 2*maxStack)); stack != "" {
		msg.Header.Set(headerStack, stack)
	}
	if err := s.put(ctx, msg); err != nil {
		return fmt.Errorf("storing the dead letter: %w", err)
	}
	return nil
}

// deadLetterOf leaves a field zero if its header is missing or malformed, so that
// no dead letter is hidden.
func deadLetterOf(msg *stored) DeadLetter {
	letter := DeadLetter{
		Seq:   msg.Sequence,
		ID:    plainID(msg.Header.Get(headerID)),
		Data:  msg.Data,
		Cause: decodeText(msg.Header.Get(headerCause)),
		Stack: decodeText(msg.Header.Get(headerStack)),
		Died:  msg.Time,

		Headers: userHeaders(msg.Header),
	}
	letter.Attempts, _ = strconv.Atoi(msg.Header.Get(headerAttempts))
	letter.Submitted, _ = time.Parse(time.RFC3339Nano, msg.Header.Get(headerSubmitted))
	return letter
}
