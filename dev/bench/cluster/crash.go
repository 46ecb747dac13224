package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/internal/rig"
)

const (
	crashWorkers = 3
	crashLimit   = 16
	crashTakes   = 5 * time.Second
	crashLease   = 5 * time.Second // so that the crash's tasks come back early in the window
	crashWindow  = 44 * time.Second
)

// crash counts the deliveries of slow tasks on their second attempt, after a worker is
// killed and started again, and in a run beside it with no crash. It runs once.
func crash(ctx context.Context, table *tabwriter.Writer) error {
	return single.with(func(s *site) error {
		var calm, killed int64
		var calmErr, killedErr error
		var runs sync.WaitGroup
		runs.Go(func() { calm, calmErr = s.deliveries(ctx, "calm", false) })
		runs.Go(func() { killed, killedErr = s.deliveries(ctx, "killed", true) })
		runs.Wait()
		fmt.Fprintf(table, "deliveries in %v with no crash\twith one\tshare\n%d\t%d\t%.0f%%\n", crashWindow, calm, killed, 100*float64(killed)/float64(calm))
		return errors.Join(calmErr, killedErr)
	})
}

func (s *site) deliveries(ctx context.Context, queue string, kill bool) (int64, error) {
	if _, err := cluster.Open[task](ctx, s.conn, queue, cluster.WithLease(crashLease)); err != nil {
		return 0, err
	}
	if _, err := s.fill(ctx, queue, 1000); err != nil {
		return 0, err
	}
	var delivered atomic.Int64
	for i := range crashWorkers + 1 {
		p, err := rig.Start("deliverer", func(string) { delivered.Add(1) }, s.url, queue)
		if err != nil {
			return 0, err
		}
		defer p.Kill()
		if i == crashWorkers-1 {
			for delivered.Load() < crashWorkers*crashLimit && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
			time.Sleep(crashTakes / 2) // to the middle of a task
			if delivered.Store(0); !kill {
				break
			}
			p.Kill()
		}
	}
	time.Sleep(crashWindow)
	return delivered.Load(), nil
}

// deliverer is a worker process that fails each first attempt, and prints a line for
// each task that it finishes.
func deliverer(ctx context.Context, args []string) error {
	return workAt(ctx, args[0], args[1], crashLimit, func(ctx context.Context, _ task) error {
		if workpool.Attempt(ctx) == 1 {
			return errors.New("503")
		}
		time.Sleep(crashTakes)
		fmt.Println()
		return nil
	}, cluster.WithLogger(slog.New(slog.DiscardHandler)))
}
