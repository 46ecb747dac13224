package tune

import (
	"math"
	"time"
)

const (
	// The run time is a mean over about runTimeMemory successes, and the dispersion over
	// dispersionMemory readings.
	runTimeMemory    = 200
	dispersionMemory = 30

	// A reading whose samples differ by ragged times the usual dispersion was disturbed,
	// and counts only for as much as they agree.
	ragged = 5

	// A Sample without a success, in which so many were due, shows a pause.
	missing = 10

	// No reading is trusted to better than leastError, however many tasks it counts.
	leastError = 0.01
)

// A reading is one point of the backend's curve.
type reading struct {
	level     float64 // of the wave
	phase     phase   // of the wave
	running   float64 // on average
	seconds   float64
	successes float64
	variance  float64 // of the logarithm of the rate
	bound     bool    // whether the limit held running down for a tenth of the time
}

func (r reading) rate() float64 { return r.successes / r.seconds }

func (r reading) runTime() float64 { return r.running / r.rate() }

// A tally is a sum of samples.
type tally struct {
	samples, seconds, successes float64
	squares                     float64 // of each Sample's successes, over its seconds
	busy                        float64 // the integral of running tasks over time
	bound                       float64 // in seconds
}

// A meter turns the samples at one limit into a reading, and learns as it goes how long
// tasks take and how much their counts vary.
type meter struct {
	runTime time.Duration // running time for each success, by Little's law
	timed   float64       // how many successes runTime rests on
	untimed float64       // running time since the last success, in seconds

	// dispersion is the variance of a count of successes over its mean: 1 for
	// exponential run times, less for even ones, and more for uneven ones.
	dispersion float64
	readings   float64 // how many dispersion rests on

	changed time.Duration // how long ago the limit changed
	sum     tally
}

func newMeter() meter { return meter{dispersion: 1, readings: 3} }

// busy returns the running time in s, in seconds. A sampled integral can miss tasks that
// are short enough.
func busy(s Sample) float64 {
	return max(s.MeanRunning*s.Elapsed.Seconds(), s.Bound.Seconds(), s.Elapsed.Seconds()/100)
}

// time updates the run time.
func (m *meter) time(s Sample) {
	m.changed = min(m.changed+s.Elapsed, 1000*time.Hour)
	if m.untimed += busy(s); s.Succeeded == 0 {
		return
	}
	n, old := float64(s.Succeeded), m.runTime.Seconds()
	each := m.untimed / n
	if m.timed >= missing {
		each = min(each, 4*old+1e-6) // a stall must not pass for slow tasks
	}
	m.timed, m.untimed = min(m.timed, runTimeMemory, max(40, 8*s.MeanRunning))+n, 0
	m.runTime = duration(old + (each-old)*n/m.timed)
}

// limitChanged notes a new limit. A reading survives only a small change.
func (m *meter) limitChanged(from, to int) {
	if from != to {
		m.changed = 0
	}
	if max(from-to, to-from) > from/20 {
		m.sum = tally{}
	}
}

// unsettled returns how much longer the tasks from before a change of limit may show.
// Exponential run times have no memory. Even ones show for a run time, and uneven ones for several.
func (m *meter) unsettled(w wave) time.Duration {
	return min(duration(m.runTime.Seconds()*min(max(1.2*(1-m.dispersion), (m.dispersion+1)/2-0.7, 0.3), 8)), w.half/4) - m.changed
}

// add counts s toward the reading, unless the limit has only just changed. A pause in the
// backend voids the reading so far.
func (m *meter) add(s Sample, w wave) {
	switch dt, n := s.Elapsed.Seconds(), float64(s.Succeeded); {
	case n == 0 && m.timed > 0 && m.untimed > max(missing, 2*s.MeanRunning)*m.runTime.Seconds():
		m.sum, m.changed = tally{}, -s.Elapsed
	case m.unsettled(w) <= -s.Elapsed/2:
		t := &m.sum
		*t = tally{t.samples + 1, t.seconds + dt, t.successes + n, t.squares + n*n/dt, t.busy + busy(s), t.bound + s.Bound.Seconds()}
	}
}

// read ends the reading, and reports whether it counted anything.
func (m *meter) read() (r reading, ok bool) {
	t := m.sum
	if m.sum = (tally{}); t.successes == 0 {
		return reading{}, false
	}
	// A dispersion that rests on few readings may well be an underestimate.
	dispersion := m.dispersion + 2*max(1-m.dispersion, 0.5)/m.readings
	if t.samples > 1 {
		seen := (t.squares*t.seconds/t.successes - t.successes) / (t.samples - 1)
		if seen > ragged*m.dispersion {
			dispersion = seen
		}
		// The floor lets the estimate climb again after a spell of perfect evenness.
		m.readings = min(m.readings+1, dispersionMemory)
		m.dispersion = max(m.dispersion*(1+(min(seen/m.dispersion, ragged-1)-1)/m.readings), 0.1)
	}
	return reading{
		running: t.busy / t.seconds, seconds: t.seconds, successes: t.successes,
		variance: dispersion/t.successes + leastError*leastError,
		bound:    t.bound > t.seconds/10,
	}, true
}

// duration converts seconds, cut to a size that is safe to multiply.
func duration(seconds float64) time.Duration {
	return time.Duration(math.Min(seconds, 1e6) * float64(time.Second))
}
