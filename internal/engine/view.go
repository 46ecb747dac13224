package engine

import (
	"sync/atomic"
	"time"

	"github.com/workpool/workpool/internal/cancel"
)

// An Interrupt tells a job that runs many items when to stop, so that a cancellation, a pause or a
// lower limit takes effect.
type Interrupt struct {
	signal  *cancel.Signal
	done    <-chan struct{}
	changes *atomic.Uint32
	seen    uint32
}

// Changed reports whether the pool has been paused, resized or stopped.
func (i *Interrupt) Changed() bool { return i.changes.Load() != i.seen }

// Fired reports whether the batch has been cancelled.
func (i *Interrupt) Fired() bool { return i.signal.Fired() }

// Done returns the channel of the batch's context, which may be nil.
func (i *Interrupt) Done() <-chan struct{} { return i.done }

// A View is the state of a batch's pool at one moment.
type View struct {
	Now              time.Duration
	Limit, QueueSize int
	Interrupt        Interrupt
	Restrained       bool // a running task could not simply be followed by another
	Closed           bool
	Refuses          bool // it is closed even to the batch's owner
}

// View returns the state of b's pool.
func (b *Batch[T]) View() View {
	e, n := b.engine, b.node
	e.lock()
	defer e.unlock()
	v := View{Now: e.now(), Limit: n.quota.Limit(), QueueSize: n.quota.QueueSize(), Interrupt: Interrupt{&b.signal, b.BaseDone(), &e.changes, e.changes.Load()}}
	if v.Closed = n.closed(); v.Closed {
		v.Refuses = e.refusal(n, e.running(b.owner)) != nil
	}
	for ; n != nil; n = n.parent {
		v.Restrained = v.Restrained || n.restrained() || n.throttle != nil || n.phase == stopped
	}
	return v
}
