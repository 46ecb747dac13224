package sweep

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"
)

// Rounds are short, and the small sizes among them give the target a rest. So a size may do well
// in them on an allowance for bursts, or on a backlog that builds up unseen. This file holds the
// answer, and if that fails, looks for the size that does hold.

const maxHolds = 6

// A holder runs the holds of a sweep.
type holder struct {
	*sweeper
	estimate
	sizes []Size // the candidates

	overload *hold   // nil unless one ran and tasks failed in it
	holds    []*hold // the others; the first is of the estimate
}

func (g *holder) run(ctx context.Context) error {
	latency := seconds(g.size.BusySeconds / float64(max(g.size.Succeeded, 1)))
	usualLength := min(max(holdSpan*seconds(g.size.MeanSeconds), minHold), maxHold)
	usualLength = max(usualLength, roundSpan*latency).Round(time.Second)
	if g.holdTime < 0 {
		g.holdTime = usualLength
	}
	g.holdTime = max(g.holdTime, roundSpan/2*latency) // any less, and its end has too few tasks to judge
	g.result.Plan.HoldSeconds = g.holdTime.Seconds()
	_, usual := healthy(g.result.Sizes)

	if workers := g.failingSize(usual); workers > 0 {
		h := &hold{Hold: Hold{Workers: workers, Overload: true}, usual: usual}
		if err := g.hold(ctx, h, min(usualLength, g.holdTime)); err != nil {
			return err
		}
		if h.Verdict == Failed {
			g.overload = h
		}
		if h.tail.Succeeded == 0 {
			if err := g.awaitTarget(ctx); err != nil {
				return err
			}
		}
	}
	for workers := g.size.Workers; workers > 0 && len(g.holds) < maxHolds; workers = g.next() {
		h := &hold{Hold: Hold{Workers: workers}, usual: usual, expected: g.promised(workers)}
		// Noise excuses a fall, but not to well below what the smallest likely knee did.
		h.least = max((1-max(plateauMargin, 2*g.noise))*h.expected, (1-plateauMargin)*min(h.expected, g.promised(g.low)))
		if err := g.hold(ctx, h, g.holdTime); err != nil {
			return err
		}
		g.holds = append(g.holds, h)
		if g.holds[0].Verdict == Failed {
			g.keepsUp = false // what the target will serve now matters more than the arrivals
		}
	}
	return nil
}

// failingSize returns a size above the estimate that will use up an allowance for bursts, or 0
// if load has made no task fail.
func (g *holder) failingSize(usual Counts) int {
	for _, s := range slices.Backward(g.result.Sizes) {
		failed := slices.ContainsFunc(slices.Concat(s.WarmUps, s.Rounds), func(r Round) bool { return r.failsMoreThan(usual) })
		if failed && s.Workers > g.size.Workers {
			return min(s.Workers, 2*g.size.Workers)
		}
	}
	return 0
}

// promised returns the throughput that the rounds suggest for any number of workers.
func (g *holder) promised(workers int) float64 {
	var below Size
	for _, s := range g.sizes {
		if s.Workers >= workers {
			along := float64(workers-below.Workers) / float64(s.Workers-below.Workers)
			return below.Throughput + along*(s.Throughput-below.Throughput)
		}
		below = s
	}
	return below.Throughput
}

// promising returns the fewest workers, up to those of h, that promise what h sustained.
func (g *holder) promising(h *hold) int {
	workers := 1
	for workers < h.Workers && g.promised(workers) < (1-Tolerance)*h.Sustained {
		workers++
	}
	return workers
}

// next returns the size to hold after those so far, or 0 if there is no more to learn.
func (g *holder) next() int {
	latest := last(g.holds)
	if g.keepsUp && (g.holds[0].Verdict == FellBehind || g.holds[0].Verdict == MissedGoal) {
		return g.more(latest)
	}
	good, bad := g.bracket()
	switch {
	case bad == nil || g.slowerAtAnySize():
		return 0
	case good == nil:
		return min(g.fewer(bad), bad.Workers-1)
	}
	unused := g.rationed(bad, good.Workers) && good.Sustained < (1-2*Tolerance)*bad.Sustained
	if guess := g.fewer(bad); unused && good.Workers < guess && guess < bad.Workers {
		return guess // a quota has more to give
	}
	short := len(g.sizes) > 0 && float64(good.Workers) < (1-Tolerance)*float64(bad.cap)
	if short && good.Workers == last(g.sizes).Workers && g.workers == nil && !g.keepsUp {
		return bad.cap // the search has missed it
	}
	if g.settled() {
		return 0
	}
	return int(math.Round(math.Sqrt(float64(good.Workers * bad.Workers))))
}

// more returns a size with more room for steady arrivals than h had, or 0 if h had enough or no
// more will help.
func (g *holder) more(h *hold) int {
	if h.Verdict == Held || h.Verdict == Failed || h.Workers >= g.maxWorkers {
		return 0
	}
	return min(int(math.Ceil(resolution*float64(h.Workers))), g.maxWorkers)
}

