package tune_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/workpool/workpool/internal/tune"
	"github.com/workpool/workpool/internal/tune/sim"
)

// A rig is a Tuner with a clock, which moves by the length of each Sample.
type rig struct {
	*tune.Tuner
	clock time.Duration
}

func newRig(floor, ceiling int) *rig { return &rig{Tuner: tune.New(floor, ceiling)} }

func (r *rig) Step(s tune.Sample) tune.Decision {
	r.clock += s.Elapsed
	s.Clock = r.clock
	return r.Tuner.Step(s)
}

// backlogged returns the noiseless Sample that follows d, for tasks of 10 ms on
// a backend with the given capacity.
func backlogged(d tune.Decision, capacity int) tune.Sample {
	return tune.Sample{
		Elapsed: d.Next, Bound: d.Next,
		Succeeded:   uint64(math.Round(100 * float64(min(d.Limit, capacity)) * d.Next.Seconds())),
		MeanRunning: float64(d.Limit), Running: d.Limit, Queued: 1000,
	}
}

// feed steps a tuner for the given time, and returns its decisions.
func feed(tuner *rig, length time.Duration, sample func(tune.Decision) tune.Sample) []tune.Decision {
	var all []tune.Decision
	for length > 0 {
		s := sample(tuner.Decision())
		all, length = append(all, tuner.Step(s)), length-s.Elapsed
	}
	return all
}

func backlog(capacity int) func(tune.Decision) tune.Sample {
	return func(d tune.Decision) tune.Sample { return backlogged(d, capacity) }
}

// settled returns a tuner that is holding the knee of the given capacity.
func settled(capacity int) *rig {
	tuner := newRig(1, 1024)
	feed(tuner, 20*time.Second, backlog(capacity))
	for tuner.Decision().Reason != tune.Hold {
		tuner.Step(backlogged(tuner.Decision(), capacity))
	}
	return tuner
}

func Example() {
	tuner := tune.New(1, 1024)
	d := tuner.Decision()
	var limits []int
	for clock := time.Duration(0); clock < 24*time.Second; {
		// A pool would apply d.Limit, wait for d.Next, and read its counters.
		s := backlogged(d, 30)
		clock += s.Elapsed
		s.Clock = clock
		if d = tuner.Step(s); clock > 20*time.Second {
			limits = append(limits, d.Limit)
		}
	}
	fmt.Println(d.Reason, "between", slices.Min(limits), "and", slices.Max(limits))
	// Output: hold between 29 and 38
}

func TestStartsWithinItsBounds(t *testing.T) {
	for _, c := range []struct{ floor, ceiling, want int }{
		{1, 1024, 1}, {2, 2, 2}, {10, 1024, 10}, {10, 5, 5}, {0, 0, 1}, {-1, math.MaxInt, 1},
	} {
		if d := tune.New(c.floor, c.ceiling).Decision(); d.Limit != c.want || d.Reason != tune.Start || d.Next <= 0 {
			t.Errorf("New(%d, %d) starts with %+v, want limit %d", c.floor, c.ceiling, d, c.want)
		}
	}
}

func TestNewBoundsApplyAtOnceAndAreForgottenWhenLifted(t *testing.T) {
	for _, c := range []struct{ floor, ceiling, want int }{{1, 5, 5}, {300, 1024, 300}} {
		tuner := settled(30)
		if d := tuner.SetBounds(c.floor, c.ceiling); d.Limit != c.want || d.Reason != tune.Bounds {
			t.Errorf("SetBounds(%d, %d) = %+v, want limit %d", c.floor, c.ceiling, d, c.want)
		}
		feed(tuner, 20*time.Second, backlog(30))
		tuner.SetBounds(1, 1024)
		feed(tuner, 10*time.Second, backlog(30))
		if got := tuner.Decision().Limit; got < 24 || got > 42 {
			t.Errorf("after bounds of %d and %d, the limit is %d, want about 32", c.floor, c.ceiling, got)
		}
	}
}

