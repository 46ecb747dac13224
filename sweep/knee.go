package sweep

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	draws = 1000

	// doubt is the share of the draws that may put the knee beyond each of its bounds.
	doubt = 0.03

	// precision is the ratio within which bounds are as good as one size.
	precision = 1.25

	// maxUtilization is the most of their time that workers may be busy, if they are to keep up
	// with steady arrivals. Any nearer to all of it, and a backlog never clears.
	maxUtilization = 0.97
)

// An estimate is where the rounds put the knee.
type estimate struct {
	size      Size // the likeliest
	low, high int
	noise     float64 // a round's standard deviation, as a fraction
	keepsUp   bool    // with steady arrivals
}

func (e estimate) precise() bool {
	n := float64(e.size.Workers)
	return float64(e.high) <= precision*n && precision*float64(e.low) >= n
}

// keepsUp reports whether there are steady arrivals, and the size has room for them. Throughput
// alone cannot tell: a size that is 2% short looks the same in a round, and its wait grows for
// ever.
func (r *Result) keepsUp(s Size) bool {
	if r.Plan.Rate == 0 || maxUtilization*s.capacity(s.Workers) < r.Plan.Rate {
		return false
	}
	// A target that is itself too slow hides that from spare workers, until they are all waiting
	// for it. But then a round runs on for longer than one task after the last arrival.
	arriving := cmp.Or(r.Plan.RoundSeconds, float64(r.Plan.Tasks)/r.Plan.Rate)
	quickest := s.P99
	for _, other := range r.Sizes {
		if other.Succeeded > 0 {
			quickest = min(quickest, other.P99)
		}
	}
	return s.MeanSeconds <= (1+2*Tolerance)*arriving+2*quickest/1e3
}

// estimate finds the knee among sizes, of which one at least meets any latency goal.
func (r *Result) estimate(sizes []Size, ceiling int) estimate {
	e := estimate{keepsUp: slices.ContainsFunc(sizes, r.keepsUp)}
	readings, noise := read(sizes, func(s Size, round Round) float64 {
		if e.keepsUp {
			return round.capacity(s.Workers)
		}
		return round.Throughput()
	})
	e.noise = noise
	measured := slices.DeleteFunc(slices.Clone(sizes), Size.missesGoal)

	// Noise may have shown the climb a plateau or a fall too soon. The sizes that it left out take their
	// values from the curve alone.
	if r.levelledOff() && r.Plan.P99Goal == 0 && !e.keepsUp {
		for n := last(r.Sizes).Workers; n < ceiling; {
			n = min(2*n, ceiling)
			sizes = append(slices.Clip(sizes), Size{Workers: n})
			readings = append(readings, reading{workers: float64(n), mean: last(readings).mean, variance: unknown})
		}
	}

	var lows, knees, highs []int
	random := rand.New(rand.NewPCG(1, 2)) // the same figures give the same answer
	for _, values := range draw(readings, draws, random) {
		// Whether a size meets the goal is in doubt too.
		allowed := slices.Clone(values)
		for i, s := range sizes {
			if s.OverGoal > 0 && s.overGoal() > random.NormFloat64() {
				allowed[i] = 0
			}
		}
		enough := (1 - Tolerance) * slices.Max(allowed)
		if e.keepsUp {
			enough = min(r.Plan.Rate/maxUtilization, slices.Max(allowed))
		}
		i := slices.IndexFunc(allowed, func(v float64) bool { return v >= enough })
		low, high := r.gap(sizes, values, i, enough)
		if slices.Max(append(allowed[i+1:], 0)) == 0 && !e.keepsUp {
			high = max(high, r.beforeNext(sizes[i].Workers))
		}
		lows, knees, highs = append(lows, low), append(knees, sizes[i].Workers), append(highs, high)
	}

	// The size that is named has met the goal in fact, and no smaller one did better.
	median := quantile(knees, 0.5)
	if !e.keepsUp {
		median = min(median, fastest(measured).Workers)
	}
	e.size = slices.MinFunc(measured, func(a, b Size) int {
		return cmp.Compare(math.Abs(math.Log(float64(a.Workers)/float64(median))), math.Abs(math.Log(float64(b.Workers)/float64(median))))
	})
	e.low, e.high = min(quantile(lows, doubt), e.size.Workers), max(quantile(highs, 1-doubt), e.size.Workers)
	return e
}

// levelledOff reports whether the climb ended because more workers seemed to be of no use.
func (r *Result) levelledOff() bool { return r.ClimbEnd == AtPlateau || r.ClimbEnd == AtLatency }

func (s Size) missesGoal() bool { return s.overGoal() > 0 }

// gap returns the bounds of a knee, given that the ith size is the first to have enough. Sizes
// that were given are the only choices. After a search, the knee may lie in the gap below, though
// no lower than if each added worker did as much as those before.
func (r *Result) gap(sizes []Size, values []float64, i int, enough float64) (low, high int) {
	high = sizes[i].Workers
	if r.ClimbEnd == "" || i == 0 {
		return high, high
	}
	below := sizes[i-1].Workers
	return int(min(max(math.Ceil(float64(below)*enough/values[i-1]), float64(below+1)), float64(high))), high
}

// beforeNext returns the most workers short of the next size that a search tried.
func (r *Result) beforeNext(workers int) int {
	if i := slices.IndexFunc(r.Sizes, func(s Size) bool { return s.Workers > workers }); i >= 0 && r.ClimbEnd != "" {
		return r.Sizes[i].Workers - 1
	}
	return workers
}

func quantile(xs []int, q float64) int {
	return slices.Sorted(slices.Values(xs))[int(q*float64(len(xs)))]
}
