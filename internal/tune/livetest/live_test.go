package livetest_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool/internal/tune/livetest"
	"github.com/workpool/workpool/internal/tune/sim"
)

// To hold every run to the score, and skip no scenario:
//
//	go test ./internal/tune/livetest -v -seeds 20
var (
	seedCount = flag.Uint64("seeds", 0, "play each scenario with this many seeds, and allow no miss")
	firstSeed = flag.Uint64("seed", 1, "the first seed")
)

func TestTunedWorkersMeetTheStandardScores(t *testing.T) {
	for _, sc := range sim.Standard() {
		// These stand in for real hashing, which is in dev/bench/tuning.
		if !strings.HasPrefix(sc.Name, "cpu-bound") {
			t.Run(sc.Name, func(t *testing.T) { judge(t, sc, livetest.Tuned) })
		}
	}
}

func TestTunedWorkersMeetTheProductionScores(t *testing.T) {
	for _, sc := range sim.Production() {
		if !strings.Contains(sc.Name, "clocks") { // a process has one clock
			t.Run(sc.Name, func(t *testing.T) { judge(t, sc, livetest.Tuned) })
		}
	}
}

func TestRetriesKeepToWhatABackendAccepts(t *testing.T) {
	for _, name := range []string{"retry-after", "quota-50", "quota-50-plain"} {
		t.Run(name+"-by-the-pool", func(t *testing.T) { judge(t, standard(name), livetest.Retrying(0)) })
		t.Run(name+"-by-the-caller", func(t *testing.T) { judge(t, standard(name), livetest.TunedCallers(512)) })
	}
}

func TestAClosedLoopOfCallersMeetsTheScores(t *testing.T) {
	for _, name := range []string{"capacity-8", "fails-fast"} {
		t.Run(name, func(t *testing.T) { judge(t, standard(name), livetest.TunedCallers(200)) })
	}
}

// Under a limit of 16, these callers leave no queue to show that 8 would do.
func TestFewCallersAreHeldToTheKnee(t *testing.T) {
	sc := standard("capacity-8")
	sc.Phases[0].Load.Callers = 14
	judge(t, sc, livetest.TunedCallers(14))
}

func TestAWrongFixedSizeMissesTheScore(t *testing.T) {
	for _, c := range []struct {
		scenario string
		size     int
		want     string
	}{
		{"capacity-8", 2, "throughput is"},
		{"capacity-8", 16, "running is"},
		{"light-load", 4, "p99 queue wait"},
		{"bursts", 32, "a burst took"},
		{"blocked", 100, "did not finish"},
	} {
		sc := standard(c.scenario)
		if p := &sc.Phases[0]; p.Load.Burst == 0 {
			p.Settle, p.Hold = 0, 2*time.Second
		} else {
			p.Load.Burst, p.Hold = min(p.Load.Burst, 500), 25*time.Second
		}
		if err := play(t, sc, 1, livetest.Fixed(c.size)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %d workers: got %v, want %q", c.scenario, c.size, err, c.want)
		}
	}
}

func standard(name string) sim.Scenario {
	all := append(sim.Standard(), sim.Production()...)
	return all[slices.IndexFunc(all, func(sc sim.Scenario) bool { return sc.Name == name })]
}

// judge plays until the runs that meet the score are two ahead, and fails if the misses get five
// ahead. A seed does not fix a run, as the order of goroutines varies. A scenario that misses one run in
// ten fails this once in 60,000, and one that misses two runs in three fails it three times in four.
func judge(t *testing.T, sc sim.Scenario, open livetest.Opener) {
	t.Helper()
	t.Parallel()
	if *seedCount > 0 {
		for i := range *seedCount {
			if err := play(t, sc, *firstSeed+i, open); err != nil {
				t.Error(err)
			}
		}
		return
	}
	if n := tasks(sc); n > taskBudget() {
		t.Skipf("%.0f tasks are too many with -short or -race", n)
	}
	var misses []error
	for seed, met := *firstSeed, 0; met < len(misses)+2; seed++ {
		if err := play(t, sc, seed, open); err == nil {
			met++
		} else if misses = append(misses, err); len(misses) == met+5 {
			t.Fatal(errors.Join(misses...))
		}
	}
}

// play returns the goals that one run missed.
func play(t *testing.T, sc sim.Scenario, seed uint64, open livetest.Opener) (missed error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r, err := livetest.Simulate(sc, seed, open)
		if err != nil {
			t.Fatal(err)
		}
		for i, s := range r.Scores {
			t.Logf("seed %d, phase %d: %s", seed, i, livetest.Summary(sc.Phases[i].Goal, s))
			if s.Err != nil {
				missed = errors.Join(missed, fmt.Errorf("seed %d, phase %d: %w", seed, i, s.Err))
			}
		}
	})
	return missed
}

// tasks returns about how many tasks one run of sc takes.
func tasks(sc sim.Scenario) (n float64) {
	for _, p := range sc.Phases {
		rate, _ := p.Backend.Best(sc.Ceiling)
		switch {
		case p.Load.Rate > 0:
			rate = p.Load.Rate
		case p.Load.Burst > 0:
			rate = float64(p.Load.Burst) / p.Load.Gap.Seconds()
		}
		n += rate * (p.Settle + p.Hold).Seconds()
	}
	return n
}

// taskBudget returns the most tasks that one run may take. The race detector
// makes each many times dearer.
func taskBudget() float64 {
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	switch {
	case race && testing.Short():
		return 10_000
	case race || testing.Short():
		return 55_000
	}
	return math.Inf(1)
}
