package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/workpool/workpool/cmd/workpool/internal/plain"
	"github.com/workpool/workpool/internal/words"
	"github.com/workpool/workpool/sweep"
)

const (
	barWidth   = 48
	sparkWidth = 40
)

// Text writes the tables, a chart and, as the last line, the answer.
func Text(w io.Writer, r *sweep.Result, colour bool) error {
	p := &page{colour: colour}
	p.facts(header(r))
	p.table(durations(r))
	p.table(figures(r))
	p.bars(r)
	p.facts(remarks(r))
	if r.Tuned != nil {
		p.line("Self-tuning pool", false)
		p.facts(slices.Insert(tuning(r), 1, limitSparkline(r.Tuned.Path)...))
	}
	if len(r.Holds) > 0 {
		p.line("Sustained load", false)
		p.table(holds(r))
		p.facts(holdSparklines(r))
	}
	p.line(plain.Line(r.Answer.Sentence), r.Answer.Kind == sweep.Knee)
	_, err := io.WriteString(w, p.String())
	return err
}

// A page is blocks of lines, each followed by a blank one.
type page struct {
	strings.Builder
	colour bool
}

func (p *page) line(s string, highlight bool) {
	s = strings.TrimRight(s, " ")
	if highlight && p.colour {
		s = "\x1b[1;32m" + s + "\x1b[0m"
	}
	p.WriteString(s + "\n")
}

func (p *page) facts(facts []Fact) {
	if len(facts) == 0 {
		return
	}
	width := 0
	for _, f := range facts {
		width = max(width, utf8.RuneCountInString(f.Label))
	}
	for _, f := range facts {
		p.line(fmt.Sprintf("%-*s  %s", width, f.Label, f.Text), false)
	}
	p.line("", false)
}

func (p *page) table(t Table) {
	if len(t.Rows) == 0 {
		return
	}
	rows := append([]Row{{Cells: t.Heading}}, t.Rows...)
	widths := make([]int, len(t.Heading))
	for _, row := range rows {
		for i, cell := range row.Cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range rows {
		var b strings.Builder
		for i, cell := range row.Cells {
			fmt.Fprintf(&b, "%*s  ", widths[i], cell)
		}
		p.line(b.String()+row.Note, row.Knee)
	}
	p.line("", false)
}

func (p *page) bars(r *sweep.Result) {
	if len(r.Sizes) == 0 {
		return
	}
	top := 0.0
	for _, s := range entries(r) {
		top = max(top, s.Throughput)
	}
	p.line("workers  tasks/s", false)
	for _, s := range entries(r) {
		eighths := scale(s.Throughput, top, 8*barWidth)
		bar := strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
		line := fmt.Sprintf("%7s  %s %s", s.label, bar, words.Number(s.Throughput))
		if s.knee {
			line += " ← knee"
		} else if s.inRange {
			line += " ← in the range"
		}
		p.line(line, s.knee)
	}
	p.line("", false)
}

// limitSparkline draws the limit over time.
func limitSparkline(path []sweep.Sample) []Fact {
	if len(path) == 0 {
		return nil
	}
	limits := make([]float64, len(path))
	for i, s := range path {
		limits[i] = float64(s.Limit)
	}
	return []Fact{{"", fmt.Sprintf("%s limit: peak %.0f, last %d", sparkline(limits), slices.Max(limits), path[len(path)-1].Limit)}}
}

// sparkline draws values from a height of 0. Each mark is the mean of those that fall on it.
func sparkline(values []float64) string {
	levels, top := []rune("▁▂▃▄▅▆▇█"), slices.Max(values)
	line := make([]rune, min(len(values), sparkWidth))
	for i := range line {
		part, mean := values[i*len(values)/len(line):(i+1)*len(values)/len(line)], 0.0
		for _, v := range part {
			mean += v / float64(len(part))
		}
		line[i] = levels[scale(mean, top, len(levels)-1)]
	}
	return string(line)
}

// scale maps 0 through top onto 0 through n.
func scale(x, top float64, n int) int {
	if share := x / top; x > 0 && share > 0 { // which NaN is not
		return int(math.Round(min(share, 1) * float64(n)))
	}
	return 0
}
