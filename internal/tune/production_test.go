package tune_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/workpool/workpool/internal/tune/sim"
)

// These go beyond the scenarios of package sim, to show that the method is not fitted to them.

func otherFleets() []sim.Scenario {
	const skew = 100 * ms
	goal := sim.Goal{Throughput: 0.92, Running: 1.5, Fairness: 0.8}
	fleet := func(name string, pools int, b sim.Backend) sim.Scenario {
		return sim.Shared(name, b, goal, sim.Replicas(pools, skew))
	}
	slow := fleet("4-on-64-at-1s", 4, serves(64, sim.Exponential(time.Second)))
	slow.Phases[0].Settle, slow.Phases[0].Hold = 10*time.Minute, 5*time.Minute
	slow.Phases[0].Goal.Fairness = 0.6 // ten minutes are only 600 run times

	change := func(name string, from, to int) sim.Scenario {
		sc := fleet(name, 6, serves(to, sim.Exponential(40*ms)))
		sc.Phases = append([]sim.Phase{unscored(serves(from, sim.Exponential(40*ms)), 90*time.Second)}, sc.Phases...)
		sc.Phases[1].Settle = time.Minute
		return sc
	}
	hung := serves(48, sim.Exponential(40*ms))
	outage := fleet("outage-of-a-fleet", 6, hung)
	hung.Stalled = true
	outage.Phases = append(outage.Phases, sim.Phase{Backend: hung, Hold: 30 * time.Second, Goal: sim.Goal{Peak: 4}}, outage.Phases[0])
	outage.Phases[2].Settle = 10 * time.Second

	return []sim.Scenario{
		fleet("4-on-16-at-10ms", 4, serves(16, sim.Exponential(10*ms))),
		fleet("12-on-200-at-150ms", 12, serves(200, sim.Exponential(150*ms))),
		fleet("5-on-40-constant", 5, serves(40, sim.LogNormal(25*ms, 0.05))),
		fleet("6-thrashing", 6, sim.Backend{Service: sim.Exponential(20 * ms), Slowdown: sim.Contention(0.02, 0.001)}),
		sim.Shared("10-at-once", serves(50, sim.Exponential(40*ms)), goal, func(*rand.Rand) []sim.Member { return make([]sim.Member, 10) }),
		slow, change("capacity-halves", 64, 32), change("capacity-doubles", 32, 64), outage,
	}
}

func TestOtherFleetsKeepNearTheKnee(t *testing.T) {
	if raceDetector() {
		t.Skip("too long under the race detector")
	}
	judgeAll(t, otherFleets()...)
}

func otherQuotas() []sim.Scenario {
	limited := func(q sim.Quota) sim.Backend {
		return sim.Backend{Service: sim.Exponential(50 * ms), Capacity: 64, Quota: q, RejectAfter: 2 * ms, Throttles: true}
	}
	phase := func(b sim.Backend, settle time.Duration) sim.Phase {
		return sim.Phase{Backend: b, Settle: settle, Hold: 2 * time.Minute, Goal: sim.Goal{Throughput: 0.92, Refused: 0.05}}
	}
	bucket := func(rate float64) sim.Backend { return limited(sim.Quota{Rate: rate, Burst: rate / 2}) }
	const settle = 20 * time.Second

	down, badInput, badHost := bucket(200), bucket(200), limited(sim.Quota{})
	down.RefusalRate, badInput.ErrorRate, badHost.RefusalRate = 1, 0.25, 0.1
	badHost.Capacity = 0
	oneBadHost := scenario("one-host-refuses-all", sim.Phase{Backend: badHost, Settle: time.Minute, Hold: time.Minute, Goal: sim.Goal{Throughput: 0.92}})
	oneBadHost.Ceiling = 32

	return []sim.Scenario{
		scenario("no-burst", phase(limited(sim.Quota{Rate: 100, Burst: 2}), settle)),
		scenario("deep-bucket", phase(limited(sim.Quota{Rate: 100, Burst: 6000}), settle)),
		scenario("window-of-10s", phase(limited(sim.Quota{Rate: 100, Window: 10 * time.Second}), 50*time.Second)),
		scenario("window-of-1m", phase(limited(sim.Quota{Rate: 20, Window: time.Minute}), 5*time.Minute)),
		scenario("quota-halves", unscored(bucket(400), time.Minute), phase(bucket(200), 10*time.Second)),
		scenario("quota-doubles", unscored(bucket(200), time.Minute), phase(bucket(400), settle)),
		scenario("quota-comes", unscored(serves(64, sim.Exponential(50*ms)), time.Minute), phase(bucket(100), 10*time.Second)),
		scenario("quota-goes", unscored(bucket(100), time.Minute), sim.Phase{
			Backend: serves(64, sim.Exponential(50*ms)), Settle: 40 * time.Second, Hold: 30 * time.Second, Goal: sim.Usual,
		}),
		scenario("refuses-all-for-a-time", unscored(bucket(200), time.Minute), unscored(down, 30*time.Second), phase(bucket(200), 10*time.Second)),
		scenario("with-bad-input", phase(badInput, settle)),
		oneBadHost,
	}
}

