package tune

import "math"

// A shape is one way in which throughput can depend on concurrency. Its curve
// has a slope of 1 at the origin and no scale of its own.
type shape struct {
	curve func(x float64) float64

	// aim is the x to hold: about an eighth past the point at which the curve
	// reaches 95% of its best, or the top if that comes first. An eighth leaves
	// equal room for being too low and for being a quarter too high.
	aim float64

	// prior is the probability of the shape before any reading. The priors sum
	// to 1, and matter only until the readings tell the shapes apart.
	prior float64
}

var shapes = [...]shape{
	// A fixed number of servers: connections, cores.
	{func(x float64) float64 { return min(x, 1) }, 1.07, 0.35},
	// The same, but the excess gets in the way of the rest.
	{func(x float64) float64 { return min(x, 1/x) }, 1, 0.1},
	// The same, but with the corner rounded by queueing short of capacity.
	{func(x float64) float64 { return x / math.Sqrt(math.Sqrt(1+x*x*x*x)) }, 1.63, 0.1},
	// Tasks that slow each other in pairs: a hump.
	{func(x float64) float64 { return x / (1 + x/2 + x*x) }, 0.79, 0.33},
	// The same with much serial work: a broad hump.
	{func(x float64) float64 { return x / (1 + 3*x + x*x) }, 0.69, 0.1},
	// Serial work alone, as in Amdahl's law: a long approach to a limit.
	{func(x float64) float64 { return x / (1 + x) }, 21, 0.02},
}
