package workpool

import "time"

// A sampler looks at a pool from time to time. Its methods are called under the lock.
type sampler interface {
	// resume is called when an idle pool gets a task, and returns the time until the
	// first sample.
	resume() time.Duration

	// sample returns a call to make without the lock, or nil.
	sample() (hook func())

	// next returns the time until the next sample, or false to wait for resume.
	next() (time.Duration, bool)
}

// A ticker runs a sampler while the pool has tasks. An idle pool has no timer.
type ticker struct {
	sampler sampler
	timer   *time.Timer // nil unless it is pending or firing
}

// tend starts the tickers of a pool that has work. Once it has neither work nor use
// for more, it brings their last tick forward.
func (e *engine[T]) tend() {
	idle := e.root.held() == 0
	if e.tuning != nil {
		e.tuning.note()
	}
	for _, t := range e.tickers {
		switch {
		case t.timer == nil && !idle:
			t.timer = time.AfterFunc(t.sampler.resume(), func() { e.tick(t) })
		case t.timer != nil && idle && (e.root.phase != open || e.crew.size == 0) && t.timer.Stop():
			t.timer.Reset(0)
		}
	}
}

// tick calls hooks one at a time, since the timer is set again only after each.
func (e *engine[T]) tick(t *ticker) {
	e.lock()
	defer e.unlock()
	if hook := t.sampler.sample(); hook != nil {
		e.unlock()
		if pe := isolate(hook); pe != nil {
			e.root.pool.report(pe)
		}
		e.lock()
	}
	if d, ok := t.sampler.next(); ok {
		t.timer.Reset(d)
	} else {
		t.timer = nil
	}
}

func (e *engine[T]) ticking() bool {
	for _, t := range e.tickers {
		if t.timer != nil {
			return true
		}
	}
	return false
}
