package tune

import (
	"math"
	"slices"
)

const (
	// The places that a belief considers are 3% apart, finer than readings can
	// resolve, and reach a factor of 8 to either side of the held limit. The
	// grid moves with that limit, so its size owes nothing to the ceiling.
	perOctave = 24
	reach     = 3 * perOctave
	cells     = 2*reach + 1
	cellWidth = math.Ln2 / perOctave

	// memory is how many earlier readings a new one is compared with. More
	// would make a steadier baseline, but one that lags the backend's speed.
	memory = 8

	// With a reading of usualVariance, the belief allows for a chance of jump
	// that the knee is now anywhere, and of creep that it is one place further
	// up, or down. Rougher readings bring less news, and forget in proportion.
	// Higher chances follow a change sooner, and are fooled by noise more often.
	usualVariance = 0.05 * 0.05
	jump          = 0.004
	creep         = 0.015

	// upset is the chance of a jump when the backend's speed changes abruptly.
	upset = 0.5

	// The scatter is a mean over scatterMemory readings. Its bound lets the
	// belief recover from a spell of chaos within three times as many.
	scatterMemory = 20
	maxScatter    = 25
)

// A belief is a probability distribution over hypotheses of the form "the
// curve has this shape, and the limit to hold is this".
type belief struct {
	p      [len(shapes)][cells]float64
	origin int       // the logarithm of the first cell's limit, in cell widths
	recent []reading // oldest first

	// scatter is how many times their stated variance readings have lately been
	// off by. It catches noise that is too slow to show within one reading.
	scatter float64
}

// reset forgets everything. A search starts low, so higher limits are likelier.
func (b *belief) reset(limit int) {
	b.origin, b.scatter = originFor(limit), 1
	b.interrupt()
	for s := range b.p {
		for i := range cells {
			b.p[s][i] = shapes[s].prior
			if i >= reach {
				b.p[s][i] *= 3
			}
		}
	}
	b.normalise()
}

// interrupt keeps later readings from being compared with earlier ones.
func (b *belief) interrupt() { b.recent = b.recent[:0] }

// shake responds to an abrupt change in the backend's speed.
func (b *belief) shake() {
	b.interrupt()
	b.forget(upset)
}

// latest returns the last reading, unless there has been an interruption since.
func (b *belief) latest() (r reading, ok bool) {
	if len(b.recent) == 0 {
		return reading{}, false
	}
	return b.recent[len(b.recent)-1], true
}

// centre moves the grid to limit. No reading can have told the places beyond
// an edge from the one at the edge, so they come in as likely as it.
func (b *belief) centre(limit int) {
	shift := originFor(limit) - b.origin
	if shift == 0 {
		return
	}
	b.origin += shift
	for s, old := range &b.p {
		for i := range cells {
			b.p[s][i] = old[min(max(i+shift, 0), cells-1)]
		}
	}
	b.normalise()
}

func originFor(limit int) int {
	return int(math.Round(math.Log(float64(limit))/cellWidth)) - reach
}

// learn takes a reading into account.
func (b *belief) learn(r reading) {
	if last, ok := b.latest(); ok {
		b.age(min(usualVariance/r.variance, 2))
		b.weigh(r)
		// No curve is steeper than proportion. A greater change means that the
		// backend's speed has changed, and the old readings no longer compare.
		if distance(r.rate, last.rate) > distance(r.running, last.running)+3*math.Sqrt(b.scatter*(r.variance+last.variance)) {
			b.shake()
		}
	}
	if len(b.recent) == memory {
		b.recent = slices.Delete(b.recent, 0, 1)
	}
	b.recent = append(b.recent, r)
}

// age spreads the belief by what may have changed over that many usual readings.
func (b *belief) age(readings float64) {
	for s, old := range &b.p {
		for i, p := range &old {
			b.p[s][i] += readings * creep * (old[max(i-1, 0)] + old[min(i+1, cells-1)] - 2*p)
		}
	}
	b.forget(readings * jump)
}

