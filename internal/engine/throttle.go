package engine

import "github.com/workpool/workpool/internal/rate"

// A node whose tasks wait for a rate is held, and offers none. Its limiter is asked by goroutines of their own.

// setThrottle gives n a throttle, or takes it away.
func (n *node[T]) setThrottle(t *rate.Throttle) {
	n.more()
	n.throttle = t
	if t != nil {
		n.Observe(1)
	} else {
		n.Observe(-1)
		n.SetHeld(false)
	}
}

// setPace lets n start so many tasks a second, or any number if that is 0.
func (n *node[T]) setPace(perSecond float64) {
	if n.throttle == nil && perSecond > 0 {
		n.setThrottle(new(rate.Throttle))
	}
	if n.throttle == nil || !n.throttle.SetPace(perSecond) {
		return
	}
	stopTimer(&n.rare.pace)
	if n.throttle.Idle() {
		n.setThrottle(nil)
	}
}

// isPacedLocked reports whether the next start of n is not yet due.
func (e *engine[T]) isPacedLocked(n *node[T]) bool {
	if n.throttle == nil {
		return false
	}
	due, ok := n.throttle.Paced()
	return ok && due > e.now()
}

// unthrottledLocked reports whether no rate keeps r from starting in n now.
func (r *request[T]) unthrottledLocked(n *node[T]) bool {
	if r.cost.Amount > 0 && n.Toll() != nil {
		return false
	}
	for ; n != nil; n = n.parent {
		if n.throttle != nil && (n.throttle.LacksToken() || n.Wanted() || r.engine.isPacedLocked(n)) {
			return false
		}
	}
	return true
}

// reviewThrottleLocked follows each change to n, which has a throttle. With nothing queued it is not held
// for its pace, so that a push calls, and sets the timer.
func (e *engine[T]) reviewThrottleLocked(n *node[T]) {
	queued := n.Counts().Queued - n.Counts().Delayed
	if n.Paused() && e.tree.Waits() == 0 {
		queued = 0
	}
	startable := queued
	for at := n; at != nil; at = at.parent {
		startable = min(startable, at.FreePlaces())
	}
	paced := queued > 0 && e.isPacedLocked(n)
	if !paced {
		stopTimer(&n.rare.pace)
	} else if n.rare.pace == nil {
		due, _ := n.throttle.Paced()
		e.callAtLocked(&n.rare.pace, due, n.Touch)
	}
	n.SetHeld(n.throttle.Asking(queued, startable) || paced)
}

// lackingToken returns the lowest of n and the nodes above it that needs its limiter's leave for a start, or nil.
func (n *node[T]) lackingToken() *node[T] {
	for n != nil && !n.throttle.LacksToken() {
		n = n.parent
	}
	return n
}

// useTokensLocked notes the start of a task of n.
func (e *engine[T]) useTokensLocked(n *node[T]) {
	for ; n != nil; n = n.parent {
		if n.throttle != nil {
			n.throttle.Use(e.now)
		}
	}
}

// askLocked asks for a token that a task of n lacks, and reports whether there is any such.
func (e *engine[T]) askLocked(n *node[T]) bool {
	n = n.lackingToken()
	if n != nil {
		n.Touch()
		go e.ask(n, n.throttle.Begin(n.pool.Report))
	}
	return n != nil
}

func (e *engine[T]) ask(n *node[T], a rate.Ask) {
	defer func() { // after a Goexit too
		e.lock()
		defer e.unlock()
		a.End(e.now())
		n.Touch()
	}()
	a.Wait(e.Catch)
}
