package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Goal is what a pool must achieve in a phase. Zero fields ask nothing.
type Goal struct {
	Throughput float64       // at least this share of the best fixed size's, or of the arrivals if they are fewer
	Running    float64       // on average at most this times the knee, or the knee plus 2
	MaxRunning float64       // on average at most this many
	Ceiling    bool          // the limit reaches the ceiling
	NoDrift    bool          // the limit never exceeds its value on settling
	WaitP99    time.Duration // 99% of tasks are queued for less than this
	BurstTime  float64       // from the third on, bursts take at most this times the best fixed time
	Finish     bool          // a burst is worked off
	Peak       float64       // never more running than this times the first phase's knee
	Refused    float64       // at most this share of calls is refused
	Fairness   float64       // Jain's index of the pools' throughputs is at least this
	Least      float64       // each pool gets at least this much of an equal share
}

// Usual is the goal under a backlog, unless there is a reason for another.
var Usual = Goal{Throughput: 0.95, Running: 1.25}

// Seen is what a backend saw in the scored part of a phase.
type Seen struct {
	Throughput float64 // successes per second, each counted by its Member's Work
	Running    float64 // on average
	Peak       int     // the most running
	Refused    float64 // as a share of the calls that ended

	// Shares has the successes per second of each tuned pool with a backlog, over its first
	// minute in that part, if it lived so long.
	Shares []float64
}

// An Outcome is what a pool did in the scored part of a phase. Only the fields
// that the phase's Goal asks about need be set.
type Outcome struct {
	Seen
	FirstLimit, MaxLimit int
	WaitP99              time.Duration
	Bursts               []time.Duration // from submission to the last task's end
}

// A Score is an Outcome beside what fixed sizes achieve.
type Score struct {
	Outcome
	Knee      int
	Share     float64 // Throughput over the best fixed size's
	Excess    float64 // Running over Knee
	Fairness  float64 // Jain's index of Shares
	Least     float64 // the least of Shares over their mean
	BurstTime float64 // the slowest burst from the third on, over the best fixed time
	Err       error   // each way in which the Goal was missed, or nil
}

// Score rates the outcome of the i'th phase.
func (sc Scenario) Score(i int, o Outcome) Score {
	p := sc.Phases[i]
	g := p.Goal
	best, knee := p.Backend.Best(sc.Reach())
	s := Score{Outcome: o, Knee: knee, Excess: o.Running / float64(knee)}
	if p.Load.Rate > 0 {
		best = min(best, p.Load.Rate)
	}
	if best > 0 {
		s.Share = o.Throughput / best
	}
	check := func(missed bool, format string, args ...any) {
		if missed {
			s.Err = errors.Join(s.Err, fmt.Errorf(format, args...))
		}
	}
	check(s.Share < g.Throughput, "throughput is %.1f%% of the best, want %.0f%%", 100*s.Share, 100*g.Throughput)
	check(g.Running > 0 && s.Excess > g.Running && o.Running > float64(knee+2),
		"running is %.2f times the knee of %d, want at most %.2f", s.Excess, knee, g.Running)
	check(g.MaxRunning > 0 && o.Running > g.MaxRunning, "running is %.1f, want at most %.0f", o.Running, g.MaxRunning)
	check(g.Ceiling && o.MaxLimit < sc.Ceiling, "the limit reached %d, want %d", o.MaxLimit, sc.Ceiling)
	check(g.NoDrift && o.MaxLimit > o.FirstLimit, "the limit drifted from %d to %d", o.FirstLimit, o.MaxLimit)
	check(g.WaitP99 > 0 && o.WaitP99 >= g.WaitP99, "p99 queue wait is %v, want under %v", o.WaitP99, g.WaitP99)
	check(g.Finish && len(o.Bursts) == 0, "the tasks did not finish")
	check(g.Refused > 0 && o.Refused > g.Refused, "%.1f%% of calls were refused, want at most %.0f%%", 100*o.Refused, 100*g.Refused)
	if g.Peak > 0 {
		_, usual := sc.Phases[0].Backend.Best(sc.Reach())
		check(float64(o.Peak) > g.Peak*float64(usual), "%d ran at once, want at most %.0f times %d", o.Peak, g.Peak, usual)
	}
	s.Fairness, s.Least = fairness(o.Shares)
	check(s.Fairness < g.Fairness, "Jain's index is %.2f, want %.2f", s.Fairness, g.Fairness)
	check(s.Least < g.Least, "a pool got %.2f of an equal share, want %.2f", s.Least, g.Least)
	if g.BurstTime > 0 {
		check(len(o.Bursts) < 3, "%d bursts finished, want at least 3", len(o.Bursts))
		if len(o.Bursts) >= 3 {
			s.BurstTime = float64(slices.Max(o.Bursts[2:])) / float64(bestBurst(p, sc.Ceiling))
			check(s.BurstTime > g.BurstTime, "a burst took %.2f times the best, want at most %.2f", s.BurstTime, g.BurstTime)
		}
	}
	return s
}

// fairness returns Jain's index of shares, and the least of them over their mean.
func fairness(shares []float64) (index, least float64) {
	var sum, squares float64
	for _, x := range shares {
		sum, squares = sum+x, squares+x*x
	}
	if sum == 0 {
		return 0, 0
	}
	n := float64(len(shares))
	return sum * sum / (n * squares), slices.Min(shares) * n / sum
}

// bestBurst returns the mean time of a burst at the fixed size with the
// highest throughput, by simulation, since the last tasks of a burst straggle.
func bestBurst(p Phase, ceiling int) time.Duration {
	best, size := p.Backend.Best(ceiling)
	for p.Backend.Throughput(size) < best {
		size++
	}
	bursts := Run(Scenario{Ceiling: ceiling, Phases: []Phase{p}}, 0, Fixed(size)).Outcomes[0].Bursts
	var sum time.Duration
	for _, d := range bursts {
		sum += d
	}
	return sum / time.Duration(len(bursts))
}
