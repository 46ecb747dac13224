package sweep

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"
)

// Five rounds that vary by a fifth leave each size's mean uncertain by twice the tolerance, and
// the best of a dozen such means is mostly luck. But the sizes lie on one curve, so each says
// something of its neighbours. This file draws, at random, true values that could have given
// the readings, each as often as it is likely.
//
// A true value is a point of a smooth shape, plus a departure of its own. Shapes and amounts of
// departure are weighed by how well they explain the readings. So noisy readings are pulled
// towards the shapes that fit, and precise readings that fit no shape are taken as they are.
//
// All values here are logarithms, since noise and drift multiply.

// A reading is what a size's rounds say of its true value.
type reading struct {
	workers        float64
	mean, variance float64
}

const (
	leastError = 0.002 // keeps rounds that agree exactly from claiming to be exact
	unknown    = 1e6   // the variance of a size that was not measured
)

// read returns a reading of measure for each size, and the standard deviation of a round. The
// sizes have the same number of rounds, at least two.
func read(sizes []Size, measure func(Size, Round) float64) (readings []reading, noise float64) {
	rounds := len(sizes[0].Rounds)
	logs := each(sizes, func(s Size) []float64 {
		values := each(s.Rounds, func(r Round) float64 { return measure(s, r) })
		floor := slices.Max(values) / 10 // a round may have had no success
		return each(values, func(v float64) float64 { return math.Log(max(v, floor)) })
	})

	// What all the sizes met in a pass is drift, and not noise. Taking it out uses up the
	// freedom of one size.
	free := float64(max(len(sizes)-1, 1))
	drift := make([]float64, rounds)
	if len(sizes) > 1 {
		for pass := range drift {
			drift[pass] = mean(each(logs, func(l []float64) float64 { return l[pass] - mean(l) }))
		}
	}
	variances := each(logs, func(l []float64) float64 {
		for pass := range l {
			l[pass] -= drift[pass]
		}
		return variance(l) * float64(len(sizes)) / free
	})

	// A few rounds say little of their own variance, so each size borrows from the others, and
	// the result is widened as Student's t is.
	const borrowed = 4
	pooled, own := mean(variances), float64(rounds-1)
	widen := 1 + 4/(free*own)
	for i, s := range sizes {
		v := widen * (own*variances[i] + borrowed*pooled) / (own + borrowed) / float64(rounds)
		readings = append(readings, reading{float64(s.Workers), mean(logs[i]), v + leastError*leastError})
	}
	return readings, math.Sqrt(pooled)
}

// A shape rises in proportion to the workers, bends to a plateau, and may then fall.
type shape struct {
	bend      float64 // the workers at which the rise would meet the plateau
	sharpness float64 // 1 is Amdahl's law, and 50 a fixed number of slots
	thrashing float64 // how much slower it is at the bend; it grows with the square of the workers
}

func (s shape) at(workers float64) float64 {
	x := workers / s.bend
	return math.Log(x) - math.Log1p(math.Pow(x, s.sharpness))/s.sharpness - math.Log1p(s.thrashing*x*x)
}

// shapes yields those that are considered, as equally likely.
func shapes(fewest, most float64) iter.Seq[shape] {
	return func(yield func(shape) bool) {
		for bend := fewest / 8; bend < 8*most; bend *= 1.07 {
			for _, sharpness := range []float64{1, 1.4, 2, 3, 5, 10, 50} {
				for _, thrashing := range []float64{0, 0, 0, 0.001, 0.004, 0.016, 0.06, 0.25} {
					if !yield(shape{bend, sharpness, thrashing}) {
						return
					}
				}
			}
		}
	}
}

// departures are the standard deviations by which true values may leave a shape, and how likely
// each is before the readings are seen.
var departures = []struct{ stdDev, prior float64 }{{0.005, 1}, {0.02, 0.3}, {0.08, 0.05}, {0.3, 0.01}}

// A fit is one explanation of the readings.
type fit struct {
	points               []float64 // of the shape, at each size
	departure            float64   // a variance
	level, levelVariance float64   // what is added to the shape
	logWeight            float64
}

func newFit(readings []reading, points []float64, departure, prior float64) fit {
	var weights, sum, squares, logVariances float64
	for i, r := range readings {
		w, d := 1/(r.variance+departure), r.mean-points[i]
		weights, sum, squares, logVariances = weights+w, sum+w*d, squares+w*d*d, logVariances-math.Log(w)
	}
	misfit := squares - sum*sum/weights
	return fit{points, departure, sum / weights, 1 / weights, math.Log(prior) - (misfit+logVariances+math.Log(weights))/2}
}

// draw returns n sets of true values, one value for each reading. They are not logarithms.
func draw(readings []reading, n int, random *rand.Rand) [][]float64 {
	var fits []fit
	likeliest := math.Inf(-1)
	for s := range shapes(readings[0].workers, last(readings).workers) {
		points := each(readings, func(r reading) float64 { return s.at(r.workers) })
		for _, d := range departures {
			f := newFit(readings, points, d.stdDev*d.stdDev, d.prior)
			fits, likeliest = append(fits, f), max(likeliest, f.logWeight)
		}
	}
	total := 0.0
	cumulative := each(fits, func(f fit) float64 {
		total += math.Exp(f.logWeight - likeliest)
		return total
	})

	draws := make([][]float64, n)
	for d := range draws {
		i, _ := slices.BinarySearch(cumulative, random.Float64()*total)
		f := fits[i]
		level := f.level + random.NormFloat64()*math.Sqrt(f.levelVariance)
		for i, r := range readings {
			smooth, trust := level+f.points[i], f.departure/(f.departure+r.variance)
			value := smooth
			if r.variance != unknown {
				value += trust*(r.mean-smooth) + random.NormFloat64()*math.Sqrt(trust*r.variance)
			}
			draws[d] = append(draws[d], math.Exp(value))
		}
	}
	return draws
}
