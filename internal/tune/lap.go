package tune

import (
	"math"
	"time"
)

// A task that has just been added counts as partDone of an end, or else a rise in the limit would pass for a
// slower backend.
const partDone = 0.25

// A lap is a sum of samples in which each place has turned over about once.
type lap struct {
	timing
	elapsed, bound   time.Duration
	served, timedOut float64
	drained          float64 // of the time-outs, those of tasks beyond the limit
}

// add takes a Sample, in which the number running grew by the given number, and the limit during it.
func (l *lap) add(s Sample, grown, limit int) {
	l.busy += busy(s)
	l.ends += float64(s.Succeeded) + partDone*float64(grown)
	l.elapsed += s.Elapsed
	l.bound += s.Bound
	l.served += float64(s.Succeeded)
	l.timedOut += float64(s.TimedOut)
	l.drained += min(float64(s.TimedOut), float64(max(s.Running-grown-limit, 0)))
}

func (l *lap) running() float64  { return l.busy / l.elapsed.Seconds() }
func (l *lap) attempts() float64 { return l.served + l.timedOut }

// whole reports whether l is long enough, under the given limit.
func (l *lap) whole(limit int) bool {
	return l.attempts() >= max(0.8*min(l.running(), float64(limit)), 1)
}

// A timing gives the running time for each end, by Little's law. So it counts the age of the tasks that
// still run, and a backend that slows down shows in it before they end.
type timing struct{ busy, ends float64 }

func (t timing) mean() float64 { return t.busy / t.ends }

// add adds u, after forgetting all but memory of the ends so far.
func (t *timing) add(u timing, memory float64) {
	kept := min(memory/max(t.ends, 1), 1)
	t.busy, t.ends = kept*t.busy+u.busy, kept*t.ends+u.ends
}

// most returns the logarithm of the longest mean that t may well stand for. The first tasks to end are the
// quick ones, so a few say less than their number suggests.
func (t timing) most() float64 { return math.Log(t.mean()) + 0.3/math.Sqrt(t.ends) + 1/t.ends }

// least returns that of the shortest.
func (t timing) least() float64 { return math.Log(t.mean()) - 0.5/math.Sqrt(t.ends) }
