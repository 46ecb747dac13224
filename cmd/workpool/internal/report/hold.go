package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/workpool/workpool/internal/words"
	"github.com/workpool/workpool/sweep"
)

var verdicts = map[sweep.Verdict]string{
	"":               "cut short",
	sweep.Held:       "held",
	sweep.Failed:     "tasks failed",
	sweep.Slowed:     "throughput fell",
	sweep.FellBehind: "fell behind the arrivals",
	sweep.MissedGoal: "missed the goal",
}

func verdict(h sweep.Hold) string {
	if h.Overload {
		return "to use up any burst: " + verdicts[h.Verdict]
	}
	return verdicts[h.Verdict]
}

func holds(r *sweep.Result) Table {
	t := Table{Heading: []string{"workers", "for", "tasks/s", "at the end", "p50", "p99", "errors"}}
	if r.Plan.Rate > 0 {
		t.Heading = append(t.Heading, "p99 wait")
	}
	for _, h := range r.Holds {
		row := Row{Note: verdict(h), Knee: h.Workers == r.Answer.Workers && !h.Overload, Cells: []string{
			strconv.Itoa(h.Workers), words.Seconds(h.Seconds), words.Number(h.Throughput()), words.Number(h.Sustained),
			latency(h.P50), latency(h.P99), humanize.Comma(int64(h.Failed)),
		}}
		if r.Plan.Rate > 0 {
			row.Cells = append(row.Cells, latency(h.WaitP99))
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

// A trace is one figure of a hold's intervals.
type trace struct {
	name  string
	value func(sweep.Interval) float64
}

var (
	successes = trace{"tasks/s", func(i sweep.Interval) float64 { return i.Throughput() }}
	failures  = trace{"errors/s", func(i sweep.Interval) float64 { return float64(i.Failed) / max(i.Seconds, 1e-9) }}
	p50s      = trace{"p50", func(i sweep.Interval) float64 { return i.P50 }}
	p99s      = trace{"p99", func(i sweep.Interval) float64 { return i.P99 }}
	waits     = trace{"p99 wait", func(i sweep.Interval) float64 { return i.WaitP99 }}
)

func (t trace) of(h sweep.Hold) []float64 {
	values := make([]float64, len(h.Intervals))
	for i, interval := range h.Intervals {
		values[i] = t.value(interval)
	}
	return values
}

// holdSparklines draws the answer's hold over time, or else the last one.
func holdSparklines(r *sweep.Result) []Fact {
	h := r.Holds[len(r.Holds)-1]
	if i := slices.IndexFunc(r.Holds, func(h sweep.Hold) bool { return h.Workers == r.Answer.Workers && !h.Overload }); i >= 0 {
		h = r.Holds[i]
	}
	if len(h.Intervals) == 0 {
		return nil
	}
	line := func(t trace, word func(float64) string) Fact {
		values := t.of(h)
		return Fact{fmt.Sprintf("%s at %d", t.name, h.Workers), fmt.Sprintf("%s %s to %s", sparkline(values), word(slices.Min(values)), word(slices.Max(values)))}
	}
	facts := []Fact{line(successes, words.Number), line(p99s, latency), line(failures, words.Number)}
	if r.Plan.Rate > 0 {
		facts = append(facts, line(waits, latency))
	}
	return facts
}

// A holdSection is one hold on the page.
type holdSection struct {
	Title  string
	Charts []*chart
}

// holdSections has the latest first, since that is usually the answer's.
func holdSections(r *sweep.Result) (sections []holdSection) {
	for _, h := range slices.Backward(r.Holds) {
		if len(h.Intervals) == 0 {
			continue
		}
		unit, per := timeUnit(h.Intervals[len(h.Intervals)-1].End)
		times := ticks(0.98 * h.Intervals[len(h.Intervals)-1].End / per) // a slight overrun is not worth another tick
		line := func(t trace, class string) series {
			s := series{Name: t.name, Class: class + " bare"}
			for _, i := range h.Intervals {
				if i.Succeeded > 0 || t.name == successes.name || t.name == failures.name {
					s.points = append(s.points, point{i.End / per, t.value(i)})
				}
			}
			return s
		}
		rates := []series{line(successes, "first"), line(failures, "third")}
		if r.Answer.Quota > 0 {
			rates = append(rates, level("quota", r.Answer.Quota, times))
		}
		latencies := []series{line(p50s, "first"), line(p99s, "second")}
		if r.Plan.Rate > 0 {
			latencies = append(latencies, line(waits, "third"))
		}
		sections = append(sections, holdSection{words.Count(h.Workers, "worker") + ", " + verdict(h), []*chart{
			newChart("Throughput and errors", unit, false, times, rates...),
			newChart("Latency, ms", unit, false, times, withGoal(r, latencies, times)...),
		}})
	}
	return sections
}

// timeUnit returns the unit for an axis of that many seconds, and the seconds in one.
func timeUnit(seconds float64) (string, float64) {
	switch {
	case seconds > 3*60*60:
		return "hours", 60 * 60
	case seconds > 3*60:
		return "minutes", 60
	}
	return "seconds", 1
}
