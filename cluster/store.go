package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var (
	errNilConn = errors.New("connection is nil")
	errTooOld  = errors.New("the servers keep no metadata for streams; NATS 2.10 or later is needed")
)

// A store is a queue as the servers see it: streams of bytes.
type store struct {
	name      string
	conn      *nats.Conn
	js        jetstream.JetStream
	apiPrefix string

	maxData  int    // of a task with its headers, or of a result
	indirect []part // the parts that do not allow direct reads
	atomic   bool   // the tasks' stream takes atomic batches

	clock       clock
	lease       atomic.Int64 // a time.Duration, as last read
	replicated  atomic.Bool  // the queue has been seen to have replicas
	keyed       latch        // the queue has been seen to have keys
	hasOptional atomic.Bool  // the parts that are created on demand are known to exist
}

// connect checks that conn has JetStream behind it. Without the check, a server
// that has none would look like one that is down.
func connect(ctx context.Context, conn *nats.Conn, apiPrefix string) (jetstream.JetStream, error) {
	if conn == nil {
		return nil, errNilConn
	}
	js, err := jetstream.NewWithAPIPrefix(conn, apiPrefix)
	if err == nil {
		_, err = withRetry(ctx, js.AccountInfo)
	}
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		err = fmt.Errorf("%w at %s (another domain or account needs its API prefix)", err, apiPrefix[:len(apiPrefix)-1])
	}
	return js, err
}

// openStore finds each part of a queue or creates it, so it completes a queue
// whose creator was interrupted, and any number of processes may race.
func openStore(ctx context.Context, conn *nats.Conn, name string, c *config) (*store, error) {
	js, err := connect(ctx, conn, c.apiPrefix)
	if err != nil {
		return nil, err
	}
	if size, least := conn.MaxPayload(), int64(2*deadHeaderRoom); size < least {
		return nil, fmt.Errorf("the server's max_payload is %d, want at least %d", size, least)
	}
	s := &store{name: name, conn: conn, js: js, apiPrefix: c.apiPrefix, keyed: newLatch()}
	tasks, err := s.openPart(ctx, tasksPart, c)
	if err != nil {
		return nil, err
	}
	s.maxData = int(tasks.Config.MaxMsgSize) - taskHeaderRoom
	s.modernize(ctx, tasksPart, tasks)

	for _, p := range []part{deadPart, historyPart, resultsPart} {
		got, err := s.openPart(ctx, p, sharedBy(tasks))
		if err != nil {
			return nil, err
		}
		s.modernize(ctx, p, got)
	}
	return s, s.openConsumer(ctx, tasksPart, c)
}

// sharedBy returns the settings that the other parts take from the tasks' stream.
func sharedBy(tasks *jetstream.StreamInfo) *config {
	return &config{replicas: tasks.Config.Replicas, maxBytes: max(tasks.Config.MaxBytes, 0)}
}

// createOptional creates the parts that few queues need. The index comes first, since a
// worker looks for delayed tasks only if there is one.
func (s *store) createOptional(ctx context.Context) error {
	if s.hasOptional.Load() {
		return nil
	}
	tasks, err := s.info(ctx, tasksPart)
	if err != nil {
		return err
	}
	for _, p := range []part{indexPart, delayedPart} {
		if _, err := s.openPart(ctx, p, sharedBy(tasks)); err != nil {
			return err
		}
	}
	s.hasOptional.Store(true)
	return nil
}

