package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/pooldebug"
)

var (
	subjectWatched = contender{"workpool-slow-task", roleOther, boundsAll}
	subjectOnPage  = contender{"workpool-page", roleOther, boundsAll}
	subjectCrowded = contender{"workpool-100k", roleOther, boundsAll} // with manyTenants, not fewTenants
)

// featureRows price slow tasks, the live page, batches, a whole pipeline and fair shares.
func featureRows() []row {
	return slices.Concat(slowTaskRows(), pageRows(), pipelineRows(), fairRows())
}

func slowTaskRows() []row {
	drivers := []driver{
		{subject, waitsWhileOpen, openWorkpool},
		{subjectWatched, waitsWhileOpen, func(s setup) (pool, error) {
			return openWorkpoolWith(s, workpool.WithSlowTask(time.Minute, nil))
		}},
	}
	return []row{
		emptyRow("slow-task", flood{empty, 1, 100, false}, drivers, costsAtMost(subjectWatched, 2)),
		emptyRow("slow-task", flood{empty, 100, 1000, false}, drivers, costsAtMost(subjectWatched, 2)),
	}
}

// pageRows price a pool that has a live page, at which nobody looks.
func pageRows() []row {
	servers := []server{{subject, serveWorkpoolDo}, {subjectOnPage, func(s serving) (handler, error) {
		jobs := s.jobs()
		p, err := workpool.New(s.limit, workpool.WithQueue(s.queue))
		if err == nil {
			pooldebug.Handler(p)
		}
		return handler{serve: func(ctx context.Context, id int) error { return workpool.Do(ctx, p, jobs[id]) }, close: p.Close}, err
	}}}
	entrants := func(callers int) []entrant { return onServers(servers, requests{tasks: 1, callers: callers}) }
	return forCallers("do-page", entrants, costsAtMost(subjectOnPage, 2))
}

func pipelineRows() []row {
	var rows []row
	for _, size := range []int{10, 500} {
		rows = append(rows, row{
			name:     fmt.Sprintf("batch/size=%d", size),
			entrants: []entrant{batching(subject, size, batchWithWorkpool), batching(rillLib, size, batchWithRill)},
			targets:  []target{level(named(rillLib))},
		})
	}
	for _, latency := range []time.Duration{0, 5 * time.Millisecond} {
		rows = append(rows, row{
			name:     fmt.Sprintf("etl/latency=%v", latency),
			entrants: []entrant{etl(subject, latency, etlWithWorkpool), etl(rillLib, latency, etlWithRill)},
			targets:  []target{level(named(rillLib))},
			minTasks: 5000, // or the last retry is what gets timed
		})
	}
	return rows
}

const fewTenants, manyTenants = 100, 100_000

func fairRows() []row {
	costRow := func(name string, g growth) row {
		return row{
			name:     "fair/" + name,
			kind:     kindGrowth,
			entrants: []entrant{g.at(subject, fewTenants), g.at(subjectCrowded, manyTenants)},
			targets:  []target{costsAtMost(subjectCrowded, 2)},
			minTasks: 2 * manyTenants,
		}
	}
	return []row{costRow("passing", passingTenants), costRow("all-queued", queuedTenants), {
		name:     "heap/fair",
		kind:     kindHeap,
		entrants: []entrant{growth(passingTenants).at(subject, manyTenants)},
		targets:  []target{keepsHeapFlat},
		tasks:    1_000_000,
	}}
}

func (s *scene) tenants(p *workpool.Pool) *workpool.Keyed[int, func()] {
	tenants, err := workpool.NewKeyed[int](p, workpool.WithKeyLimit(2), workpool.WithFairShare())
	s.note(err)
	return tenants
}

// passingTenants has size tenants take turns to submit. The pool holds a thousand tasks, so each of
// a hundred tenants always has some, and each of many more comes for one task and goes.
func passingTenants(s *scene, size, n int) func() error {
	ctx, p, tasks := context.Background(), s.pool(2, workpool.Unbounded), s.setup.closures()
	tenants := s.tenants(p)
	return fillAndDrain(p, defaultQueue, n, func(i int) error { return tenants.Submit(ctx, i%size, tasks[i&s.mask]) })
}

// queuedTenants has size tenants each queue two tasks, all at one time, and then leave.
func queuedTenants(s *scene, size, n int) func() error {
	ctx, p, tasks := context.Background(), s.pool(2, workpool.Unbounded), s.setup.closures()
	tenants := s.tenants(p)
	return fillAndDrain(p, 2*size, n, func(i int) error { return tenants.Submit(ctx, i%size, tasks[i&s.mask]) })
}
