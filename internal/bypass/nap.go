package bypass

import (
	"sync/atomic"
	"time"
)

// A Nap lets one worker sleep with the end of its last task uncounted. The next push wakes it, and it pops as if
// it had never stopped, so a pool that gets one task at a time takes no lock. A turn of the lock begins by closing
// the offer, and ends that task for the sleeper.
type Nap[W any] struct {
	sleeper atomic.Pointer[Sleeper[W]] // nil while there is no offer
	nobody  Sleeper[W]                 // stands there while the offer is not taken
	offered bool
}

// A Sleeper is a worker of type W, as a Nap holds it.
type Sleeper[W any] struct {
	Worker *W
	Since  time.Duration
}

// Vacant reports whether Begin is likely to succeed. It needs no lock.
func (n *Nap[W]) Vacant() bool { return n.sleeper.Load() == &n.nobody }

// Begin takes the offer for s, if there is one. It needs no lock.
func (n *Nap[W]) Begin(s *Sleeper[W]) bool { return n.sleeper.CompareAndSwap(&n.nobody, s) }

// Interrupt returns the worker that naps, for the caller to wake, or nil. The offer stays open. It needs no lock.
func (n *Nap[W]) Interrupt() *W {
	if s := n.sleeper.Load(); s != nil && s != &n.nobody && n.sleeper.CompareAndSwap(s, &n.nobody) {
		return s.Worker
	}
	return nil
}

// Offered reports whether Open was called after the last Close.
func (n *Nap[W]) Offered() bool { return n.offered }

// Open makes the offer.
func (n *Nap[W]) Open() {
	n.offered = true
	n.sleeper.Store(&n.nobody)
}

// Close ends the offer, and returns who had taken it, or nil.
func (n *Nap[W]) Close() *Sleeper[W] {
	n.offered = false
	if s := n.sleeper.Swap(nil); s != &n.nobody {
		return s
	}
	return nil
}
