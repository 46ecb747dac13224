package tune

import "math"

const (
	// The run time is smoothed over readings until its variance is 1/inflationWeight.
	inflationWeight = 150

	// A run time that has grown by a factor of crowdingRise suggests that other pools have
	// arrived. The belief then allows for a chance of crowding that the knee has come down.
	crowdingRise = 1.45
	crowding     = 0.35

	// The baseline creeps up by baseCreep with each step. A run time of up to harmlessRise times
	// it lets the level double in a step. Beyond that, the doublings fall as the power caution.
	baseCreep    = 0.005
	harmlessRise = 1.2
	caution      = 6
)

// An inflation follows the run time against the lowest that the pool has seen. That is no guide to
// the knee, as a pool that joins a busy backend never sees it idle. But it is a reason to look for
// overload, and to grow slowly, which keeps a pool that misreads the wave from flooding a backend.
//
// Run times are kept as logarithms.
type inflation struct {
	now, weight float64
	base        float64 // the lowest, slowly forgotten
	least       float64 // the lowest since crowding was last reported
}

// newInflation returns one whose baseline is no more than base.
func newInflation(base float64) inflation { return inflation{base: base, least: math.Inf(1)} }

// observe takes a reading, and reports crowding.
func (f *inflation) observe(r reading, scatter float64) (crowding bool) {
	w := 1 / (r.variance * max(scatter, 1))
	f.weight = min(f.weight, inflationWeight) + w
	f.now += (math.Log(r.runTime()) - f.now) * w / f.weight
	most := f.now + 2/math.Sqrt(f.weight)
	// A baseline far below the run time now is of other work.
	f.base, f.least = max(min(f.base+baseCreep, most), f.now-1), min(f.least, most)
	if crowding = f.now > f.least+math.Log(crowdingRise); crowding {
		f.least = f.now
	}
	return crowding
}

// rebase discounts an abrupt change in the backend's speed, which r is the first to show.
func (f *inflation) rebase(r reading) {
	jump := math.Log(r.runTime()) - f.now
	f.now, f.base, f.least = f.now+jump, f.base+max(jump, 0), f.least+jump
}

// growth returns the most by which the level may be multiplied in a step.
func (f *inflation) growth() float64 {
	return math.Exp2(math.Exp(-caution * max(f.now-f.base-math.Log(harmlessRise), 0)))
}
