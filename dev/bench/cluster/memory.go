package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/workpool/workpool/cluster/internal/rig"
)

const (
	memoryTasks = 20_000 // run before the worker is weighed
	memoryLimit = 32
)

// memory weighs a fresh worker process in the middle of a backlog.
func memory(ctx context.Context, table *tabwriter.Writer) error {
	backlogs := []int{100_000, 1_000_000}
	return single.with(func(s *site) error {
		live := map[int]samples{}
		taken, err := interleave(backlogs, func(backlog int) (float64, error) {
			name := strconv.Itoa(backlog)
			if _, err := s.fill(ctx, name, backlog); err != nil {
				return 0, err
			}
			heap, sys, err := s.weigh(name)
			live[backlog] = append(live[backlog], heap)
			return sys, err
		})
		fmt.Fprintln(table, "backlog\tworker's live heap, KiB\tall that it took from the system, KiB")
		for i, sys := range taken {
			fmt.Fprintf(table, "%d\t%v\t%v\n", backlogs[i], live[backlogs[i]], sys)
		}
		return err
	})
}

// weigh returns a worker's live heap and all that it took from the system, in KiB.
func (s *site) weigh(queue string) (heap, sys float64, err error) {
	var report string
	p, err := rig.Start("weigher", func(line string) { report = line }, s.url, queue)
	if err != nil {
		return 0, 0, err
	}
	<-p.Exited()
	_, err = fmt.Sscan(report, &heap, &sys)
	return heap / 1024, sys / 1024, errors.Join(p.Stop(), err)
}

// weigher is a worker process that prints its memory while at work, and exits.
func weigher(ctx context.Context, args []string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var runs atomic.Int64
	return workAt(ctx, args[0], args[1], memoryLimit, func(context.Context, task) error {
		time.Sleep(time.Millisecond)
		if runs.Add(1) == memoryTasks {
			runtime.GC()
			var m runtime.MemStats
			runtime.ReadMemStats(&m)
			fmt.Println(m.HeapAlloc, m.Sys)
			stop()
		}
		return nil
	})
}
