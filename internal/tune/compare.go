package tune

import "math"

const (
	// A pool in a fleet makes about ownShare of the load, give or take ownDoubt.
	ownShare = 0.17
	ownDoubt = 0.2

	// Other pools move too, so in a fleet only the last sharedMemory readings compare with a new one.
	sharedMemory = 3
)

// A comparison sets a reading beside the recent ones. It asks what share of all their
// successes the new one has, which unlike a ratio of rates has no bias when counts are low.
type comparison struct {
	points [memory + 1]point // the new reading is last
	n      int

	share, variance float64
	density         float64 // of the likelihood at its peak: a precise prediction deserves more credit
}

// A point is a reading as a hypothesis sees it.
type point struct {
	load     float64 // on the backend, in the pool's own units
	exposure float64 // the successes due, for each unit of the curve's height there
}

// compare compares the last of readings with the others, for a pool that is alone or one of a fleet.
func compare(readings []reading, shared bool) comparison {
	if shared {
		readings = readings[max(len(readings)-1-sharedMemory, 0):]
	}
	r := readings[len(readings)-1]
	c := comparison{n: len(readings)}
	var successes, expected, precision, lastSuccesses, lastExpected float64
	for i, old := range readings {
		load, variance := old.running, old.variance
		if shared {
			// The others keep the wave, and take no part in this pool's other moves. Those
			// change the load only by its share.
			common := r.level * old.phase.height(r.level)
			own := math.Log(old.running / common)
			load = common * math.Exp(ownShare*own)
			d := ownDoubt * (own - math.Log(r.running/(r.level*r.phase.height(r.level))))
			variance += d * d
		}
		weight := 1 / (variance * old.successes)
		c.points[i] = point{load, weight * old.seconds * old.running / load}
		// The root is halfway between a flat curve and a steep one, and favours no hypothesis.
		lastSuccesses, lastExpected = weight*old.successes, weight*old.seconds*math.Sqrt(old.running)
		successes, expected, precision = successes+lastSuccesses, expected+lastExpected, precision+1/variance
	}
	spread := max(lastExpected/expected*(1-lastExpected/expected), 1e-12)
	c.share, c.variance, c.density = lastSuccesses/successes, spread/precision, math.Sqrt(spread*precision)
	return c
}

// miss returns the square of the error, in standard deviations, of the hypothesis that
// throughput under a load of n is in proportion to curve(n*scale).
func (c *comparison) miss(curve func(float64) float64, scale float64) float64 {
	var last, all float64
	for _, p := range c.points[:c.n] {
		last = p.exposure * curve(p.load*scale)
		all += last
	}
	miss := c.share - last/all
	return miss * miss / c.variance
}
