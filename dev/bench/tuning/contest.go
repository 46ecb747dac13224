package main

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool/internal/tune/livetest"
	"github.com/workpool/workpool/internal/tune/sim"
)

// A contest plays one scenario for every contender.
type contest struct {
	name string
	play func() (row, error)
}

func contests(t *testing.T, seed uint64) []contest {
	var all []contest
	for _, sc := range sim.Standard() {
		if strings.HasPrefix(sc.Name, cpuBound) {
			continue // a stand-in for the real one below
		}
		if p := &sc.Phases[0]; p.Backend.RejectAfter > 0 {
			// A contender that sits at the usual ceiling would be refused a
			// million times a second, which takes minutes to play.
			sc.Ceiling, p.Hold = 4*p.Backend.Capacity, 10*time.Second
		}
		all = append(all, contest{sc.Name, func() (row, error) { return playVirtual(t, sc, seed, setups) }})
	}
	for _, sc := range sim.Production() {
		if sc.Name == "unrelated-clocks" {
			continue // a process has one clock
		}
		// As above.
		if p := &sc.Phases[0]; p.Backend.RejectAfter > 0 {
			sc.Ceiling = 128
			if sc.Fleet != nil {
				sc.Ceiling = 20
			}
		}
		all = append(all, contest{sc.Name, func() (row, error) { return playVirtual(t, sc, seed, productionSetups) }})
	}
	return append(all, contest{cpuBound, func() (row, error) { return playCPUBound(cpuPace) }})
}

func perCore() int { return 3 * runtime.GOMAXPROCS(0) }

func playVirtual(t *testing.T, sc sim.Scenario, seed uint64, setups []setup) (row, error) {
	var errs []error
	play := func(sc sim.Scenario, open livetest.Opener) (r livetest.Result) {
		synctest.Test(t, func(*testing.T) {
			var err error
			r, err = livetest.Simulate(sc, seed, open)
			errs = append(errs, err)
		})
		return r
	}

	// A fixed size has no past, and only the backend's queue needs to settle.
	last := sc.Phases[len(sc.Phases)-1]
	steady := sc
	if sc.Fleet == nil && last.Backend.Quota.Rate == 0 && last.Load.Timeout == 0 && len(sc.Phases) < 3 {
		last.Settle = min(last.Settle, time.Second)
		steady.Phases = []sim.Phase{last}
	}

	// Each pool of a fleet gets an equal part of the best size.
	pools := 0
	for _, m := range sc.Members(seed) {
		if m.Start < time.Minute { // the others replace these
			pools++
		}
	}
	healthy := last.Backend
	healthy.Stalled = false
	r := row{scenario: sc, bestSize: (bestSize(healthy, sc.Reach()) + pools - 1) / pools}
	r.tuned = play(sc, livetest.Tuned)
	r.best = play(steady, livetest.Fixed(r.bestSize))
	r.perCore = play(steady, livetest.Fixed(perCore()))
	if last.Goal.Refused > 0 {
		r.backOff = play(sc, livetest.Retrying(sc.Ceiling))
	}
	for _, s := range setups {
		r.peers = append(r.peers, attempt{s, play(sc, s.open)})
	}
	return r, errors.Join(errs...)
}

// bestSize returns the smallest size with the highest throughput.
func bestSize(b sim.Backend, ceiling int) int {
	best, size := b.Best(ceiling)
	for b.Throughput(size) < best {
		size++
	}
	return size
}
