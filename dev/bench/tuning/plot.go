package main

import (
	"cmp"
	"slices"
	"time"

	"github.com/workpool/workpool/cluster/dev/bench/internal/chart"
	"github.com/workpool/workpool/internal/tune/livetest"
)

// plot draws the limits of the tuned pool and of the best peer, and the knee. For a fleet
// it draws those of all the tuned pools, and their total.
func plot(r row) ([]byte, error) {
	sc := r.scenario
	line := func(name string, role chart.Role, steps []livetest.Step) chart.Line {
		l := chart.Line{Name: name, Role: role}
		end := livetest.Step{At: sc.Duration(), Limit: steps[len(steps)-1].Limit}
		for _, s := range append(steps[:len(steps):len(steps)], end) {
			l.Points = append(l.Points, chart.Point{X: min(s.At, end.At).Seconds(), Y: float64(s.Limit)})
		}
		return l
	}
	lines := []chart.Line{line("failsafe-go", chart.Peer, r.peer().result.Limits[0]), line("tuned", chart.Ours, r.tuned.Limits[0])}
	if sc.Fleet != nil {
		lines = []chart.Line{line("total", chart.Ours, total(r.tuned.Limits))}
		for i, steps := range r.tuned.Limits {
			if lines = append(lines, line("", chart.Peer, steps)); i == 0 {
				lines[1].Name = "each pool"
			}
		}
	}

	if !r.goal().Finish { // blocked tasks have no knee
		var knees []livetest.Step
		var from time.Duration
		for i, p := range sc.Phases {
			knees = append(knees, livetest.Step{At: from, Limit: r.tuned.Scores[i].Knee})
			from += p.Settle + p.Hold
		}
		lines = append(lines, line("knee", chart.Reference, knees))
	}
	return chart.Steps(sc.Name+": the limit", "seconds", lines...)
}

// total returns the sum of the limits of several pools.
func total(pools [][]livetest.Step) []livetest.Step {
	var changes []livetest.Step
	for _, steps := range pools {
		before := 0
		for _, s := range steps {
			changes, before = append(changes, livetest.Step{At: s.At, Limit: s.Limit - before}), s.Limit
		}
	}
	slices.SortStableFunc(changes, func(a, b livetest.Step) int { return cmp.Compare(a.At, b.At) })
	var sums []livetest.Step
	sum := 0
	for i, c := range changes {
		if sum += c.Limit; i+1 == len(changes) || changes[i+1].At > c.At {
			sums = append(sums, livetest.Step{At: c.At, Limit: sum})
		}
	}
	return sums
}
