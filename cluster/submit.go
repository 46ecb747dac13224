package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/workpool/workpool"
)

// SubmitAll sends this much before it waits for the servers.
const (
	flightTasks = 512
	flightBytes = 4 << 20
)

// Submit returns once task is stored, waiting for room if the queue is full.
// Waiting submitters are served in no set order. A task is at most 1,016 KiB when
// encoded, and less on a server whose max_payload is under 1 MiB.
//
// If ctx ends or the servers stop answering, the task may have been stored all the
// same. [WithID] makes it safe to submit again.
func (q *Queue[T]) Submit(ctx context.Context, task T) error {
	msg, err := q.encode(task)
	if err == nil {
		_, err = q.store.submit(ctx, msg)
	}
	return q.wrap(err)
}

// TrySubmit is [Queue.Submit] that does not wait for room: it returns
// [workpool.ErrFull].
func (q *Queue[T]) TrySubmit(ctx context.Context, task T) error {
	msg, err := q.encode(task)
	if err == nil {
		_, err = q.store.put(ctx, msg)
	}
	return q.wrap(err)
}

// SubmitAll is [Queue.Submit] for each of tasks, without a round trip for each.
// It stops at the first error, and the first n tasks are stored. If task n itself
// was at fault, no later one was sent; after any other error some may be stored.
//
// Tasks are stored in order, except that later ones may overtake one that meets a
// full queue or an outage.
func (q *Queue[T]) SubmitAll(ctx context.Context, tasks []T) (n int, err error) {
	// A client of its own, because one that has published asynchronously keeps a
	// subscription and a goroutine.
	js, err := jetstream.New(q.store.conn, jetstream.WithPublishAsyncTimeout(requestTimeout))
	if err != nil {
		return 0, q.wrap(err)
	}
	defer js.CleanupPublisher()

	for n < len(tasks) {
		flight, refused := q.encodeFlight(tasks[n:])
		stored, err := q.store.submitAll(ctx, js, flight)
		n += stored
		if err == nil {
			err = refused
		}
		if err != nil {
			return n, q.wrap(fmt.Errorf("task %d: %w", n, err))
		}
	}
	return n, nil
}

// encodeFlight encodes the first tasks, up to one that it must refuse.
func (q *Queue[T]) encodeFlight(tasks []T) (flight []*nats.Msg, refused error) {
	size := 0
	for _, task := range tasks[:min(len(tasks), flightTasks)] {
		msg, err := q.encode(task)
		if err != nil {
			return flight, err
		}
		flight = append(flight, msg)
		if size += len(msg.Data); size >= flightBytes {
			break
		}
	}
	return flight, nil
}

// encode gives every task an id, so that the store can repeat a publish.
func (q *Queue[T]) encode(task T) (*nats.Msg, error) {
	id := q.id(task)
	if id == "" {
		id = nuid.Next()
	} else if err := checkID(id); err != nil {
		return nil, err
	}
	data, err := q.codec.Encode(task)
	if err != nil {
		return nil, fmt.Errorf("encoding the task: %w", err)
	}
	if err := q.store.checkSize("task", data); err != nil {
		return nil, err
	}
	return q.store.taskMsg(id, data), nil
}

// checkID refuses what a header would alter, which could make two ids one.
func checkID(id string) error {
	switch {
	case len(id) > maxID:
		return fmt.Errorf("id has %d bytes, want at most %d", len(id), maxID)
	case !utf8.ValidString(id), strings.ContainsFunc(id, unicode.IsControl), id != strings.TrimSpace(id):
		return fmt.Errorf("id is %q, want UTF-8 with no control character and no space at either end", id)
	}
	return nil
}

func (s *store) checkSize(what string, data []byte) error {
	if len(data) > s.maxData {
		return fmt.Errorf("%s is %w: %d bytes, want at most %d", what, ErrTooLarge, len(data), s.maxData)
	}
	return nil
}

func (s *store) taskMsg(id string, data []byte) *nats.Msg {
	return &nats.Msg{
		Subject: tasksPart.subject(s.name),
		Header:  nats.Header{jetstream.MsgIDHeader: {id}},
		Data:    data,
	}
}

// submit is put that waits for room.
func (s *store) submit(ctx context.Context, msg *nats.Msg) (seq uint64, err error) {
	for n := 0; ; n++ {
		if seq, err = s.put(ctx, msg); !errors.Is(err, workpool.ErrFull) {
			return seq, err
		}
		if err := polling.sleep(ctx, n); err != nil {
			return 0, fmt.Errorf("waiting for room: %w", err)
		}
	}
}

// submitAll sends a whole flight at once, and leaves to submit each message that
// was not stored, whatever the reason.
func (s *store) submitAll(ctx context.Context, js jetstream.Publisher, flight []*nats.Msg) (n int, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	acks := make([]jetstream.PubAckFuture, len(flight))
	for i, msg := range flight {
		if acks[i], err = js.PublishMsgAsync(msg, jetstream.WithRetryAttempts(0)); err != nil {
			break
		}
	}
	for i, ack := range acks {
		if ack != nil {
			select {
			case <-ack.Ok():
				continue
			case <-ack.Err(): //nolint:errcheck // submit meets the error again, unless it has passed
			case <-ctx.Done():
				return i, ctx.Err()
			}
		}
		if _, err := s.submit(ctx, flight[i]); err != nil {
			return i, err
		}
	}
	return len(flight), nil
}
