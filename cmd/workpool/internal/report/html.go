package report

import (
	_ "embed" // for the template
	"fmt"
	"html/template"
	"io"
	"time"

	"github.com/workpool/workpool/cmd/workpool/internal/plain"
	"github.com/workpool/workpool/cmd/workpool/internal/result"
)

//go:embed report.html
var pageSource string

// HTML writes a web page that needs no other file, and has no script.
func HTML(w io.Writer, r *result.Result) error {
	t, err := template.New("report").Parse(pageSource)
	if err != nil {
		return err
	}
	page := struct {
		Answer, Started          string
		Header, Remarks, Tuning  []Fact
		Figures, Durations       Table
		SizeCharts, TuningCharts []*chart
	}{
		Answer:     plain.Line(r.Answer.Sentence),
		Started:    r.Started.UTC().Format(time.DateTime) + " UTC",
		Header:     header(r),
		Remarks:    remarks(r),
		Figures:    figures(r),
		Durations:  durations(r),
		SizeCharts: sizeCharts(r),
	}
	if r.Tuned != nil {
		page.Tuning, page.TuningCharts = tuning(r), tuningCharts(r)
	}
	return t.Execute(w, page)
}

func sizeCharts(r *result.Result) []*chart {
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
	throughput := []series{{"one round", "scatter", rounds}, {"mean", "first", mean}}
	if sizes := r.Candidates(); len(sizes) > 0 {
		const enough = 1 - result.Tolerance
		throughput = append(throughput, level(plain.Percent(enough)+" of the best", enough*result.Best(sizes).Throughput, workers))
	}
	charts := []*chart{
		newChart("Throughput, tasks/s", "workers", true, workers, throughput...),
		newChart("Latency, ms", "workers", true, workers, series{"p50", "first", p50}, series{"p99", "second", p99}),
	}
	if knee := r.Answer.Workers; knee > 0 {
		for _, c := range charts {
			c.markX(float64(knee), fmt.Sprint("knee: ", knee))
		}
	}
	return charts
}

func tuningCharts(r *result.Result) []*chart {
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
	if sizes := r.Candidates(); len(sizes) > 0 && r.Plan.Tasks == 0 {
		speed = append(speed, level("best fixed size", result.Best(sizes).Throughput, seconds))
	}
	return []*chart{
		newChart("Limit from a cold start", "seconds", false, seconds, limit...),
		newChart("Its throughput, tasks/s", "seconds", false, seconds, speed...),
	}
}

// level returns a horizontal line across xs.
func level(name string, y float64, xs []float64) series {
	return series{name, "level bare", []point{{xs[0], y}, {xs[len(xs)-1], y}}}
}
