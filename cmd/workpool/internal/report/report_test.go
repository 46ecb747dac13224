package report

import (
	"io"
	"math"
	"strings"
	"testing"

	"github.com/workpool/workpool/sweep"
)

// figuresOf returns two rounds of 100 tasks.
func figuresOf(first, second float64) sweep.Figures {
	counts := sweep.Counts{Succeeded: 100, PeakRunning: 2, PeakQueued: 98}
	return sweep.Figures{
		Rounds:      []sweep.Round{{Seconds: first, Counts: counts}, {Seconds: second, Counts: counts}},
		MeanSeconds: (first + second) / 2,
		Throughput:  (100/first + 100/second) / 2,
		Spread:      (100/first - 100/second) / math.Sqrt2,
		Latency:     sweep.Latency{P50: 0.5, P99: 12},
		Counts:      sweep.Counts{Succeeded: 200, PeakRunning: 2, PeakQueued: 98, Rows: 500},
	}
}

// holdOf returns a hold of two seconds, in the second of which some tasks may fail.
func holdOf(workers, failed int, verdict sweep.Verdict) sweep.Hold {
	second := func(end float64, failed int) sweep.Interval {
		return sweep.Interval{End: end, Round: sweep.Round{Seconds: 1, Counts: sweep.Counts{Succeeded: 400 - failed, Failed: failed}}, Latency: sweep.Latency{P50: 1, P99: 4 * end}}
	}
	return sweep.Hold{
		Workers: workers, Verdict: verdict, Sustained: float64(400 - failed),
		Round:     sweep.Round{Seconds: 2, Counts: sweep.Counts{Succeeded: 800 - failed, Failed: failed}},
		Latency:   sweep.Latency{P50: 1, P99: 7},
		Intervals: []sweep.Interval{second(1, 0), second(2, failed)},
	}
}

func example() *sweep.Result {
	return &sweep.Result{
		Plan: sweep.Plan{Rounds: 2, Tasks: 100},
		Sizes: []sweep.Size{
			{Workers: 1, Figures: figuresOf(0.4, 0.5)},
			{Workers: 2, Figures: figuresOf(0.2, 0.25)},
			{Workers: 4, WarmUps: []sweep.Round{{}}, Figures: sweep.Figures{Counts: sweep.Counts{Failed: 7, FirstError: "busy"}}},
		},
		ClimbEnd: sweep.AtErrors,
		Tuned: &sweep.Tuned{
			Figures: figuresOf(0.25, 0.3125),
			Limits:  []int{2, 3},
			Path:    []sweep.Sample{{Seconds: 1, Limit: 4, Throughput: 10}, {Seconds: 2, Limit: 2, Throughput: 400}},
		},
		Holds:      []sweep.Hold{holdOf(4, 300, sweep.Failed), holdOf(2, 0, sweep.Held)},
		CountsRows: true,
		Answer:     sweep.Answer{Kind: sweep.Knee, Workers: 2, Low: 2, High: 2, Sentence: "Use 2 workers: 450 tasks/s, the best measured."},
	}
}

func plainText(w io.Writer, r *sweep.Result) error { return Text(w, r, false) }

func render(t *testing.T, write func(io.Writer, *sweep.Result) error, r *sweep.Result, wants ...string) string {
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
		"2.50 a task",
		"      4  2.00 s      250         100  1.00 ms  7.00 ms     300  tasks failed\n",
		"p99 at 2       ▅█ 4.00 ms to 8.00 ms\n",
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

func TestHTMLDrawsEachHold(t *testing.T) {
	render(t, HTML, example(), "<h3>4 workers, tasks failed</h3>", "<h3>2 workers, held</h3>",
		"<title>tasks/s: 100 at 2</title>", "<title>errors/s: 300 at 2</title>", "<title>p99: 8 at 2</title>")
}

func TestARangeIsMarked(t *testing.T) {
	r := example()
	r.Answer = sweep.Answer{Kind: sweep.Noise, Low: 2, High: 64}
	render(t, plainText, r, " 225\n", " 450 ← in the range\n")
	render(t, HTML, r, `<rect x="262" width="190"`, "knee: 2 to 64")
}

func TestTimedRoundsHaveNoTableOfDurations(t *testing.T) {
	r := example()
	r.Plan.Tasks, r.Plan.RoundSeconds = 0, 0.2
	if got := render(t, plainText, r) + render(t, HTML, r); strings.Contains(got, "round 1") {
		t.Errorf("got\n%s", got)
	}
}

func TestAQueryThatMatchesNothingIsPointedOut(t *testing.T) {
	r := example()
	r.Sizes[0].Rows, r.Sizes[1].Rows = 0, 0
	render(t, plainText, r, "no task read or wrote a row")
}

func TestTextFromASavedResultStaysText(t *testing.T) {
	const hostile = "=1+1<script>\x1b[2J\n"
	r := example()
	r.Target, r.Machine.OS = sweep.Target{Name: hostile, Task: hostile}, hostile
	r.Sizes[2].FirstError, r.Answer.Sentence = hostile, hostile
	for bad, write := range map[string]func(io.Writer, *sweep.Result) error{"\x1b": plainText, "<script": HTML, "=": CSV} {
		if got := render(t, write, r); strings.Contains(got, bad) {
			t.Errorf("%q is in\n%s", bad, got)
		}
	}
}

func TestASweepCutShortAtAnyPointCanBeDrawn(t *testing.T) {
	for _, r := range []*sweep.Result{
		{},
		{Sizes: []sweep.Size{{Workers: 1}}},
		{Sizes: []sweep.Size{{Workers: 1}}, Tuned: &sweep.Tuned{}},
		{Tuned: &sweep.Tuned{Path: []sweep.Sample{{}}}},
		{Holds: []sweep.Hold{{}}},
		{Holds: []sweep.Hold{{Intervals: []sweep.Interval{{}}}}},
	} {
		r.Incomplete = true
		r.Answer = sweep.Answer{Kind: sweep.Incomplete, Sentence: "cut short"}
		if got := render(t, plainText, r, "cut short") + render(t, HTML, r, "cut short"); strings.Contains(got, "NaN") {
			t.Errorf("got\n%s", got)
		}
	}
}

func TestTheChartsLineIsTheOneThatTheAnswerReached(t *testing.T) {
	overruled, withGoal, inDoubt := example(), example(), example()
	overruled.Holds = []sweep.Hold{holdOf(2, 210, sweep.Slowed), holdOf(1, 200, sweep.Held)}
	overruled.Answer = sweep.Answer{Kind: sweep.Knee, Workers: 1, Low: 1, High: 1}
	withGoal.Holds, withGoal.Plan.P99Goal, withGoal.Sizes[1].OverGoal, withGoal.Answer = nil, 10, 50, overruled.Answer
	inDoubt.Holds, inDoubt.Answer = overruled.Holds, sweep.Answer{Kind: sweep.Noise, Low: 1, High: 2}
	for name, c := range map[string]struct {
		result *sweep.Result
		best   float64
	}{
		"95% of the best that held":       {overruled, 200},
		"95% of the best within the goal": {withGoal, 225},
		"95% of the best":                 {inDoubt, 450},
	} {
		lines := sizeCharts(c.result)[0].Lines
		if got := lines[len(lines)-1]; got.Name != name || math.Abs(got.points[0].Y-0.95*c.best) > 0.01 {
			t.Errorf("got %q at %v, want %q of %v", got.Name, got.points[0].Y, name, c.best)
		}
	}
}
