package cluster

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// What a worker says to the servers about a task, on its delivery's reply subject.
const (
	sayDone    = "+ACK"
	sayWorking = "+WPI"
	sayNext    = "+NXT " // done, followed by a pull request
	sayNothing = "+NOP"  // unknown to the servers, which ignore it but answer in turn

	// A release has a delay because the servers store only those that do; a plain
	// one is forgotten in a restart, and the task waits out its lease.
	sayReleased = `-NAK {"delay":1}`
)

func sayLater(delay time.Duration) string { return fmt.Sprintf(`-NAK {"delay":%d}`, max(delay, 1)) }

// A delivery is a task that this process has a lease on.
type delivery struct {
	msg       *nats.Msg
	seq       uint64
	submitted time.Time
	again     bool // it has been delivered before, to any process
	arrived   int  // in the intake's ticks
}

func newDelivery(msg *nats.Msg) (*delivery, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return nil, err
	}
	return &delivery{msg: msg, seq: meta.Sequence.Stream, submitted: meta.Timestamp, again: meta.NumDelivered > 1}, nil
}

// id returns the id that the task was first submitted with.
func (d *delivery) id() string {
	return cmp.Or(d.msg.Header.Get(headerID), d.msg.Header.Get(jetstream.MsgIDHeader))
}

func (d *delivery) wantsResult() bool { return d.msg.Header.Get(headerReply) != "" }

func (d *delivery) key() string { return keyOf(d.seq, d.submitted) }

// keyOf names a stored message. The time tells it from one that had the same
// sequence number before its stream was deleted and made again.
func keyOf(seq uint64, stored time.Time) string { return fmt.Sprintf("%d-%d", seq, stored.UnixNano()) }

// say does not wait, and reports nothing. If the words are lost, the lease runs
// out and the task is delivered again.
func (s *store) say(reply, words string) { _ = s.conn.Publish(reply, []byte(words)) }

// confirm is say that returns once the servers have acted on the words, and so on
// all that was said before them.
func (s *store) confirm(ctx context.Context, reply, words string) error {
	_, err := persist(ctx, func(ctx context.Context) (*nats.Msg, error) {
		return s.conn.RequestWithContext(ctx, reply, []byte(words))
	})
	return err
}