// forget allows for the given chance that the knee is now anywhere.
func (b *belief) forget(chance float64) {
	for s := range b.p {
		for i, p := range &b.p[s] {
			b.p[s][i] += chance * (shapes[s].prior/cells - p)
		}
	}
}

// weigh applies Bayes's rule to the ratio of r to the mean of the recent
// readings, each of which counts by its precision.
func (b *belief) weigh(r reading) {
	var precision, rates, furthest float64
	var weights [memory]float64
	for i, old := range b.recent {
		weights[i] = 1 / old.variance
		precision += weights[i]
		rates += weights[i] * old.rate
		furthest = max(furthest, distance(r.running, old.running))
	}
	variance := b.scatter * (r.variance + 1/precision)
	// A ratio that no hypothesis explains would weigh against all alike. Cut
	// back to the steepest there is, a collapse still points the right way.
	steepest := math.Exp(furthest + 3*math.Sqrt(variance))
	ratio := min(max(r.rate/(rates/precision), 1/steepest), steepest)

	var total, misses float64
	b.each(func(p *float64, curve func(float64) float64, scale float64) {
		base := 0.0
		for i := range b.recent {
			base += weights[i] * curve(b.recent[i].running*scale)
		}
		miss := difference(curve(r.running*scale), ratio*base/precision)
		// Student's t with 7 degrees of freedom, scaled to unit variance. Its
		// heavy tails keep one freak reading from overturning all the others.
		q := 1 + miss*miss/(5*variance)
		*p /= q * q * q * q
		total, misses = total+*p, misses+*p*miss*miss/variance
	})
	b.normalise()
	b.scatter *= 1 + (min(misses/total, 9)-1)/scatterMemory
	b.scatter = min(max(b.scatter, 1), maxScatter)
}

// dispute returns the variance, over the hypotheses, of the change in
// throughput from one limit to another: how much there is to learn by trying.
func (b *belief) dispute(from, to float64) float64 {
	var mean, square float64
	b.each(func(p *float64, curve func(float64) float64, scale float64) {
		d := difference(curve(to*scale), curve(from*scale))
		mean += *p * d
		square += *p * d * d
	})
	return square - mean*mean
}

// each calls f for every hypothesis, under which the throughput with n running
// is in proportion to curve(n*scale).
func (b *belief) each(f func(p *float64, curve func(float64) float64, scale float64)) {
	step := math.Exp(-cellWidth)
	for s, shape := range &shapes {
		scale := shape.aim * math.Exp(-float64(b.origin)*cellWidth)
		for i := range cells {
			f(&b.p[s][i], shape.curve, scale)
			scale *= step
		}
	}
}

// difference is close to log(a/b), and much cheaper.
func difference(a, b float64) float64 { return 2 * (a - b) / (a + b) }

func (b *belief) normalise() {
	sum := 0.0
	for s := range b.p {
		for _, p := range &b.p[s] {
			sum += p
		}
	}
	for s := range b.p {
		for i := range cells {
			b.p[s][i] /= sum
		}
	}
}

// doubt returns the standard deviation of the logarithm of the limit to hold,
// taken from quantiles so that remote hypotheses have no leverage. How far
// beyond a bound the knee lies is no cause for doubt.
func (b *belief) doubt(floor, ceiling int) float64 {
	at := func(q float64) float64 { return min(max(b.quantile(q), float64(floor)), float64(ceiling)) }
	return distance(at(0.84), at(0.16)) / 2
}

// quantile returns the limit that is high enough with probability q.
func (b *belief) quantile(q float64) float64 {
	place := float64(b.origin) - 0.5
	for i := range cells {
		p := 0.0
		for s := range b.p {
			p += b.p[s][i]
		}
		if p >= q {
			place += q / p
			break
		}
		q -= p
		place++
	}
	return math.Exp(place * cellWidth)
}
