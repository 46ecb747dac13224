package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

const ms = time.Millisecond

// Production returns the scenarios of a deployed service: replicas, quotas, outages, bad
// input, time-outs, and jobs that end before a tuner could settle.
func Production() []Scenario {
	return slices.Concat(fleets(), quotas(), outages(), badInput(), coldStarts(), hazards())
}

func single(name string, phases ...Phase) Scenario {
	return Scenario{Name: name, Ceiling: 1024, Phases: phases}
}

// Replicas returns a fleet of n pools that start within the first 20 s, with clocks that
// differ by up to skew.
func Replicas(n int, skew time.Duration) func(*rand.Rand) []Member {
	return replicasWithin(n, skew, 20*time.Second)
}

func replicasWithin(n int, skew, spread time.Duration) func(*rand.Rand) []Member {
	return func(rng *rand.Rand) []Member {
		members := make([]Member, n)
		for i := range members {
			members[i].Clock = time.Duration(rng.Int64N(int64(skew)))
			if i > 0 {
				members[i].Start = time.Duration(rng.Int64N(int64(spread)))
			}
		}
		return members
	}
}

// Shared returns the scenario in which a fleet shares b, and is scored for a minute after 90 s.
func Shared(name string, b Backend, goal Goal, fleet func(*rand.Rand) []Member) Scenario {
	sc := single(name, Phase{Backend: b, Settle: 90 * time.Second, Hold: shareTime, Goal: goal})
	sc.Fleet = fleet
	return sc
}

func fleets() []Scenario {
	const skew = 100 * ms
	b := Backend{Service: Exponential(40 * ms), Capacity: 64}
	even := Goal{Throughput: 0.95, Running: 1.3, Fairness: 0.85}
	mixed := Goal{Throughput: 0.92, Running: 1.5, Least: 0.2}
	changed := func(n int, change func([]Member)) func(*rand.Rand) []Member {
		return func(rng *rand.Rand) []Member {
			members := Replicas(n, skew)(rng)
			change(members)
			return members
		}
	}

	// A pool that gets half its share over its first minute has it within that minute.
	rolling := Shared("rolling-deploy", b, even, changed(16, func(members []Member) {
		for i := range 8 {
			at := time.Duration(100+20*i) * time.Second
			members[i].Stop, members[8+i].Start = at, at
		}
	}))
	rolling.Phases[0].Hold, rolling.Phases[0].Goal.Least = 210*time.Second, 0.5

	return []Scenario{
		Shared("fleet-2", b, even, Replicas(2, skew)),
		Shared("fleet-8", b, even, Replicas(8, skew)),
		Shared("fleet-32", b, even, Replicas(32, skew)),
		rolling,
		Shared("mixed-tasks", b, mixed, changed(8, func(members []Member) {
			for i := range members {
				members[i].Work = [...]float64{0.25, 2.5}[i%2]
			}
		})),
		Shared("fixed-neighbour", b, mixed, changed(5, func(members []Member) { members[4].Fixed = 16 })),
		Shared("light-neighbour", b, mixed, changed(5, func(members []Member) { members[4].Load.Rate = 200 })),
		// No pool can tell these fleets from a backend with more to give, so how many run is only reported.
		Shared("clocks-a-second-apart", b, Goal{Throughput: 0.95}, Replicas(8, time.Second)),
		Shared("unrelated-clocks", b, Goal{Throughput: 0.95}, Replicas(8, 10*time.Minute)),
	}
}