func TestRepeatingTheBoundsChangesNothing(t *testing.T) {
	plain, repeated := newRig(2, 100), newRig(2, 100)
	want := feed(plain, 5*time.Second, backlog(30))
	got := feed(repeated, 5*time.Second, func(d tune.Decision) tune.Sample {
		repeated.SetBounds(2, 100)
		return backlogged(d, 30)
	})
	if !slices.Equal(got, want) {
		t.Error("the decisions differ")
	}
}

func TestSamplesSeldomWhenSettled(t *testing.T) {
	if n := len(feed(settled(1000), 10*time.Second, backlog(1000))); n > 250 {
		t.Errorf("took %d samples in 10 s, want at most 250", n)
	}
}

func TestKeepsTheLimitWhileNothingCanBeLearnt(t *testing.T) {
	for name, sample := range map[string]func(tune.Decision) tune.Sample{
		"paused": func(d tune.Decision) tune.Sample { return tune.Sample{Elapsed: d.Next, Queued: 1000} },
		"one long task": func(d tune.Decision) tune.Sample {
			return tune.Sample{Elapsed: d.Next, MeanRunning: 1, Running: 1}
		},
		"a trickle": func(d tune.Decision) tune.Sample {
			return tune.Sample{Elapsed: d.Next, Resumed: true, Succeeded: 1, MeanRunning: 0.1}
		},
	} {
		tuner := settled(30)
		feed(tuner, time.Second, sample)
		want := tuner.Decision().Limit // the crest of the wave
		all := feed(tuner, time.Minute, sample)
		if slices.ContainsFunc(all, func(d tune.Decision) bool { return d.Limit != want }) {
			t.Errorf("%s: the limit left %d", name, want)
		}
		if d := tuner.Decision(); d.Reason != tune.Slack || d.Next < 100*ms {
			t.Errorf("%s: ended with %+v, want slack and a long interval", name, d)
		}
	}
}

func TestDoesNotRaiseALimitThatARateLimitKeepsFromBinding(t *testing.T) {
	tuner := settled(30)
	held := 0
	for _, d := range feed(tuner, 2*time.Second, backlog(30)) {
		held = max(held, d.Limit)
	}
	for _, d := range feed(tuner, time.Minute, func(d tune.Decision) tune.Sample {
		d.Limit = min(d.Limit, 5)
		s := backlogged(d, 30)
		s.Bound = 0
		return s
	}) {
		if d.Limit > held+1 || d.Limit < 3 {
			t.Fatalf("decided %+v, want a limit from 3 to %d", d, held+1)
		}
	}
}

func TestRaisesTheLimitSlowlyDuringAStallAndUndoesItAfter(t *testing.T) {
	tuner := settled(30)
	feed(tuner, 30*time.Second, backlog(0))
	if d := tuner.Decision(); d.Limit < 50 || d.Limit > 80 || d.Reason != tune.Stalled {
		t.Errorf("early in the stall: %+v, want one doubling", d)
	}
	feed(tuner, 5*time.Minute, backlog(0))
	if d := tuner.Decision(); d.Limit != 1024 || d.Reason != tune.Stalled {
		t.Errorf("late in the stall: %+v, want the ceiling", d)
	}
	if d := tuner.Step(backlogged(tuner.Decision(), 30)); d.Limit > 40 || d.Reason == tune.Stalled {
		t.Errorf("after the stall: %+v, want the limit from before", d)
	}
}

func TestACallGivesItsTurnOnlyToOneWithMuchMoreTime(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		name                            string
		reserve, waited, left, freshest time.Duration
		want                            bool
	}{
		{"half spent, with no run time known", 0, s, s, 2 * s, true},
		{"half spent, and short of its reserve", 5 * s, s, s, 2 * s, true},
		{"nearly spent, but with its reserve", 50 * ms, 10 * s, 100 * ms, 10 * s, false},
		{"just come, with a short deadline", 5 * s, 10 * ms, s, time.Minute, false},
		{"with the same deadline as all others", 5 * s, 10 * s, s, s, false},
	} {
		if got := (tune.Decision{Reserve: c.reserve}).TooLate(c.waited, c.left, c.freshest); got != c.want {
			t.Errorf("%s: TooLate = %v", c.name, got)
		}
	}
}

