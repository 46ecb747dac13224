package tune

import "math"

// A shape is one way in which throughput can depend on concurrency. Its curve
// has a slope of 1 at the origin and no scale of its own.
type shape struct {
	curve func(x float64) float64

	// aim is the x for the wave's trough: just short of a corner, or where a crest adds
	// about a fifth as much throughput as it adds load.
	aim float64

	// swing is the share of the usual swing to use, where the usual would cost too much.
	swing float64

	// creep is the variance, in cells, of how far the place moves between two readings.
	creep float64

	// shared says that other pools keep the wave too, and make most of the load.
	shared bool

	// gentle says that the curve bends too slowly for the wave alone to place it soon.
	gentle bool

	// prior is the probability of the shape before any reading. The priors sum
	// to 1, and matter only until the readings tell the shapes apart.
	prior float64
}

func shared(s *shape) bool { return s.shared }
func gentle(s *shape) bool { return s.gentle }
func narrow(s *shape) bool { return s.swing < 1 }

// corner is a fixed number of servers: connections, cores.
func corner(x float64) float64 { return min(x, 1) }

// rounded is the same, with queueing short of capacity.
func rounded(x float64) float64 { return x / math.Sqrt(math.Sqrt(1+x*x*x*x)) }

// decline is a corner past which the excess gets in the way of the rest.
func decline(x float64) float64 { return min(x, 1/math.Sqrt(math.Sqrt(x))) }

// peak is the same, and worse.
func peak(x float64) float64 { return min(x, 1/x) }

// hump is tasks that slow each other in pairs.
func hump(x float64) float64 { return x / (1 + x/2 + x*x) }

// broadHump is the same with much serial work.
func broadHump(x float64) float64 { return x / (1 + 3*x + x*x) }

var shapes = [...]shape{
	{curve: corner, aim: 0.968, swing: 1, creep: 0.1, prior: 0.38},
	{curve: decline, aim: 0.97, swing: 0.4, creep: 0.1, prior: 0.02},
	{curve: peak, aim: 0.96, swing: 0.3, creep: 0.1, prior: 0.01},
	{curve: rounded, gentle: true, aim: 1.35, swing: 1, creep: 0.1, prior: 0.04},
	{curve: hump, gentle: true, aim: 0.725, swing: 1, creep: 0.08, prior: 0.12},
	{curve: broadHump, gentle: true, aim: 0.6, swing: 1, creep: 0.05, prior: 0.04},
	{curve: corner, aim: 0.962, swing: 1, creep: 1.8, shared: true, prior: 0.3},
	{curve: rounded, aim: 1.12, swing: 1, creep: 1.8, shared: true, prior: 0.09},
}
