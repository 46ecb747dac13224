package tune_test

import (
	"fmt"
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
	// A quarter of the two pools' throughput is half of the latecomer's share.
	sc := sim.Shared("", b, sim.Goal{Throughput: 0.92, Refused: 0.05, Least: 0.5}, func(*rand.Rand) []sim.Member {
		return []sim.Member{{}, {Start: time.Minute}}
	})
	sc.Phases[0].Settle = 2 * time.Minute
	judge(t, sc, 1)
}

// The pace's rises and the shutter's probes fall differently for each length of the outage.
func TestRecoversFromTotalRefusalWhateverItsLength(t *testing.T) {
	well := serves(32, sim.Exponential(20*ms))
	down := well
	down.RefusalRate, down.RejectAfter, down.Throttles = 1, ms, true
	for _, seconds := range []time.Duration{1, 3, 7, 20, 45, 61, 200} {
		after := sim.Phase{Backend: well, Settle: 10 * time.Second, Hold: 10 * time.Second, Goal: sim.Goal{Throughput: 0.9}}
		judgeAll(t, scenario(fmt.Sprint(seconds*time.Second), unscored(well, 10*time.Second), unscored(down, seconds*time.Second), after))
	}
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

func TestIsNotSlowedByErrorsThatComeWhateverTheLoad(t *testing.T) {
	well := serves(0, sim.LogNormal(100*ms, 0.5))
	notFound, halfDown := well, well
	notFound.ErrorRate = 0.9
	halfDown.RefusalRate, halfDown.RejectAfter, halfDown.Throttles = 0.5, 5*ms, true
	withQuota := sim.Backend{Service: sim.Exponential(50 * ms), Quota: sim.Quota{Rate: 200, Burst: 100}, RejectAfter: 2 * ms, Throttles: true, RefusalRate: 0.05}
	minute := func(b sim.Backend, g sim.Goal) sim.Phase { return sim.Phase{Backend: b, Hold: time.Minute, Goal: g} }
	for _, sc := range []sim.Scenario{
		scenario("not-found-from-cold", minute(notFound, sim.Goal{Throughput: 0.75})),
		scenario("not-found-later", unscored(well, 20*time.Second), minute(notFound, sim.Goal{Throughput: 0.85})),
		scenario("half-are-refused", minute(halfDown, sim.Goal{Throughput: 0.7})),
		scenario("on-top-of-a-quota", minute(withQuota, sim.Goal{Throughput: 0.7, Refused: 0.2})),
	} {
		sc.Ceiling = 64
		judgeAll(t, sc)
	}
}

// Such calls hold a third of the places. A limit that halved for each would end at the floor.
func TestIsNotSlowedByAFewCallsThatAlwaysHang(t *testing.T) {
	b := serves(0, sim.Mix(sim.LogNormal(200*ms, 0.5), sim.Constant(time.Hour), 0.02))
	for name, load := range map[string]sim.Load{"arrivals": {Rate: 100, Timeout: 5 * time.Second}, "backlog": {Timeout: 5 * time.Second}} {
		sc := scenario(name, sim.Phase{Backend: b, Load: load, Settle: 30 * time.Second, Hold: time.Minute})
		sc.Ceiling = 64
		for _, seed := range seeds(5 * extraSeeds(t)) {
			tuned, fixed := sim.Run(sc, seed, sim.Tuned).Outcomes[0], sim.Run(sc, seed, sim.Fixed(64)).Outcomes[0]
			if share := tuned.Throughput / fixed.Throughput; share < 0.85 {
				t.Errorf("%s, seed %d: throughput is %.0f%% of a fixed limit's", name, seed, 100*share)
			}
		}
	}
}

// Nothing that was measured of the first tasks holds for the rest.
func TestRecoversFromAStartOnMuchQuickerTasks(t *testing.T) {
	judgeAll(t, scenario("",
		sim.Phase{Backend: serves(32, sim.Exponential(100*us)), Load: sim.Load{Burst: 20, Gap: time.Hour}, Settle: time.Second},
		sim.Phase{Backend: serves(32, sim.Exponential(50*ms)), Settle: 30 * time.Second, Hold: 30 * time.Second, Goal: sim.Usual}))
}