func TestBacksOffToTheFloorWhileEveryTaskFails(t *testing.T) {
	tuner := settled(30)
	tuner.SetBounds(2, 1024)
	feed(tuner, 15*time.Second, func(d tune.Decision) tune.Sample {
		s := backlogged(d, 30)
		s.Succeeded, s.Failed = 0, s.Succeeded
		return s
	})
	if d := tuner.Decision(); d.Limit != 2 || d.Reason != tune.Failing {
		t.Errorf("decided %+v, want the floor", d)
	}
}

func TestDecidesTheSameFromTheSameSamples(t *testing.T) {
	sc := scenario("", unscored(serves(8, sim.Exponential(10*ms)), 5*time.Second))
	a, b := sim.Run(sc, 1, sim.Tuned), sim.Run(sc, 1, sim.Tuned)
	if !slices.Equal(a.Traces[0], b.Traces[0]) {
		t.Error("the traces differ")
	}
}

func TestSurvivesAbsurdSamples(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	size := func(bits int) int64 { return rng.Int64N(1 << rng.IntN(bits)) }
	tuner, ceiling := newRig(1, math.MaxInt), math.MaxInt
	for i := range 1500 {
		if i%500 == 499 {
			ceiling = 1 + int(size(12))
			tuner.SetBounds(1, ceiling)
		}
		s := tune.Sample{
			Elapsed: time.Duration(size(50)), Bound: time.Duration(size(50)), Resumed: rng.IntN(8) == 0,
			Succeeded: uint64(size(50)), Failed: uint64(size(50)), Throttled: uint64(size(50)), Paced: time.Duration(size(50)),
			TimedOut:    uint64(size(50)),
			MeanRunning: float64(size(30)), Running: int(size(4)), Queued: int(size(30)),
		}
		d := tuner.Step(s)
		if d.Limit < 1 || d.Limit > ceiling || d.Next < 5*ms || !(d.Throughput+d.Pace < math.Inf(1)) || d.Pace < 0 {
			t.Fatalf("after %+v: decided %+v", s, d)
		}
	}
	tuner.SetBounds(1, 1024)
	feed(tuner, 5*time.Minute, func(d tune.Decision) tune.Sample {
		d.Next = min(d.Next, time.Second)
		return backlogged(d, 30)
	})
	if got := tuner.Decision().Limit; got < 15 || got > 70 {
		t.Errorf("the limit is %d after a return to sanity, want about 32", got)
	}
}

func BenchmarkStep(b *testing.B) {
	tuner := settled(30)
	b.ReportAllocs()
	for b.Loop() {
		tuner.Step(backlogged(tuner.Decision(), 30))
	}
}

func TestSeldomTakesArrivalsByTheClockForAClosedLoop(t *testing.T) {
	// A task of 10 ms comes every half millisecond, so 20 run unless they queue.
	tuner, queued, held := settled(64), 0.0, time.Duration(0)
	const length = 10 * time.Minute
	feed(tuner, length, func(d tune.Decision) tune.Sample {
		arrived := 2000 * d.Next.Seconds()
		ended := min(queued+arrived, 100*float64(d.Limit)*d.Next.Seconds())
		queued += arrived - ended
		s := tune.Sample{Elapsed: d.Next, Succeeded: uint64(ended), Running: min(20, d.Limit), Queued: int(queued)}
		if s.MeanRunning = float64(s.Running); d.Limit < 20 {
			s.Bound, held = d.Next, held+d.Next
		}
		return s
	})
	if held > length/1000 {
		t.Errorf("tasks were held back for %v of %v", held, length)
	}
}
