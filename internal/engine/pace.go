package engine

import "time"

// pace reports whether the next start of n is not yet due, and keeps a timer while tasks wait.
func (e *engine[T]) pace(n *node[T]) bool {
	t := n.throttle
	if !t.paced {
		return false
	}
	switch t.paced = t.due > e.now(); {
	case n.quota.Queued() == 0:
		stopTimer(&t.timer)
		return false // so that a push calls, and sets the timer
	case t.paced && t.timer == nil:
		e.callAt(&t.timer, t.due, func() {
			t.timer = nil
			e.update(n)
		})
	}
	return t.paced
}

// resumePace follows the arrival of a task. The root's lane is left open while nothing is queued, and
// unlike other nodes the root may be consulted before its next update.
func (e *engine[T]) resumePace() {
	if t := e.root.throttle; t != nil && t.paced {
		e.updateOne(e.root)
	}
}

// setPace lets n start so many tasks a second, or any number if that is 0.
func (n *node[T]) setPace(perSecond float64) {
	var interval time.Duration
	if perSecond > 0 {
		interval = time.Duration(min(float64(time.Second)/perSecond, float64(time.Hour)))
	}
	t := n.throttle
	switch {
	case t == nil && interval > 0:
		n.throttle = &throttle{interval: interval}
	case t == nil || t.interval == interval:
	default:
		stopTimer(&t.timer)
		t.due, t.interval, t.paced = t.due-t.interval+interval, interval, t.paced && interval > 0
		if interval == 0 && t.limiter == nil {
			n.throttle = nil
		}
	}
}
