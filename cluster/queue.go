package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
	key    func(T) string // nil without WithKey
}

// Open returns the queue called name, and creates it if need be. A name has 1 to
// 64 of a-z, 0-9, - and _, and starts with a letter or a digit. The servers must be
// NATS 2.10 or later. Unless there is a codec, Open refuses a struct with no field that
// JSON stores.
func Open[T any](ctx context.Context, conn *nats.Conn, name string, opts ...Option) (*Queue[T], error) {
	if err := checkName("queue", name); err != nil {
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
	if q.codec, err = codecOf[T](q.config.codec); err != nil {
		return err
	}
	if q.id, err = valueOf[T](q.config.id, func(T) string { return "" }); err != nil {
		return err
	}
	if q.key, err = valueOf[T, func(T) string](q.config.key, nil); err != nil {
		return err
	}
	if q.store, err = openStore(ctx, conn, name, &q.config); err != nil || q.key == nil {
		return err
	}
	return q.store.enableKeys(ctx)
}

// Name returns the name that the queue was opened by.
func (q *Queue[T]) Name() string { return q.store.name }

func (q *Queue[T]) wrap(err error) error { return queueError(q.store.name, err) }

// Names returns the names of the queues that conn can see, sorted.
func Names(ctx context.Context, conn *nats.Conn) ([]string, error) {
	return NamesWith(ctx, conn)
}

// NamesWith is [Names] for a connection that needs [WithAPIPrefix]. It accepts the other
// options of [Open], and ignores them.
func NamesWith(ctx context.Context, conn *nats.Conn, opts ...Option) ([]string, error) {
	names, err := listNames(ctx, conn, opts)
	if err != nil {
		return nil, fmt.Errorf("cluster: listing queues: %w", err)
	}
	slices.Sort(names)
	return names, nil
}

func listNames(ctx context.Context, conn *nats.Conn, opts []Option) ([]string, error) {
	c, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	js, err := connect(ctx, conn, c.apiPrefix)
	if err != nil {
		return nil, err
	}
	return withRetry(ctx, func(ctx context.Context) (names []string, _ error) {
		streams := js.StreamNames(ctx)
		for stream := range streams.Name() {
			if name, ok := strings.CutPrefix(stream, tasksPart.stream("")); ok && checkName("queue", name) == nil {
				names = append(names, name)
			}
		}
		return names, streams.Err()
	})
}
