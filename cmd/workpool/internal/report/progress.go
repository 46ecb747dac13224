package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/workpool/workpool/internal/words"
	"github.com/workpool/workpool/sweep"
)

// Progress follows a sweep: on one line that it keeps rewriting if it has a
// terminal, and otherwise with a line for each round, and for each minute of a hold.
type Progress struct {
	w      io.Writer
	width  int // of the terminal; 0 if there is none
	minute int // of the latest line
}

// NewProgress returns a Progress that writes to w.
func NewProgress(w io.Writer) *Progress {
	return &Progress{w: w, width: terminalWidth(w)}
}

// Show is for [sweep.WithProgress].
func (p *Progress) Show(step sweep.Progress) {
	round := step.SoFar
	minute := int(round.Seconds / 60)
	due := p.width > 0 || step.Done || minute > p.minute
	if p.minute = minute; !due {
		return
	}
	phase, pool := string(step.Phase), words.Count(step.Workers, "worker")
	if step.Round > 0 {
		phase += fmt.Sprint(" ", step.Round)
	}
	if step.Tuned {
		pool = "self-tuning"
	}
	line := fmt.Sprintf("%s, %s: %s in %s, %s/s", phase, pool,
		words.Count(round.Succeeded, "task"), words.Seconds(round.Seconds), words.Number(round.Throughput()))
	if round.Failed > 0 {
		line += ", " + words.Count(round.Failed, "error")
	}
	if p.width == 0 {
		fmt.Fprintln(p.w, line)
		return
	}
	// A line that reached the edge would wrap, and could not be written over.
	fmt.Fprintf(p.w, "\r%-*.*s\r", p.width-1, p.width-1, line)
}

// Clear makes way for the report.
func (p *Progress) Clear() {
	if p.width > 0 {
		fmt.Fprint(p.w, "\r", strings.Repeat(" ", p.width-1), "\r")
	}
}