func (s *store) openPart(ctx context.Context, p part, c *config) (*jetstream.StreamInfo, error) {
	want := p.streamConfig(s.name, c, s.conn.MaxPayload())
	want.AllowAtomicPublish = s.wantsAtomic(p)
	stream, err := withRetry(ctx, func(ctx context.Context) (jetstream.Stream, error) {
		stream, err := s.stream(ctx, p)
		if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return stream, err
		}
		if c.mustExist {
			return nil, ErrNotFound
		}
		stream, err = s.create(ctx, want)
		if codeOf(err) == codeNotClustered && c.replicas == 0 {
			want.Replicas = 1
			stream, err = s.create(ctx, want)
		}
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return s.stream(ctx, p)
		}
		return stream, err
	})
	switch {
	case errors.Is(err, ErrNotFound):
		return nil, err
	case codeOf(err) == codeNeedsMaxBytes:
		return nil, fmt.Errorf("stream %s needs WithMaxBytes: %w", want.Name, err)
	case codeOf(err) == codeNoPeers:
		return nil, fmt.Errorf("stream %s needs %d servers with room, or a lower WithReplicas: %w", want.Name, want.Replicas, err)
	case err != nil:
		return nil, fmt.Errorf("stream %s: %w", want.Name, err)
	}
	got := stream.CachedInfo()
	if got.Config.Metadata == nil && s.serverBefore(10, 0) {
		return nil, errTooOld
	}
	s.learn(got)
	return got, checkStream(&got.Config, &want, c)
}

// create makes a stream within the servers' limits, or leaves none. It goes by their
// answers and not by a version, since the connected server may not be the one that stores it.
func (s *store) create(ctx context.Context, want jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := s.js.CreateStream(ctx, want)
	if codeOf(err) == codeInvalidConfig {
		// With no duplicate window, a stream gets the longest that is allowed.
		want.Duplicates, want.Metadata = 0, map[string]string{formatKey: formatVersion, shortWindowKey: "true"}
		stream, err = s.js.CreateStream(ctx, want)
	}
	if err == nil && stream.CachedInfo().Config.Metadata == nil {
		return nil, errors.Join(errTooOld, s.js.DeleteStream(ctx, want.Name))
	}
	return stream, err
}

func (s *store) wantsAtomic(p part) bool { return p == tasksPart && !s.serverBefore(12, 0) }

// modernize allows direct reads and atomic batches on a stream that was created without
// them. The queue works without either, so it asks only once.
func (s *store) modernize(ctx context.Context, p part, got *jetstream.StreamInfo) {
	want := got.Config
	want.AllowDirect = want.AllowDirect || p.direct()
	want.AllowAtomicPublish = want.AllowAtomicPublish || s.wantsAtomic(p)
	if want.AllowDirect != got.Config.AllowDirect || want.AllowAtomicPublish != got.Config.AllowAtomicPublish {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if stream, err := s.js.UpdateStream(ctx, want); err == nil {
			got = stream.CachedInfo()
		}
	}
	if !got.Config.AllowDirect {
		s.indirect = append(s.indirect, p)
	}
	if p == tasksPart {
		s.atomic = got.Config.AllowAtomicPublish
	}
}

func (s *store) openConsumer(ctx context.Context, p part, c *config) error {
	want := consumerConfig(c)
	switch {
	case p == turnsPart:
		want.AckWait = s.leaseTime()
	case s.keyed.isSet():
		want.FilterSubject = p.subject(s.name)
	}
	consumer, err := withRetry(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
		consumer, err := s.consumer(ctx, p)
		if !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return consumer, err
		}
		consumer, err = s.js.CreateConsumer(ctx, p.stream(s.name), want)
		if errors.Is(err, jetstream.ErrConsumerExists) {
			return s.consumer(ctx, p)
		}
		return consumer, err
	})
	if err != nil {
		return fmt.Errorf("consumer %s: %w", consumerName, err)
	}
	s.clock.set(consumer.CachedInfo().TimeStamp, time.Time{})
	got := &consumer.CachedInfo().Config
	if p == tasksPart {
		s.lease.Store(int64(got.AckWait))
	}
	return checkConsumer(got, &want, c)
}

// serverBefore reports whether the connected server is older than version 2.minor.patch.
func (s *store) serverBefore(minor, patch int) bool {
	v := make([]int, 3)
	_, err := fmt.Sscanf(s.conn.ConnectedServerVersion(), "%d.%d.%d", &v[0], &v[1], &v[2])
	return err == nil && slices.Compare(v, []int{2, minor, patch}) < 0
}
