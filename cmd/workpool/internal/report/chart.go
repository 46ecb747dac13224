package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// The plot's edges in a chart's view box, which report.html sets to 480 × 290.
const (
	plotLeft, plotRight = 60.0, 464.0
	plotTop, plotBottom = 24.0, 244.0

	tickGap = 24 // the least distance between labels on the x axis
)

type point struct{ X, Y float64 }

// A series is a named line, in the data's units.
type series struct {
	Name, Class string
	points      []point
}

// A chart is a line chart, laid out for the template to draw.
type chart struct {
	Title, XLabel  string
	XTicks, YTicks []mark
	Lines          []line
	Bands          []band

	logX             bool
	left, right, top float64 // in the data's units
}

// A mark is a label at a place along an axis.
type mark struct {
	At    float64
	Label string
}

// A band is a labelled stretch of the x axis, which may be as thin as a line.
type band struct {
	mark        // at its middle
	Left, Width float64
}

// A line is a series in the view box's units.
type line struct {
	series
	Path string
	Dots []dot
}

type dot struct {
	point
	Tip string
}

// newChart plots the series from a y of 0. The x axis spans xTicks, which rise.
func newChart(title, xLabel string, logX bool, xTicks []float64, all ...series) *chart {
	c := &chart{Title: title, XLabel: xLabel, logX: logX, left: xTicks[0], right: xTicks[len(xTicks)-1]}
	for _, s := range all {
		for _, p := range s.points {
			c.top = max(c.top, p.Y)
		}
	}
	yTicks := ticks(c.top)
	c.top = yTicks[len(yTicks)-1]
	for _, y := range yTicks {
		c.YTicks = append(c.YTicks, mark{c.y(y), short(y)})
	}
	for _, x := range xTicks {
		if n := len(c.XTicks); n == 0 || c.x(x)-c.XTicks[n-1].At >= tickGap {
			c.XTicks = append(c.XTicks, mark{c.x(x), short(x)})
		}
	}
	for _, s := range all {
		l := line{series: s}
		var path []string
		for _, p := range s.points {
			at := point{c.x(p.X), c.y(p.Y)}
			path = append(path, fmt.Sprint(at.X, ",", at.Y))
			l.Dots = append(l.Dots, dot{at, fmt.Sprintf("%s: %s at %s", s.Name, short(p.Y), short(p.X))})
		}
		l.Path = strings.Join(path, " ")
		c.Lines = append(c.Lines, l)
	}
	return c
}

// markX draws a band, as much of it as is on the axis.
func (c *chart) markX(from, to float64, label string) {
	left, right := c.x(min(max(from, c.left), c.right)), c.x(min(max(to, c.left), c.right))
	c.Bands = append(c.Bands, band{mark{(left + right) / 2, label}, left, max(right-left, 0.01)})
}

func (c *chart) x(x float64) float64 {
	const margin = 12
	along := (x - c.left) / (c.right - c.left)
	if c.logX {
		along = math.Log(x/c.left) / math.Log(c.right/c.left)
	}
	if c.left == c.right {
		along = 0.5
	}
	return math.Round(plotLeft + margin + along*(plotRight-plotLeft-2*margin))
}

func (c *chart) y(y float64) float64 {
	return math.Round(plotBottom - y/c.top*(plotBottom-plotTop))
}

// ticks returns up to six round numbers, from 0 to top or beyond.
func ticks(top float64) []float64 {
	if top < 1e-9 || top > 1e15 {
		top = 1
	}
	unit := math.Pow(10, math.Floor(math.Log10(top/5)))
	step := 10 * unit
	for _, multiple := range []float64{5, 2, 1} {
		if 5*multiple*unit >= top {
			step = multiple * unit
		}
	}
	all := []float64{0}
	for all[len(all)-1] < top {
		all = append(all, float64(len(all))*step)
	}
	return all
}

// short returns x to four significant digits.
func short(x float64) string {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 4, 64), 64)
	return humanize.Commaf(x)
}
