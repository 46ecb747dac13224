package result

import (
	"cmp"
	"math"
	"slices"
)

// Tolerance is how far below the best throughput the knee's may be.
const Tolerance = 0.05

// errorMargin is the rise in the share of failed tasks that marks a size as failing.
const errorMargin = 0.01

// Throughput returns the round's successes a second.
func (r Round) Throughput() float64 {
	if r.Seconds <= 0 {
		return 0
	}
	return float64(r.Succeeded) / r.Seconds
}

// FailedShare returns the fraction of the tasks that failed.
func (c Counts) FailedShare() float64 {
	return float64(c.Failed) / float64(max(c.Succeeded+c.Failed, 1))
}

func (c *Counts) add(other Counts) {
	c.Succeeded += other.Succeeded
	c.Failed += other.Failed
	c.PeakRunning = max(c.PeakRunning, other.PeakRunning)
	c.PeakQueued = max(c.PeakQueued, other.PeakQueued)
	c.FirstError = cmp.Or(c.FirstError, other.FirstError)
}

// Summarize works out the size's figures, apart from its latency, from its rounds.
func (s *Size) Summarize() {
	rounds := s.Rounds
	if len(rounds) == 0 {
		rounds = []Round{s.WarmUp}
	}
	n := float64(len(rounds))
	s.MeanSeconds, s.Throughput, s.Counts = 0, 0, Counts{}
	for _, r := range rounds {
		s.MeanSeconds += r.Seconds / n
		s.Throughput += r.Throughput() / n
		s.add(r.Counts)
	}
	var squares float64
	for _, r := range rounds {
		deviation := r.Throughput() - s.Throughput
		squares += deviation * deviation
	}
	s.Spread = math.Sqrt(squares / max(n-1, 1))
}

// Split separates the sizes that may be recommended from those at which more tasks
// fail than at the healthy sizes below. Failures that every size has, such as those
// of a few bad parameters, count against none.
func Split(sizes []Size) (healthy, failing []Size) {
	var usual Counts
	for _, s := range sizes {
		if s.Succeeded == 0 || len(healthy) > 0 && failsMore(s.Counts, usual) {
			failing = append(failing, s)
			continue
		}
		healthy = append(healthy, s)
		usual.add(s.Counts)
	}
	return healthy, failing
}

// failsMore allows for three standard errors of the difference between the shares.
func failsMore(c, usual Counts) bool {
	p := usual.FailedShare()
	variance := p * (1 - p) * (1/float64(c.Succeeded+c.Failed) + 1/float64(usual.Succeeded+usual.Failed))
	return c.FailedShare() > p+errorMargin+3*math.Sqrt(variance)
}

// Best returns the size with the highest throughput. There must be one.
func Best(sizes []Size) Size {
	return slices.MaxFunc(sizes, func(a, b Size) int { return cmp.Compare(a.Throughput, b.Throughput) })
}

// FewestWithin returns the first size whose throughput is within the given fraction
// of the best. There must be a size.
func FewestWithin(sizes []Size, fraction float64) Size {
	enough := (1 - fraction) * Best(sizes).Throughput
	return sizes[slices.IndexFunc(sizes, func(s Size) bool { return s.Throughput >= enough })]
}

// Candidates returns the healthy sizes that were measured beyond their warm-up.
func (r *Result) Candidates() []Size {
	healthy, _ := Split(r.Sizes)
	return slices.DeleteFunc(healthy, func(s Size) bool { return len(s.Rounds) == 0 })
}
