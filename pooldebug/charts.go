package pooldebug

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/workpool/workpool/internal/observe"
)

// A chart's drawing is this many units wide and high, and is stretched to fit.
const (
	chartWidth  = 600
	chartHeight = 100
	mostColumns = 150
)

type chart struct {
	Title, Top, Span string
	Series           []series
}

type series struct {
	Name, Class string
	Latest      string
	Line, Area  string // paths
}

// A measure is what a series shows. It returns NaN for a column that has no value.
type measure struct {
	name, class string
	area        bool
	of          func(p *observe.Point, width time.Duration) float64
}

func perSecond(n uint64, width time.Duration) float64 { return float64(n) / width.Seconds() }

func meanOrNone(m observe.Mean) float64 {
	if m.Count == 0 {
		return math.NaN()
	}
	return float64(mean(m))
}

// Charts returns those of p. They span a minute at first, and grow with its history. The second that is under way
// is left out, since its counts are not yet whole.
func (p *pool) Charts() []chart {
	end, since := (p.look.Now - observe.HistorySpacing/2).Truncate(time.Second), p.look.History.Since.Truncate(time.Second)
	span := observe.HistorySpan
	for _, shorter := range []time.Duration{5 * time.Minute, 2 * time.Minute, time.Minute} {
		if end-since <= shorter {
			span = shorter
		}
	}
	width := max(span/mostColumns, time.Second)
	end = end.Truncate(width) // or else the shape would change with each second
	var columns []observe.Point
	limit := p.look.Tree.Limit
	for to := end; to-width >= max(since, end-span); to -= width {
		column := p.sum(to-width, to)
		limit = cmp.Or(column.Limit, limit)
		column.Limit = limit
		columns = append(columns, column)
	}

	c := canvas{columns, width, span}
	asCount, asRate, asTime := figure, func(x float64) string { return rate(x).String() }, func(x float64) string { return seconds(x).String() }
	return []chart{
		c.draw("Places", asCount, 1,
			measure{"running", "good", true, func(p *observe.Point, _ time.Duration) float64 { return float64(p.Running) }},
			measure{"limit", "bound", false, func(p *observe.Point, _ time.Duration) float64 { return float64(p.Limit) }}),
		c.draw("Backlog", asCount, 1,
			measure{"queued", "held", true, func(p *observe.Point, _ time.Duration) float64 { return float64(p.Queued) }}),
		c.draw("Throughput", asRate, 1,
			measure{"done", "good", true, func(p *observe.Point, w time.Duration) float64 { return perSecond(p.Succeeded, w) }},
			measure{"failed", "bad", false, func(p *observe.Point, w time.Duration) float64 { return perSecond(p.Failed, w) }},
			measure{"shed", "shed", false, func(p *observe.Point, w time.Duration) float64 { return perSecond(p.Shed, w) }}),
		c.draw("Mean time", asTime, 1e-6,
			measure{"run", "good", false, func(p *observe.Point, _ time.Duration) float64 { return meanOrNone(p.Run) }},
			measure{"wait", "held", false, func(p *observe.Point, _ time.Duration) float64 { return meanOrNone(p.Wait) }}),
	}
}

type canvas struct {
	columns     []observe.Point // the latest first
	width, span time.Duration
}

// draw returns a chart whose scale reaches at least to least.
func (c *canvas) draw(title string, format func(float64) string, least float64, measures ...measure) chart {
	values, top := make([][]float64, len(measures)), least
	for i, m := range measures {
		for j := range c.columns {
			v := m.of(&c.columns[j], c.width)
			values[i] = append(values[i], v)
			if v > top {
				top = v
			}
		}
	}
	top = roundUp(top)
	out := chart{Title: title, Top: format(top), Span: fmt.Sprintf("%.0f min", c.span.Minutes())}
	for i, m := range measures {
		s := series{Name: m.name, Class: m.class, Latest: "–"}
		if len(values[i]) > 0 && !math.IsNaN(values[i][0]) {
			s.Latest = format(values[i][0])
		}
		if i == 0 || slices.ContainsFunc(values[i], func(v float64) bool { return v > 0 }) { // or it would only hide the first
			s.Line = c.path(values[i], top)
		}
		if m.area && s.Line != "" {
			s.Area = fmt.Sprintf("%sV%dH%dZ", s.Line, chartHeight, chartWidth)
		}
		out.Series = append(out.Series, s)
	}
	return out
}

// path draws values as steps, from the right.
func (c *canvas) path(values []float64, top float64) string {
	var b strings.Builder
	x := func(column int) int { return chartWidth - int(time.Duration(column)*c.width*chartWidth/c.span) }
	y := func(v float64) float64 { return math.Round(10*chartHeight*(1-v/top)) / 10 }
	for i, v := range values {
		switch {
		case math.IsNaN(v):
			continue
		case i == 0 || math.IsNaN(values[i-1]):
			fmt.Fprintf(&b, "M%d %v", x(i), y(v))
		case y(v) != y(values[i-1]):
			fmt.Fprintf(&b, "V%v", y(v))
		}
		if i+1 == len(values) || y(v) != y(values[i+1]) {
			fmt.Fprintf(&b, "H%d", x(i+1))
		}
	}
	return b.String()
}

// roundUp returns the next round number from x, which is positive.
func roundUp(x float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(x)))
	for _, round := range []float64{1, 2, 3, 4, 5, 6, 8} {
		if x <= round*unit {
			return round * unit
		}
	}
	return 10 * unit
}
