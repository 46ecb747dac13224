package main

import (
	"time"

	"github.com/workpool/workpool/bench/internal/chart"
	"github.com/workpool/workpool/internal/tune/livetest"
)

// plot draws the limits of the tuned pool and of the best peer, and the knee.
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
	lines := []chart.Line{line("failsafe-go", chart.Peer, r.peer().result.Limits), line("tuned", chart.Ours, r.tuned.Limits)}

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
