package result

import (
	"fmt"
	"math"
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
	unfinished := func(s Size) bool { return len(s.Rounds) < r.Plan.Rounds }
	switch {
	case r.Incomplete && (len(sizes) == 0 || slices.ContainsFunc(sizes, unfinished)):
		return noAnswer(Incomplete, "the sweep was cut short before every size had run its rounds")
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
	if i := slices.IndexFunc(sizes, func(s Size) bool { return s.blurs(knee, best) }); i >= 0 {
		return noAnswer(Noise, fmt.Sprintf(
			"throughput at %s varies by %s between rounds, too much to find the knee; run longer or more rounds, or on a quieter machine",
			sizes[i].label(), plain.Percent(sizes[i].Spread/sizes[i].Throughput)))
	}
	if knee.Workers == r.Sizes[len(r.Sizes)-1].Workers {
		return noAnswer(Range, fmt.Sprintf("throughput was still rising at %s, the most tried; try more with --workers or --max-workers", knee.label()))
	}
	return Answer{Knee, knee.Workers, r.recommend(knee, best)}
}

// blurs reports whether the size has a say in where the knee is, and a standard
// error larger than the difference that is being looked for.
func (s Size) blurs(knee, best Size) bool {
	stdErr := s.Spread / math.Sqrt(float64(len(s.Rounds)))
	matters := s.Workers == best.Workers ||
		s.Workers <= knee.Workers && s.Throughput+stdErr >= (1-Tolerance)*best.Throughput
	return matters && stdErr > Tolerance*s.Throughput
}

func (r *Result) recommend(knee, best Size) string {
	s := fmt.Sprintf("Use %s: %s tasks/s, ", knee.label(), plain.Number(knee.Throughput))
	if knee.Workers == best.Workers {
		s += "the best measured"
	} else {
		s += fmt.Sprintf("within %s of the best (%s at %d)", plain.Percent(Tolerance), plain.Number(best.Throughput), best.Workers)
	}
	if share := knee.FailedShare(); share > errorMargin {
		s += fmt.Sprintf("; %s of its tasks failed", plain.Percent(share))
	}
	if best.Throughput < (1-2*Tolerance)*r.Plan.Rate {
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
