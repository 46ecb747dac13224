package cluster

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/workpool/workpool"
)

// Status is a queue's stored settings and its counts. The counts are read one
// after another, and are exact at rest. Later releases may add fields.
type Status struct {
	Capacity int           // see WithCapacity; workpool.Unbounded if there is none
	Replicas int           // see WithReplicas
	Lease    time.Duration // see WithLease

	Queued int    // tasks that no worker has taken yet
	Taken  int    // the other tasks in the queue: with a worker, given back, or in back-off
	Dead   int    // dead letters
	Bytes  uint64 // the size of the unfinished tasks on each replica

	Delayed  int  // tasks that are not in the queue yet; see WithStart
	Retrying int  // taken tasks that have failed, or are running on a later delivery
	Suspects int  // retrying tasks that are not yet cleared, after repeated crashes
	Paused   bool // see Queue.Pause
}

// A snapshot adds times to a Status. They are not in Status so that callers can compare it
// with a literal.
type snapshot struct {
	Status

	// When the oldest task joined the queue, and the oldest of the queued ones. They
	// are zero if there is none.
	oldest, oldestQueued time.Time
}

// Status asks the servers about the queue. [Queue.Gauges] has the ages of its oldest tasks too.
func (q *Queue[T]) Status(ctx context.Context) (Status, error) {
	status, err := q.store.status(ctx)
	if err != nil {
		return Status{}, q.wrap(err)
	}
	return status.Status, nil
}

func (s *store) status(ctx context.Context) (status snapshot, err error) {
	infos := make(map[part]*jetstream.StreamInfo)
	for _, p := range []part{tasksPart, delayedPart, deadPart, historyPart} {
		if infos[p], err = s.info(ctx, p); err != nil {
			return status, err
		}
	}
	consumer, err := s.consumerInfo(ctx, tasksPart)
	if err != nil {
		return status, err
	}
	tasks, delayed := infos[tasksPart], infos[delayedPart]
	taken, err := s.taken(ctx, consumer)
	if err != nil {
		return status, err
	}
	taken = min(taken, int(tasks.State.Msgs))
	status.Status = Status{
		Capacity: capacityOf(&tasks.Config),
		Replicas: tasks.Config.Replicas,
		Lease:    consumer.Config.AckWait,
		Queued:   int(tasks.State.Msgs) - taken,
		Taken:    taken,
		Dead:     int(infos[deadPart].State.Msgs),
		Bytes:    tasks.State.Bytes + delayed.State.Bytes,
		Delayed:  int(delayed.State.Msgs),
		Retrying: min(int(infos[historyPart].State.Msgs), taken),
		Paused:   consumer.Paused,
	}
	if tasks.State.Msgs > 0 {
		status.oldest = tasks.State.FirstTime
	}
	if status.Queued > 0 {
		next, err := s.get(ctx, tasksPart, query{Seq: consumer.Delivered.Stream + 1, Next: tasksPart.subject(s.name)})
		if err != nil {
			return status, err
		}
		if next == nil && s.keyed.isSet() {
			// The first of a key may be taken, but those behind it wait for as long as it does.
			if next, err = s.get(ctx, tasksPart, query{Seq: 1, Next: keyedSubject(s.name, everyKey)}); err != nil {
				return status, err
			}
		}
		if next != nil {
			status.oldestQueued = next.Time
		}
	}
	if delayed.Config.Name != "" { // and so there is an index
		status.Suspects, err = s.countSuspects(ctx)
	}
	return status, err
}

// Gauges returns the queue's [Status] as numbers, for a metrics system. With
// [Queue.Name], it is what RegisterQueue in metrics/prom and metrics/otel reads.
//
// The keys are queued, taken, delayed, retrying, suspects, dead, bytes, paused (0 or 1),
// oldest_seconds and oldest_queued_seconds (ages), and capacity if there is one. Later
// releases may add more.
func (q *Queue[T]) Gauges(ctx context.Context) (map[string]float64, error) {
	s, err := q.store.status(ctx)
	if err != nil {
		return nil, q.wrap(err)
	}
	age := func(t time.Time) float64 {
		if t.IsZero() {
			return 0
		}
		return max(q.store.clock.now().Sub(t).Seconds(), 0)
	}
	gauges := map[string]float64{
		"queued": float64(s.Queued), "taken": float64(s.Taken), "delayed": float64(s.Delayed),
		"retrying": float64(s.Retrying), "suspects": float64(s.Suspects), "dead": float64(s.Dead),
		"bytes": float64(s.Bytes), "paused": 0,
		"oldest_seconds": age(s.oldest), "oldest_queued_seconds": age(s.oldestQueued),
	}
	if s.Paused {
		gauges["paused"] = 1
	}
	if s.Capacity != workpool.Unbounded {
		gauges["capacity"] = float64(s.Capacity)
	}
	return gauges, nil
}
