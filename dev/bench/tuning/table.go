package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/workpool/workpool/internal/tune/livetest"
	"github.com/workpool/workpool/internal/tune/sim"
)

// A row is what every contender did in one scenario. It is judged by the last phase.
type row struct {
	scenario sim.Scenario
	bestSize int

	tuned, best, perCore livetest.Result
	backOff              livetest.Result // a wide pool that retries, if the backend refuses calls
	peers                []attempt
}

// An attempt is a run of failsafe-go.
type attempt struct {
	setup  setup
	result livetest.Result
}

func final(r livetest.Result) sim.Score { return r.Scores[len(r.Scores)-1] }

func (r row) goal() sim.Goal { return r.scenario.Phases[len(r.scenario.Phases)-1].Goal }

// peer returns the attempt that came closest to the goal, or went furthest past it.
func (r row) peer() attempt {
	return slices.MinFunc(r.peers, func(a, b attempt) int {
		x, y := final(a.result), final(b.result)
		if met := x.Err == nil; met != (y.Err == nil) {
			if met {
				return -1
			}
			return 1
		}
		return cmp.Compare(badness(r.goal(), x), badness(r.goal(), y))
	})
}

// badness orders the scores for one goal.
func badness(g sim.Goal, s sim.Score) float64 {
	switch {
	case g.BurstTime > 0 && s.BurstTime > 0:
		return s.BurstTime
	case g.WaitP99 > 0:
		return s.WaitP99.Seconds()
	case s.Share < g.Throughput:
		return 1e6 * (2 - s.Share) // worse than any number running
	case g.Peak > 0:
		return float64(s.Peak)
	case g.Refused > 0:
		return s.Refused
	case g.Throughput > 0:
		return s.Running
	}
	return 1e6 - float64(len(s.Bursts))
}

func (r row) cell(result livetest.Result) string {
	if result.Scores == nil {
		return ""
	}
	s := final(result)
	text := livetest.Summary(r.goal(), s)
	for i, earlier := range result.Scores {
		if g := r.scenario.Phases[i].Goal; g.Peak > 0 && i < len(result.Scores)-1 {
			text += ", " + livetest.Summary(g, earlier)
			s.Err = cmp.Or(s.Err, earlier.Err)
		}
	}
	if s.Err != nil {
		text += " ✗"
	}
	return text
}

func printLine(w io.Writer, cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }

func printHeader(w io.Writer) {
	header := []string{"Scenario", "Knee", "Tuned", "Best fixed (size)", "3 per core", "failsafe-go", "Back-off"}
	printLine(w, header...)
	printLine(w, slices.Repeat([]string{"---"}, len(header))...)
}

func (r row) print(w io.Writer) {
	knee := "–"
	if r.goal().Throughput > 0 {
		knee = fmt.Sprint(final(r.tuned).Knee)
	}
	printLine(w, r.scenario.Name, knee, r.cell(r.tuned), fmt.Sprintf("%s (%d)", r.cell(r.best), r.bestSize),
		r.cell(r.perCore), r.cell(r.peer().result), r.cell(r.backOff))
}

func printSetups(w io.Writer, rows []row) {
	fmt.Fprintln(w)
	printLine(w, "Scenario", "Window, baseline, quantile, history", "failsafe-go")
	printLine(w, "---", "---", "---")
	for _, r := range rows {
		for _, a := range r.peers {
			printLine(w, r.scenario.Name, a.setup.String(), r.cell(a.result))
		}
	}
}
