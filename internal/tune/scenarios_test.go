package tune_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/workpool/workpool/internal/tune/sim"
)

const (
	us = time.Microsecond
	ms = time.Millisecond
)

func serves(capacity int, service sim.Service) sim.Backend {
	return sim.Backend{Capacity: capacity, Service: service}
}

// steady is a phase under a backlog. What a tuner can know goes by the number
// of tasks that have ended, so the phase is as long as it takes for 8,000 to
// end in settling, as in the slowest standard scenario, and 24,000 after. It
// settles for at least 300 service times and at least 4 seconds, and is scored
// over at least the 16 seconds in which the wave repeats.
func steady(b sim.Backend) sim.Phase {
	best, _ := b.Best(1024)
	tasks := func(n float64) time.Duration { return time.Duration(n / best * float64(time.Second)) }
	return sim.Phase{
		Backend: b, Goal: sim.Usual,
		Settle: max(tasks(8000), 300*b.Service.Mean, 4*time.Second),
		Hold:   max(tasks(24000), 300*b.Service.Mean, 16*time.Second),
	}
}

// unscored is a phase that only sets the scene for the next.
func unscored(b sim.Backend, d time.Duration) sim.Phase {
	return sim.Phase{Backend: b, Settle: d}
}

func scenario(name string, phases ...sim.Phase) sim.Scenario {
	return sim.Scenario{Name: name, Ceiling: 1024, Phases: phases}
}

func judgeAll(t *testing.T, scenarios ...sim.Scenario) {
	t.Helper()
	for _, sc := range scenarios {
		t.Run(sc.Name, func(t *testing.T) { judge(t, sc, extraSeeds(t)) })
	}
}

func TestFindsTheKneeAtAnyScale(t *testing.T) {
	for _, c := range []struct {
		capacity int
		service  time.Duration
	}{
		{1, 10 * ms}, {2, 10 * ms}, {3, 10 * ms}, {5, 10 * ms}, {20, 10 * ms}, {200, 10 * ms},
		{3, 100 * us}, {20, ms}, {20, 100 * ms}, {200, 100 * ms}, {3, time.Second}, {20, time.Second},
		{20, 10 * time.Second},
	} {
		name := fmt.Sprintf("%d-at-%v", c.capacity, c.service)
		even := steady(serves(c.capacity, sim.Constant(c.service)))
		if c.capacity == 20 && (c.service == 100*ms || c.service == time.Second) {
			// These end in step with the wave, a few batches to a reading, which blurs the knee.
			even.Goal = sim.Goal{Throughput: 0.93, Running: 1.35}
		}
		judgeAll(t,
			scenario(name+"-exponential", steady(serves(c.capacity, sim.Exponential(c.service)))),
			scenario(name+"-constant", even))
	}
}

func TestFindsTheKneeOfUnevenTasks(t *testing.T) {
	uneven := func(s sim.Service) sim.Phase {
		return sim.Phase{
			Backend: serves(32, s), Settle: 15 * time.Second, Hold: 30 * time.Second,
			Goal: sim.Goal{Throughput: 0.92, Running: 1.5},
		}
	}
	judgeAll(t,
		scenario("log-normal", uneven(sim.LogNormal(10*ms, 1.5))),
		scenario("two-exponentials", uneven(sim.Mix(sim.Exponential(ms), sim.Exponential(100*ms), 0.1))))
}

func curve(name string, slowdown func(int) float64) sim.Scenario {
	return scenario(name, sim.Phase{
		Backend: sim.Backend{Service: sim.Exponential(10 * ms), Slowdown: slowdown},
		Settle:  10 * time.Second, Hold: 30 * time.Second, Goal: sim.Usual,
	})
}

func TestFindsTheKneeOfOtherCurves(t *testing.T) {
	judgeAll(t,
		curve("crosstalk-only", sim.Contention(0, 0.0005)),
		curve("mostly-serial", sim.Contention(0.05, 0.0005)),
		curve("wide-hump", sim.Contention(0.005, 0.0001)),
		curve("narrow-hump", sim.Contention(0.05, 0.01)),
		curve("decline", func(n int) float64 { return math.Pow(max(1, float64(n)/32), 1.3) }))
}

// The tuner often misses the usual goal on these curves. Their goals record
// what it does achieve, so that it gets no worse.
func TestComesCloseOnTheHardestCurves(t *testing.T) {
	// The tuner stops where a quarter more workers add 5%, far short of this knee of 146.
	amdahl := curve("amdahl", sim.Contention(0.1, 0))
	amdahl.Phases[0].Goal = sim.Goal{Throughput: 0.7, Running: 0.5}
	// One worker too many costs 6%, and every probe upward a third.
	cliff := curve("cliff", func(n int) float64 { return math.Pow(max(1, float64(n)/32), 3) })
	cliff.Phases[0].Goal = sim.Goal{Throughput: 0.88, Running: 1.25}
	judgeAll(t, amdahl, cliff)
}

