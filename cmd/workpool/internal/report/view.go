// Package report shows a sweep: as it runs, and afterwards as text, CSV or a web page.
//
// A result may come from a file that anyone wrote, so its text is never trusted.
package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/workpool/workpool/cmd/workpool/internal/plain"
	"github.com/workpool/workpool/cmd/workpool/internal/result"
)

// This file words a result for both the text and the page.

// A Fact is a labelled line.
type Fact struct {
	Label, Text string
}

// A Table is rows of cells under a heading.
type Table struct {
	Heading []string
	Rows    []Row
}

// A Row is one size's cells.
type Row struct {
	Cells []string
	Note  string
	Knee  bool
}

// An entry is a pool's place in the tables and the bar chart.
type entry struct {
	label string
	knee  bool
	result.Figures
}

// entries lists the sizes, and then the self-tuning pool if it ran a round.
func entries(r *result.Result) []entry {
	var all []entry
	for _, s := range r.Sizes {
		all = append(all, entry{strconv.Itoa(s.Workers), s.Workers == r.Answer.Workers, s.Figures})
	}
	if r.Tuned != nil && len(r.Tuned.Rounds) > 0 {
		all = append(all, entry{label: "tuned", Figures: r.Tuned.Figures})
	}
	return all
}

func header(r *result.Result) []Fact {
	task := plain.Line(r.Target.Task)
	if r.Target.ParamRows > 0 {
		task += ", from " + plain.Count(r.Target.ParamRows, "row") + " of parameters"
	}
	m := r.Machine
	machine := fmt.Sprintf("%s (GOMAXPROCS %d), %s/%s, %s", plain.Count(m.Cores, "core"), m.GOMAXPROCS, m.OS, m.Arch, m.Go)

	round, arrivals := plain.Seconds(r.Plan.RoundSeconds), "in a burst"
	if r.Plan.Tasks > 0 {
		round = plain.Count(r.Plan.Tasks, "task")
	}
	if r.Plan.Rate > 0 {
		arrivals = "arriving at " + plain.Number(r.Plan.Rate) + "/s"
	}
	total := 0
	for _, s := range entries(r) {
		total += s.Succeeded + s.Failed
	}
	work := fmt.Sprintf("%s of %s a size, %s, queue %d; %s measured",
		plain.Count(r.Plan.Rounds, "round"), round, arrivals, r.Plan.Queue, plain.Count(total, "task"))
	return []Fact{{"Target", plain.Line(r.Target.Name)}, {"Task", task}, {"Machine", plain.Line(machine)}, {"Work", work}}
}

func durations(r *result.Result) Table {
	rounds := 0
	for _, s := range entries(r) {
		rounds = max(rounds, len(s.Rounds))
	}
	t := Table{Heading: []string{"workers"}}
	for i := range rounds {
		t.Heading = append(t.Heading, fmt.Sprint("round ", i+1))
	}
	t.Heading = append(t.Heading, "average")
	for _, s := range entries(r) {
		if len(s.Rounds) == 0 {
			continue
		}
		cells := make([]string, len(t.Heading))
		cells[0], cells[rounds+1] = s.label, plain.Seconds(s.MeanSeconds)
		for i, round := range s.Rounds {
			cells[i+1] = plain.Seconds(round.Seconds)
		}
		t.Rows = append(t.Rows, Row{Cells: cells, Knee: s.knee})
	}
	return t
}

func figures(r *result.Result) Table {
	t := Table{Heading: []string{"workers", "tasks/s", "spread", "p50", "p99", "errors", "peak running", "peak queued"}}
	if r.Plan.Rate > 0 {
		t.Heading = append(t.Heading, "p99 wait")
	}
	for _, s := range entries(r) {
		row := Row{Knee: s.knee}
		spread := "-"
		if len(s.Rounds) > 1 && s.Throughput > 0 {
			spread = "±" + plain.Percent(s.Spread/s.Throughput)
		}
		row.Cells = []string{
			s.label, plain.Number(s.Throughput), spread, latency(s.P50), latency(s.P99),
			humanize.Comma(int64(s.Failed)), strconv.Itoa(s.PeakRunning), strconv.Itoa(s.PeakQueued),
		}
		if r.Plan.Rate > 0 {
			row.Cells = append(row.Cells, latency(s.WaitP99))
		}
		if len(s.Rounds) == 0 {
			row.Note = "warm-up only"
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func latency(ms float64) string {
	if ms == 0 {
		return "-"
	}
	return plain.Seconds(ms / 1e3)
}

var climbEnds = map[result.ClimbEnd]string{
	result.AtErrors:  "tasks began to fail",
	result.AtLatency: "latency rose and throughput fell",
	result.AtPlateau: "more workers added no throughput",
	result.AtCeiling: "the most that --max-workers, --tasks or the server allows",
}

// remarks are what the tables do not show about the fixed sizes.
func remarks(r *result.Result) []Fact {
	var facts []Fact
	if reason, ok := climbEnds[r.ClimbEnd]; ok && len(r.Sizes) > 0 {
		facts = append(facts, Fact{"Climb", fmt.Sprintf("stopped at %d: %s", r.Sizes[len(r.Sizes)-1].Workers, reason)})
	}
	for _, s := range r.Sizes {
		if s.Failed > 0 {
			facts = append(facts, Fact{"Errors", fmt.Sprintf("began at %s with: %s", plain.Count(s.Workers, "worker"), plain.Line(s.FirstError))})
			break
		}
	}
	return facts
}

// tuning describes the self-tuning pool's run, which there must have been.
func tuning(r *result.Result) []Fact {
	t := r.Tuned
	cold := fmt.Sprintf("%s tasks/s over its first %s, under a ceiling of %d",
		plain.Number(t.ColdStart.Throughput()), plain.Seconds(t.ColdStart.Seconds), t.Ceiling)
	if t.ColdStart.Failed > 0 {
		cold += ", with " + plain.Count(t.ColdStart.Failed, "error")
	}
	facts := []Fact{{"Cold start", cold}}
	if share, stdErr, ok := r.TunedShare(); ok && len(t.Limits) > 0 {
		settled := plain.Percent(share)
		if len(t.Rounds) > 1 {
			settled += " ±" + plain.Percent(stdErr)
		}
		settled += fmt.Sprint(" of the best fixed size's throughput, at a limit of ", slices.Min(t.Limits))
		if high := slices.Max(t.Limits); high > slices.Min(t.Limits) {
			settled += fmt.Sprint(" to ", high)
		}
		facts = append(facts, Fact{"Rounds", settled})
	}
	return facts
}
