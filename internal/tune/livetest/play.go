// Package livetest plays the scenarios of package sim through real pools, by way
// of their public API. It runs on the clock of package time, so inside a
// testing/synctest bubble a scenario takes only the CPU time of its tasks.
package livetest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/tune/sim"
)

// A Backend is what the tasks call. A [*sim.Live] is one.
type Backend interface {
	Serve() error

	// Outcomes returns the Throughput and Running of each phase.
	Outcomes() []sim.Outcome

	// Close makes calls end at once, whether in flight or yet to come.
	Close()
}

// A Result is the record of one Play.
type Result struct {
	Scores []sim.Score // for each phase
	Limits []Step      // the first is the limit that the pool started with
}

// A Step is a change of limit.
type Step struct {
	At    time.Duration
	Limit int
}

// Play puts the load of sc through a new pool to backend, whose first phase must
// have just begun. It closes both. The seed sets the times of arrivals.
func Play(sc sim.Scenario, seed uint64, backend Backend, open Opener) (Result, error) {
	defer backend.Close()
	rec := &recorder{start: time.Now()}
	pool, err := open(sc.Ceiling, rec.limit)
	if err != nil {
		return Result{}, err
	}

	var (
		loads    sync.WaitGroup
		errs     = make([]error, len(sc.Phases))
		outcomes = make([]sim.Outcome, len(sc.Phases))
		end      = rec.start
	)
	for i, phase := range sc.Phases {
		scored := end.Add(phase.Settle)
		end = scored.Add(phase.Hold)
		ctx, cancel := context.WithDeadline(context.Background(), end)
		l := load{Load: phase.Load, pool: pool, serve: backend.Serve, rec: rec, seed: seed}
		loads.Go(func() {
			defer cancel()
			if err := l.offer(ctx); ctx.Err() == nil {
				errs[i] = err
			}
		})
		time.Sleep(time.Until(scored))
		rec.begin()
		time.Sleep(time.Until(end))
		outcomes[i] = rec.outcome()
	}

	r := Result{Limits: rec.limits()}
	for i, seen := range backend.Outcomes() {
		outcomes[i].Throughput, outcomes[i].Running = seen.Throughput, seen.Running
		r.Scores = append(r.Scores, sc.Score(i, outcomes[i]))
	}
	backend.Close()
	loads.Wait()
	return r, errors.Join(append(errs, pool.Close())...)
}
