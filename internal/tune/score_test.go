package tune_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/workpool/workpool/internal/tune/sim"
)

// To check a change on seeds that it was not fitted to:
//
//	go test ./internal/tune -v -seed 1000 -seeds 200
var (
	seedCount = flag.Int("seeds", 0, "play each scenario with this many seeds, instead of the usual")
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	showTrace = flag.Bool("trace", false, "log each change of limit")
)

func TestMeetsTheStandardScores(t *testing.T) {
	for _, sc := range sim.Standard() {
		t.Run(sc.Name, func(t *testing.T) { judge(t, sc, standardSeeds(t, sc)) })
	}
}

// Some of these scores lie near what their few completions can tell, and up to one run in fifteen
// misses. So a plain run allows two in twenty. With -seeds it allows none.
func TestMeetsTheProductionScores(t *testing.T) {
	for _, sc := range sim.Production() {
		t.Run(sc.Name, func(t *testing.T) {
			t.Parallel()
			if sc.Fleet != nil && raceDetector() {
				t.Skip("too long under the race detector")
			}
			n := standardSeeds(t, sc)
			if *seedCount > 0 || n == 1 {
				judge(t, sc, n)
			} else if misses := play(t, sc, seeds(n)); len(misses) > 2 {
				t.Error(errors.Join(misses...))
			}
		})
	}
}

// The simulator runs on one goroutine, so the race detector only slows it.
func raceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func standardSeeds(t *testing.T, sc sim.Scenario) int {
	t.Helper()
	if best, _ := sc.Phases[0].Backend.Best(sc.Ceiling); testing.Short() && raceDetector() && best > 1500 {
		t.Skip("too many tasks for a short run under the race detector")
	}
	if testing.Short() || raceDetector() {
		return 1
	}
	return 20
}

// extraSeeds is for the scenarios beyond the standard ones.
func extraSeeds(t *testing.T) int {
	t.Helper()
	if testing.Short() {
		t.Skip("not a standard scenario")
	}
	return 1
}

// seeds returns the seeds to play, of which a plain run wants usual.
func seeds(usual int) []uint64 {
	n := usual
	if *seedCount > 0 {
		n = *seedCount
	}
	all := make([]uint64, n)
	for i := range all {
		all[i] = *firstSeed + uint64(i)
	}
	return all
}

// judge fails the test for each missed goal. Where a single seed is usual and it misses,
// the next two decide, which makes it the median of three.
func judge(t *testing.T, sc sim.Scenario, usualSeeds int) {
	t.Helper()
	misses := play(t, sc, seeds(usualSeeds))
	if len(misses) > 0 && usualSeeds == 1 && *seedCount == 0 {
		t.Log(errors.Join(misses...))
		misses = play(t, sc, seeds(3)[1:])
	}
	for _, err := range misses {
		t.Error(err)
	}
}

// play returns the missed goals, and logs the range of the scores.
func play(t *testing.T, sc sim.Scenario, seeds []uint64) (misses []error) {
	t.Helper()
	scores := make([][]sim.Score, len(sc.Phases))
	for _, seed := range seeds {
		r := sim.Run(sc, seed, sim.Tuned)
		logTrace(t, r.Traces[0])
		for i, o := range r.Outcomes {
			s := sc.Score(i, o)
			if s.Err != nil {
				misses = append(misses, fmt.Errorf("seed %d, phase %d: %w", seed, i, s.Err))
			}
			scores[i] = append(scores[i], s)
		}
	}
	for i, p := range sc.Phases {
		if p.Goal != (sim.Goal{}) {
			t.Logf("phase %d: %s", i, summary(p.Goal, scores[i]))
		}
	}
	return misses
}

func summary(g sim.Goal, scores []sim.Score) string {
	spread := func(f func(sim.Score) float64) string {
		lo, hi, sum := math.Inf(1), math.Inf(-1), 0.0
		for _, s := range scores {
			lo, hi, sum = min(lo, f(s)), max(hi, f(s)), sum+f(s)
		}
		return fmt.Sprintf("%.3f (%.3f to %.3f)", sum/float64(len(scores)), lo, hi)
	}
	limit := ", highest limit " + spread(func(s sim.Score) float64 { return float64(s.MaxLimit) })
	switch {
	case g.BurstTime > 0:
		return "slowest burst/best " + spread(func(s sim.Score) float64 { return s.BurstTime }) + limit
	case g.WaitP99 > 0:
		return "p99 wait in ms " + spread(func(s sim.Score) float64 { return 1000 * s.WaitP99.Seconds() }) + limit
	case g.Finish:
		return "seconds to finish " + spread(func(s sim.Score) float64 { return append(s.Bursts, 0)[0].Seconds() }) + limit
	case g.Peak > 0 && g.Throughput == 0:
		return "most running " + spread(func(s sim.Score) float64 { return float64(s.Peak) })
	}
	text := fmt.Sprintf("throughput/best %s, running/%d %s",
		spread(func(s sim.Score) float64 { return s.Share }),
		scores[0].Knee, spread(func(s sim.Score) float64 { return s.Excess }))
	if len(scores[0].Shares) > 1 {
		text += ", Jain " + spread(func(s sim.Score) float64 { return s.Fairness })
		text += ", least " + spread(func(s sim.Score) float64 { return s.Least })
	}
	if scores[0].Refused > 0 {
		text += ", refused " + spread(func(s sim.Score) float64 { return s.Refused })
	}
	return text
}

func logTrace(t *testing.T, trace []sim.Point) {
	t.Helper()
	for i, p := range trace {
		if *showTrace && (i+1 == len(trace) || trace[i+1].Decision.Limit != p.Decision.Limit || trace[i+1].Decision.Pace != p.Decision.Pace) {
			t.Logf("until %7.2fs %4d %7.1f %-10s %8.0f/s", p.At.Seconds(), p.Decision.Limit, p.Decision.Pace, p.Decision.Reason, p.Throughput)
		}
	}
}
