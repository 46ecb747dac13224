package tune

import "math"

const (
	// A loop is taken as closed once the pool has held the same number of tasks
	// for loopSamples, and for loopTurnovers successes of each. Random arrivals
	// pass one sample in three, and next to never all of them.
	loopSamples   = 12
	loopTurnovers = 20

	// Each time that a trough shows the loop to be open, the next must have been
	// steady for loopWariness times as long.
	loopWariness = 16
)

// A loop recognises a fixed number of callers, each of which submits a task when
// its last one ends. Under a limit above that number nothing queues, as under a
// light load. But it is the backend that sets their pace, so there is a curve to
// measure, and they may all be overloading it.
//
// Random arrivals give themselves away, as the number of tasks varies by its square
// root. Arrivals by the clock do so only when a trough makes them pile up.
type loop struct {
	callers   int // tasks in the pool, running or queued
	samples   int // for which that has held, up to loopSamples
	successes float64
	mistakes  float64
}

// observe takes a Sample, the limit during it and the wave's highest. It reports whether a
// trough has made arrivals pile up, which the callers of a loop could not.
func (l *loop) observe(s Sample, limit, crest int) (mistaken bool) {
	tasks := s.Running + s.Queued
	if s.Resumed || math.Abs(float64(tasks-l.callers)) > math.Sqrt(float64(l.callers))/2 {
		if mistaken = tasks > l.callers && limit < l.callers && l.within(crest); mistaken {
			l.mistakes++
		}
		l.callers, l.samples, l.successes = tasks, 0, 0
		return mistaken
	}
	l.samples = min(l.samples+1, loopSamples)
	l.successes += float64(s.Succeeded)
	return false
}

// within reports whether the loop is closed, and all its callers fit under limit.
func (l *loop) within(limit int) bool {
	need := loopTurnovers * float64(l.callers) * math.Pow(loopWariness, l.mistakes)
	return 1 < l.callers && l.callers <= limit && l.samples == loopSamples && l.successes >= need
}
