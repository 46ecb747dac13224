package task

import "context"

// A batch is swept when it ends: its queued jobs leave the pool. Stop needs no such help, since it drops
// every task itself.

// A watch is what a batch has registered elsewhere, to hear of its end.
type watch struct {
	outer     *Signal // of the task that it came from, or nil
	notify    func()  // see Options
	listeners [3]Listener
}

// open has b swept when the task that it came from is stopped. Its source is ready.
func (b *Batch) open(o origin, notify func()) {
	b.batch, b.spans, b.emptied.L = b, b.inline[:0], &b.mu
	if o.outer == nil && notify == nil {
		return
	}
	w := &watch{outer: o.outer, notify: notify}
	b.watch = w
	if o.outer != nil {
		if ended := o.outer.Listen(&w.listeners[0], b); ended != nil {
			b.Fire(ended)
		}
	}
	if notify != nil {
		tell := Func(func(context.Context) { notify() })
		b.home.Stop.Listen(&w.listeners[1], tell)
		b.home.Closing.Listen(&w.listeners[2], tell)
	}
}

// Watch has b swept when its context ends, unless that has been seen to.
func (b *Batch) Watch() {
	if b.takeWatch() {
		b.watchBase()
	}
}

// WatchSoon is Watch for the holder of the engine's lock. The batch may be nil.
func (b *Batch) WatchSoon() {
	if b != nil && b.takeWatch() {
		go b.watchBase() // which runs users' code
	}
}

func (b *Batch) takeWatch() bool { return b.unwatched.Load() && b.unwatched.Swap(false) }

func (b *Batch) watchBase() {
	stop := context.AfterFunc(b.source.base.Context, b.sweep)
	b.mu.Lock()
	closed := b.closed
	if !closed {
		b.stopAfter = stop
	}
	b.mu.Unlock()
	if closed {
		stop()
	}
}

// Unwatch follows the closing of b.
func (b *Batch) Unwatch() {
	if b.stopAfter != nil {
		b.stopAfter()
	}
	if b.shared {
		b.home.recent.CompareAndSwap(b, nil)
	}
	w := b.watch
	if w != nil && w.outer != nil {
		w.outer.Forget(&w.listeners[0])
	}
	if w != nil && w.notify != nil {
		b.home.Stop.Forget(&w.listeners[1])
		b.home.Closing.Forget(&w.listeners[2])
	}
}

// Fire ends b as the task that it came from has been stopped.
func (b *Batch) Fire(ended context.Context) {
	b.source.signal.Fire(ended)
	b.sweep()
}

// Cancel ends the contexts of b's jobs with cause, which may be nil, and drops those that are queued.
func (b *Batch) Cancel(cause error) {
	b.source.Cancel(cause)
	b.sweep()
}

func (b *Batch) sweep() {
	b.home.Engine.Sweep(b, Skipped(b.Err()))
	if b.shared {
		b.letGo()
	} else if b.watch != nil && b.watch.notify != nil {
		b.watch.notify()
	}
}
