package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// A batch is sent whole before its acks are waited for. These bound its size.
const (
	batchTasks = 1000 // the most in an atomic batch, unless a server is told otherwise
	batchBytes = 4 << 20
)

// Submit returns once task is stored, waiting for room if the queue is full.
// Waiting submitters are served in no set order. A task is at most 1,016 KiB when
// encoded, with its headers, and less on a server whose max_payload is under 1 MiB.
//
// If ctx ends or the servers stop answering, the task may have been stored all the
// same. [WithID] makes it safe to submit again.
func (q *Queue[T]) Submit(ctx context.Context, task T) error {
	_, _, err := q.Enqueue(ctx, task)
	return err
}

// TrySubmit is [Queue.Submit] that does not wait for room: it returns
// [workpool.ErrFull].
func (q *Queue[T]) TrySubmit(ctx context.Context, task T) error {
	m, err := q.encode(ctx, task, taskConfig{})
	if err == nil {
		err = q.store.put(ctx, m)
	}
	return q.wrap(err)
}

// A TaskOption configures one call of [Queue.Enqueue].
type TaskOption struct {
	apply func(*taskConfig)
}

type taskConfig struct {
	id      string
	start   time.Time
	headers map[string]string
}

// WithTaskID gives one task an id, in place of any from [WithID], which has the rules for ids.
// An empty id is as if the option were not given.
func WithTaskID(id string) TaskOption {
	return TaskOption{func(c *taskConfig) { c.id = id }}
}

// WithStart delays a task until t, by the servers' clock. It joins the back of the
// queue within about a second of t, if a worker is running and there is room. The
// zero time means no delay.
//
// The ids of delayed tasks are compared only with each other.
func WithStart(t time.Time) TaskOption {
	return TaskOption{func(c *taskConfig) { c.start = t }}
}

// WithHeader gives a task a header, which its handler finds in [Current]. A name has
// letters, digits, - and _, and case matters. Status, Description and those that
// start with Nats- or Workpool- are reserved. A value is UTF-8 with no control
// character and no space at either end. A task's headers have at most 32 KiB, and
// none may contain "Nats-Msg-Id".
func WithHeader(name, value string) TaskOption {
	return TaskOption{func(c *taskConfig) {
		if c.headers == nil {
			c.headers = make(map[string]string)
		}
		c.headers[name] = value
	}}
}

// Enqueue is [Queue.Submit] with options, which returns the task's handle.
//
// If duplicate is true, a task with the same id was stored in the last two minutes, and
// no second one was; see [WithID]. The handle is the first task's, which may have
// finished. If this call had to repeat its request, the first task may be its own.
func (q *Queue[T]) Enqueue(ctx context.Context, task T, opts ...TaskOption) (handle Handle, duplicate bool, err error) {
	var c taskConfig
	for _, opt := range opts {
		if opt.apply == nil {
			return "", false, q.wrap(errors.New("an option is the zero TaskOption"))
		}
		opt.apply(&c)
	}
	m, err := q.encode(ctx, task, c)
	if err == nil && !c.start.IsZero() {
		err = q.store.delay(ctx, m, c.start)
	}
	if err == nil {
		err = q.store.putWaiting(ctx, m)
	}
	if err != nil {
		return "", false, q.wrap(err)
	}
	return m.location().handle(q.store.name), m.named && m.duplicate, nil
}

// SubmitAll is [Queue.Submit] for each of tasks, without a round trip for each.
// It stops at the first error, and the first n tasks are stored. If task n itself
// was at fault, no later one was sent; after any other error some may be stored.
//
// NATS 2.12 and later store up to a thousand tasks with one sync. Tasks are stored in
// order, except that later ones may overtake one that meets a full queue or an outage.
// The tasks of one key always keep their order.
func (q *Queue[T]) SubmitAll(ctx context.Context, tasks []T) (n int, err error) {
	for n < len(tasks) {
		batch, refused := q.encodeBatch(ctx, tasks[n:])
		stored, err := q.store.putTasks(ctx, batch, q.store.putWaiting)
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

// encodeBatch encodes the first tasks, up to one that it must refuse.
func (q *Queue[T]) encodeBatch(ctx context.Context, tasks []T) (batch []*outgoing, refused error) {
	size := 0
	for _, task := range tasks[:min(len(tasks), batchTasks)] {
		m, err := q.encode(ctx, task, taskConfig{})
		if err != nil {
			return batch, err
		}
		batch = append(batch, m)
		if size += len(m.Data); size >= batchBytes {
			break
		}
	}
	return batch, nil
}

// encode gives every task an id, so that the store can repeat a publish.
func (q *Queue[T]) encode(ctx context.Context, task T, c taskConfig) (*outgoing, error) {
	id, headers := c.id, c.headers
	if id == "" {
		id = q.id(task)
	}
	if err := checkID(id); err != nil {
		return nil, err
	}
	named := id != ""
	if !named {
		id = nuid.Next()
	}
	if q.config.inject != nil {
		headers = make(map[string]string)
		q.config.inject(ctx, headers)
		maps.Copy(headers, c.headers)
	}
	if err := checkHeaders(headers); err != nil {
		return nil, err
	}
	data, err := q.codec.Encode(task)
	if err != nil {
		return nil, fmt.Errorf("encoding the task: %w", err)
	}
	if err := q.store.checkSize("task", len(data)+sizeOf(headers)); err != nil {
		return nil, err
	}
	m := q.store.message(tasksPart, id, headers, data)
	m.named = named
	if q.key != nil {
		q.store.address(m, hashOf(q.key(task)))
	}
	return m, nil
}

func (s *store) checkSize(what string, size int) error {
	if size > s.maxData {
		return fmt.Errorf("%s is %w: %d bytes, want at most %d", what, ErrTooLarge, size, s.maxData)
	}
	return nil
}

// message returns a task, or what is made from one, for a part.
func (s *store) message(p part, id string, headers map[string]string, data []byte) *outgoing {
	h := nats.Header{jetstream.MsgIDHeader: {id}}
	for name, value := range headers {
		h.Set(name, value)
	}
	return &outgoing{Msg: &nats.Msg{Subject: p.subject(s.name), Header: h, Data: data}}
}
