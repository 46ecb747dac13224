package cluster

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// rechecking sets how often a waiter looks for a result that it may have missed.
var rechecking = backoff{time.Second, 8 * time.Second}

// A Future is the result of a task that was handed to [Go]. It is safe for
// concurrent use, and costs nothing until it is waited for.
type Future[R any] struct {
	store *store
	codec Codec[R]
	seq   uint64
	id    string
}

// Go is [Queue.Submit] for a task whose result is wanted. A worker that uses
// [Serve] supplies it; if one that uses [Queue.Work] runs the task, there is none, and
// [Future.Wait] returns [ErrNotFound]. The result's type must be spelled out:
//
//	f, err := cluster.Go[Receipt](ctx, q, order)
func Go[R, T any](ctx context.Context, q *Queue[T], task T) (*Future[R], error) {
	codec, err := resultCodec[R](&q.config)
	if err != nil {
		return nil, q.wrap(err)
	}
	msg, err := q.encode(ctx, task, taskConfig{})
	if err != nil {
		return nil, q.wrap(err)
	}
	msg.Header.Set(headerReply, "1")
	if err := q.store.putWaiting(ctx, msg); err != nil {
		return nil, q.wrap(err)
	}
	return &Future[R]{q.store, codec, msg.seq, msg.Header.Get(jetstream.MsgIDHeader)}, nil
}

func resultCodec[R any](c *config) (Codec[R], error) {
	return codecOf[R](c.resultCodec)
}

// Wait returns the task's result, or [ErrDead] with the cause if it became a dead
// letter. If ctx ends first, or the servers do not answer for a minute, Wait gives
// up. The task is not disturbed, and Wait may be called again.
//
// A result is stored for an hour, so it outlasts a lost connection or a restart
// of the servers. After that, or if the task is cancelled, Wait returns [ErrNotFound].
func (f *Future[R]) Wait(ctx context.Context) (R, error) {
	var value R
	msg, err := f.store.awaitResult(ctx, f.seq, f.id)
	switch {
	case err != nil:
	case msg.Header.Get(headerCause) != "":
		err = fmt.Errorf("%w: %s", ErrDead, decodeText(msg.Header.Get(headerCause)))
	case msg.Header.Get(headerReply) == "":
		err = fmt.Errorf("the task's worker used Work and not Serve, so its result is %w", ErrNotFound)
	default:
		if value, err = f.codec.Decode(msg.Data); err != nil {
			err = fmt.Errorf("decoding the result: %w", err)
		}
	}
	return value, queueError(f.store.name, err)
}

func (s *store) resultSubject(seq uint64) string {
	return resultsPart.entry(s.name, strconv.FormatUint(seq, 10))
}

// putResult stores how a task ended, if a submitter asked.
func (s *store) putResult(ctx context.Context, d *delivery, o outcome) error {
	if !d.wantsResult() {
		return nil
	}
	msg := nats.NewMsg(s.resultSubject(d.Sequence))
	msg.Header.Set(headerID, d.Header.Get(jetstream.MsgIDHeader))
	switch {
	case o.err != nil:
		msg.Header.Set(headerCause, encodeCause(o.err.Error()))
	case o.hasResult:
		msg.Header.Set(headerReply, "1")
		msg.Data = o.result
	}
	if err := s.put(ctx, &outgoing{Msg: msg}); err != nil {
		return fmt.Errorf("storing the result: %w", err)
	}
	return nil
}

// awaitResult subscribes to the result's subject, and also looks in the
// stream in case it came earlier or while the connection was down.
func (s *store) awaitResult(ctx context.Context, seq uint64, id string) (*nats.Msg, error) {
	subject := s.resultSubject(seq)
	live := make(chan *nats.Msg, 1)
	sub, err := s.conn.ChanSubscribe(subject, live)
	if err != nil {
		return nil, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // it fails only if the connection has closed

	// A result outlives its queue's task stream if only that is deleted, and
	// sequence numbers then start again.
	ours := func(h nats.Header) bool { return h.Get(headerID) == id }

	for n, gone := 0, false; ; n++ {
		switch result, err := s.get(ctx, resultsPart, query{Last: subject}); {
		case err != nil:
			return nil, err
		case result != nil && ours(result.Header):
			return &nats.Msg{Header: result.Header, Data: result.Data}, nil
		case gone:
			return nil, fmt.Errorf("the task has left the queue, and its result is %w", ErrNotFound)
		}
		select {
		case msg := <-live:
			if ours(msg.Header) {
				return msg, nil
			}
		case <-time.After(rechecking.pause(n)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		// The result is stored before the task goes, so look in the other order.
		task, err := s.get(ctx, tasksPart, query{Seq: seq})
		if err != nil {
			return nil, err
		}
		gone = task == nil
	}
}
