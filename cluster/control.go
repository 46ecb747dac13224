package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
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
	until := time.Now().AddDate(pauseYears, 0, 0)
	return q.wrap(q.store.eachSource(ctx, func(p part) error { return q.store.pauseUntil(ctx, p, until) }))
}

// Resume ends a pause, if there is one.
func (q *Queue[T]) Resume(ctx context.Context) error {
	return q.wrap(q.store.eachSource(ctx, func(p part) error { return q.store.pauseUntil(ctx, p, time.Time{}) }))
}

func (s *store) eachSource(ctx context.Context, change func(part) error) error {
	sources, err := s.sources(ctx)
	if err != nil {
		return err
	}
	for _, p := range sources {
		if err := change(p); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) pauseUntil(ctx context.Context, p part, until time.Time) error {
	read := func(ctx context.Context) (*jetstream.ConsumerInfo, error) { return s.consumerInfo(ctx, p) }
	consumer, err := read(ctx)
	switch {
	case err != nil || until.IsZero() && !consumer.Paused:
		return err
	case consumer.Config.Metadata["_nats.ver"] == "": // which came with 2.11 too
		return errors.New("a pause needs NATS 2.11 or later")
	}
	_, err = withRetry(ctx, func(ctx context.Context) (*jetstream.ConsumerPauseResponse, error) {
		return s.js.PauseConsumer(ctx, p.stream(s.name), consumerName, until)
	})
	if err != nil {
		return err
	}
	return await(ctx, read, func(c *jetstream.ConsumerInfo) bool { return c.Paused != until.IsZero() })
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

// Update changes the queue's stored settings. It takes [WithCapacity], [WithLease] and
// [WithReplicas].
//
// A lower capacity drops no task: the queue is full until it holds fewer. With more
// replicas, Update returns when the new copies are whole; if ctx ends first, they go on.
//
// A running worker may go on renewing its leases at the old interval, which is often
// enough for a lease of half the length. So Update refuses less than half of the longest
// lease that a worker may have seen, unless there is no worker and no task is taken.
// Tasks that are in back-off wait longer by as much as the lease grows.
func (q *Queue[T]) Update(ctx context.Context, opts ...Option) error {
	c, err := newConfig(opts)
	for _, opt := range opts {
		if err == nil && !opt.updatable {
			err = errors.New("only the capacity, the lease and the replicas can be updated")
		}
	}
	if err == nil && c.lease != 0 {
		err = q.store.eachSource(ctx, func(p part) error { return q.store.setLease(ctx, p, c.lease) })
	}
	if err == nil && c.capacity != 0 {
		err = q.store.setCapacity(ctx, tasksPart.streamConfig(q.store.name, &c, maxMessage).MaxMsgs)
	}
	if err == nil && c.replicas != 0 {
		err = q.store.setReplicas(ctx, c.replicas)
	}
	return q.wrap(err)
}

// setReplicas returns once every new copy has caught up. The consumers follow their streams.
func (s *store) setReplicas(ctx context.Context, n int) error {
	if n > 1 {
		// Workers must stop trusting direct reads before a replica can answer one.
		if err := s.announce(ctx, notice{Replicated: true}); err != nil {
			return err
		}
	}
	for _, p := range allParts {
		info, err := s.info(ctx, p)
		if err != nil {
			return err
		}
		if sc := info.Config; sc.Name != "" && sc.Replicas != n {
			sc.Metadata, sc.Replicas = withFormer(sc.Metadata, replicasText(sc.Replicas)), n
			if err := s.updateStream(ctx, sc); err != nil {
				return err
			}
		}
	}
	for polls := 0; n > 1; polls++ {
		if whole, err := s.replicasAreWhole(ctx, n); whole || err != nil {
			return err
		}
		if err := polling.sleep(ctx, polls); err != nil {
			return fmt.Errorf("waiting for the replicas to catch up: %w", err)
		}
	}
	return nil
}

func (s *store) replicasAreWhole(ctx context.Context, n int) (bool, error) {
	whole := func(c *jetstream.ClusterInfo) bool {
		behind := func(peer *jetstream.PeerInfo) bool { return !peer.Current }
		return c != nil && c.Leader != "" && c.Desired == nil && len(c.Replicas) == n-1 && !slices.ContainsFunc(c.Replicas, behind)
	}
	for _, p := range allParts {
		if info, err := s.info(ctx, p); err != nil || info.Config.Name != "" && !whole(info.Cluster) {
			return false, err
		}
	}
	all := true
	err := s.eachSource(ctx, func(p part) error {
		consumer, err := s.consumerInfo(ctx, p)
		all = all && err == nil && whole(consumer.Cluster)
		return err
	})
	return all, err
}

func (s *store) updateStream(ctx context.Context, sc jetstream.StreamConfig) error {
	_, err := withRetry(ctx, func(ctx context.Context) (jetstream.Stream, error) { return s.js.UpdateStream(ctx, sc) })
	return err
}

// Delete deletes the queue for good, with its tasks, dead letters and results. Its workers
// and other calls return [ErrNotFound]. A later [Open] makes a new queue, to which old handles
// must not be given.
func (q *Queue[T]) Delete(ctx context.Context) error {
	for _, p := range allParts {
		_, err := withRetry(ctx, func(ctx context.Context) (struct{}, error) {
			return struct{}{}, q.store.js.DeleteStream(ctx, p.stream(q.store.name))
		})
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return q.wrap(err)
		}
	}
	return nil
}

func (s *store) setCapacity(ctx context.Context, maxMsgs int64) error {
	info, err := s.info(ctx, tasksPart)
	if err != nil {
		return err
	}
	sc := info.Config
	if maxMsgs > 0 && int(maxMsgs) < capacityOf(&sc) && s.serverBefore(10, 7) {
		return errors.New("a lower capacity needs NATS 2.10.7 or later, which is known to drop no task for it")
	}
	sc.Metadata, sc.MaxMsgs = withFormer(sc.Metadata, capacityText(sc.MaxMsgs)), maxMsgs
	return s.updateStream(ctx, sc)
}

func (s *store) setLease(ctx context.Context, p part, lease time.Duration) error {
	consumer, err := s.consumerInfo(ctx, tasksPart)
	if err != nil {
		return err
	}
	taken, err := s.taken(ctx, consumer)
	if err != nil {
		return err
	}
	cc := consumer.Config
	longest := lease
	if consumer.NumWaiting > 0 || taken > 0 {
		recorded, _ := time.ParseDuration(cc.Metadata[longestLeaseKey]) // 0 if it has never changed
		if longest = max(lease, recorded, cc.AckWait); lease < longest/2 {
			return fmt.Errorf("lease is %v, want at least %v while the queue has workers or taken tasks", lease, longest/2)
		}
	}
	cc.Metadata, cc.AckWait = withFormer(cc.Metadata, cc.AckWait.String()), lease
	cc.Metadata[longestLeaseKey] = longest.String()
	if p != tasksPart { // which decides for both
		if consumer, err = s.consumerInfo(ctx, p); err != nil {
			return err
		}
		cc = consumer.Config
		cc.AckWait = lease
	}
	return s.updateConsumer(ctx, p, cc)
}

func (s *store) updateConsumer(ctx context.Context, p part, cc jetstream.ConsumerConfig) error {
	_, err := withRetry(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
		return s.js.UpdateConsumer(ctx, p.stream(s.name), cc)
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
