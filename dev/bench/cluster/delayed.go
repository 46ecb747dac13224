package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"text/tabwriter"
	"time"

	"github.com/workpool/workpool/cluster"
)

const (
	delayedTasks = 1_000_000
	drainedTasks = 60_000 // beside them
	dueTasks     = 10_000
)

// delayed compares a queue that has one task waiting for its start with one that has a
// million, which are spread over a day.
func delayed(ctx context.Context, table *tabwriter.Writer) error {
	return single.with(func(s *site) error {
		backlogs := []int{1, delayedTasks}
		name := func(backlog int) string { return fmt.Sprint("delayed-", backlog) }
		for _, backlog := range backlogs {
			if err := s.delay(ctx, name(backlog), backlog, func() time.Duration { return time.Hour + rand.N(24*time.Hour) }); err != nil {
				return err
			}
		}
		heaps, moves := map[int]samples{}, map[int]samples{}
		drains, err := interleave(backlogs, func(backlog int) (float64, error) {
			heap, drained, moved, err := s.besideDelayed(ctx, name(backlog))
			heaps[backlog], moves[backlog] = append(heaps[backlog], heap), append(moves[backlog], moved)
			return drained, err
		})
		fmt.Fprintln(table, "delayed tasks\tworker's live heap, KiB\tother tasks drained/s\tdue tasks drained/s")
		for i, drained := range drains {
			fmt.Fprintf(table, "%d\t%v\t%v\t%v\n", backlogs[i], heaps[backlogs[i]], drained, moves[backlogs[i]])
		}
		return err
	})
}

func (s *site) besideDelayed(ctx context.Context, queue string) (heap, drained, moved float64, err error) {
	c, err := s.workpool(ctx, queue)
	if err == nil {
		drained, err = c.drainRate(ctx, drainedTasks)
	}
	if err == nil {
		err = s.delay(ctx, queue, dueTasks, func() time.Duration { return 0 })
	}
	if err == nil {
		time.Sleep(time.Second) // until the last is due
		moved, err = c.timeDrain(ctx, dueTasks)
	}
	if err == nil {
		err = c.submitAll(ctx, makeTasks(2*memoryTasks))
	}
	if err == nil {
		heap, _, err = s.weigh(queue)
	}
	if err == nil {
		err = c.reset(ctx)
	}
	return heap, drained, moved, err
}

func (s *site) delay(ctx context.Context, queue string, n int, by func() time.Duration) error {
	q, err := s.fill(ctx, queue, 0)
	if err != nil {
		return err
	}
	return inParallel(ctx, n, 256, func(ctx context.Context, t task) error {
		_, _, err := q.Enqueue(ctx, t, cluster.WithStart(time.Now().Add(by())))
		return err
	})
}
