package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A task with a key is stored with the others, so it has their capacity, ids and handles. But
// it is on its key's subject, which the tasks' consumer leaves alone. What workers are handed
// is the key's turn: an empty message in a stream of its own, which has room for one on each
// key. Whoever has the turn's lease runs the key's first task, and nobody else runs any.
//
//	            ring: store a turn, unless there is one
//	  no turn ------------------------------------------> queued <------+
//	     ^                                                  |           | pass: replace the turn
//	     |                                        delivered |           | with one at the back
//	     |        retire: the key has no task left          v           |
//	     +----------------------------------------------- held ---------+
//	                                                      |   ^
//	                 nak: a back-off, a release or crash  +---+  delivered again
//
//	submitter   stores the task, and then rings
//	holder      reads the first task, runs it, deletes it, and reads the next
//	            deletes the turn if there is none, and then looks again, and rings if there is
//
// Each writes before it reads, so a task that is stored as its turn retires is seen by one of
// the two. If either dies between its steps, the scheduler finds the key, and rings.
//
// So a key in back-off is one unacknowledged message however many tasks it has, and an idle key
// stores nothing. Two other ways were rejected. Partitions by hash let one key hold up others.
// Delivering every task, and parking those out of turn, leaves the consumer an entry for each,
// and waking one races with its delivery.

// A keyHash stands for a key in subjects. It is two tokens, of which the first divides the
// keys into shards that can be listed apart. The empty one means no key.
type keyHash string

const (
	everyKey keyHash = ">"

	shards = 256

	// A listing of this many keys fits in a message, as it must to cross a leaf node.
	listableKeys = 4096
)

var validHash = regexp.MustCompile(`^[0-9a-f]{2}\.[0-9a-f]{30}$`)

// resumed is the body of a turn whose first task has a history.
var resumed = []byte("resumed")

func hashOf(key string) keyHash {
	sum := sha256.Sum256([]byte(key))
	return keyHash(fmt.Sprintf("%x.%x", sum[:1], sum[1:16]))
}

func isKeyedSubject(subject string) bool {
	return strings.HasSuffix(subject, ".keyed."+string(everyKey))
}

// keyOf returns the key of a task that was read from the tasks' stream.
func (s *store) keyOf(task *stored) keyHash {
	if key, ok := strings.CutPrefix(task.Subject, keyedSubject(s.name, "")); ok {
		return keyHash(key)
	}
	return ""
}

// carriedKey returns the key of a delayed task or a dead letter.
func carriedKey(msg *stored) keyHash {
	if key := msg.Header.Get(headerKey); key != "" && validHash.MatchString(key) {
		return keyHash(key)
	}
	return ""
}

// address gives a task its key, if it has one.
func (s *store) address(m *outgoing, key keyHash) {
	if key != "" {
		m.key, m.Subject = key, keyedSubject(s.name, key)
	}
}

// enableKeys readies a queue for keys, or completes one that lacks a part. The subject comes
// last, since it is how everyone knows that the rest is there.
func (s *store) enableKeys(ctx context.Context) error {
	if s.serverBefore(10, 19) {
		return errors.New("keys need NATS 2.10.19 or later, since earlier servers can delete their tasks in an election")
	}
	if err := s.createOptional(ctx); err != nil { // for the scheduler
		return err
	}
	tasks, err := s.info(ctx, tasksPart)
	if err != nil {
		return err
	}
	if _, err := s.openPart(ctx, turnsPart, sharedBy(tasks)); err != nil {
		return err
	}
	if err := s.openConsumer(ctx, turnsPart, new(config)); err != nil || s.keyed.isSet() {
		return err
	}
	plain, err := s.consumerInfo(ctx, tasksPart)
	if err != nil {
		return err
	}
	if plain.Paused {
		if err := s.pauseUntil(ctx, turnsPart, *plain.Config.PauseUntil); err != nil {
			return err
		}
	}
	plain.Config.FilterSubject = tasksPart.subject(s.name)
	if err := s.updateConsumer(ctx, tasksPart, plain.Config); err != nil {
		return err
	}
	if tasks, err = s.info(ctx, tasksPart); err != nil || s.keyed.isSet() { // by another process
		return err
	}
	tasks.Config.Subjects = append(tasks.Config.Subjects, keyedSubject(s.name, everyKey))
	if err := s.updateStream(ctx, tasks.Config); err != nil {
		return err
	}
	s.keyed.set()
	return s.announce(ctx, notice{Keyed: true})
}

func (s *store) firstOf(ctx context.Context, key keyHash) (*stored, error) {
	return s.get(ctx, tasksPart, query{Seq: 1, Next: keyedSubject(s.name, key)})
}

// ring does not wait, and reports nothing. If the message is lost, the scheduler rings.
func (s *store) ring(key keyHash) {
	if key != "" {
		unlessThere := nats.Header{jetstream.ExpectedLastSubjSeqHeader: {"0"}}
		_ = s.conn.PublishMsg(&nats.Msg{Subject: turnsPart.entry(s.name, string(key)), Header: unlessThere})
	}
}

// ringAll rings once for each key of the tasks that are stored.
func (s *store) ringAll(batch []*outgoing) {
	rung := make(map[keyHash]bool)
	for _, m := range batch {
		if m.key != "" && m.seq != 0 && !rung[m.key] {
			rung[m.key] = true
			s.ring(m.key)
		}
	}
}

// replaceTurn puts a new turn at the back, in place of turn seq. It is a conflict if that has gone.
func (s *store) replaceTurn(ctx context.Context, key keyHash, seq uint64, body []byte) error {
	_, err := withRetry(ctx, func(ctx context.Context) (*jetstream.PubAck, error) {
		return s.js.Publish(ctx, turnsPart.entry(s.name, string(key)), body,
			jetstream.WithExpectLastSequencePerSubject(seq), jetstream.WithRetryAttempts(0))
	})
	return err
}

// mendTurns rings for each key that has tasks and no turn. A ring too many does no harm.
func (s *store) mendTurns(ctx context.Context) error {
	tasks, err := s.info(ctx, tasksPart)
	if err != nil || tasks.State.Msgs == 0 {
		return err
	}
	if tasks.State.NumSubjects <= listableKeys {
		return s.mendShard(ctx, everyKey)
	}
	for shard := range shards {
		if err := s.mendShard(ctx, keyHash(fmt.Sprintf("%02x.*", shard))); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) mendShard(ctx context.Context, keys keyHash) error {
	tasks, err := s.subjects(ctx, tasksPart, keyedSubject(s.name, keys))
	if err != nil {
		return err
	}
	turns, err := s.subjects(ctx, turnsPart, turnsPart.entry(s.name, string(keys)))
	if err != nil {
		return err
	}
	for subject := range tasks.Subjects {
		if key := s.keyOf(&stored{Subject: subject}); turns.Subjects[turnsPart.entry(s.name, string(key))] == 0 {
			s.ring(key)
		}
	}
	return nil
}
