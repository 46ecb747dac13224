package main

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/workpool/workpool/internal/tune/livetest"
)

// The picture, and the edges of the area inside its axes.
const (
	width, height = 440, 240
	left, right   = 44, width - 16
	top, bottom   = 34, height - 26
)

const (
	tunedColor = "#0969da"
	peerColor  = "#d4760a"
	inkColor   = "#24292f"
	gridColor  = "#e1e4e8"
)

// A canvas has time across, and the limit upward from 0.
type canvas struct {
	bytes.Buffer
	seconds, limit float64 // the ends of the axes
}

func (c *canvas) x(at time.Duration) float64 {
	return left + (right-left)*min(at.Seconds()/c.seconds, 1)
}

func (c *canvas) y(limit int) float64 { return bottom - (bottom-top)*float64(limit)/c.limit }

// plot draws the limits of the tuned pool and of the best peer, and the knee.
func plot(r row) []byte {
	sc, peer := r.scenario, r.peer().result
	highest := 0
	for _, result := range []livetest.Result{r.tuned, peer} {
		for _, s := range result.Limits {
			highest = max(highest, s.Limit)
		}
	}
	for _, s := range r.tuned.Scores {
		highest = max(highest, s.Knee)
	}
	c := &canvas{seconds: sc.Duration().Seconds(), limit: 1.05 * float64(highest)}

	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="11">`+"\n", width, height)
	fmt.Fprintf(c, `<title>The limit over time: %s</title>`+"\n", sc.Name)
	fmt.Fprintln(c, `<rect width="100%" height="100%" fill="#fff"/>`)
	c.axes()
	c.steps(peer.Limits, peerColor)
	c.steps(r.tuned.Limits, tunedColor)
	c.text(8, 18, "start", inkColor, sc.Name+": limit")
	c.text(right-150, 18, "end", tunedColor, "— tuned")
	c.text(right-58, 18, "end", peerColor, "— failsafe-go")

	if !r.goal().Finish { // blocked tasks have no knee
		c.text(right, 18, "end", inkColor, "- - knee")
		var from time.Duration
		for i, p := range sc.Phases {
			to := from + p.Settle + p.Hold
			fmt.Fprintf(c, `<path d="M%.1f %.1fH%.1f" stroke="%s" stroke-dasharray="4 3"/>`+"\n",
				c.x(from), c.y(r.tuned.Scores[i].Knee), c.x(to), inkColor)
			from = to
		}
	}
	fmt.Fprintln(c, "</svg>")
	return c.Bytes()
}

func (c *canvas) axes() {
	for n := 0; float64(n) <= c.limit; n += tick(c.limit) {
		fmt.Fprintf(c, `<path d="M%d %.1fH%d" stroke="%s"/>`+"\n", left, c.y(n), right, gridColor)
		c.text(left-6, c.y(n)+4, "end", inkColor, fmt.Sprint(n))
	}
	for s := 0; float64(s) <= c.seconds; s += tick(c.seconds) {
		c.text(c.x(time.Duration(s)*time.Second), bottom+16, "middle", inkColor, fmt.Sprint(s, " s"))
	}
}

// tick returns a round step that cuts span into at most six parts.
func tick(span float64) int {
	for scale := 1; ; scale *= 10 {
		for _, step := range []int{scale, 2 * scale, 5 * scale} {
			if math.Floor(span/float64(step)) <= 6 {
				return step
			}
		}
	}
}

func (c *canvas) steps(steps []livetest.Step, color string) {
	fmt.Fprintf(c, `<path fill="none" stroke="%s" stroke-width="1.3" d="M%d %.1f`, color, left, c.y(steps[0].Limit))
	for _, s := range steps[1:] {
		fmt.Fprintf(c, "H%.1fV%.1f", c.x(s.At), c.y(s.Limit))
	}
	fmt.Fprintf(c, `H%d"/>`+"\n", right)
}

func (c *canvas) text(x, y float64, anchor, color, s string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, anchor, color, s)
}
