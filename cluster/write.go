package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/workpool/workpool"
)

// pendingLimit is how long an id may be pending before it is taken to be spent.
const pendingLimit = 500 * time.Millisecond

// errPending is how NATS 2.11 and later say that an id is known, and its message not
// stored. NATS 2.10 reports a duplicate of message 0.
var errPending = &jetstream.APIError{Code: 409, ErrorCode: codeIDInFlight, Description: "duplicate message id is in process"}

// An outgoing is a message on its way into a stream.
//
// Before NATS 2.12, a replicated stream remembers the id of a message that it refused
// for want of room, and for two minutes says that the message is pending. The id is
// spent, so the message moves on to the next of a series of ids. Every submitter
// derives the same series, and so a repeated submit still finds the first one's task.
// The id of a cancelled task is spent too.
type outgoing struct {
	*nats.Msg
	key     keyHash   // if it is for the tasks' stream, and has one
	named   bool      // its id is the user's
	delayed bool      // it is for the delayed tasks
	refused bool      // for want of room, under its present id
	pending time.Time // when the servers first said that it was pending

	seq       uint64 // once it is stored
	duplicate bool
}

func (m *outgoing) location() location { return location{m.delayed, m.seq} }

// nextID moves on in the series. A tab is in no id of the user's.
func (m *outgoing) nextID() {
	id, suffix, _ := strings.Cut(m.Header.Get(jetstream.MsgIDHeader), "\t")
	n, _ := strconv.Atoi(suffix) // 0 for the first
	m.Header.Set(jetstream.MsgIDHeader, id+"\t"+strconv.Itoa(n+1))
	m.refused, m.seq, m.duplicate = false, 0, false
}

// record notes the servers' answer to a publish, and returns nil if m is stored.
func (m *outgoing) record(ack *jetstream.PubAck, err error) error {
	switch {
	case isFull(err):
		m.refused = true
		return fullError{}
	case err != nil:
		return err
	case ack.Sequence == 0:
		return errPending
	}
	m.seq, m.duplicate = ack.Sequence, ack.Duplicate
	return nil
}

// spent reports whether err shows that m will never be stored under its present id.
func (s *store) spent(m *outgoing, err error) bool {
	if codeOf(err) != codeIDInFlight || err != errPending && !s.serverBefore(12, 0) { //nolint:errorlint // Is compares only codes
		return false
	}
	if m.pending.IsZero() {
		m.pending = time.Now()
	}
	return m.refused || time.Since(m.pending) > pendingLimit
}

// put returns once m is stored.
func (s *store) put(ctx context.Context, m *outgoing) error {
	start := time.Now()
	_, err := withRetry(ctx, func(ctx context.Context) (struct{}, error) {
		for {
			err := m.record(s.js.PublishMsg(ctx, m.Msg, jetstream.WithRetryAttempts(0)))
			// A deleted queue is silent, but so for a moment is one that a starting server has not loaded.
			if errors.Is(err, jetstream.ErrNoStreamResponse) && time.Since(start) > requestTimeout && s.queueMissing(ctx) {
				return struct{}{}, errDeleted
			}
			spent := s.spent(m, err)
			if err == nil && m.named && m.duplicate {
				spent, err = s.wasCancelled(ctx, m.location())
			}
			if !spent {
				return struct{}{}, err
			}
			m.nextID()
		}
	})
	if err == nil {
		s.ring(m.key)
	}
	return err
}

// putWaiting is put that waits for room.
func (s *store) putWaiting(ctx context.Context, m *outgoing) error {
	for n := 0; ; n++ {
		if err := s.put(ctx, m); !errors.Is(err, workpool.ErrFull) {
			return err
		}
		if err := polling.sleep(ctx, n); err != nil {
			return fmt.Errorf("waiting for room: %w", err)
		}
	}
}

// putAll sends a whole batch at once, and calls resend for each message that was not
// stored, whatever the reason. It returns how many came before the first error.
func (s *store) putAll(ctx context.Context, batch []*outgoing, resend func(context.Context, *outgoing) error) (n int, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	// A client of its own, because one that has published asynchronously keeps a
	// subscription and a goroutine.
	js, err := jetstream.New(s.conn, jetstream.WithPublishAsyncTimeout(requestTimeout))
	if err != nil {
		return 0, err
	}
	defer js.CleanupPublisher()

	var acks []jetstream.PubAckFuture
	for _, m := range batch {
		ack, err := js.PublishMsgAsync(m.Msg, jetstream.WithRetryAttempts(0))
		if err != nil {
			break
		}
		acks = append(acks, ack)
	}
answers:
	for i, future := range acks {
		select {
		case ack := <-future.Ok():
			_ = batch[i].record(ack, nil)
		case err := <-future.Err():
			_ = batch[i].record(nil, err) // resend reports the error if it lasts
		case <-ctx.Done():
			break answers
		}
	}
	s.ringAll(batch) // now, since resend may wait for these very tasks to make room
	for i, m := range batch {
		if m.seq == 0 || m.named && m.duplicate { // the first task may have been cancelled
			if err := resend(ctx, m); err != nil {
				return i, err
			}
		}
	}
	return len(batch), nil
}

// remove deletes message seq of a part, unless it has gone already.
func (s *store) remove(ctx context.Context, p part, seq uint64) error {
	_, err := withRetry(ctx, func(ctx context.Context) (apiReply, error) {
		reply, err := s.request(ctx, "STREAM.MSG.DELETE", p, struct {
			Seq     uint64 `json:"seq"`
			NoErase bool   `json:"no_erase"`
		}{seq, true})
		if codeOf(err) != 0 && !transient(err) {
			// The server's reason comes only as text.
			if left, getErr := s.get(ctx, p, query{Seq: seq}); left == nil {
				err = getErr
			}
		}
		return reply, err
	})
	return err
}

// purge deletes the messages of a part whose subjects match filter, up to and
// including number last.
func (s *store) purge(ctx context.Context, p part, filter string, last uint64) error {
	_, err := withRetry(ctx, func(ctx context.Context) (apiReply, error) {
		return s.request(ctx, "STREAM.PURGE", p, jetstream.StreamPurgeRequest{Subject: filter, Sequence: last + 1})
	})
	return err
}
