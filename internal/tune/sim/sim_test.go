package sim_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool/internal/tune/sim"
)

const ms = time.Millisecond

func standard(t *testing.T, name string) sim.Scenario {
	t.Helper()
	all := sim.Standard()
	i := slices.IndexFunc(all, func(sc sim.Scenario) bool { return sc.Name == name })
	if i < 0 {
		t.Fatalf("no scenario is named %s", name)
	}
	return all[i]
}

func single(b sim.Backend, hold time.Duration) sim.Scenario {
	return sim.Scenario{Ceiling: 1024, Phases: []sim.Phase{{Backend: b, Settle: 200 * ms, Hold: hold}}}
}

func near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance*want }

func TestKneesAreThoseWorkedOutByHand(t *testing.T) {
	for name, want := range map[string]int{
		"capacity-8": 8, "capacity-64": 61, "capacity-512": 487, "thrashing": 22,
		"no-bottleneck": 973, "fails-fast": 31, "uneven": 31, "cpu-bound-2": 2,
	} {
		sc := standard(t, name)
		if _, got := sc.Phases[0].Backend.Best(sc.Ceiling); got != want {
			t.Errorf("%s: the knee is %d, want %d", name, got, want)
		}
	}
}

func TestAFleetIsScoredAgainstWhatAllItsPoolsCanReach(t *testing.T) {
	sc := standard(t, "capacity-64")
	sc.Ceiling, sc.Fleet = 20, func(*rand.Rand) []sim.Member { return make([]sim.Member, 8) }
	if s := sc.Score(0, sim.Outcome{}); s.Knee != 61 {
		t.Errorf("the knee is %d, want 61", s.Knee)
	}
}

// The score rests on Backend.Throughput, so it has to be what fixed sizes get.
func TestFixedSizesGetThePredictedThroughput(t *testing.T) {
	tasks, tolerance := 100_000.0, 0.025
	if testing.Short() {
		tasks, tolerance = 5_000, 0.15
	}
	for name, b := range map[string]sim.Backend{
		"capacity":   standard(t, "capacity-8").Phases[0].Backend,
		"thrashing":  standard(t, "thrashing").Phases[0].Backend,
		"fails-fast": standard(t, "fails-fast").Phases[0].Backend,
		"uneven":     standard(t, "uneven").Phases[0].Backend,
		"errors":     {Service: sim.LogNormal(10*ms, 1), ErrorRate: 0.2},
		"noise":      {Service: sim.Constant(20 * ms), Noise: 0.1},
	} {
		for _, n := range []int{6, 36} {
			want := b.Throughput(n)
			got := sim.Run(single(b, time.Duration(tasks/want*1e9)), 1, sim.Fixed(n)).Outcomes[0]
			if !near(got.Throughput, want, tolerance) || !near(got.Running, float64(n), 1e-6) {
				t.Errorf("%s with %d: %.1f a second with %.2f running, want %.1f", name, n, got.Throughput, got.Running, want)
			}
		}
	}
}

func TestScoreRejectsTheWrongFixedSize(t *testing.T) {
	for _, c := range []struct {
		scenario string
		size     int
		ok       bool
	}{
		{"capacity-8", 7, false}, {"capacity-8", 10, true}, {"capacity-8", 11, false},
		{"light-load", 14, false}, {"light-load", 30, true},
		{"bursts", 50, false}, {"bursts", 64, true},
		{"blocked", 100, false}, {"blocked", 101, true},
		{"cpu-bound-2", 6, true}, {"cpu-bound-2", 7, false},
	} {
		if testing.Short() && c.scenario == "bursts" {
			continue
		}
		sc := standard(t, c.scenario)
		if sc.Phases[0].Load.Burst == 0 {
			sc.Phases[0].Settle, sc.Phases[0].Hold = time.Second, 10*time.Second
		}
		s := sc.Score(0, sim.Run(sc, 1, sim.Fixed(c.size)).Outcomes[0])
		if (s.Err == nil) != c.ok {
			t.Errorf("%s with %d: error %v, want success to be %v", c.scenario, c.size, s.Err, c.ok)
		}
	}
}

// With a fixed size, both forms draw the same service times in the same order.
func TestLiveAgreesWithRun(t *testing.T) {
	usual := sim.Exponential(10 * ms)
	var sc sim.Scenario
	for _, b := range []sim.Backend{
		{Service: usual, Capacity: 4},
		{Service: usual, Slowdown: sim.Contention(0.1, 0.01)},
		{Service: usual, Stalled: true},
		{Service: usual, Capacity: 4, RejectAfter: ms},
		{Service: usual, Parents: 3},
	} {
		sc.Phases = append(sc.Phases, sim.Phase{Backend: b, Settle: 100 * ms, Hold: time.Second})
	}
	const size = 6
	want := sim.Run(sc, 1, sim.Fixed(size)).Outcomes

	// The workers stop mid-run, and a last parent would wait for ever.
	sc.Phases = append(sc.Phases, sim.Phase{Backend: sim.Backend{Service: usual}, Hold: 100 * ms})
	synctest.Test(t, func(t *testing.T) {
		live, end := sim.NewLive(sc, 1), time.Now().Add(sc.Duration())
		var wg sync.WaitGroup
		for range size {
			wg.Go(func() {
				for time.Now().Before(end) {
					if err := live.Serve(t.Context(), 0); err != nil && !errors.Is(err, sim.ErrFailed) {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		for i, got := range live.Seen()[:len(want)] {
			if !near(got.Throughput, want[i].Throughput, 0.02) || !near(got.Running, size, 1e-6) {
				t.Errorf("phase %d: %+v, want %+v", i, got, want[i])
			}
		}
	})
}