func TestKeepsToOtherQuotas(t *testing.T) { judgeAll(t, otherQuotas()...) }

// A pool that kept a limit would hold every place, and the rest would get nothing.
func TestSharesABackendThatRefusesPastACount(t *testing.T) {
	if testing.Short() || raceDetector() {
		t.Skip("too long with -short or -race")
	}
	b := sim.Backend{Service: sim.Exponential(50 * ms), Capacity: 64, RejectAfter: 2 * ms, Throttles: true}
	t.Run("fleet", func(t *testing.T) {
		judge(t, sim.Shared("", b, sim.Goal{Throughput: 0.75, Refused: 0.05, Fairness: 0.5}, sim.Replicas(4, 100*ms)), 20)
	})
	t.Run("latecomer", func(t *testing.T) {
		sc := sim.Shared("", b, sim.Goal{Throughput: 0.75, Refused: 0.05, Fairness: 0.7}, func(*rand.Rand) []sim.Member {
			return []sim.Member{{}, {Start: time.Minute}}
		})
		sc.Phases[0].Settle = 3 * time.Minute
		judge(t, sc, 1)
	})
}

func TestDropsThePaceOnceNothingIsRefused(t *testing.T) {
	free := serves(32, sim.Exponential(20*ms))
	limited := free
	limited.Quota, limited.RejectAfter, limited.Throttles = sim.Quota{Rate: 100, Burst: 20}, ms, true
	trace := sim.Run(scenario("", unscored(limited, 30*time.Second), unscored(free, 40*time.Second)), 1, sim.Tuned).Traces[0]
	for _, p := range trace {
		if during := 10*time.Second < p.At && p.At < 30*time.Second; during && p.Decision.Pace == 0 {
			t.Fatalf("no pace at %v, under the quota", p.At)
		}
	}
	if d := trace[len(trace)-1].Decision; d.Pace != 0 {
		t.Errorf("ended with %+v, want no pace", d)
	}
}

func TestDoesNotFloodABackendWhoseQuotaIsLifted(t *testing.T) {
	free := serves(64, sim.Exponential(50*ms))
	limited := free
	limited.Quota, limited.RejectAfter, limited.Throttles = sim.Quota{Rate: 100, Burst: 50}, 2*ms, true
	sc := scenario("", sim.Phase{Backend: limited, Hold: time.Minute}, sim.Phase{Backend: free, Hold: time.Minute})
	for seed := range uint64(10) {
		seen := sim.Run(sc, seed, sim.Tuned).Outcomes
		if most := max(seen[0].Peak, seen[1].Peak); most > 4*64 {
			t.Errorf("seed %d: %d ran at once on a backend that serves 64", seed, most)
		}
	}
}

func TestLetsGoOfABackendThatStopsCountingAndGetsQuicker(t *testing.T) {
	counting := sim.Backend{Service: sim.LogNormal(100*ms, 0.1), Capacity: 32, RejectAfter: ms, Throttles: true}
	for _, service := range []time.Duration{80 * ms, 70 * ms, 60 * ms, 20 * ms} {
		quicker := serves(128, sim.LogNormal(service, 0.1))
		sc := scenario("", sim.Phase{Backend: counting, Hold: time.Minute}, sim.Phase{Backend: quicker, Hold: 2 * time.Minute})
		run := sim.Run(sc, 1, sim.Tuned)
		if most := max(run.Outcomes[0].Peak, run.Outcomes[1].Peak); most > 4*128 {
			t.Errorf("at %v a call, %d ran at once", service, most)
		}
		trace := run.Traces[0]
		if d := trace[len(trace)-1].Decision; d.Pace != 0 || d.Limit < 100 {
			t.Errorf("at %v a call, ended with %+v, want no pace and a limit near 128", service, d)
		}
	}
}

// In some runs a pool's share is so small that it goes seconds without a success.
func TestAStarvedPoolDoesNotFloodASharedQuota(t *testing.T) {
	if testing.Short() || raceDetector() {
		t.Skip("too long with -short or -race")
	}
	all := sim.Production()
	sc := all[slices.IndexFunc(all, func(sc sim.Scenario) bool { return sc.Name == "quota-fleet-plain" })]
	sc.Phases[0].Goal.Refused = 0.5
	judge(t, sc, 100)
}
