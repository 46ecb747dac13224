package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// The servers stage an atomic batch in files of its own, which fewer tasks do not repay.
const leastAtomic = 64

// putTasks is putAll for the tasks' stream, with one sync for the batch if the servers can.
//
// An atomic batch fails whole: for one duplicate id, for want of room, or in an election.
// Whatever the reason, its tasks are then sent the plain way, which deals with each. If the
// batch was stored after all, their ids make that harmless.
func (s *store) putTasks(ctx context.Context, batch []*outgoing, resend func(context.Context, *outgoing) error) (n int, err error) {
	if s.atomic && len(batch) >= leastAtomic && ctx.Err() == nil && s.putAtomic(ctx, batch) {
		s.ringAll(batch)
		return len(batch), nil
	}
	for n < len(batch) && err == nil {
		var stored int
		stored, err = s.putAll(ctx, distinctKeys(batch[n:]), resend)
		n += stored
	}
	return n, err
}

// distinctKeys returns the first tasks, up to one whose key has come before. Those can be
// sent together, since it does no harm if one overtakes another.
func distinctKeys(batch []*outgoing) []*outgoing {
	seen := make(map[keyHash]bool)
	for i, m := range batch {
		if seen[m.key] {
			return batch[:i]
		}
		seen[m.key] = m.key != ""
	}
	return batch
}

// putAtomic reports whether batch is known to be stored.
func (s *store) putAtomic(ctx context.Context, batch []*outgoing) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	id := []string{nuid.Next()}
	member := func(i int) *nats.Msg {
		h := maps.Clone(batch[i].Header)
		h["Nats-Batch-Id"] = id
		h.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		return &nats.Msg{Subject: batch[i].Subject, Header: h, Data: batch[i].Data}
	}
	// A server that knows no batches would store the message, and acknowledge it. So the
	// first waits for its answer, which is empty if a batch has begun.
	reply, err := s.conn.RequestMsgWithContext(ctx, member(0))
	if err != nil || len(reply.Data) > 0 {
		return false
	}
	last := len(batch) - 1
	for i := 1; i < last; i++ {
		if s.conn.PublishMsg(member(i)) != nil {
			return false
		}
	}
	commit := member(last)
	commit.Header.Set("Nats-Batch-Commit", "1")
	if reply, err = s.conn.RequestMsgWithContext(ctx, commit); err != nil {
		return false
	}
	var ack struct {
		Error *jetstream.APIError
		Seq   uint64
		Count int
	}
	if json.Unmarshal(reply.Data, &ack) != nil || ack.Error != nil || ack.Count != len(batch) {
		return false
	}
	for i, m := range batch {
		m.seq = ack.Seq - uint64(last-i)
	}
	return true
}
