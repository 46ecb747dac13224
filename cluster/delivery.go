package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool/internal/retry"
)

// What a worker sends to the servers about a task, on its delivery's reply subject.
const (
	ackDone     = "+ACK"
	ackProgress = "+WPI"
	ackAndPull  = "+NXT " // done, followed by a pull request
	ackNothing  = "+NOP"  // unknown to the servers, which ignore it but answer in order

	// A release has a delay because the servers store only those that do; a plain
	// one is forgotten in a restart, and the task waits out its lease.
	nakNow = `-NAK {"delay":1}`
)

func nakAfter(delay time.Duration) string { return fmt.Sprintf(`-NAK {"delay":%d}`, max(delay, 1)) }

// A state is how far a delivery has come. It only goes up.
type state uint8

const (
	loading    state = iota // its history is being read
	ready                   // it waits for room in the pool
	dispatched              // it is in the pool's queue
	recalled                // it is being taken out of the pool's queue
	running
	ended
)

// A delivery is a task that this process has a lease on.
type delivery struct {
	stored
	slot        uint64 // the number of the message that is leased
	reply       string
	redelivered bool // it has been delivered before, to any process

	// The intake's, under its lock.
	state   state
	arrived int // in ticks
	ticket  *ticket
	leased  time.Time               // no later than when the servers began or renewed its lease
	lapsed  bool                    // see lease.go
	cause   error                   // why it must not start, or has been interrupted
	cancel  context.CancelCauseFunc // ends its handler's context, once it has begun

	turn  *turn  // if the task has a key; the task is then read when the delivery is loaded
	trial *trial // if it is a suspect that has been admitted

	ctx taskContext
}

// newDelivery returns nil if msg is not a task. It reads the reply subject itself, at a
// fraction of the cost of [nats.Msg.Metadata]. The subject is one of
//
//	$JS.ACK.stream.consumer.deliveries.seq.consumerSeq.time.pending
//	$JS.ACK.domain.account.stream.consumer.deliveries.seq.consumerSeq.time.pending[.more]
func newDelivery(s *store, msg *nats.Msg) *delivery {
	var tokens [11]string
	n := 0
	for token := range strings.SplitSeq(msg.Reply, ".") {
		if n < len(tokens) {
			tokens[n] = token
			n++
		}
	}
	if n != 9 && n != 11 {
		return nil
	}
	deliveries := tokens[n-5]
	seq, seqErr := strconv.ParseUint(tokens[n-4], 10, 64)
	nanos, timeErr := strconv.ParseInt(tokens[n-2], 10, 64)
	if seqErr != nil || timeErr != nil {
		return nil
	}
	d := &delivery{
		stored:      stored{Sequence: seq, Time: time.Unix(0, nanos), Header: msg.Header, Data: msg.Data},
		slot:        seq,
		reply:       msg.Reply,
		redelivered: deliveries != "1",
	}
	d.ctx = taskContext{store: s, task: &d.stored, history: &noHistory}
	return d
}

// interruptLocked ends the handler's context, or keeps the handler from starting. A cancel
// outranks a lost lease, since there is then nothing to retry.
func (d *delivery) interruptLocked(cause error) {
	if !errors.Is(d.cause, ErrCancelled) {
		d.cause = cause
	}
	if d.cancel != nil {
		d.cancel(cause)
	}
}

func (d *delivery) wantsResult() bool { return d.Header.Get(headerReply) != "" }

// nameOf names a stored message. The time tells it from one that had the same
// sequence number before its stream was deleted and made again.
func nameOf(msg *stored) string { return fmt.Sprintf("%d-%d", msg.Sequence, msg.Time.UnixNano()) }

// A taskContext is what a handler's context knows of its task.
type taskContext struct {
	context.Context
	store   *store
	task    *stored
	history *history  // before this attempt; it is not written to
	started time.Time // written under the intake's lock
}

// noHistory is shared by all first deliveries, which keeps a delivery small.
var noHistory history

type taskKey struct{}

func (c *taskContext) Value(key any) any {
	switch key.(type) {
	case taskKey:
		return c
	case retry.AttemptKey:
		return c.history.Failures + c.history.Throttles + 1
	}
	return c.Context.Value(key)
}

// ack does not wait, and reports nothing. If the message is lost, the lease runs out
// and the task is delivered again.
func (s *store) ack(reply, kind string) { _ = s.conn.Publish(reply, []byte(kind)) }

// ackSync is ack that returns once the servers have acted on it, and so on all that
// was sent before.
func (s *store) ackSync(ctx context.Context, reply, kind string) error {
	_, err := withRetry(ctx, func(ctx context.Context) (*nats.Msg, error) {
		return s.conn.RequestWithContext(ctx, reply, []byte(kind))
	})
	return err
}
