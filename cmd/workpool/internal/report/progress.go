package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/workpool/workpool/cmd/workpool/internal/plain"
	"github.com/workpool/workpool/cmd/workpool/internal/result"
	"github.com/workpool/workpool/cmd/workpool/internal/sweep"
)

// Progress follows a sweep: on one line that it keeps rewriting if it has a
// terminal, and otherwise with a line for each round.
type Progress struct {
	w     io.Writer
	width int // of the terminal; 0 if there is none
}

// NewProgress returns a Progress that writes to w.
func NewProgress(w io.Writer) *Progress {
	return &Progress{w, terminalWidth(w)}
}

// Running implements [sweep.Observer].
func (p *Progress) Running(step sweep.Step, round result.Round) {
	if p.width > 0 {
		p.Finished(step, round)
	}
}

// Finished implements [sweep.Observer].
func (p *Progress) Finished(step sweep.Step, round result.Round) {
	phase, pool := string(step.Phase), plain.Count(step.Workers, "worker")
	if step.Round > 0 {
		phase += fmt.Sprint(" ", step.Round)
	}
	if step.Tuned {
		pool = "self-tuning"
	}
	line := fmt.Sprintf("%s, %s: %s in %s, %s/s", phase, pool,
		plain.Count(round.Succeeded, "task"), plain.Seconds(round.Seconds), plain.Number(round.Throughput()))
	if round.Failed > 0 {
		line += ", " + plain.Count(round.Failed, "error")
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
