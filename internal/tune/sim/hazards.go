package sim

import (
	"math"
	"time"
)

// hazards are the scenarios in which a tuner could do far worse than a fixed limit: cold starts, time-outs,
// and refusals that come whatever the load.
func hazards() []Scenario {
	const spread = 5 * time.Second
	fleet := func(name string, pools int, within time.Duration, phases ...Phase) Scenario {
		return Scenario{Name: name, Ceiling: 256, Phases: phases, Fleet: replicasWithin(pools, 100*ms, within)}
	}
	finishing, impatient := sharing(32, 200*ms, 1), Load{Timeout: time.Second}
	finishing.Finishes = true
	slowed, hung := finishing, finishing
	slowed.Slowdown = func(n int) float64 { return 10 * finishing.Slowdown(n) }
	hung.Stalled, hung.Finishes = true, false
	well := Phase{Backend: finishing, Load: impatient, Settle: time.Minute, Hold: time.Minute, Goal: Goal{Throughput: 0.85, Peak: 4}}
	recovered := well
	recovered.Settle = 20 * time.Second

	return append(clients(),
		fleet("abandoned-work", 8, spread, well),
		fleet("abandoned-work-slowdown", 8, spread,
			Phase{Backend: finishing, Load: impatient, Settle: time.Minute},
			Phase{Backend: slowed, Load: impatient, Settle: 20 * time.Second},
			recovered),
		fleet("start-in-an-outage", 8, spread,
			Phase{Backend: finishing}, // for the knee
			Phase{Backend: hung, Load: Load{Timeout: 30 * time.Second}, Hold: time.Minute, Goal: Goal{Peak: 4}}),
		fleet("start-together", 32, 20*time.Second, Phase{Backend: sharing(64, 250*ms, 1), Hold: time.Minute, Goal: Goal{Throughput: 0.85, Peak: 4}}),
		single("slow-tasks-degrading", Phase{Backend: sharing(20, 30*time.Second, 1.5), Hold: 15 * time.Minute, Goal: Goal{Throughput: 0.65, Peak: 4}}),
		Shared("refusing-fleet", Backend{Service: Exponential(50 * ms), Capacity: 64, RejectAfter: 2 * ms, Throttles: true},
			Goal{Throughput: 0.92, Refused: 0.05}, Replicas(4, 100*ms)))
}

// clients make calls with deadlines, whatever has become of the earlier ones.
func clients() []Scenario {
	calls := Load{Rate: 200, Timeout: 2 * time.Second}
	lead := Phase{Backend: sharing(40, 100*ms, 1), Load: calls, Settle: 10 * time.Second}
	stray, down := lead.Backend, lead.Backend
	stray.RefusalRate, stray.RejectAfter, stray.Throttles = 0.05, 5*ms, true
	down.RefusalRate, down.RejectAfter, down.Throttles = 1, 5*ms, true
	return []Scenario{
		single("client-cold", Phase{
			Backend: sharing(333, 50*ms, 1), Load: Load{Rate: 2000, Timeout: time.Second},
			Hold: 15 * time.Second, Goal: Goal{Throughput: 0.98},
		}),
		single("client-slow-calls", Phase{
			Backend: sharing(120, 5*time.Second, 1), Load: Load{Rate: 12, Timeout: 30 * time.Second},
			Settle: time.Minute, Hold: 9 * time.Minute, Goal: Goal{Throughput: 0.95},
		}),
		single("client-overload", lead, Phase{
			Backend: lead.Backend, Load: Load{Rate: 600, Timeout: calls.Timeout},
			Settle: 10 * time.Second, Hold: 30 * time.Second, Goal: Goal{Throughput: 0.85, Peak: 3},
		}),
		single("stray-refusals", lead, Phase{Backend: stray, Load: calls, Hold: 20 * time.Second, Goal: Goal{Throughput: 0.88}}),
		single("restart", lead,
			Phase{Backend: down, Load: calls, Settle: 2 * time.Second},
			Phase{Backend: lead.Backend, Load: calls, Hold: 8 * time.Second, Goal: Goal{Throughput: 0.9}}),
	}
}

// sharing returns a backend that shares itself among its calls, and keeps no line. Past capacity, each slows
// by that power of their number.
func sharing(capacity int, task time.Duration, power float64) Backend {
	return Backend{
		Service:  LogNormal(task, 0.5),
		Slowdown: func(n int) float64 { return math.Pow(max(float64(n)/float64(capacity), 1), power) },
	}
}
