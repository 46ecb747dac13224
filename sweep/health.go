package sweep

import (
	"cmp"
	"math"
	"slices"
)

// This file tells failures and slow tasks that come from load from those that come by chance.

const (
	// errorMargin is the rise in the share of failed tasks that marks a size as failing.
	errorMargin = 0.01

	// A size is failing if this share of its tasks is throttled, however small it is.
	throttledMargin = 0.1

	// goalShare is the share of tasks that may miss a goal for p99.
	goalShare = 0.01
)

// healthy returns the sizes at which no more tasks fail than at the healthy sizes below, and the
// counts that are usual at them. Failures that every size has, such as those of a few bad
// parameters, count against none.
func healthy(sizes []Size) (kept []Size, usual Counts) {
	for _, s := range sizes {
		if c := s.typical(); s.Succeeded > 0 && !c.failsMoreThan(usual) {
			kept = append(kept, s)
			usual.add(c)
		}
	}
	return kept, usual
}

// typical returns the size's counts without its worst round, so that one hiccup of the target
// condemns no size.
func (s Size) typical() (c Counts) {
	rounds := s.Rounds
	if len(rounds) == 0 {
		rounds = s.WarmUps
	}
	if len(rounds) < 2 {
		return s.Counts
	}
	rounds = slices.SortedFunc(slices.Values(rounds), func(a, b Round) int { return cmp.Compare(b.FailedShare(), a.FailedShare()) })
	for _, r := range rounds[1:] {
		c.add(r.Counts)
	}
	return c
}

// failsMoreThan allows for three standard errors of the difference between the shares, and for
// one failure more, since that rule is too strict for small counts. The error is worked out from
// both samples: a few tasks that all succeeded do not show that failures are unusual.
func (c Counts) failsMoreThan(usual Counts) bool {
	n, m := c.total(), usual.total()
	switch {
	case float64(c.Throttled-1) > throttledMargin*n:
		return true
	case n == 0 || m == 0:
		return false
	}
	p := float64(c.Failed+usual.Failed) / (n + m)
	return float64(c.Failed-1)/n > usual.FailedShare()+errorMargin+3*math.Sqrt(p*(1-p)*(1/n+1/m))
}

// overGoal returns by how many standard errors more tasks missed the goal than may. It is
// positive if p99 was above the goal.
func (c Counts) overGoal() float64 {
	allowed := goalShare * float64(c.Succeeded)
	return (float64(c.OverGoal) - allowed) / math.Sqrt(max(allowed, 1))
}

// clearlyOverGoal reports whether p99 was above the goal by more than chance explains.
func (c Counts) clearlyOverGoal() bool {
	return c.overGoal() > 2
}
