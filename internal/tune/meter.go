package tune

import (
	"math"
	"time"
)

const (
	// A reading that is to resolve a stride has to last for all of these:
	//
	//   - resolution·dispersion/stride² successes, which makes its error about a
	//     fifth of the stride;
	//   - turnovers/stride successes for each running task, because a count is
	//     off by up to one for each, and by that much if they end in step;
	//   - leastSeconds/stride², a fifth of a second when settled, to outlast the
	//     time slices and collections that disturb very short tasks.
	resolution   = 20
	turnovers    = 4.5
	leastSeconds = 0.008

	// A reading is taken in at least this many parts, to see how they differ.
	// A rest adds more, up to maxParts, beyond which it would delay the news of
	// a moved knee for too long.
	parts    = 4
	maxParts = 20 * parts

	// The dispersion is a mean over about this many pairs of parts, which gives
	// it to a fifth or so.
	dispersionMemory = 64

	// Counting longer is no cure for noise such as a busy neighbour, which shows
	// as an enormous dispersion when tasks are short. So readings are not sized
	// for more than maxDispersion, about that of tasks of which a tenth take a
	// hundred times as long, and none is trusted to better than leastError.
	maxDispersion = 16
	leastError    = 0.01

	// Two parts at one limit that differ by surprise variances, and by a factor
	// of 1.5 too, show a change in the backend rather than noise.
	surprise      = 16
	surpriseRatio = 0.4
)

// A reading is one point of the backend's curve.
type reading struct {
	running  float64 // on average
	rate     float64 // successes per second
	variance float64 // of the logarithm of rate
	upset    bool    // whether an abrupt change in the backend cut it short
	seconds  float64 // spent at the level, warming up included
	bound    bool    // whether the limit held running down for a tenth of the time
}

// A tally is a sum of samples.
type tally struct {
	seconds, successes float64
	busy               float64 // the integral of running tasks over time
	bound              float64 // in seconds
}

func (t *tally) add(u tally) {
	t.seconds += u.seconds
	t.successes += u.successes
	t.busy += u.busy
	t.bound += u.bound
}

func (t tally) rate() float64    { return t.successes / t.seconds }
func (t tally) running() float64 { return t.busy / t.seconds }

// A meter turns the samples at one limit into a reading, and learns as it goes
// how noisy they are.
type meter struct {
	// dispersion is the variance of a count of successes over its mean: 1 for
	// exponential run times, less for even ones, and more for uneven ones.
	dispersion float64
	pairs      float64       // how many pairs of parts dispersion rests on
	runTime    time.Duration // running time for each success, by Little's law
	last       tally         // the last whole part, at any limit

	stride  float64 // what the reading is to resolve
	rest    float64 // the least seconds that it takes
	seconds float64 // how many it has taken
	warm    bool    // whether the change of limit has worked through
	upset   bool    // as in reading
	parts   int
	sum     tally // of those parts
	part    tally // in progress
}

func newMeter() meter { return meter{dispersion: 1, pairs: 2} }

// begin starts a new reading.
func (m *meter) begin(stride, rest float64) {
	m.stride, m.rest, m.seconds, m.warm, m.upset = stride, rest, 0, false, false
	m.parts, m.sum, m.part = 0, tally{}, tally{}
}

// need returns the successes and seconds that make a whole part.
func (m *meter) need(running float64) (successes, seconds float64) {
	if !m.warm {
		// The first part is thrown away. It has to see out the tasks that were
		// started under the old limit, which takes longer if they are uneven.
		return max(1, running*min(1+m.dispersion/2, 8)), 0
	}
	square := m.stride * m.stride
	successes = max(resolution*min(m.dispersion, maxDispersion)/square, turnovers*running/m.stride)
	return successes / parts, leastSeconds / square / parts
}

// add takes a Sample with a backlog, and reports whether the reading is whole.
func (m *meter) add(s Sample, limit int) bool {
	dt := s.Elapsed.Seconds()
	// A sampled integral can miss tasks that are short enough.
	running := max(s.MeanRunning, s.Bound.Seconds()/dt, 0.01)
	m.part.add(tally{dt, float64(s.Succeeded), running * dt, s.Bound.Seconds()})
	m.seconds += dt

	successes, seconds := m.need(m.part.running())
	whole := m.part.successes >= successes && m.part.seconds >= seconds
	switch {
	case m.last.successes == 0 && m.part.successes > 0:
		m.runTime = duration(m.part.busy / m.part.successes)
	case whole:
		// A part that includes a stall must not pass for slow tasks.
		m.runTime = duration(min(m.part.busy/m.part.successes, 2*m.runTime.Seconds()+minInterval.Seconds()))
	}
	if !whole {
		return false
	}
	if m.parts > 0 {
		m.compare(m.last, m.part)
	}
	if m.dispersion > maxDispersion && m.part.rate() < m.last.rate()/10 {
		// The tasks that were short enough to show such noise are gone.
		m.dispersion, m.pairs = maxDispersion, 2
	}
	m.last, m.part = m.part, tally{}
	if !m.warm {
		m.warm = s.Running <= limit
		return false
	}
	m.sum.add(m.last)
	m.parts++
	return m.parts >= parts && m.seconds >= m.rest || m.parts >= maxParts
}

// compare learns the dispersion from two successive parts at one limit.
func (m *meter) compare(a, b tally) {
	d := distance(a.rate(), b.rate())
	seen := d * d / (1/a.successes + 1/b.successes)
	if seen > surprise*m.dispersion && d > surpriseRatio {
		// What came before is out of date. Report b alone, and at once.
		m.upset, m.rest, m.parts, m.sum = true, 0, parts-1, tally{}
	}
	seen = min(seen, surprise*m.dispersion)
	m.pairs = min(m.pairs+1, dispersionMemory)
	// The floor lets the estimate climb again after a spell of perfect evenness.
	m.dispersion = max(m.dispersion+(seen-m.dispersion)/m.pairs, 0.1)
}

// read returns the reading that add has reported whole.
func (m *meter) read() reading {
	// A dispersion that rests on few pairs may well be an underestimate.
	dispersion := m.dispersion * (1 + 4/m.pairs)
	return reading{
		running:  m.sum.running(),
		rate:     m.sum.rate(),
		variance: dispersion/m.sum.successes + leastError*leastError,
		upset:    m.upset,
		seconds:  m.seconds,
		bound:    m.sum.bound > m.sum.seconds/10,
	}
}

// interval returns how long after s the current part should be whole. It backs
// off when that time has come and gone.
func (m *meter) interval(s Sample) time.Duration {
	if m.last.successes == 0 {
		return 2 * s.Elapsed
	}
	successes, seconds := m.need(m.last.running())
	length := max(successes/m.last.rate(), seconds)
	left := max((successes-m.part.successes)/m.last.rate(), seconds-m.part.seconds)
	return duration(max(1.05*left, length/4, m.part.seconds/4))
}

// duration converts seconds, cut to a size that is safe to multiply.
func duration(seconds float64) time.Duration {
	return time.Duration(math.Min(seconds, 1e6) * float64(time.Second))
}
