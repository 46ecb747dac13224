package bypass

import (
	"runtime"
	"sync/atomic"
	"time"
)

// A Nap lets one worker sleep with the end of its last task uncounted. The next push wakes it, and it pops as if
// it had never stopped, so a pool that gets one task at a time takes no lock. A turn of the lock begins by closing
// the offer. That finds the worker until it has popped, so the lock's holder never counts a task that ended long ago.
//
//	        Open          Begin          Rouse           Pop
//	closed ------> vacant -----> asleep ------> roused <-----> popping
//	                 ^                                            |
//	                 +--------------------------------------------+
//
// Close leads from any stage but the last.
type Nap[W any] struct {
	stage           atomic.Pointer[stage[W]] // nil while it is closed
	vacant, popping stage[W]
	offered         bool
}

// A stage is known by its address.
type stage[W any] struct{ sleeper *Sleeper[W] }

// A Sleeper is a worker of type W, as a Nap holds it. Call Init before use.
type Sleeper[W any] struct {
	Worker *W
	Since  time.Duration

	asleep, roused stage[W]
}

// Init makes s stand for worker.
func (s *Sleeper[W]) Init(worker *W) { s.Worker, s.asleep.sleeper, s.roused.sleeper = worker, s, s }

// Vacant reports whether Begin is likely to succeed. It needs no lock.
func (n *Nap[W]) Vacant() bool { return n.stage.Load() == &n.vacant }

// Begin takes the offer for s, if there is one. It needs no lock.
func (n *Nap[W]) Begin(s *Sleeper[W]) bool { return n.stage.CompareAndSwap(&n.vacant, &s.asleep) }

// Rouse returns the worker that is asleep, for the caller to wake, or nil. It needs no lock.
func (n *Nap[W]) Rouse() *W {
	at := n.stage.Load()
	if at == nil || at.sleeper == nil || !n.stage.CompareAndSwap(&at.sleeper.asleep, &at.sleeper.roused) {
		return nil
	}
	return at.sleeper.Worker
}

// Pop calls pop for s, which has woken, unless Close has found it. If that succeeds, the nap is over and the offer
// stands. Otherwise the worker must come to the lock. It needs no lock.
func (n *Nap[W]) Pop(s *Sleeper[W], pop func() bool) (ok bool) {
	if !n.stage.CompareAndSwap(&s.roused, &n.popping) {
		return false
	}
	if !pop() {
		n.stage.Store(&s.roused)
		return false
	}
	n.stage.Store(&n.vacant)
	return true
}

// Offered reports whether Open was called after the last Close.
func (n *Nap[W]) Offered() bool { return n.offered }

// Open makes the offer.
func (n *Nap[W]) Open() {
	n.offered = true
	n.stage.Store(&n.vacant)
}

// Close ends the offer, once any pop that is under way has ended. It returns who had taken it, or nil, and whether
// that one is awake or being woken.
func (n *Nap[W]) Close() (s *Sleeper[W], roused bool) {
	n.offered = false
	at := n.stage.Load()
	for ; at == &n.popping || !n.stage.CompareAndSwap(at, nil); at = n.stage.Load() {
		runtime.Gosched()
	}
	return at.sleeper, at.sleeper != nil && at == &at.sleeper.roused
}
