package cluster

import "time"

const (
	// horizon is how far a worker fetches ahead of its pool. It covers a round
	// trip to the servers, so that short tasks do not wait for one.
	horizon = 25 * time.Millisecond

	// maxAhead bounds what is fetched ahead, and maxReach all that waits.
	maxAhead = 1024
	maxReach = 1 << 16
)

// A window decides how many fetched tasks may wait to start: one for each free
// place in the pool, and as many more as the pool starts within the horizon.
//
// A place that looks free may not be. The pool may be paused, rate-limited, or busy
// with other work. So the window also has a reach, which doubles each time the pool
// takes all that there was, and collapses when tasks are left waiting.
type window struct {
	reach  int
	ahead  int
	starts int // since the time below
	since  time.Time
}

// started notes that a task has started, and left this many waiting.
func (w *window) started(waiting int) {
	w.starts++
	if waiting == 0 {
		w.reach = min(max(2*w.reach, 1), maxReach)
	}
}

// stalled notes that a task has waited too long.
func (w *window) stalled() { w.reach = 0 }

// shortfall returns how many tasks to fetch now. It lets a few add up, since a
// request costs the servers about as much as a task.
func (w *window) shortfall(now time.Time, free, waiting int) int {
	if elapsed := now.Sub(w.since); elapsed >= horizon {
		w.ahead = int(min(time.Duration(w.starts)*horizon/elapsed, maxAhead))
		w.starts, w.since = 0, now
	}
	// One task more than there are places shows a self-tuning pool its backlog.
	want := min(free+max(w.ahead, 1), w.reach)
	if w.reach == 0 {
		want = min(free, 1)
	}
	if short := want - waiting; short >= max(min(want, w.ahead)/2, 1) {
		return short
	}
	return 0
}
