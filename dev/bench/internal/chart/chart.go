// Package chart draws the benchmarks' plots as SVG, in one style, with gonum/plot.
package chart

import (
	"bytes"
	"cmp"
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A Role says whose figures a bar or a line shows, and so how it looks.
type Role int

// The roles.
const (
	Ours      Role = iota // blue
	Peer                  // orange
	Reference             // a dashed line, such as the ideal
)

var colors = [...]color.Color{
	Ours:      color.RGBA{0x09, 0x69, 0xda, 0xff},
	Peer:      color.RGBA{0xd4, 0x76, 0x0a, 0xff},
	Reference: color.Black,
}

func init() {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	plotter.DefaultFont = plot.DefaultFont
}

// A Line is a value over time. Each point's Y holds until the next point's X.
type Line struct {
	Name   string
	Role   Role
	Points []Point
}

// A Point is one corner of a [Line].
type Point = plotter.XY

// Steps draws lines on one pair of axes, with later lines on top. The Y axis starts at 0.
func Steps(title, xLabel string, lines ...Line) ([]byte, error) {
	p := newPlot(title)
	p.X.Label.Text = xLabel
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{0xe4}
	p.Add(grid)
	for _, l := range lines {
		steps, err := plotter.NewLine(plotter.XYs(l.Points))
		if err != nil {
			return nil, err
		}
		steps.StepStyle, steps.Color = plotter.PostStep, colors[l.Role]
		if l.Role == Reference {
			steps.Dashes = []vg.Length{3, 2}
		}
		p.Add(steps)
		if l.Name != "" {
			p.Legend.Add(l.Name, steps)
		}
	}
	p.Y.Min = 0

	// The legend has a margin of its own, where it can hide no line.
	const legendWidth = 72
	p.Legend.Top, p.Legend.Left, p.Legend.ThumbnailWidth = true, true, 12
	legend := p.Legend
	p.Legend = plot.NewLegend()
	return render(360, 180, func(c draw.Canvas) {
		p.Draw(draw.Crop(c, 0, -legendWidth, 0, 0))
		legend.Draw(draw.Crop(c, c.Size().X-legendWidth+8, 0, 0, -16))
	})
}

// A Panel is a set of bars that share a scale.
type Panel struct {
	Title string
	Bars  []Bar
}

// A Bar has its name before it and its note after it.
type Bar struct {
	Name, Note string
	Role       Role
	Value      float64
}

// Bars draws panels in two columns, above a caption. Each panel has a linear scale of its own,
// from 0: workloads differ too much to share one, and on a log scale a bar's length would not be
// its cost.
func Bars(caption string, panels []Panel) ([]byte, error) {
	const columns, panelHeight, captionHeight = 2, 96, 28
	plots := make([][]*plot.Plot, cmp.Or((len(panels)+columns-1)/columns, 1))
	for i := range plots {
		plots[i] = make([]*plot.Plot, columns)
	}
	for i, panel := range panels {
		p, err := panel.plot()
		if err != nil {
			return nil, err
		}
		plots[i/columns][i%columns] = p
	}
	return render(640, vg.Length(len(plots)*panelHeight+captionHeight), func(c draw.Canvas) {
		tiles := draw.Tiles{Rows: len(plots), Cols: columns, PadX: 12, PadY: 14, PadBottom: captionHeight}
		for row, canvases := range plot.Align(plots, tiles, c) {
			for column, canvas := range canvases {
				if p := plots[row][column]; p != nil {
					p.Draw(canvas)
				}
			}
		}
		c.FillText(newPlot("").Legend.TextStyle, c.Min, caption)
	})
}

func (panel Panel) plot() (*plot.Plot, error) {
	p := newPlot(panel.Title)
	names := make([]string, len(panel.Bars))
	var notes plotter.XYLabels
	for i, b := range panel.Bars {
		bar, err := plotter.NewBarChart(plotter.Values{b.Value}, 11)
		if err != nil {
			return nil, err
		}
		y := len(panel.Bars) - 1 - i // the first is at the top
		bar.Horizontal, bar.XMin, bar.Color, bar.LineStyle.Width = true, float64(y), colors[b.Role], 0
		p.Add(bar)
		names[y] = b.Name
		notes.XYs, notes.Labels = append(notes.XYs, Point{X: b.Value, Y: float64(y)}), append(notes.Labels, b.Note)
	}
	labels, err := plotter.NewLabels(notes)
	if err != nil {
		return nil, err
	}
	labels.Offset.X = 4
	for i := range labels.TextStyle {
		labels.TextStyle[i].Font.Size, labels.TextStyle[i].YAlign = textSize, draw.YCenter
	}
	p.Add(labels)
	p.NominalY(names...)
	p.HideX()
	return p, nil
}

const textSize = 9

func newPlot(title string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.Title.Padding, p.Title.TextStyle.Font.Size = title, 4, textSize+1
	for _, style := range []*draw.TextStyle{&p.X.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label, &p.Legend.TextStyle} {
		style.Font.Size = textSize
	}
	return p
}

// render gives paint a white canvas, so that the picture is legible on a dark page too.
func render(width, height vg.Length, paint func(draw.Canvas)) ([]byte, error) {
	const margin = 8
	svg := vgsvg.New(width, height)
	c := draw.New(svg)
	c.SetColor(color.White)
	c.Fill(c.Path())
	paint(draw.Crop(c, margin, -margin, margin, -margin))

	var b bytes.Buffer
	_, err := svg.WriteTo(&b)
	// Few readers have Liberation Sans. Arial has the same widths.
	return bytes.ReplaceAll(b.Bytes(), []byte("Liberation Sans"), []byte("Liberation Sans,Arial,sans-serif")), err
}
