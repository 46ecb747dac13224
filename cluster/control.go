package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// The servers pause a consumer only until a time.
const pauseYears = 100

// Pause stops the servers from handing out the queue's tasks, to any worker, until
// [Queue.Resume]. It outlasts restarts, and submits go on. Tasks that workers have
// fetched may still start in the next second or so. It needs NATS 2.11 or later.
func (q *Queue[T]) Pause(ctx context.Context) error {
	return q.wrap(q.store.pauseUntil(ctx, time.Now().AddDate(pauseYears, 0, 0)))
}

// Resume ends a pause, if there is one.
func (q *Queue[T]) Resume(ctx context.Context) error {
	return q.wrap(q.store.pauseUntil(ctx, time.Time{}))
}

func (s *store) pauseUntil(ctx context.Context, until time.Time) error {
	consumer, err := s.consumerInfo(ctx)
	switch {
	case err != nil || until.IsZero() && !consumer.Paused:
		return err
	case consumer.Config.Metadata["_nats.ver"] == "": // which came with 2.11 too
		return errors.New("a pause needs NATS 2.11 or later")
	}
	_, err = withRetry(ctx, func(ctx context.Context) (*jetstream.ConsumerPauseResponse, error) {
		return s.js.PauseConsumer(ctx, tasksPart.stream(s.name), consumerName, until)
	})
	if err != nil {
		return err
	}
	return await(ctx, s.consumerInfo, func(c *jetstream.ConsumerInfo) bool { return c.Paused != until.IsZero() })
}

// await returns once a change has reached the queue's leader. A cluster may report
// it done before that. Another's change may overtake it, so the wait is bounded.
func await[V any](ctx context.Context, read func(context.Context) (V, error), reached func(V) bool) error {
	for n, start := 0, time.Now(); time.Since(start) < requestTimeout; n++ {
		if value, err := read(ctx); err != nil || reached(value) {
			return err
		}
		if err := polling.sleep(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// Update changes the queue's stored settings. It takes [WithCapacity] and [WithLease].
//
// A lower capacity drops no task: the queue is full until it holds fewer.
//
// A running worker may go on renewing its leases at the old interval, which is often
// enough for a lease of half the length. So Update refuses less than half of the longest
// lease that a worker may have seen, unless there is no worker and no task is taken.
// Tasks that are in back-off wait longer by as much as the lease grows.
func (q *Queue[T]) Update(ctx context.Context, opts ...Option) error {
	c, err := newConfig(opts)
	for _, opt := range opts {
		if err == nil && !opt.updatable {
			err = errors.New("only the capacity and the lease can be updated")
		}
	}
	if err == nil && c.lease != 0 {
		err = q.store.setLease(ctx, c.lease)
	}
	if err == nil && c.capacity != 0 {
		err = q.store.setCapacity(ctx, tasksPart.streamConfig(q.store.name, &c, maxMessage).MaxMsgs)
	}
	return q.wrap(err)
}

func (s *store) setCapacity(ctx context.Context, maxMsgs int64) error {
	info, err := s.info(ctx, tasksPart)
	if err != nil {
		return err
	}
	sc := info.Config
	if maxMsgs > 0 && int(maxMsgs) < capacityOf(&sc) && s.serverBefore(2, 10, 7) {
		return errors.New("a lower capacity needs NATS 2.10.7 or later, which is known to drop no task for it")
	}
	sc.Metadata, sc.MaxMsgs = withFormer(sc.Metadata, capacityText(sc.MaxMsgs)), maxMsgs
	_, err = withRetry(ctx, func(ctx context.Context) (jetstream.Stream, error) { return s.js.UpdateStream(ctx, sc) })
	return err
}

func (s *store) setLease(ctx context.Context, lease time.Duration) error {
	consumer, err := s.consumerInfo(ctx)
	if err != nil {
		return err
	}
	cc := consumer.Config
	longest := lease
	if consumer.NumWaiting > 0 || consumer.NumAckPending > 0 {
		recorded, _ := time.ParseDuration(cc.Metadata[longestLeaseKey]) // 0 if it has never changed
		if longest = max(lease, recorded, cc.AckWait); lease < longest/2 {
			return fmt.Errorf("lease is %v, want at least %v while the queue has workers or taken tasks", lease, longest/2)
		}
	}
	cc.Metadata, cc.AckWait = withFormer(cc.Metadata, cc.AckWait.String()), lease
	cc.Metadata[longestLeaseKey] = longest.String()
	_, err = withRetry(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
		return s.js.UpdateConsumer(ctx, tasksPart.stream(s.name), cc)
	})
	return err
}

// withFormer returns metadata in which hadValue finds value.
func withFormer(metadata map[string]string, value string) map[string]string {
	updated := make(map[string]string)
	maps.Copy(updated, metadata)
	if !hadValue(metadata, value) {
		updated[formerKey] = strings.TrimSpace(metadata[formerKey] + " " + value)
	}
	return updated
}
