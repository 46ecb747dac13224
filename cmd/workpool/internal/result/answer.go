package result

import (
	"fmt"
	"slices"

	"github.com/workpool/workpool/cmd/workpool/internal/plain"
)

// An Answer is the conclusion of a sweep.
type Answer struct {
	Kind     Kind   `json:"kind"`
	Workers  int    `json:"workers,omitempty"` // the knee, if Kind is Knee
	Sentence string `json:"sentence"`
}

// Kind is whether there is an answer, or why not.
type Kind string

// The kinds of answer.
const (
	Knee       Kind = "knee"
	Noise      Kind = "noise"
	Range      Kind = "range"
	Errors     Kind = "errors"
	Incomplete Kind = "incomplete"
)

// Conclude names the fewest workers within [Tolerance] of the best throughput, or
// says why the figures do not.
func (r *Result) Conclude() Answer {
	sizes := r.Candidates()
	switch {
	case r.Incomplete:
		return noAnswer(Incomplete, "the sweep was cut short before every pool had run its rounds")
	case len(sizes) == 0:
		return noAnswer(Errors, "no task succeeded at any size")
	}

	knee, best := FewestWithin(sizes, Tolerance), Best(sizes)
	switch {
	case knee.FailedShare() >= 0.5:
		return noAnswer(Errors, fmt.Sprintf("%s of the tasks failed at %s", plain.Percent(knee.FailedShare()), knee.label()))
	case len(r.Sizes) == 1:
		return noAnswer(Range, "one size has nothing to be compared with; give --workers several")
	case r.Plan.Rounds < 2:
		return noAnswer(Noise, "one round cannot tell a difference from noise; raise --rounds")
	}
	var rival Size // a near one qualifies the answer, and a far one voids it
	for _, s := range slices.Backward(sizes) {
		switch {
		case !s.rivals(knee, best):
		case s.Workers >= 2*knee.Workers || 2*s.Workers <= knee.Workers:
			return noAnswer(Noise, fmt.Sprintf(
				"the rounds vary too much to tell %s from %d; raise --rounds, or use a quieter machine", knee.label(), s.Workers))
		default:
			rival = s
		}
	}
	switch {
	case r.Plan.Rate > 0 && knee.Throughput >= (1-Tolerance)*r.offered():
		// More workers would find nothing to do.
	case r.Plan.Tasks > 0 && knee.Workers >= r.Plan.Tasks:
		return noAnswer(Range, fmt.Sprintf("a round of %s is too small to show what more workers would do; raise --tasks", plain.Count(r.Plan.Tasks, "task")))
	case knee.Workers == r.Sizes[len(r.Sizes)-1].Workers:
		return noAnswer(Range, fmt.Sprintf("throughput was still rising at %s, the most tried; try more with --workers or --max-workers", knee.label()))
	}
	return Answer{Knee, knee.Workers, r.recommend(knee, best, rival)}
}

// rivals reports whether the size might be the true knee, with only noise larger than
// the tolerance to hide it. A smaller size might be good enough; a larger one might
// be clearly better.
func (s Size) rivals(knee, best Size) bool {
	margin := Tolerance * best.Throughput
	if s.Workers < knee.Workers {
		noise := doubt(s.Figures, best.Figures)
		return noise > margin && s.Throughput+noise >= best.Throughput-margin
	}
	noise := doubt(s.Figures, knee.Figures)
	return noise > margin && s.Throughput+noise >= knee.Throughput+2*margin
}

func (r *Result) recommend(knee, best, rival Size) string {
	s := fmt.Sprintf("Use %s: %s tasks/s, ", knee.label(), plain.Number(knee.Throughput))
	if knee.Workers == best.Workers {
		s += "the best measured"
	} else {
		s += fmt.Sprintf("within %s of the best (%s at %d)", plain.Percent(Tolerance), plain.Number(best.Throughput), best.Workers)
	}
	if rival.Workers > 0 {
		s += fmt.Sprintf("; the rounds vary too much to rule out %d", rival.Workers)
	}
	if share := knee.FailedShare(); share > errorMargin {
		s += fmt.Sprintf("; %s of its tasks failed", plain.Percent(share))
	}
	if r.Plan.Rate > 0 && best.Throughput < (1-2*Tolerance)*r.offered() {
		s += fmt.Sprintf("; no size kept up with %s arrivals a second", plain.Number(r.Plan.Rate))
	}
	if knee.Workers > 1 && knee.Workers == r.Sizes[0].Workers {
		s += "; fewer were not tried, and may do as well"
	}
	return s + "."
}

func noAnswer(kind Kind, reason string) Answer {
	return Answer{Kind: kind, Sentence: "No answer: " + reason + "."}
}

func (s Size) label() string {
	return plain.Count(s.Workers, "worker")
}
