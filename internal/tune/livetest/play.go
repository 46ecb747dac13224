// Package livetest plays the scenarios of package sim through real pools, by way
// of their public API. It runs on the clock of package time, so inside a
// testing/synctest bubble a scenario takes only the CPU time of its tasks.
// The pools of a fleet all read that one clock.
package livetest

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/tune/sim"
)

// A Backend is what the tasks call. A [*sim.Live] is one.
type Backend interface {
	// Serve makes a call for a member of the fleet, until the deadline of ctx.
	Serve(ctx context.Context, member int) error

	Seen() []sim.Seen

	// Close makes calls end at once, whether in flight or yet to come.
	Close()
}

// A Result is the record of one Play.
type Result struct {
	Scores []sim.Score // for each phase
	Limits [][]Step    // for each pool; the first is the limit that it started with
}

// A Step is a change of limit.
type Step struct {
	At    time.Duration
	Limit int
}

// Simulate plays sc against its own backends. It belongs in a bubble, whose clock it first
// moves to a time that the seed picks, since a tuner goes by the clock.
func Simulate(sc sim.Scenario, seed uint64, open Opener) (Result, error) {
	time.Sleep(sc.Members(seed)[0].Clock % time.Hour)
	return Play(sc, seed, sim.NewLive(sc, seed), open)
}

// Play puts the load of sc through new pools to backend, whose first phase must
// have just begun. It closes them all. The seed draws the fleet and the times of arrivals.
func Play(sc sim.Scenario, seed uint64, backend Backend, open Opener) (Result, error) {
	start, members := time.Now(), sc.Members(seed)
	var (
		fleet     sync.WaitGroup
		errs      = make([]error, len(members))
		recorders = make([]*recorder, len(members))
	)
	for i, m := range members {
		recorders[i] = &recorder{start: start}
		l := load{call: func(ctx context.Context) error { return backend.Serve(ctx, i) }, rec: recorders[i], seed: seed}
		fleet.Go(func() { errs[i] = l.play(sc, m, open) })
	}

	outcomes, end := make([]sim.Outcome, len(sc.Phases)), start
	for i, phase := range sc.Phases {
		time.Sleep(time.Until(end.Add(phase.Settle)))
		recorders[0].begin()
		end = end.Add(phase.Settle + phase.Hold)
		time.Sleep(time.Until(end))
		outcomes[i] = recorders[0].outcome()
	}

	var r Result
	for _, rec := range recorders {
		r.Limits = append(r.Limits, rec.limits())
	}
	for i, seen := range backend.Seen() {
		outcomes[i].Seen = seen
		r.Scores = append(r.Scores, sc.Score(i, outcomes[i]))
	}
	backend.Close()
	fleet.Wait()
	return r, errors.Join(errs...)
}

// play is the life of one member of a fleet.
func (l load) play(sc sim.Scenario, m sim.Member, open Opener) (err error) {
	start := l.rec.start
	time.Sleep(time.Until(start.Add(m.Start)))
	if m.Fixed > 0 {
		open = Fixed(m.Fixed)
	}
	if l.pool, err = open(sc.Ceiling, l.rec.limit); err != nil {
		return err
	}

	var loads sync.WaitGroup
	errs, end := make([]error, len(sc.Phases)), time.Duration(0)
	for i, phase := range sc.Phases {
		end = min(end+phase.Settle+phase.Hold, m.Stop)
		ctx, cancel := context.WithDeadline(context.Background(), start.Add(end))
		l := l
		l.Load = cmp.Or(m.Load, phase.Load)
		loads.Go(func() {
			defer cancel()
			if err := l.offer(ctx); ctx.Err() == nil {
				errs[i] = err
			}
		})
		<-ctx.Done()
	}
	// Those that stay to the end must not change what is seen at that instant.
	if end < m.Stop {
		time.Sleep(time.Nanosecond)
	}
	err = l.pool.Stop()
	if end == m.Stop {
		l.rec.limit(0)
	}
	loads.Wait()
	return errors.Join(append(errs, err)...)
}