func quotas() []Scenario {
	var all []Scenario
	for _, kind := range []struct {
		name      string
		throttles bool
		refused   float64
	}{{"", true, 0.03}, {"-plain", false, 0.2}} {
		add := func(name string, q Quota, task time.Duration, pools int) {
			sc := single(name+kind.name, Phase{
				Backend: Backend{Service: Exponential(task), Quota: q, RejectAfter: min(task/20, 20*ms), Throttles: kind.throttles},
				Settle:  max(10*time.Second, 20*task), Hold: max(time.Minute, 100*task),
				Goal: Goal{Throughput: 0.95, Refused: kind.refused},
			})
			if pools > 1 {
				sc.Fleet, sc.Phases[0].Settle = Replicas(pools, 100*ms), 40*time.Second
			}
			all = append(all, sc)
		}
		add("quota-5", Quota{Rate: 5, Burst: 5}, 3*time.Second, 1)
		add("quota-50", Quota{Rate: 50, Burst: 50}, 200*ms, 1)
		add("quota-500", Quota{Rate: 500, Burst: 50}, 100*ms, 1)
		add("quota-window", Quota{Rate: 50, Window: time.Second}, 200*ms, 1)
		add("quota-fleet", Quota{Rate: 500, Burst: 50}, 100*ms, 8)
	}
	return append(all, single("retry-after", Phase{
		Backend: Backend{Service: Exponential(10 * ms), Capacity: 64, RejectAfter: ms, Throttles: true, RetryAfter: time.Second},
		Settle:  10 * time.Second, Hold: 30 * time.Second,
		Goal: Goal{Throughput: 0.92, Running: 1.3, Refused: 0.03},
	}))
}

func outages() []Scenario {
	well := Backend{Service: Exponential(10 * ms), Capacity: 32}
	hung, failing := well, well
	hung.Stalled = true
	failing.ErrorRate, failing.ErrorAfter = 1, 30*time.Second
	outage := func(name string, b Backend) Scenario {
		return single(name,
			Phase{Backend: well, Settle: 20 * time.Second},
			Phase{Backend: b, Hold: 30 * time.Second, Goal: Goal{Peak: 4}},
			Phase{Backend: well, Settle: 10 * time.Second, Hold: 20 * time.Second, Goal: Usual})
	}
	all := []Scenario{
		outage("outage", failing),
		outage("outage-resumes", hung),
		single("blocked-when-settled",
			Phase{Backend: well, Load: Load{Burst: 50_000, Gap: time.Hour}, Settle: 30 * time.Second},
			Phase{
				Backend: Backend{Service: well.Service, Parents: 100}, Load: Load{Burst: 200, Gap: time.Hour},
				Hold: 2 * time.Minute, Goal: Goal{Finish: true},
			}),
	}
	for _, pause := range []time.Duration{100 * ms, 300 * ms, time.Second} {
		b := well
		b.Pause, b.PauseEvery = pause, 5*time.Second
		all = append(all, single(fmt.Sprint("pauses-", pause),
			Phase{Backend: b, Settle: 10 * time.Second, Hold: 30 * time.Second, Goal: Goal{Throughput: 0.95, Running: 1.3}}))
	}
	return all
}

func badInput() []Scenario {
	var all []Scenario
	add := func(name string, after time.Duration, run int) {
		all = append(all, single(name, Phase{
			Backend: Backend{Service: Exponential(10 * ms), Capacity: 32, ErrorRate: 0.25, ErrorAfter: after, ErrorRun: run},
			Settle:  10 * time.Second, Hold: time.Minute, Goal: Goal{Throughput: 0.95},
		}))
	}
	add("bad-input-quick", ms, 0)
	add("bad-input-slow", 0, 0)
	add("bad-runs-quick", ms, 1000)
	add("bad-runs-slow", 0, 1000)
	return all
}

func coldStarts() []Scenario {
	return []Scenario{
		single("short-job", Phase{
			Backend: Backend{Service: Exponential(200 * ms), Capacity: 40},
			// A quicker start would let replicas that start together flood their backend.
			Hold: 15 * time.Second, Goal: Goal{Throughput: 0.7, Running: 1.5},
		}),
		single("slow-tasks", Phase{
			Backend: Backend{Service: Exponential(5 * time.Second), Capacity: 20},
			// Starting from one, as a fleet must, costs a lone pool about four of these 120 run times.
			Hold: 10 * time.Minute, Goal: Goal{Throughput: 0.85, Running: 1.5},
		}),
	}
}
