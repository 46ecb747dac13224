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
	"github.com/workpool/workpool/internal/words"
	"github.com/workpool/workpool/sweep"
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
	label   string
	knee    bool
	inRange bool // of an answer that names no one size
	note    string
	sweep.Figures
}

// entries lists the sizes, and then the self-tuning pool if it ran a round.
func entries(r *sweep.Result) []entry {
	var all []entry
	for _, s := range r.Sizes {
		e := entry{label: strconv.Itoa(s.Workers), knee: s.Workers == r.Answer.Workers, Figures: s.Figures}
		e.inRange = r.Answer.Kind == sweep.Noise && r.Answer.Low <= s.Workers && s.Workers <= r.Answer.High
		switch {
		case len(s.Rounds) > 0:
		case len(s.WarmUps) == 0 && len(r.Holds) > 0:
			e.note = "hold only"
		default:
			e.note = "warm-up only"
		}
		all = append(all, e)
	}
	if r.Tuned != nil && len(r.Tuned.Rounds) > 0 {
		all = append(all, entry{label: "tuned", Figures: r.Tuned.Figures})
	}
	return all
}

func header(r *sweep.Result) []Fact {
	task := plain.Line(r.Target.Task)
	if r.Target.ParamRows > 0 {
		task += ", from " + words.Count(r.Target.ParamRows, "row") + " of parameters"
	}
	m := r.Machine
	machine := fmt.Sprintf("%s (GOMAXPROCS %d), %s/%s, %s", words.Count(m.Cores, "core"), m.GOMAXPROCS, m.OS, m.Arch, m.Go)

	round, arrivals := "at least "+words.Seconds(r.Plan.RoundSeconds), "in a burst"
	if r.Plan.Tasks > 0 {
		round = words.Count(r.Plan.Tasks, "task")
	}
	if r.Plan.Rate > 0 {
		arrivals = "arriving at " + words.Number(r.Plan.Rate) + "/s"
	}
	total := 0
	for _, s := range entries(r) {
		total += s.Succeeded + s.Failed
	}
	work := fmt.Sprintf("%s of %s a size, %s, queue %d; %s measured",
		words.Count(r.Plan.Rounds, "round"), round, arrivals, r.Plan.Queue, words.Count(total, "task"))
	facts := []Fact{{"Target", plain.Line(r.Target.Name)}, {"Task", task}, {"Machine", plain.Line(machine)}, {"Work", work}}
	if r.Plan.P99Goal > 0 {
		facts = append(facts, Fact{"Goal", "p99 under " + latency(r.Plan.P99Goal)})
	}
	return facts
}

// durations is empty for timed rounds, which all last about as long as they were told to.
func durations(r *sweep.Result) Table {
	if r.Plan.Tasks == 0 {
		return Table{}
	}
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
		cells[0], cells[rounds+1] = s.label, words.Seconds(s.MeanSeconds)
		for i, round := range s.Rounds {
			cells[i+1] = words.Seconds(round.Seconds)
		}
		t.Rows = append(t.Rows, Row{Cells: cells, Knee: s.knee})
	}
	return t
}

func figures(r *sweep.Result) Table {
	t := Table{Heading: []string{"workers", "tasks/s", "spread", "p50", "p99", "errors", "peak running", "peak queued"}}
	if r.Plan.Rate > 0 {
		t.Heading = append(t.Heading, "p99 wait")
	}
	for _, s := range entries(r) {
		row := Row{Knee: s.knee, Note: s.note}
		spread := "-"
		if len(s.Rounds) > 1 && s.Throughput > 0 {
			spread = "±" + words.Percent(s.Spread/s.Throughput)
		}
		row.Cells = []string{
			s.label, words.Number(s.Throughput), spread, latency(s.P50), latency(s.P99),
			humanize.Comma(int64(s.Failed)), strconv.Itoa(s.PeakRunning), strconv.Itoa(s.PeakQueued),
		}
		if r.Plan.Rate > 0 {
			row.Cells = append(row.Cells, latency(s.WaitP99))
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func latency(ms float64) string {
	if ms == 0 {
		return "-"
	}
	return words.Seconds(ms / 1e3)
}

var climbEnds = map[sweep.ClimbEnd]string{
	sweep.AtErrors:  "tasks began to fail",
	sweep.AtLatency: "latency rose and throughput fell",
	sweep.AtPlateau: "more workers added no throughput",
	sweep.AtCeiling: "the most that --max-workers, --tasks or the server allows",
	sweep.AtGoal:    "p99 passed the goal",
}

// remarks are what the tables do not show about the fixed sizes.
func remarks(r *sweep.Result) []Fact {
	var facts []Fact
	if reason, ok := climbEnds[r.ClimbEnd]; ok && len(r.Sizes) > 0 {
		facts = append(facts, Fact{"Climb", fmt.Sprintf("stopped at %d: %s", r.Sizes[len(r.Sizes)-1].Workers, reason)})
	}
	for _, s := range r.Sizes {
		if s.Failed > 0 {
			facts = append(facts, Fact{"Errors", fmt.Sprintf("began at %s with: %s", words.Count(s.Workers, "worker"), plain.Line(s.FirstError))})
			break
		}
	}
	if r.CountsRows {
		facts = append(facts, Fact{"Rows", rowsPerTask(r)})
	}
	return facts
}

func rowsPerTask(r *sweep.Result) string {
	var rows, tasks float64
	for _, s := range r.Sizes {
		rows, tasks = rows+float64(s.Rows), tasks+float64(s.Succeeded)
	}
	if rows <= 0 || tasks <= 0 {
		return "none: no task read or wrote a row, so check the query and its parameters"
	}
	return words.Number(rows/tasks) + " a task"
}

// tuning describes the self-tuning pool's run, which there must have been.
func tuning(r *sweep.Result) []Fact {
	t := r.Tuned
	cold := fmt.Sprintf("%s tasks/s over its first %s, under a ceiling of %d",
		words.Number(t.ColdStart.Throughput()), words.Seconds(t.ColdStart.Seconds), t.Ceiling)
	if t.ColdStart.Failed > 0 {
		cold += ", with " + words.Count(t.ColdStart.Failed, "error")
	}
	facts := []Fact{{"Cold start", cold}}
	if share, stdErr, ok := r.TunedShare(); ok && len(t.Limits) > 0 {
		settled := words.Percent(share)
		if len(t.Rounds) > 1 {
			settled += " ±" + words.Percent(stdErr)
		}
		settled += fmt.Sprint(" of the best fixed size's throughput, at a limit of ", slices.Min(t.Limits))
		if high := slices.Max(t.Limits); high > slices.Min(t.Limits) {
			settled += fmt.Sprint(" to ", high)
		}
		facts = append(facts, Fact{"Rounds", settled})
	}
	return facts
}