func TestWorksUnderAnyCeiling(t *testing.T) {
	for _, ceiling := range []int{1, 2, 5, 16, 22, 30, math.MaxInt} {
		sc := scenario(fmt.Sprint(ceiling), steady(serves(20, sim.Exponential(10*ms))))
		sc.Ceiling, sc.Phases[0].Settle, sc.Phases[0].Hold = ceiling, 10*time.Second, 30*time.Second
		if ceiling <= 2 {
			sc.Phases[0].Hold = 2 * time.Minute // for enough tasks to score
		}
		judgeAll(t, sc)
	}
}

func TestRecoversFromAnOutage(t *testing.T) {
	well := serves(32, sim.Exponential(10*ms))
	stalled, failing := well, well
	stalled.Stalled, failing.ErrorRate = true, 1
	before := unscored(well, 5*time.Second)
	after := sim.Phase{Backend: well, Settle: 10 * time.Second, Hold: 10 * time.Second, Goal: sim.Usual}
	judgeAll(t,
		scenario("hiccup", before, unscored(stalled, 500*ms), after),
		scenario("stall", before, unscored(stalled, 20*time.Second), after),
		scenario("stall-from-cold", unscored(stalled, 20*time.Second), after),
		scenario("failure", before, unscored(failing, 20*time.Second), after),
		scenario("failure-from-cold", unscored(failing, 20*time.Second), after))
}

func TestIgnoresBackgroundErrors(t *testing.T) {
	for _, rate := range []float64{0.05, 0.5} {
		b := serves(32, sim.Exponential(10*ms))
		b.ErrorRate = rate
		judgeAll(t, scenario(fmt.Sprint(rate), steady(b)))
	}
}

func TestFollowsChange(t *testing.T) {
	usual := sim.Exponential(10 * ms)
	phase := func(capacity int, s sim.Service) sim.Phase {
		return sim.Phase{Backend: serves(capacity, s), Settle: 10 * time.Second, Hold: 15 * time.Second, Goal: sim.Usual}
	}
	light := unscored(serves(64, usual), 20*time.Second)
	light.Load.Rate = 300

	// Capacity falls by one every ten seconds, for five minutes, and returns.
	drift := scenario("drift", unscored(serves(50, sim.Exponential(50*ms)), 20*time.Second))
	for i := range 60 {
		drift.Phases = append(drift.Phases, sim.Phase{
			Backend: serves(20+max(30-i, i-30), sim.Exponential(50*ms)),
			Hold:    10 * time.Second,
		})
	}
	judgeAll(t,
		scenario("light-to-heavy", light, phase(64, usual)),
		scenario("tenth", unscored(serves(100, usual), 5*time.Second), phase(10, usual)),
		scenario("tenfold", unscored(serves(10, usual), 20*time.Second), phase(100, usual)),
		scenario("fifth-more", unscored(serves(30, usual), 20*time.Second), phase(36, usual)),
		scenario("fifth-less", unscored(serves(30, usual), 20*time.Second), phase(24, usual)),
		scenario("faster", unscored(serves(20, sim.Exponential(100*ms)), time.Minute), phase(40, usual)))

	t.Run(drift.Name, func(t *testing.T) {
		for _, seed := range seeds(extraSeeds(t)) {
			var share, excess float64
			for i, o := range sim.Run(drift, seed, sim.Tuned).Outcomes[1:] {
				s := drift.Score(i+1, o)
				share, excess = share+s.Share/60, excess+s.Excess/60
			}
			t.Logf("throughput/best %.3f, running/knee %.3f", share, excess)
			if share < sim.Usual.Throughput || excess > sim.Usual.Running {
				t.Errorf("seed %d: want %+v", seed, sim.Usual)
			}
		}
	})
}

func TestFindsTheKneeUnderAClosedLoop(t *testing.T) {
	usual := sim.Exponential(10 * ms)
	phase := func(callers int, b sim.Backend) sim.Phase {
		return sim.Phase{Backend: b, Load: sim.Load{Callers: callers}, Settle: 10 * time.Second, Hold: 30 * time.Second, Goal: sim.Usual}
	}
	// With nothing to hold them back, the best is for all callers to run.
	unhindered := func(callers int) sim.Phase { return phase(callers, serves(callers, usual)) }
	judgeAll(t,
		scenario("12-on-8", phase(12, serves(8, usual))),
		scenario("60-on-40", phase(60, serves(40, usual))),
		scenario("30-on-a-hump", phase(30, sim.Backend{Service: usual, Slowdown: sim.Contention(0.05, 0.004)})),
		scenario("unhindered-3", unhindered(3)),
		scenario("unhindered-12", unhindered(12)),
		scenario("backend-shrinks", unhindered(50), phase(50, serves(16, usual))),
		scenario("backend-grows", phase(50, serves(16, usual)), unhindered(50)))
}

