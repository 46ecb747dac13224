package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A document is a report that can be written as aligned text or as Markdown.
type document []block

type block interface {
	text() string
	markdown() string
}

func (d document) text() string     { return d.join(block.text) }
func (d document) markdown() string { return d.join(block.markdown) }

func (d document) join(render func(block) string) string {
	parts := make([]string, len(d))
	for i, b := range d {
		parts[i] = render(b)
	}
	return strings.Join(parts, "\n")
}

type heading string

func (h heading) text() string {
	return fmt.Sprintf("%s\n%s\n", h, strings.Repeat("=", utf8.RuneCountInString(string(h))))
}
func (h heading) markdown() string { return fmt.Sprintf("## %s\n", h) }

// A rowHeading is the name of a row, above its detail.
type rowHeading string

func (h rowHeading) text() string     { return string(h) + "\n" }
func (h rowHeading) markdown() string { return fmt.Sprintf("### `%s`\n", h) }

type bullets []string

func (b bullets) text() string     { return "- " + strings.Join(b, "\n- ") + "\n" }
func (b bullets) markdown() string { return b.text() }

type table struct {
	header []string
	align  string // 'l' or 'r' for each column
	lines  [][]string
}

func (t *table) add(cells ...string) { t.lines = append(t.lines, cells) }

func (t table) text() string {
	lines := append([][]string{t.header}, t.lines...)
	widths := make([]int, len(t.header))
	for _, cells := range lines {
		for i, cell := range cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var b strings.Builder
	for _, cells := range lines {
		padded := make([]string, len(cells))
		for i, cell := range cells {
			format := "%*s"
			if t.align[i] == 'l' {
				format = "%-*s"
			}
			padded[i] = fmt.Sprintf(format, widths[i], cell)
		}
		fmt.Fprintln(&b, strings.TrimRight(strings.Join(padded, "  "), " "))
	}
	return b.String()
}

func (t table) markdown() string {
	rule := make([]string, len(t.header))
	for i := range rule {
		rule[i] = "---"
		if t.align[i] == 'r' {
			rule[i] = "--:"
		}
	}
	var b strings.Builder
	for _, cells := range append([][]string{t.header, rule}, t.lines...) {
		fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | "))
	}
	return b.String()
}

// absent fills the cell of a contender that did not run.
const absent = "–"

// count writes n with commas between the thousands.
func count(n int) string { return commas(int64(n)) }

func commas(n int64) string {
	s := strconv.FormatInt(n, 10)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// number writes x with a decimal only where it is worth reading.
func number(x float64) string {
	if x < 99.95 {
		return fmt.Sprintf("%.1f", x)
	}
	return commas(int64(math.Round(x)))
}

// twoDigits rounds x to two significant digits, which is all that a shared machine repeats.
func twoDigits(x float64) string {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', 1, 64), 64)
	if x >= 10 {
		return commas(int64(x))
	}
	return fmt.Sprintf("%#.2g", x)
}

// ratio rounds down, so that a near miss is never shown as the target itself.
// The small addend keeps 1.15, which is 1.1499… in binary, from becoming 1.14.
func ratio(x float64) string { return fmt.Sprintf("%.2f×", math.Floor(100*x+1e-9)/100) }

func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }

func duration(ns float64) string {
	switch {
	case ns < 1e6:
		return number(ns/1e3) + " µs"
	case ns < 1e9:
		return number(ns/1e6) + " ms"
	}
	return fmt.Sprintf("%.3f s", ns/1e9)
}

func kibibytes(n uint64) string { return commas(int64(n>>10)) + " KiB" }
