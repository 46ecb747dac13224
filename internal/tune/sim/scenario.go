package sim

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

// A Scenario is a backend and a load that change from phase to phase.
type Scenario struct {
	Name    string
	Ceiling int
	Phases  []Phase

	// Fleet, if set, draws the pools that share the backend. Otherwise there is one.
	Fleet func(*rand.Rand) []Member

	// The rest are faults and shortcuts of Run, which a real pool does not need.

	// Late is the most by which a sample is taken late.
	Late time.Duration
	// StartEvery, if set, is the least time between two increases in the
	// number of running tasks, as under a scheduler that is short of CPU.
	StartEvery time.Duration
	// Weight, if set, is how many tasks the controller is told of for each
	// one simulated, since tasks of nanoseconds are too many to simulate.
	Weight uint64
	// Untraced leaves the traces out of the Result, which saves much of the time.
	Untraced bool
}

// A Member is one pool of a fleet.
type Member struct {
	Start, Stop time.Duration // of its load; it never stops if Stop is 0
	Clock       time.Duration // what its wall clock reads when the scenario begins
	Work        float64       // if set, its calls take so many times the backend's Service
	Fixed       int           // if set, its limit, and it is not tuned
	Load        Load          // if set, its load in place of the phase's
}

// Members returns the pools of the run with the given seed.
func (sc Scenario) Members(seed uint64) []Member {
	rng := rand.New(rand.NewPCG(seed, 3))
	clock := 57*365*24*time.Hour + time.Duration(rng.Int64N(int64(time.Hour)))
	members := []Member{{}}
	if sc.Fleet != nil {
		members = sc.Fleet(rng)
	}
	for i := range members {
		m := &members[i]
		m.Clock, m.Work, m.Stop = m.Clock+clock, cmp.Or(m.Work, 1), cmp.Or(m.Stop, never)
	}
	return members
}

// Reach returns the sum of the pools' ceilings.
func (sc Scenario) Reach() int {
	pools := len(sc.Members(0))
	return min(sc.Ceiling, math.MaxInt/pools) * pools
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

	// Timeout, if set, is how long a task may take: from its arrival under a Rate, and
	// otherwise from its start.
	Timeout time.Duration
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
		settle = 10 * time.Second
		hold   = 30 * time.Second
		brief  = 3 * time.Second // for the fastest backends: 150,000 tasks or more
	)
	usual := Exponential(10 * ms)
	serves := func(n int) Backend { return Backend{Service: usual, Capacity: n} }
	steady := func(b Backend) Phase { return Phase{Backend: b, Settle: settle, Hold: hold, Goal: Usual} }
	lead := func(b Backend) Phase { return Phase{Backend: b, Settle: settle, Hold: hold / 3, Goal: Usual} }
	return []Scenario{
		single("capacity-8", steady(serves(8))),
		single("capacity-64", steady(serves(64))),
		single("capacity-512", Phase{Backend: serves(512), Settle: settle, Hold: brief, Goal: Usual}),
		single("thrashing", steady(Backend{Service: usual, Slowdown: Contention(0.02, 0.001)})),
		single("no-bottleneck", Phase{
			Backend: serves(0), Settle: settle, Hold: brief,
			Goal: Goal{Throughput: 0.95, Ceiling: true},
		}),
		single("capacity-halves", lead(serves(64)), steady(serves(32))),
		single("capacity-doubles", lead(serves(32)), steady(serves(64))),
		single("slower-for-good", lead(serves(32)), steady(Backend{Service: Exponential(30 * ms), Capacity: 32})),
		single("fails-fast", steady(Backend{Service: usual, Capacity: 32, RejectAfter: ms})),
		single("uneven", Phase{
			Backend: Backend{Service: Mix(Constant(ms), Constant(100*ms), 0.1), Capacity: 32},
			Settle:  15 * time.Second, Hold: hold,
			Goal: Goal{Throughput: 0.92, Running: 1.5},
		}),
		single("light-load", Phase{
			Backend: serves(64), Load: Load{Rate: serves(64).Throughput(64) / 5},
			Settle: settle, Hold: hold,
			Goal: Goal{NoDrift: true, WaitP99: usual.Mean},
		}),
		single("bursts", Phase{
			Backend: serves(64), Load: Load{Burst: 5000, Gap: 10 * time.Second},
			Hold: 85 * time.Second, // eight bursts
			Goal: Goal{BurstTime: 1.15},
		}),
		single("blocked", Phase{
			Backend: Backend{Service: usual, Parents: 100}, Load: Load{Burst: 200, Gap: time.Hour},
			Hold: 7 * time.Minute,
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
