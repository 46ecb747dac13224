package cluster

import "time"

const (
	// period is how far back a window looks.
	period = tickEvery

	// A pool that starts this many tasks in a period, and still runs dry, is held
	// back by the servers. They replicate large batches at much less cost a task.
	torrent = 1000

	// maxAhead bounds what is fetched ahead, and maxReach all that waits.
	maxAhead = 4096
	maxReach = 1 << 16
)

// A window decides how many fetched tasks may wait to start: one for each free
// place in the pool, and some ahead, so that short tasks do not wait for a round
// trip. Ahead is what the pool starts in a quarter of a period, or in a whole one
// if that has proved too little.
//
// A place that looks free may not be. The pool may be paused, rate-limited, or busy
// with other work. So the window also has a reach, which doubles each time the pool
// takes all that there was, and collapses when tasks are left waiting.
type window struct {
	reach         int
	last, current pace
	since         time.Time // the start of the current period
}

// A pace is what a pool did in a period.
type pace struct {
	starts int
	ranDry bool
}

// started notes that a task has started, and left this many waiting.
func (w *window) started(waiting int) {
	w.current.starts++
	if waiting == 0 {
		w.current.ranDry = true
		w.reach = min(max(2*w.reach, 1), maxReach)
	}
}

// stalled notes that a task has waited too long.
func (w *window) stalled() { w.reach = 0 }

// shortfall returns how many tasks to fetch now, given how many wait or are on
// their way. It lets a few add up, since a request costs the servers about as much
// as a task.
func (w *window) shortfall(free, fetched int) int {
	ahead := w.ahead()
	// One task more than there are places shows a self-tuning pool its backlog.
	want := min(min(free, maxReach)+max(ahead, 1), w.reach)
	if w.reach == 0 {
		want = min(free, 1)
	}
	if short := want - fetched; short >= max(min(want, ahead)/2, 1) {
		return short
	}
	return 0
}

// advance starts the next period. It is called at each tick, so that no task pays for
// reading the clock.
func (w *window) advance(now time.Time) {
	elapsed := max(now.Sub(w.since), period)
	w.last = pace{int(time.Duration(w.current.starts) * period / elapsed), w.current.ranDry}
	w.current, w.since = pace{}, now
}

func (w *window) ahead() int {
	starts := max(w.last.starts, w.current.starts)
	switch {
	case !w.last.ranDry && !w.current.ranDry:
		return min(starts/4, maxAhead)
	case starts < torrent:
		return starts
	}
	return maxAhead
}