// fewer returns the size that should hold, going by one that did not. It may be 0.
func (g *holder) fewer(h *hold) int {
	switch {
	case h.Sustained == 0:
		return 0
	case h.cap > 0:
		return h.cap
	case h.Verdict == Failed:
		useful := h.usefulWorkers()
		return max(int(min(math.Ceil((1-Tolerance)*useful), useful)), 1)
	case h.Verdict == Slowed:
		return g.promising(h)
	}
	return int(float64(h.Workers) / resolution)
}

// bracket returns the hold of the largest size that held, and of the smallest above that which
// did not. Either may be nil.
func (g *holder) bracket() (good, bad *hold) {
	for _, h := range g.holds {
		if h.Verdict == Held && (good == nil || h.Workers > good.Workers) {
			good = h
		}
	}
	for _, h := range g.failures() {
		if (good == nil || h.Workers > good.Workers) && (bad == nil || h.Workers < bad.Workers) {
			bad = h
		}
	}
	return good, bad
}

func (g *holder) failures() []*hold {
	return slices.DeleteFunc(append([]*hold{g.overload}, g.holds...), func(h *hold) bool { return h == nil || h.Verdict == Held })
}

// settled reports whether no size between the largest that held and the smallest that did not
// is worth trying. One has held.
func (g *holder) settled() bool {
	good, bad := g.bracket()
	if bad == nil || bad.cap > 0 || g.keepsUp || len(g.holds) == 1 || float64(bad.Workers-1) <= precision*float64(good.Workers) {
		return true
	}
	// If two sizes sustained the same, and the good one has that too, the limit is a rate.
	return g.quota() > 0 && slices.ContainsFunc(g.failures(), func(h *hold) bool {
		return h.Workers != bad.Workers && math.Abs(h.Sustained-bad.Sustained) <= 2*Tolerance*bad.Sustained
	})
}

// slowerAtAnySize reports whether the estimate slowed only because the target did. Fewer workers
// then fall as far short of their rounds, where under a quota they would not.
func (g *holder) slowerAtAnySize() bool {
	first := g.holds[0]
	if first.Verdict != Slowed {
		return false
	}
	if len(g.holds) == 1 {
		return g.fewer(first) == first.Workers
	}
	second := g.holds[1]
	return second.Verdict != Failed && second.Sustained/second.expected < math.Sqrt(first.Sustained/first.expected)
}

// fallInDoubt reports whether the estimate slowed on a target so noisy that it may have met only a bad spell.
// Rounds also vary where they draw on an allowance for bursts, but then the holds are steady, at one rate,
// once that has gone.
func (g *holder) fallInDoubt() bool {
	first := g.holds[0]
	unsteady := slices.ContainsFunc(g.holds, func(h *hold) bool {
		if h.Verdict == Held {
			return wobble(h.Intervals) > Tolerance*h.Sustained
		}
		return wobble(h.lastThird()) > Tolerance*h.Sustained || math.Abs(h.Sustained-first.Sustained) > 2*Tolerance*first.Sustained
	})
	return first.Verdict == Slowed && g.noise > 2*Tolerance && unsteady
}

// rationed reports whether h met a limit on the rate of tasks, rather than on how many run at
// once: the target refused tasks though it has no cap, or let well over the given workers go
// faster for a while.
func (g *holder) rationed(h *hold, workers int) bool {
	if h.Verdict != Failed {
		return h.Verdict == Slowed && !g.fallInDoubt()
	}
	if h.tail.mostlyThrottled() {
		return h.cap == 0
	}
	return slices.ContainsFunc(g.result.Sizes, func(s Size) bool {
		return float64(s.Workers) > resolution*float64(workers) && slices.ContainsFunc(slices.Concat(s.WarmUps, s.Rounds), func(r Round) bool {
			return !r.failsMoreThan(h.usual) && r.Throughput() > resolution*h.Sustained
		})
	})
}

// quota returns the rate that the target keeps its clients to, or 0 if the holds show none.
func (g *holder) quota() float64 {
	good, bad := g.bracket()
	switch {
	case bad == nil:
		return 0
	case good == nil:
		if bad.Verdict == Failed && bad.Workers == 1 && g.rationed(bad, 0) {
			return bad.Sustained
		}
		return 0
	}
	oneMore := good.Sustained * float64(good.Workers+1) / float64(good.Workers)
	if g.rationed(bad, good.Workers) && good.Sustained <= (1+2*Tolerance)*bad.Sustained && oneMore >= (1-plateauMargin)*bad.Sustained {
		return bad.Sustained
	}
	return 0
}

// choice returns the hold of the fewest workers that held within the tolerance of the best that
// did. One has held.
func (g *holder) choice() *hold {
	held := slices.DeleteFunc(slices.Clone(g.holds), func(h *hold) bool { return h.Verdict != Held })
	slices.SortFunc(held, func(a, b *hold) int { return cmp.Compare(a.Workers, b.Workers) })
	best := slices.Max(each(held, func(h *hold) float64 { return h.Sustained }))
	return held[slices.IndexFunc(held, func(h *hold) bool { return h.Sustained >= (1-Tolerance)*best })]
}
