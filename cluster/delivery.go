package cluster

import (
	"context"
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
	loading    state = iota // its history is being read, or it waits for quarantine
	ready                   // it waits for room in the pool
	dispatched              // it is in the pool's queue
	recalled                // it is being taken out of the pool's queue
	running
	ended
)

// A delivery is a task that this process has a lease on.
type delivery struct {
	stored
	reply       string
	redelivered bool // it has been delivered before, to any process

	// The intake's, under its lock.
	state   state
	arrived int // in ticks
	ticket  *ticket

	endQuarantine func() // nil unless it is a suspect that is about to run, or running

	ctx taskContext
}

// newDelivery returns nil if msg is not a task. It reads the reply subject itself, at a
// fraction of the cost of [nats.Msg.Metadata]. The subject is one of
//
//	$JS.ACK.stream.consumer.deliveries.seq.consumerSeq.time.pending
//	$JS.ACK.domain.account.stream.consumer.deliveries.seq.consumerSeq.time.pending[.more]
func newDelivery(msg *nats.Msg) *delivery {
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
		reply:       msg.Reply,
		redelivered: deliveries != "1",
	}
	d.ctx.task, d.ctx.history = &d.stored, &noHistory
	return d
}

func (d *delivery) wantsResult() bool { return d.Header.Get(headerReply) != "" }

// keyOf names a stored message. The time tells it from one that had the same
// sequence number before its stream was deleted and made again.
func keyOf(msg *stored) string { return fmt.Sprintf("%d-%d", msg.Sequence, msg.Time.UnixNano()) }

// A taskContext is what a handler's context knows of its task.
type taskContext struct {
	context.Context
	task    *stored
	history *history // before this attempt; it is not written to
}

// noHistory is shared by all first deliveries, which keeps a delivery small.
var noHistory history

type taskKey struct{}

func (c *taskContext) Value(key any) any {
	switch key.(type) {
	case taskKey:
		return c
	case retry.AttemptKey:
		return c.history.Failures + 1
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
