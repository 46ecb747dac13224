package tune

import (
	"math"
	"slices"
)

const (
	// The places that a belief considers are 3% apart, finer than readings can
	// resolve, and reach a factor of 8 to either side of the held level. The
	// grid moves with that level, so its size owes nothing to the ceiling.
	perOctave = 24
	reach     = 3 * perOctave
	cells     = 2*reach + 1
	cellWidth = math.Ln2 / perOctave

	// memory is how many earlier readings a rough one is compared with. A precise one takes half
	// as many: more would make a steadier baseline, but one that lags the backend's speed.
	memory = 16

	// With each reading, the belief allows for a chance of blend that the curve has changed its shape,
	// of sink that the knee is now anywhere below, and of jump that it is anywhere at all. The last
	// is for a reading of usualVariance: rougher ones bring less news, and forget in proportion.
	// Higher chances follow a change sooner, and are fooled by noise more often.
	blend         = 0.002
	sink          = 0.0005
	jump          = 0.002
	usualVariance = 0.05 * 0.05

	// upset is the chance of a jump when the backend's speed changes abruptly.
	upset = 0.5

	// The scatter is a mean over scatterMemory readings. Its upper bound lets the
	// belief recover from a spell of chaos within three times as many.
	scatterMemory = 20
	minScatter    = 0.4
	maxScatter    = 25
)

// A belief is a probability distribution over hypotheses of the form "the
// curve has this shape, and the level to hold is this".
type belief struct {
	p      [len(shapes)][cells]float64
	origin int       // the logarithm of the first cell's level, in cell widths
	recent []reading // oldest first
	shaken bool      // whether the backend's speed has changed abruptly

	// scatter is how many times their stated variance readings have lately been
	// off by. It catches noise that is too slow to show within one reading.
	scatter float64
	weighed float64 // how many readings it rests on
}

// reset forgets everything. If near is set, the places near level are the likeliest. Otherwise the search
// starts low, so the higher ones are.
func (b *belief) reset(level float64, near bool) {
	*b = belief{origin: originFor(level), scatter: 1, weighed: 5}
	for i := range cells {
		weight := 1.0
		switch x := 2 * float64(i-reach) * cellWidth; {
		case near:
			weight /= 1 + x*x
		case x >= 0:
			weight = 3
		}
		for s := range b.p {
			b.p[s][i] = weight * shapes[s].prior
		}
	}
	b.normalise()
}

// shake responds to an abrupt change in the backend's speed.
func (b *belief) shake() {
	b.recent, b.shaken = b.recent[:0], true
	b.forget(upset, cells)
}

// suspect allows for the given chance that the knee is now anywhere below the held level.
func (b *belief) suspect(chance float64) { b.forget(chance, reach) }

// forget allows for the given chance that the knee is now in any of the lowest n cells.
func (b *belief) forget(chance float64, n int) {
	for s := range b.p {
		for i := range cells {
			if b.p[s][i] *= 1 - chance; i < n {
				b.p[s][i] += chance * shapes[s].prior / float64(n)
			}
		}
	}
}

