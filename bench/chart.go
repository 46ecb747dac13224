package main

import (
	"fmt"
	"html"
	"strings"
)

// The chart is a grid of panels, one per headline row. Each has its own linear
// scale from zero: the rows differ too much to share one, and on a log scale
// a bar's length would not be its cost.
const (
	chartColumns = 2
	chartMargin  = 24
	chartTop     = 76
	panelWidth   = 416
	panelHeight  = 132
	labelWidth   = 88
	longestBar   = 210
	barHeight    = 16
	barPitch     = 22
)

// It paints its own background, to be legible on a dark page too.
const chartHead = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">
<title>Time per task of workpool, a channel pool, the best library and a goroutine per task</title>
<rect width="%[1]d" height="%[2]d" rx="6" fill="#ffffff"/>
`

const (
	ourColor   = "#0969da"
	theirColor = "#afb8c1"
	quiet      = `fill="#59636e"`
)

// chart draws the headline rows among results as an SVG image.
func chart(results []result, machine string) string {
	var panels []result
	for _, res := range results {
		if res.headline != "" {
			panels = append(panels, res)
		}
	}
	lines := (len(panels) + chartColumns - 1) / chartColumns
	width, height := 2*chartMargin+chartColumns*panelWidth, chartTop+lines*panelHeight+chartMargin

	var b strings.Builder
	fmt.Fprintf(&b, chartHead, width, height)
	drawText(&b, chartMargin, 34, `font-size="17" font-weight="bold"`, "Nanoseconds per task: shorter is faster")
	drawText(&b, chartMargin, 54, quiet, "Medians; "+machine)
	for i, res := range panels {
		drawPanel(&b, res, chartMargin+i%chartColumns*panelWidth, chartTop+i/chartColumns*panelHeight)
	}
	drawText(&b, chartMargin, height-16, quiet, "Each panel has its own scale and shows its fastest library. In brackets: time over workpool's. † Unbounded queue. ‡ Bounds nothing.")
	b.WriteString("</svg>\n")
	return b.String()
}

func drawPanel(b *strings.Builder, res result, x, y int) {
	var bars []score
	var longest float64
	for _, r := range []rival{theSubject, theChannel, bestLibrary, theGo} {
		if s, ok := res.fastest(r); ok {
			bars, longest = append(bars, s), max(longest, s.time)
		}
	}
	ours, weRan := res.fastest(theSubject)

	drawText(b, x, y+14, `font-size="13" font-weight="bold"`, res.headline)
	for i, s := range bars {
		top, length := y+24+i*barPitch, max(1, int(longestBar*s.time/longest+0.5))
		color, style, value := theirColor, quiet, number(s.time)
		if s.role == roleSubject {
			color, style = ourColor, `font-weight="bold"`
		} else if weRan {
			value += " (" + ratio(s.time/ours.time) + ")"
		}
		drawText(b, x+labelWidth-8, top+12, style+` text-anchor="end"`, s.label())
		fmt.Fprintf(b, `<rect x="%d" y="%d" width="%d" height="%d" rx="2" fill="%s"/>`+"\n", x+labelWidth, top, length, barHeight, color)
		drawText(b, x+labelWidth+length+6, top+12, style, value)
	}
}

func drawText(b *strings.Builder, x, y int, attributes, text string) {
	fmt.Fprintf(b, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}
