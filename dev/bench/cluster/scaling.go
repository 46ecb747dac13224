package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/workpool/workpool/cluster/internal/rig"
)

const (
	scalingTasks = 10_000
	scalingLimit = 16
	scalingSleep = 10 * time.Millisecond
)

// scaling drains a backlog of sleeping tasks from three servers. The time includes
// the start of the worker processes.
func scaling(ctx context.Context, table *tabwriter.Writer) error {
	fleets := []int{1, 4}
	return replicated.with(func(s *site) error {
		rates, err := interleave(fleets, func(processes int) (float64, error) { return fleetRate(ctx, s, processes) })
		fmt.Fprintf(table, "processes (limit %d, %v tasks, %s)\ttasks/s\tspeed-up\n", scalingLimit, scalingSleep, s.name)
		for i, rate := range rates {
			fmt.Fprintf(table, "%d\t%v\t%.2fx\n", fleets[i], rate, rate.median()/rates[0].median())
		}
		return err
	})
}

func fleetRate(ctx context.Context, s *site, processes int) (float64, error) {
	if _, err := s.fill(ctx, "q", scalingTasks); err != nil {
		return 0, err
	}
	var runs atomic.Int64
	count := func(line string) {
		n, _ := strconv.ParseInt(line, 10, 64) // checkRuns notices
		runs.Add(n)
	}
	var fleet []*rig.Process
	start := time.Now()
	for range processes {
		p, err := rig.Start("sleeper", count, s.url)
		if err != nil {
			return 0, err
		}
		defer p.Kill()
		fleet = append(fleet, p)
	}
	err := s.awaitEmpty(ctx, "q")
	elapsed := time.Since(start)
	for _, p := range fleet {
		err = errors.Join(err, p.Stop())
	}
	return scalingTasks / elapsed.Seconds(), errors.Join(err, checkRuns(int(runs.Load()), scalingTasks))
}

// sleeper is a worker process that prints how many tasks it ran.
func sleeper(ctx context.Context, args []string) error {
	var runs atomic.Int64
	err := workAt(ctx, args[0], "q", scalingLimit, func(context.Context, task) error {
		time.Sleep(scalingSleep)
		runs.Add(1)
		return nil
	})
	fmt.Println(runs.Load())
	return err
}
