package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var errNilConn = errors.New("connection is nil")

// A store is a queue as the servers see it: streams of bytes.
type store struct {
	name string
	conn *nats.Conn
	js   jetstream.JetStream

	tasks, dead, history, results jetstream.Stream

	lease   time.Duration
	maxData int // of a task or a result
}

// connect checks that conn has JetStream behind it. Without the check, a server
// that has none would look like one that is down.
func connect(ctx context.Context, conn *nats.Conn) (jetstream.JetStream, error) {
	if conn == nil {
		return nil, errNilConn
	}
	js, err := jetstream.New(conn)
	if err == nil {
		_, err = persist(ctx, js.AccountInfo)
	}
	return js, err
}

// openStore finds each part of a queue or creates it, so it completes a queue
// whose creator was interrupted, and any number of processes may race.
func openStore(ctx context.Context, conn *nats.Conn, name string, c *config) (*store, error) {
	js, err := connect(ctx, conn)
	if err != nil {
		return nil, err
	}
	if size, least := conn.MaxPayload(), int64(2*deadHeaderRoom); size < least {
		return nil, fmt.Errorf("the server's max_payload is %d, want at least %d", size, least)
	}
	s := &store{name: name, conn: conn, js: js}
	if s.tasks, err = s.openPart(ctx, tasksPart, c); err != nil {
		return nil, err
	}
	tasks := s.tasks.CachedInfo().Config
	s.maxData = int(tasks.MaxMsgSize) - taskHeaderRoom

	rest := &config{replicas: tasks.Replicas}
	if s.dead, err = s.openPart(ctx, deadPart, rest); err != nil {
		return nil, err
	}
	if s.history, err = s.openPart(ctx, historyPart, rest); err != nil {
		return nil, err
	}
	if s.results, err = s.openPart(ctx, resultsPart, rest); err != nil {
		return nil, err
	}
	return s, s.openConsumer(ctx, c)
}

func (s *store) openPart(ctx context.Context, p part, c *config) (jetstream.Stream, error) {
	want := p.streamConfig(s.name, c, s.conn.MaxPayload())
	stream, err := persist(ctx, func(ctx context.Context) (jetstream.Stream, error) {
		stream, err := s.js.Stream(ctx, want.Name)
		if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return stream, err
		}
		if c.mustExist {
			return nil, ErrNotFound
		}
		stream, err = s.js.CreateStream(ctx, want)
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return s.js.Stream(ctx, want.Name)
		}
		return stream, err
	})
	if errors.Is(err, ErrNotFound) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", want.Name, err)
	}
	return stream, checkStream(&stream.CachedInfo().Config, &want, c)
}

func (s *store) openConsumer(ctx context.Context, c *config) error {
	consumer, err := persist(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
		consumer, err := s.consumer(ctx)
		if !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return consumer, err
		}
		consumer, err = s.tasks.CreateConsumer(ctx, consumerConfig(c))
		if errors.Is(err, jetstream.ErrConsumerExists) {
			return s.consumer(ctx)
		}
		return consumer, err
	})
	if err != nil {
		return fmt.Errorf("consumer %s: %w", consumerName, err)
	}
	got := &consumer.CachedInfo().Config
	s.lease = got.AckWait
	return checkConsumer(got, c)
}

func (s *store) consumer(ctx context.Context) (jetstream.Consumer, error) {
	return s.tasks.Consumer(ctx, consumerName)
}

// denied asks once, and reports whether the servers say that there is no such queue.
func (s *store) denied(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := s.consumer(ctx)
	return errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound)
}

// info returns a part's state according to its leader. While there is none, a
// replica that is behind may answer.
func (s *store) info(ctx context.Context, p part) (*jetstream.StreamInfo, error) {
	return persist(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		stream, err := s.js.Stream(ctx, p.stream(s.name))
		if err != nil {
			return nil, err
		}
		info := stream.CachedInfo()
		if info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
			return nil, errNoLeader
		}
		return info, nil
	})
}

// put returns a message's sequence number once it is stored.
func (s *store) put(ctx context.Context, msg *nats.Msg) (seq uint64, err error) {
	ack, err := persist(ctx, func(ctx context.Context) (*jetstream.PubAck, error) {
		return s.js.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
	})
	switch {
	case isFull(err):
		return 0, fullError{}
	case err != nil:
		return 0, err
	}
	return ack.Sequence, nil
}

// get returns message seq of a stream, or nil if there is none.
func get(ctx context.Context, stream jetstream.Stream, seq uint64, opts ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	return orNil(persist(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return stream.GetMsg(ctx, seq, opts...)
	}))
}

// getLast returns a stream's newest message on a subject, or nil if there is none.
func getLast(ctx context.Context, stream jetstream.Stream, subject string) (*jetstream.RawStreamMsg, error) {
	return orNil(persist(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return stream.GetLastMsgForSubject(ctx, subject)
	}))
}

func orNil(msg *jetstream.RawStreamMsg, err error) (*jetstream.RawStreamMsg, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return msg, err
}

// remove deletes message seq of a stream, unless it has gone already.
func remove(ctx context.Context, stream jetstream.Stream, seq uint64) error {
	_, err := persist(ctx, func(ctx context.Context) (struct{}, error) {
		err := stream.DeleteMsg(ctx, seq)
		if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
			// The server's reason comes only as text.
			if left, getErr := orNil(stream.GetMsg(ctx, seq)); left == nil {
				err = getErr
			}
		}
		return struct{}{}, err
	})
	return err
}