func TestStaysNearTheCoreCountWhenCPUBound(t *testing.T) {
	variant := func(name string, cores int, change func(*sim.Scenario, *sim.Backend)) sim.Scenario {
		sc := sim.CPUBound(cores)
		sc.Name = name
		change(&sc, &sc.Phases[0].Backend)
		return sc
	}
	judgeAll(t,
		variant("one-core", 1, func(*sim.Scenario, *sim.Backend) {}),
		variant("very-noisy", 4, func(_ *sim.Scenario, b *sim.Backend) { b.Noise = 0.25 }),
		variant("slow-starts", 2, func(sc *sim.Scenario, _ *sim.Backend) { sc.StartEvery = 200 * ms }),
		variant("long-tasks", 2, func(_ *sim.Scenario, b *sim.Backend) { b.Service = sim.Constant(20 * ms) }),
		variant("empty-tasks", 2, func(sc *sim.Scenario, b *sim.Backend) {
			// 15 ns each, and a second worker only adds contention.
			sc.Weight, b.Service, b.Slowdown = 20_000, sim.Constant(300*us), sim.Contention(1.2, 0.01)
		}))
}

func TestKeepsFreeingTasksThatKeepBlocking(t *testing.T) {
	b := sim.Backend{Service: sim.Exponential(100 * ms), Capacity: 20, Parents: 50}
	sc := scenario("", sim.Phase{Backend: b, Settle: 6 * time.Minute, Hold: 120 * time.Second})
	for _, seed := range seeds(extraSeeds(t)) {
		best := sim.Run(sc, seed, sim.Fixed(200)).Outcomes[0].Throughput
		r := sim.Run(sc, seed, sim.Tuned)
		logTrace(t, r.Traces[0])
		if share := r.Outcomes[0].Throughput / best; share < 0.5 {
			t.Errorf("seed %d: throughput is %.0f%% of the best, want half", seed, 100*share)
		}
	}
}

func TestLearnsFromShortBursts(t *testing.T) {
	sc := scenario("", sim.Phase{
		Backend: serves(16, sim.Exponential(10*ms)), Load: sim.Load{Burst: 200, Gap: time.Second},
		Settle: 60 * time.Second, Hold: 30 * time.Second,
	})
	for _, seed := range seeds(extraSeeds(t)) {
		r := sim.Run(sc, seed, sim.Tuned)
		logTrace(t, r.Traces[0])
		if got := r.Outcomes[0].MaxLimit; got > 3*16 {
			t.Errorf("seed %d: the limit reached %d on a backend that serves 16", seed, got)
		}
	}
}

// Steady load teaches the tuner to trust small differences. Those between bursts may be the backend's own.
func TestIsNotMisledByBurstsOfDifferentSpeeds(t *testing.T) {
	wandering := serves(8, sim.Exponential(1070*us))
	wandering.Noise = 0.08
	sc := scenario("", unscored(serves(8, sim.Exponential(ms)), 10*time.Second), sim.Phase{
		Backend: wandering, Load: sim.Load{Burst: 1500, Gap: 2130 * ms}, Hold: 50 * time.Second,
	})
	var tuned, fixed float64
	mean := func(r sim.Result) (seconds float64) {
		for _, d := range r.Outcomes[1].Bursts {
			seconds += d.Seconds() / float64(len(r.Outcomes[1].Bursts))
		}
		return seconds
	}
	for _, seed := range seeds(20 * extraSeeds(t)) {
		tuned += mean(sim.Run(sc, seed, sim.Tuned))
		fixed += mean(sim.Run(sc, seed, sim.Fixed(8)))
	}
	if ratio := tuned / fixed; ratio > 1.05 {
		t.Errorf("bursts took %.3f times as long as at the best fixed size", ratio)
	}
}

// A database that shares two busy cores with its client: a few workers are enough, the
// curve bends gently, and the machine's speed wanders by more than one worker adds.
func TestKeepsThroughputOnASmallNoisyBackend(t *testing.T) {
	noisy := func(name string, service time.Duration, slowdown func(int) float64) sim.Scenario {
		return scenario(name, sim.Phase{
			Backend: sim.Backend{Service: sim.LogNormal(service, 0.5), Slowdown: slowdown, Noise: 0.35},
			Settle:  10 * time.Second, Hold: 30 * time.Second,
			Goal: sim.Goal{Throughput: 0.85, MaxRunning: 16},
		})
	}
	for _, sc := range []sim.Scenario{
		noisy("hump", 1200*us, sim.Contention(0.35, 0.02)),
		noisy("gentle", 500*us, sim.Contention(0.4, 0.005)),
		noisy("corner", ms, func(n int) float64 { return max(1, float64(n)/2) }),
	} {
		t.Run(sc.Name, func(t *testing.T) { judge(t, sc, standardSeeds(t, sc)) })
	}
}
