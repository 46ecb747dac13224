package report

import (
	"io"
	"strings"
	"testing"

	"github.com/workpool/workpool/cmd/workpool/internal/result"
)

// figuresOf returns two rounds of 100 tasks.
func figuresOf(first, second float64) result.Figures {
	counts := result.Counts{Succeeded: 100, PeakRunning: 2, PeakQueued: 98}
	f := result.Figures{
		Rounds:  []result.Round{{Seconds: first, Counts: counts}, {Seconds: second, Counts: counts}},
		Latency: result.Latency{P50: 0.5, P99: 12},
	}
	f.Summarize(f.Rounds)
	return f
}

func example() *result.Result {
	r := &result.Result{
		Plan: result.Plan{Rounds: 2, Tasks: 100},
		Sizes: []result.Size{
			{Workers: 1, Figures: figuresOf(0.4, 0.5)},
			{Workers: 2, Figures: figuresOf(0.2, 0.25)},
			{Workers: 4, Figures: result.Figures{Counts: result.Counts{Failed: 7, FirstError: "busy"}}},
		},
		ClimbEnd: result.AtErrors,
		Tuned: &result.Tuned{
			Figures: figuresOf(0.25, 0.3125),
			Limits:  []int{2, 3},
			Path:    []result.Sample{{Seconds: 1, Limit: 4, Throughput: 10}, {Seconds: 2, Limit: 2, Throughput: 400}},
		},
	}
	r.Answer = r.Conclude()
	return r
}

func plainText(w io.Writer, r *result.Result) error { return Text(w, r, false) }

func render(t *testing.T, write func(io.Writer, *result.Result) error, r *result.Result, wants ...string) string {
	t.Helper()
	var b strings.Builder
	if err := write(&b, r); err != nil {
		t.Fatal(err)
	}
	for _, want := range wants {
		if !strings.Contains(b.String(), want) {
			t.Errorf("want %q in\n%s", want, &b)
		}
	}
	return b.String()
}

func TestTextShowsEachFigure(t *testing.T) {
	render(t, plainText, example(),
		"2 rounds of 100 tasks a size",
		"      2   200 ms   250 ms   225 ms\n",
		"      2      450    ±16%  500 µs  12.0 ms       0             2           98\n",
		"7             0            0  warm-up only\n",
		"      1  "+strings.Repeat("█", 24)+" 225\n",
		"█ 450 ← knee\n",
		"stopped at 4: tasks began to fail",
		"began at 4 workers with: busy",
		"80% ±2.2% of the best fixed size's throughput, at a limit of 2 to 3",
		"\nUse 2 workers: 450 tasks/s, the best measured.\n")
}

func TestCSVHasARowForEachPool(t *testing.T) {
	render(t, CSV, example(), "\n2,true,2,450,70.710678,0.5,12,0,200,0,2,98,0.225,0.2 0.25\n", "\n4,false,0,", "\ntuned,false,2,360,")
}

func TestHTMLMarksTheKneeAndDrawsThePath(t *testing.T) {
	render(t, HTML, example(),
		`<text x="262" y="14">knee: 2</text>`, // half way from 1 to 4, on a logarithmic axis
		`<polyline points="72,145 262,46 452,244"/>`,
		"<title>limit: 4 at 1</title>")
}

func TestTextFromASavedResultStaysText(t *testing.T) {
	const hostile = "=1+1<script>\x1b[2J\n"
	r := example()
	r.Target, r.Machine.OS = result.Target{Name: hostile, Task: hostile}, hostile
	r.Sizes[2].FirstError, r.Answer.Sentence = hostile, hostile
	for bad, write := range map[string]func(io.Writer, *result.Result) error{"\x1b": plainText, "<script": HTML, "=": CSV} {
		if got := render(t, write, r); strings.Contains(got, bad) {
			t.Errorf("%q is in\n%s", bad, got)
		}
	}
}

func TestASweepCutShortAtAnyPointCanBeDrawn(t *testing.T) {
	for _, r := range []*result.Result{
		{},
		{Sizes: []result.Size{{Workers: 1}}},
		{Sizes: []result.Size{{Workers: 1}}, Tuned: &result.Tuned{}},
		{Tuned: &result.Tuned{Path: []result.Sample{{}}}},
	} {
		r.Incomplete = true
		r.Answer = r.Conclude()
		if got := render(t, plainText, r, "cut short") + render(t, HTML, r, "cut short"); strings.Contains(got, "NaN") {
			t.Errorf("got\n%s", got)
		}
	}
}
