package report

import (
	_ "embed" // for the template
	"fmt"
	"html/template"
	"io"
	"slices"
	"time"

	"github.com/workpool/workpool/cmd/workpool/internal/plain"
	"github.com/workpool/workpool/internal/words"
	"github.com/workpool/workpool/sweep"
)

//go:embed report.html
var pageSource string

// HTML writes a web page that needs no other file, and has no script.
func HTML(w io.Writer, r *sweep.Result) error {
	t, err := template.New("report").Parse(pageSource)
	if err != nil {
		return err
	}
	page := struct {
		Answer, Started           string
		Header, Remarks, Tuning   []Fact
		Figures, Durations, Holds Table
		HoldSections              []holdSection
		SizeCharts, TuningCharts  []*chart
	}{
		Answer:       plain.Line(r.Answer.Sentence),
		Started:      r.Started.UTC().Format(time.DateTime) + " UTC",
		Header:       header(r),
		Remarks:      remarks(r),
		Figures:      figures(r),
		Durations:    durations(r),
		SizeCharts:   sizeCharts(r),
		Holds:        holds(r),
		HoldSections: holdSections(r),
	}
	if r.Tuned != nil {
		page.Tuning, page.TuningCharts = tuning(r), tuningCharts(r)
	}
	return t.Execute(w, page)
}

func sizeCharts(r *sweep.Result) []*chart {
	if len(r.Sizes) == 0 {
		return nil
	}
	var workers []float64
	var mean, rounds, p50, p99 []point
	for _, s := range r.Sizes {
		x := float64(s.Workers)
		workers = append(workers, x)
		mean = append(mean, point{x, s.Throughput})
		for _, round := range s.Rounds {
			rounds = append(rounds, point{x, round.Throughput()})
		}
		if s.Succeeded > 0 {
			p50, p99 = append(p50, point{x, s.P50}), append(p99, point{x, s.P99})
		}
	}
	throughput := append([]series{{"one round", "scatter", rounds}, {"mean", "first", mean}}, grounds(r, workers)...)
	charts := []*chart{
		newChart("Throughput, tasks/s", "workers", true, workers, throughput...),
		newChart("Latency, ms", "workers", true, workers, withGoal(r, []series{{"p50", "first", p50}, {"p99", "second", p99}}, workers)...),
	}
	for _, c := range charts {
		if a := r.Answer; a.Workers > 0 {
			c.markX(float64(a.Workers), float64(a.Workers), fmt.Sprint("knee: ", a.Workers))
		} else if a.Low > 0 && a.High >= a.Low {
			c.markX(float64(a.Low), float64(a.High), fmt.Sprintf("knee: %d to %d", a.Low, a.High))
		}
	}
	return charts
}

// grounds returns the line that the answer had to reach. If holds overruled the rounds it is theirs, and they are
// drawn too.
func grounds(r *sweep.Result, workers []float64) []series {
	line := func(of string, best float64) series {
		const enough = 1 - sweep.Tolerance
		return level(words.Percent(enough)+" of the best"+of, enough*best, workers)
	}
	if sustained, best := overruling(r); best > 0 {
		return []series{{"sustained", "second dots", sustained}, line(" that held", best)}
	}
	withinGoal, of := *r, ""
	if r.Plan.P99Goal > 0 {
		withinGoal.Sizes = slices.DeleteFunc(slices.Clone(r.Sizes), func(s sweep.Size) bool { return 100*s.OverGoal > s.Succeeded })
		of = " within the goal"
	}
	if best, ok := withinGoal.Best(); ok {
		return []series{line(of, best.Throughput)}
	}
	return nil
}

// overruling returns what the holds sustained, and the best that held, if the answer is below what the rounds
// suggested or is within a quota.
func overruling(r *sweep.Result) (sustained []point, best float64) {
	first := slices.IndexFunc(r.Holds, func(h sweep.Hold) bool { return !h.Overload })
	if a := r.Answer; first < 0 || a.Low == 0 || a.Quota == 0 && a.High >= r.Holds[first].Workers {
		return nil, 0
	}
	for _, h := range r.Holds {
		if h.Workers >= r.Sizes[0].Workers && h.Workers <= r.Sizes[len(r.Sizes)-1].Workers { // on the axis
			sustained = append(sustained, point{float64(h.Workers), h.Sustained})
		}
		if h.Verdict == sweep.Held && !h.Overload {
			best = max(best, h.Sustained)
		}
	}
	return sustained, best
}

func tuningCharts(r *sweep.Result) []*chart {
	path := r.Tuned.Path
	if len(path) == 0 {
		return nil
	}
	var limits, speeds []point
	for _, s := range path {
		limits, speeds = append(limits, point{s.Seconds, float64(s.Limit)}), append(speeds, point{s.Seconds, s.Throughput})
	}
	seconds := ticks(0.98 * path[len(path)-1].Seconds) // a slight overrun is not worth another tick
	limit, speed := []series{{"limit", "first bare", limits}}, []series{{"self-tuning", "first bare", speeds}}
	if knee := r.Answer.Workers; knee > 0 {
		limit = append(limit, level("knee", float64(knee), seconds))
	}
	if best, ok := r.Best(); ok && r.Plan.Tasks == 0 {
		speed = append(speed, level("best fixed size", best.Throughput, seconds))
	}
	return []*chart{
		newChart("Limit from a cold start", "seconds", false, seconds, limit...),
		newChart("Its throughput, tasks/s", "seconds", false, seconds, speed...),
	}
}

func withGoal(r *sweep.Result, latencies []series, xs []float64) []series {
	if r.Plan.P99Goal > 0 {
		return append(latencies, level("goal", r.Plan.P99Goal, xs))
	}
	return latencies
}

// level returns a horizontal line across xs.
func level(name string, y float64, xs []float64) series {
	return series{name, "level bare", []point{{xs[0], y}, {xs[len(xs)-1], y}}}
}
