package sim

import (
	"strconv"
	"time"
)

// A Scenario is a backend and a load that change from phase to phase.
type Scenario struct {
	Name    string
	Ceiling int
	Phases  []Phase

	// The rest are faults and shortcuts of Run, which a real pool does not need.

	// Late is the most by which a sample is taken late.
	Late time.Duration
	// StartEvery, if set, is the least time between two increases in the
	// number of running tasks, as under a scheduler that is short of CPU.
	StartEvery time.Duration
	// Weight, if set, is how many tasks the controller is told of for each
	// one simulated, since tasks of nanoseconds are too many to simulate.
	Weight uint64
}

// A Phase lasts for Settle, which is not scored, and then for Hold, which is.
type Phase struct {
	Backend      Backend
	Load         Load
	Settle, Hold time.Duration
	Goal         Goal
}

// A Load is how tasks are submitted. The zero Load is an endless backlog.
type Load struct {
	// Rate, if set, is the tasks per second of a Poisson process.
	Rate float64

	// Burst, if set, is how many tasks are submitted at once: at the start of
	// the phase, and again whenever the pool has been idle for Gap.
	Burst int
	Gap   time.Duration

	// Callers, if set, is how many tasks are kept in the pool: a closed loop, in
	// which the end of one brings the next.
	Callers int
}

// Duration returns the length of all phases together.
func (sc Scenario) Duration() time.Duration {
	var d time.Duration
	for _, p := range sc.Phases {
		d += p.Settle + p.Hold
	}
	return d
}

// Standard returns the scenarios that define what the tuner must achieve.
func Standard() []Scenario {
	const (
		ms     = time.Millisecond
		settle = 10 * time.Second
		hold   = 30 * time.Second
		brief  = 3 * time.Second // for the fastest backends: 150,000 tasks or more
	)
	usual := Exponential(10 * ms)
	serves := func(n int) Backend { return Backend{Service: usual, Capacity: n} }
	steady := func(b Backend) Phase { return Phase{Backend: b, Settle: settle, Hold: hold, Goal: Usual} }
	lead := func(b Backend) Phase { return Phase{Backend: b, Settle: settle, Hold: hold / 3, Goal: Usual} }
	scenario := func(name string, phases ...Phase) Scenario {
		return Scenario{Name: name, Ceiling: 1024, Phases: phases}
	}
	return []Scenario{
		scenario("capacity-8", steady(serves(8))),
		scenario("capacity-64", steady(serves(64))),
		scenario("capacity-512", Phase{Backend: serves(512), Settle: settle, Hold: brief, Goal: Usual}),
		scenario("thrashing", steady(Backend{Service: usual, Slowdown: Contention(0.02, 0.001)})),
		scenario("no-bottleneck", Phase{
			Backend: serves(0), Settle: settle, Hold: brief,
			Goal: Goal{Throughput: 0.95, Ceiling: true},
		}),
		scenario("capacity-halves", lead(serves(64)), steady(serves(32))),
		scenario("capacity-doubles", lead(serves(32)), steady(serves(64))),
		scenario("slower-for-good", lead(serves(32)), steady(Backend{Service: Exponential(30 * ms), Capacity: 32})),
		scenario("fails-fast", steady(Backend{Service: usual, Capacity: 32, RejectAfter: ms})),
		scenario("uneven", Phase{
			Backend: Backend{Service: Mix(Constant(ms), Constant(100*ms), 0.1), Capacity: 32},
			Settle:  15 * time.Second, Hold: hold,
			Goal: Goal{Throughput: 0.92, Running: 1.5},
		}),
		scenario("light-load", Phase{
			Backend: serves(64), Load: Load{Rate: serves(64).Throughput(64) / 5},
			Settle: settle, Hold: hold,
			Goal: Goal{NoDrift: true, WaitP99: usual.Mean},
		}),
		scenario("bursts", Phase{
			Backend: serves(64), Load: Load{Burst: 5000, Gap: 10 * time.Second},
			Hold: 85 * time.Second, // eight bursts
			Goal: Goal{BurstTime: 1.15},
		}),
		scenario("blocked", Phase{
			Backend: Backend{Service: usual, Parents: 100}, Load: Load{Burst: 200, Gap: time.Hour},
			Hold: settle,
			Goal: Goal{Finish: true},
		}),
		CPUBound(2),
		CPUBound(16),
	}
}

// Contention returns the Slowdown of Gunther's universal scalability law:
// serial is the share of a call that excludes all others, and crosstalk the
// cost of each pair of calls.
func Contention(serial, crosstalk float64) func(int) float64 {
	return func(n int) float64 {
		x := float64(n)
		return 1 + serial*(x-1) + crosstalk*x*(x-1)
	}
}

// CPUBound stands in for tasks that compute on the given number of cores:
// they share the cores, whose speed wanders, and samples come late.
func CPUBound(cores int) Scenario {
	return Scenario{
		Name: "cpu-bound-" + strconv.Itoa(cores), Ceiling: 1024, Late: 20 * time.Millisecond,
		Phases: []Phase{{
			Backend: Backend{
				Service:  LogNormal(time.Duration(cores)*time.Millisecond/2, 0.1),
				Slowdown: func(n int) float64 { return max(1, float64(n)/float64(cores)) },
				Noise:    0.1,
			},
			Settle: 10 * time.Second, Hold: 30 * time.Second,
			Goal: Goal{Throughput: 0.9, MaxRunning: float64(2*cores + 2)},
		}},
	}
}
