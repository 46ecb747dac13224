package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/internal/rig"
)

const (
	sharedSize      = 5
	sharedProcesses = 4
	sharedCall      = 100 * time.Millisecond
	sharedWarmUp    = 2 * time.Second
	sharedSpan      = 8 * time.Second
)

// caller is a process that makes calls under a shared limit from 8 goroutines, and prints how
// long each took.
func caller(ctx context.Context, args []string) error {
	conn, err := rig.Connect(args[0])
	if err != nil {
		return err
	}
	defer conn.Close()
	limit, err := cluster.OpenLimit(ctx, conn, "shared", sharedSize)
	if err != nil {
		return err
	}
	call := func(context.Context) error {
		start := time.Now()
		time.Sleep(sharedCall)
		fmt.Println(start.UnixNano(), time.Now().UnixNano())
		return nil
	}
	var callers sync.WaitGroup
	errs := make([]error, 8)
	for i := range errs {
		callers.Go(func() {
			for errs[i] == nil {
				errs[i] = limit.Do(ctx, call)
			}
		})
	}
	callers.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return errors.Join(errs...)
}

// limit has four processes share a limit of 5, on calls of 100 ms.
func limit(ctx context.Context, table *tabwriter.Writer) error {
	fmt.Fprintln(table, "servers\tthousandths of the limit in use\tleast process's use, in thousandths of the most's")
	return eachSite(func(s *site, _ int) error {
		if _, err := cluster.OpenLimit(ctx, s.conn, "shared", sharedSize); err != nil {
			return err
		}
		var use, evenness samples
		for range *rounds {
			busy, err := s.share()
			if err != nil {
				return err
			}
			total := 0.0
			for _, seconds := range busy {
				total += seconds
			}
			use = append(use, 1000*total/sharedSpan.Seconds()/sharedSize)
			evenness = append(evenness, 1000*slices.Min(busy)/slices.Max(busy))
		}
		fmt.Fprintf(table, "%s\t%v\t%v\n", s.name, use, evenness)
		return nil
	})
}

// share returns the seconds that each process spent in calls during the span.
func (s *site) share() (busy []float64, err error) {
	from := time.Now().Add(sharedWarmUp)
	to := from.Add(sharedSpan)
	busy = make([]float64, sharedProcesses)
	var callers []*rig.Process
	for i := range busy {
		p, err := rig.Start("caller", func(line string) {
			var start, end int64
			if _, err := fmt.Sscan(line, &start, &end); err == nil {
				busy[i] += time.Duration(max(min(end, to.UnixNano())-max(start, from.UnixNano()), 0)).Seconds()
			}
		}, s.url)
		if err != nil {
			return nil, err
		}
		defer p.Kill()
		callers = append(callers, p)
	}
	time.Sleep(time.Until(to))
	for _, p := range callers {
		err = errors.Join(err, p.Stop())
	}
	return busy, err
}
