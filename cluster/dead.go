package cluster

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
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
}

// DeadLetters yields the dead letters that exist when the loop starts, oldest
// first. The loop may retry or purge them. An error is the last thing yielded.
func (q *Queue[T]) DeadLetters(ctx context.Context) iter.Seq2[DeadLetter, error] {
	s := q.store
	return func(yield func(DeadLetter, error) bool) {
		info, err := s.info(ctx, deadPart)
		if err != nil {
			yield(DeadLetter{}, q.wrap(err))
			return
		}
		orNext := jetstream.WithGetMsgSubject(deadPart.subject(s.name))
		for seq := max(info.State.FirstSeq, 1); seq <= info.State.LastSeq; {
			msg, err := get(ctx, s.dead, seq, orNext)
			if err != nil {
				yield(DeadLetter{}, q.wrap(err))
				return
			}
			if msg == nil || msg.Sequence > info.State.LastSeq || !yield(deadLetterOf(msg), nil) {
				return
			}
			seq = msg.Sequence + 1
		}
	}
}

// RetryDead puts dead letter seq at the back of the queue, with all its attempts
// before it. If there is no room it returns [workpool.ErrFull], and the dead letter
// stays; if there is no such dead letter, [ErrNotFound]. The task's [Future], if it
// had one, goes on reporting [ErrDead].
func (q *Queue[T]) RetryDead(ctx context.Context, seq uint64) error {
	return q.takeDead(ctx, seq, func(letter DeadLetter) error {
		// Under its own id the task could be taken for a duplicate, and lost.
		msg := q.store.taskMsg("retry-"+keyOf(seq, letter.Died), letter.Data)
		if letter.ID != "" && checkID(letter.ID) == nil {
			msg.Header.Set(headerID, letter.ID)
		}
		_, err := q.store.put(ctx, msg)
		return err
	})
}

// PurgeDead deletes dead letter seq for good, or returns [ErrNotFound].
func (q *Queue[T]) PurgeDead(ctx context.Context, seq uint64) error {
	return q.takeDead(ctx, seq, func(DeadLetter) error { return nil })
}

// takeDead deletes a dead letter once use has succeeded with it.
func (q *Queue[T]) takeDead(ctx context.Context, seq uint64, use func(DeadLetter) error) (err error) {
	var msg *jetstream.RawStreamMsg
	if seq > 0 {
		msg, err = get(ctx, q.store.dead, seq)
	}
	if err == nil && msg == nil {
		err = ErrNotFound
	}
	if err == nil {
		err = use(deadLetterOf(msg))
	}
	if err == nil {
		err = remove(ctx, q.store.dead, seq)
	}
	if err != nil {
		return q.wrap(fmt.Errorf("dead letter %d: %w", seq, err))
	}
	return nil
}

// putDead stores a task as a dead letter: once, if two workers do so.
func (s *store) putDead(ctx context.Context, d *delivery, attempts int, cause error) error {
	msg := &nats.Msg{Subject: deadPart.subject(s.name), Data: d.msg.Data, Header: nats.Header{
		jetstream.MsgIDHeader: {d.key()},
		headerCause:           {encodeCause(cause.Error())},
		headerAttempts:        {strconv.Itoa(attempts)},
		headerSubmitted:       {d.submitted.UTC().Format(time.RFC3339Nano)},
	}}
	if id := d.id(); id != "" {
		msg.Header.Set(headerID, id)
	}
	if _, err := s.put(ctx, msg); err != nil {
		return fmt.Errorf("storing the dead letter: %w", err)
	}
	return nil
}

// deadLetterOf leaves a field zero if its header is missing or malformed, so that
// no dead letter is hidden.
func deadLetterOf(msg *jetstream.RawStreamMsg) DeadLetter {
	letter := DeadLetter{
		Seq:   msg.Sequence,
		ID:    msg.Header.Get(headerID),
		Data:  msg.Data,
		Cause: decodeCause(msg.Header.Get(headerCause)),
		Died:  msg.Time,
	}
	letter.Attempts, _ = strconv.Atoi(msg.Header.Get(headerAttempts))
	letter.Submitted, _ = time.Parse(time.RFC3339Nano, msg.Header.Get(headerSubmitted))
	return letter
}
