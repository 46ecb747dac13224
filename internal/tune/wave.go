package tune

import (
	"math"
	"time"
)

const (
	// minHalf is the half-period for all tasks of up to a third of a second, so that most
	// fleets agree on it whatever their tasks. A half-period is at least halfTurnovers run times.
	minHalf       = time.Second
	halfTurnovers = 3

	// skew is how far a pool's clock may be from the middle of its fleet's, without harm.
	skew = 50 * time.Millisecond

	// Every dipEvery'th trough is a scheduled dip, to dipDepth of the level.
	dipEvery = 8
	dipDepth = 0.7
)

// A wave is the schedule on which all pools raise and lower their limits. It is a function
// of the wall clock, so pools that cannot talk keep it together.
//
//	crest           ┌───────────────┐
//	trough  ────────┘               └───────────────
//	quarter     1   │   2   │   3   │   4   │   5
//	step            1       │       2       │
//
// A reading is taken in each quarter. A pool changes its level only between steps, so that each
// edge has a reading on either side at the same level, and what they differ by is the wave's doing.
type wave struct {
	half time.Duration
	slow int // steps in a row for which the tasks have been too slow for it
}

// halfFor returns the half-period for a run time: 1, 4, 16, 32, 64 seconds and so on. The fewer
// there are to choose from, the likelier that pools choose the same.
func halfFor(runTime time.Duration) time.Duration {
	half := minHalf
	for half < halfTurnovers*runTime {
		if half *= 2; half < 16*minHalf {
			half *= 2
		}
	}
	return half
}

// quick reports whether such tasks get the shortest wave.
func quick(runTime time.Duration) bool { return halfFor(runTime) == minHalf }

// fit picks the half-period between two steps. It is slow to lengthen it, as a search that
// overshoots makes tasks slow for a moment.
func (w *wave) fit(runTime time.Duration) {
	half := halfFor(runTime)
	if w.slow++; half <= w.half || w.slow > 3 || runTime > w.half {
		*w = wave{half: half}
	}
}

// shorten abandons a half-period that has turned out far too long.
func (w *wave) shorten(runTime time.Duration) {
	if w.half > halfFor(2*runTime) {
		w.half = halfFor(runTime)
	}
}

func (w *wave) quarter(clock time.Duration) int64 { return int64(clock / (w.half / 2)) }
func (w *wave) step(clock time.Duration) int64    { return (w.quarter(clock) + 1) / 2 }

func (w *wave) phase(clock time.Duration) phase {
	switch n := int64(clock / w.half); {
	case n%2 == 1:
		return crest
	case n/2%dipEvery == 0:
		return dip
	}
	return trough
}

// blurred reports whether clock is so near an edge that other pools may be on its other side.
// That matters only in the shortest wave.
func (w *wave) blurred(clock time.Duration) bool {
	return w.half == minHalf && (clock+skew)%w.half < 2*skew
}

// next returns the time from clock until a quarter or a blur begins or ends.
func (w *wave) next(clock time.Duration) time.Duration {
	at := clock % w.half
	for _, mark := range [...]time.Duration{skew, w.half / 2, w.half - skew} {
		if at < mark {
			return mark - at
		}
	}
	return w.half - at
}

// A phase is a half-period's part in the wave.
type phase int

const (
	trough phase = iota
	crest
	dip // a deep trough
	phases
)

// height returns the ratio of the limit to the level. A crest is 1.52 times a level of 2,
// 1.24 times one of 40 and 1.13 times one of 500.
//
// A small pool ends few tasks, and needs a wide swing to see through the noise. The slope
// also evens out a fleet. All pools see the same rise in run time at a crest, and the
// wider a pool's own swing, the more throughput it gains in spite of it. So the small
// ones grow, and the large ones shrink.
func (p phase) height(level float64) float64 {
	switch p {
	case crest:
		return math.Exp(0.49 * math.Pow(level, -0.22))
	case dip:
		return dipDepth
	default:
		return 1
	}
}
