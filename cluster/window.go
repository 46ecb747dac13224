package cluster

import "time"

const (
	// period is how far back a window looks.
	period = tickEvery

	// A pool that starts this many tasks in a period, and is still starved, is limited
	// by the servers. It fetches maxAhead, since large batches cost them less per task.
	highRate = 1000

	// maxAhead bounds what is fetched ahead, and maxWindow all the tasks that wait.
	maxAhead  = 4096
	maxWindow = 1 << 16

	// turnsAhead bounds the turns that are fetched ahead. Each brings many tasks, and with more
	// a turn would be over before it had run enough of them to repay its cost.
	turnsAhead = 128
)

// A window decides how many fetched tasks may wait to start: one for each free
// place in the pool, and some ahead, so that short tasks do not wait for a round
// trip. Ahead is what the pool starts in a quarter of a period, or in a whole one
// if that has proved too little.
//
// A place that looks free may not be. The pool may be paused, rate-limited, or busy
// with other work. So the window also has a ceiling, which doubles each time the pool
// starts the last waiting task, and drops to zero when a task has waited too long.
type window struct {
	ceiling       int
	turns         bool // it is for the turns of keys
	last, current usage
	since         time.Time // the start of the current period
}

// A usage is what a pool did in a period.
type usage struct {
	starts  int
	starved bool // it started the last task that was waiting
}

// started notes that a task has started, and left this many waiting.
func (w *window) started(waiting int) {
	w.current.starts++
	if waiting == 0 {
		w.current.starved = true
		w.ceiling = min(max(2*w.ceiling, 1), maxWindow)
	}
}

// stalled notes that a task has waited too long.
func (w *window) stalled() { w.ceiling = 0 }

// shortfall returns how many tasks to fetch now, given how many wait or are on
// their way. It returns 0 for a small shortfall, since a request costs the servers about
// as much as a task.
func (w *window) shortfall(free, fetched int) int {
	ahead := w.ahead()
	if w.turns {
		ahead = min(ahead, turnsAhead)
	}
	// One task more than there are places shows a self-tuning pool its backlog.
	want := min(min(free, maxWindow)+max(ahead, 1), w.ceiling)
	if w.ceiling == 0 {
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
	w.last = usage{int(time.Duration(w.current.starts) * period / elapsed), w.current.starved}
	w.current, w.since = usage{}, now
}

func (w *window) ahead() int {
	starts := max(w.last.starts, w.current.starts)
	switch {
	case !w.last.starved && !w.current.starved:
		return min(starts/4, maxAhead)
	case starts < highRate:
		return starts
	}
	return maxAhead
}