// centre moves the grid to level. No reading can have told the places beyond
// an edge from the one at the edge, so they come in as likely as it.
func (b *belief) centre(level float64) {
	shift := originFor(level) - b.origin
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

func originFor(level float64) int { return int(math.Round(math.Log(level)/cellWidth)) - reach }

// learn takes a reading into account.
func (b *belief) learn(r reading) {
	// No curve is steeper than proportion. A greater change means that the
	// backend's speed has changed, and the old readings no longer compare.
	abrupt := func(old reading) bool {
		noise := 4 * math.Sqrt(b.scatter*(r.variance+old.variance))
		return distance(r.rate(), old.rate()) > distance(r.running, old.running)+max(noise, 0.3)
	}
	n := len(b.recent)
	if b.recent = append(b.recent, r); n > 0 {
		b.age(min(usualVariance/r.variance, 2))
		b.weigh()
	}
	if slices.ContainsFunc(b.recent[max(n-2, 0):n], abrupt) {
		b.shake()
		b.recent = append(b.recent, r)
	}
	keep := memory
	if r.variance < 4*usualVariance {
		keep = max(memory/2, n-1)
	}
	b.recent = slices.Delete(b.recent, 0, max(len(b.recent)-keep, 0))
}

// age spreads the belief by what may have changed since the last reading.
func (b *belief) age(news float64) {
	for s := range b.p {
		for left := shapes[s].creep; left > 0; left -= 0.5 {
			old, move := b.p[s], min(left, 0.5)/2
			for i, p := range &old {
				b.p[s][i] += move * (old[max(i-1, 0)] + old[min(i+1, cells-1)] - 2*p)
			}
		}
	}
	for i := range cells {
		place := b.place(i)
		for s := range b.p {
			b.p[s][i] += blend * (shapes[s].prior*place - b.p[s][i])
		}
	}
	b.forget(news*jump, cells)
	b.suspect(sink)
}

// weigh applies Bayes's rule to the latest reading.
func (b *belief) weigh() {
	alone, inFleet := compare(b.recent, false), compare(b.recent, true)
	var total, misses float64
	for s, shape := range &shapes {
		c := &alone
		if shape.shared {
			c = &inFleet
		}
		scale, step := shape.aim*math.Exp(-float64(b.origin)*cellWidth), math.Exp(-cellWidth)
		for i := range cells {
			// Student's t with 7 degrees of freedom, scaled to unit variance. Its
			// heavy tails keep one freak reading from overturning all the others.
			miss := c.miss(shape.curve, scale) / b.scatter
			q := 1 + miss/5
			p := b.p[s][i] * c.density / (q * q * q * q)
			b.p[s][i], total, misses = p, total+p, misses+p*miss
			scale *= step
		}
	}
	b.normalise()

	// The first few readings may show much noise, but cannot show that there is little.
	b.weighed = min(b.weighed+1, scatterMemory)
	off, over := min(misses/total, 4)-1, b.weighed
	if off < 0 && b.scatter <= 1 {
		over = scatterMemory
	}
	b.scatter = min(max(b.scatter*(1+off/over), minScatter), maxScatter)
}

func (b *belief) normalise() {
	sum := b.mean(func(*shape) float64 { return 1 })
	for s := range b.p {
		for i := range cells {
			b.p[s][i] /= sum
		}
	}
}

// mean returns the expected value of f.
func (b *belief) mean(f func(*shape) float64) float64 {
	sum := 0.0
	for s := range b.p {
		x := f(&shapes[s])
		for _, p := range &b.p[s] {
			sum += p * x
		}
	}
	return sum
}

// chance returns the probability of the shapes that satisfy f.
func (b *belief) chance(f func(*shape) bool) float64 {
	return b.mean(func(s *shape) float64 {
		if f(s) {
			return 1
		}
		return 0
	})
}

// place returns the probability of a cell, whatever the shape.
func (b *belief) place(i int) float64 {
	p := 0.0
	for s := range b.p {
		p += b.p[s][i]
	}
	return p
}

// below returns the probability that the level to hold is less than level.
func (b *belief) below(level float64) float64 {
	p := 0.0
	for i := range min(max(int(math.Log(level)/cellWidth)-b.origin, 0), cells) {
		p += b.place(i)
	}
	return p
}

// quantile returns the level that is high enough with probability q.
func (b *belief) quantile(q float64) float64 {
	place := float64(b.origin) - 0.5
	for i := range cells {
		p := b.place(i)
		if p >= q {
			place += q / p
			break
		}
		q -= p
		place++
	}
	return math.Exp(place * cellWidth)
}

// doubt returns the standard deviation of the logarithm of the level to hold,
// taken from quantiles so that remote hypotheses have no leverage. How far
// beyond a bound the knee lies is no cause for doubt.
func (b *belief) doubt(in bounds) float64 {
	at := func(q float64) float64 { return min(max(b.quantile(q), float64(in.floor)), float64(in.top)) }
	return distance(at(0.84), at(0.16)) / 2
}
