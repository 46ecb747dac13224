package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// A Queue is a named, durable queue of tasks of type T. Its methods are safe for
// concurrent use. It holds nothing but the caller's connection, and needs no
// closing.
//
// While the servers elect a leader or the connection is restored, a call repeats
// its request for up to a minute, or until its context ends.
type Queue[T any] struct {
	store  *store
	config config
	codec  Codec[T]
	id     func(T) string
}

// Open returns the queue called name, and creates it if need be. A name has 1 to
// 64 of a-z, 0-9, - and _, and starts with a letter or a digit.
func Open[T any](ctx context.Context, conn *nats.Conn, name string, opts ...Option) (*Queue[T], error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	q := new(Queue[T])
	if err := q.open(ctx, conn, name, opts); err != nil {
		return nil, queueError(name, err)
	}
	return q, nil
}

func (q *Queue[T]) open(ctx context.Context, conn *nats.Conn, name string, opts []Option) (err error) {
	if q.config, err = newConfig(opts); err != nil {
		return err
	}
	if q.codec, err = valueOf[T, Codec[T]](q.config.codec, jsonCodec[T]{}); err != nil {
		return err
	}
	if q.id, err = valueOf[T](q.config.id, func(T) string { return "" }); err != nil {
		return err
	}
	q.store, err = openStore(ctx, conn, name, &q.config)
	return err
}

func (q *Queue[T]) wrap(err error) error { return queueError(q.store.name, err) }

// Names returns the names of the queues that conn can see, sorted.
func Names(ctx context.Context, conn *nats.Conn) ([]string, error) {
	names, err := listNames(ctx, conn)
	if err != nil {
		return nil, fmt.Errorf("cluster: listing queues: %w", err)
	}
	slices.Sort(names)
	return names, nil
}

func listNames(ctx context.Context, conn *nats.Conn) ([]string, error) {
	js, err := connect(ctx, conn)
	if err != nil {
		return nil, err
	}
	return persist(ctx, func(ctx context.Context) (names []string, _ error) {
		streams := js.StreamNames(ctx)
		for stream := range streams.Name() {
			if name, ok := strings.CutPrefix(stream, tasksPart.stream("")); ok && checkName(name) == nil {
				names = append(names, name)
			}
		}
		return names, streams.Err()
	})
}

// Wait blocks until every task has finished or become a dead letter, whoever
// submitted it, or until ctx ends.
func (q *Queue[T]) Wait(ctx context.Context) error {
	for n := 0; ; n++ {
		info, err := q.store.info(ctx, tasksPart)
		if err != nil || info.State.Msgs == 0 {
			return q.wrap(err)
		}
		if err := polling.sleep(ctx, n); err != nil {
			return q.wrap(err)
		}
	}
}

// Status is a queue's stored settings and its counts. The counts are read one
// after another, and are exact at rest. Later releases may add fields.
type Status struct {
	Capacity int           // see WithCapacity; workpool.Unbounded if there is none
	Replicas int           // see WithReplicas
	Lease    time.Duration // see WithLease

	Queued int    // tasks that no worker has taken yet
	Taken  int    // the other unfinished ones: with a worker, given back, or in back-off
	Dead   int    // dead letters
	Bytes  uint64 // that the unfinished tasks take up on each replica
}

// Status asks the servers about the queue.
func (q *Queue[T]) Status(ctx context.Context) (Status, error) {
	tasks, err := q.store.info(ctx, tasksPart)
	if err != nil {
		return Status{}, q.wrap(err)
	}
	consumer, err := persist(ctx, q.store.consumer)
	if err != nil {
		return Status{}, q.wrap(err)
	}
	dead, err := q.store.info(ctx, deadPart)
	if err != nil {
		return Status{}, q.wrap(err)
	}
	unfinished := int(tasks.State.Msgs)
	taken := min(consumer.CachedInfo().NumAckPending, unfinished)
	return Status{
		Capacity: capacityOf(&tasks.Config),
		Replicas: tasks.Config.Replicas,
		Lease:    consumer.CachedInfo().Config.AckWait,
		Queued:   unfinished - taken,
		Taken:    taken,
		Dead:     int(dead.State.Msgs),
		Bytes:    tasks.State.Bytes,
	}, nil
}
