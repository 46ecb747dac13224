package tune

import (
	"math"
	"time"
)

const (
	// The logarithm of the run time may rise by allowedRise, beyond chance. A rise ends the ramp only if the
	// base rests on firmEnds.
	allowedRise = 0.1
	firmEnds    = 12

	// Unless callers are urgent, replicas that start together should stay small until they have felt each other.
	// So quick tasks go to the search at briefLevel, as the wave soon shows a fleet. Those of about a second
	// double only once in a step of their wave, up to slowLevel.
	briefLevel = 5
	slowLevel  = 20

	// Callers with deadlines cannot wait to see how long one task takes, so they start at urgentLevel.
	urgentLevel = 3
)

// A ramp takes a new pool from its floor to near the knee, as TCP's HyStart does. It doubles the limit with
// each lap, and ends when tasks take longer than they did at lower limits.
//
// The wave would need dozens of run times for that. But a run time is only a rough guide, since tasks
// vary and a pool that joins a busy backend never sees it idle. So the search then takes over.
type ramp struct {
	over   bool
	urgent bool // whether callers have deadlines, or do not wait

	now, base timing  // of the last lap or so, and of the laps in which the run time had not risen
	most      float64 // the logarithm of the longest that tasks may take without a queue
	firm      bool    // whether that may no longer rise
	risen     bool    // whether the last lap was too slow, which the next must confirm
	still     int     // laps since the level last rose
	rest      float64 // how many ends the base needs before the limit rises again
}

// brief reports whether the ramp need only give the search a start.
func (r *ramp) brief(runTime time.Duration) bool { return !r.urgent && quick(runTime) }

// wary reports whether the ramp could outrun the replicas that start with it, and has the time not to.
func (r *ramp) wary(runTime time.Duration) bool {
	return !r.urgent && halfFor(runTime) == halfFor(minHalf)
}

// holds reports whether the lap l should go on, though it is whole. A wary lap ends at an edge of the wave,
// so that a fleet's crests show in it.
func (r *ramp) holds(l lap, s Sample, limit int, runTime time.Duration) bool {
	half := halfFor(minHalf)
	return !r.over && r.wary(runTime) && limit < slowLevel && l.timedOut == 0 && l.elapsed < half && (s.Clock%half >= s.Elapsed || l.elapsed < half/3)
}

// next returns the level that follows the lap l, and whether that showed a knee. Without a backlog the limit
// only grows, for as long as work waits on it.
func (r *ramp) next(l lap, level float64, backlog bool, runTime time.Duration) (next float64, knee bool) {
	brief := r.brief(runTime)
	full := backlog || l.bound > l.elapsed/2
	waits := l.bound.Seconds() > tolerableWait*l.elapsed.Seconds()
	room, risen := r.room(l, full && !brief), r.risen
	r.risen = false
	r.still++
	switch {
	case brief && level < briefLevel && waits:
		return min(2*level, briefLevel), false
	case backlog && (brief || !waits):
		r.over = !brief || r.base.ends > firmEnds
	case room < 0 && full && r.urgent && r.still > 2:
		// The limit did not cause this rise. Whether the backend is full or only slower, it takes a rise to tell.
		r.base, r.now, r.still = r.now, timing{}, 0
		return 1.5 * level, false
	case room < 0 && full && r.base.ends < firmEnds:
		r.rest = 2 * r.base.ends // the base may be short by chance, so go back and measure it better
		return level / 2, false
	case room < 0 && room > -2*allowedRise && full && !risen && !r.wary(runTime):
		r.risen = true
	case room < 0 && full:
		r.over = true
		return 0.55 * level, true
	case room > 0 && waits && level < 2*l.running()+briefLevel:
		r.still = 0
		return max(level, l.running()) * math.Exp2(min(3*room, 1)), false
	}
	return level, false
}

// room returns by how much the logarithm of the run time may yet rise, after the lap l. Unless the limit was
// full, a rise is not its doing, and goes into the base.
func (r *ramp) room(l lap, full bool) float64 {
	t := timing{l.busy, max(l.ends, l.served/2)}
	if r.base.ends <= r.rest {
		r.base.add(t, runTimeMemory)
		r.now, r.most = timing{}, r.base.most()
		if r.base.ends <= r.rest {
			return 0
		}
		r.rest = 0
		return 1
	}
	r.now.add(t, 3)
	if !r.firm || r.base.most() < r.most {
		r.most = r.base.most()
	}
	r.firm = full && !r.urgent && r.base.ends >= firmEnds
	room := r.most + allowedRise - r.now.least()
	if room > 0 || !full {
		r.base.add(t, runTimeMemory/2)
	}
	return room
}
