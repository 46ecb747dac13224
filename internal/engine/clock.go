package engine

import (
	"math"
	"time"
)

// now returns the time since the engine was made.
func (e *engine[T]) now() time.Duration { return time.Since(e.epoch) }

// in returns the time that is d from now, or the end of time.
func (e *engine[T]) in(d time.Duration) time.Duration {
	now := e.now()
	return now + min(d, math.MaxInt64-now)
}

// callAtLocked has the lock's holder call f at a time, unless *timer has changed by then. It is nil from then on.
func (e *engine[T]) callAtLocked(timer **time.Timer, at time.Duration, f func()) {
	var t *time.Timer
	fire := func() {
		e.lock()
		defer e.unlock()
		if *timer == t {
			*timer = nil
			f()
		}
	}
	if d := at - e.now(); d > 0 {
		t = time.AfterFunc(d, fire)
	} else { // under synctest, a timer that is due when it is set can crash the race detector: Go issue 78156
		t = time.AfterFunc(time.Hour, fire)
		t.Stop()
		go fire()
	}
	*timer = t
}

func stopTimer(timer **time.Timer) {
	if *timer != nil {
		(*timer).Stop()
		*timer = nil
	}
}
