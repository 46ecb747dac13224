package engine

import (
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/observe"
)

func (e *engine[T]) addObserver(n *node[T], c *Config) {
	n.more().observer = observe.NewObserver(c.Tuner, c.Reporter, func(t *observe.Ticker) { e.tick(n, t) })
	n.Observe(1)
	if c.Tuner != nil {
		n.applyTuning()
	}
}

// tuned is a tuned pool, as its children and keys see it.
type tuned struct {
	*observe.Tuning
	node *admit.Node
}

// sheds reports whether a task whose turn has come should give it up. That helps only if other work waits
// for the same place or start.
func (t *tuned) sheds(u observe.Urgency, now time.Duration) bool {
	c := t.node.Counts()
	scarce := t.node.FreePlaces() <= 1 || t.Decision().Pace > 0
	return scarce && c.Queued-c.Delayed+c.Waiting > 1 && t.TooLate(u, now)
}

// tuner returns that of n, or nil.
func (n *node[T]) tuner() *observe.Tuning {
	if n.rare == nil || n.rare.observer == nil {
		return nil
	}
	return n.rare.observer.Tuner
}

// applyTuning gives n its tuner's setting.
func (n *node[T]) applyTuning() {
	limit, pace := n.tuner().Setting()
	n.setPace(pace)
	n.SetLimit(limit)
}

// readClockLocked begins a turn of the lock. Popped says whether the queue has moved since the last.
func (e *engine[T]) readClockLocked(popped bool) {
	e.tree.Now = e.now()
	if r := e.root; r.tuner() != nil {
		r.rare.observer.Meter.Advance(e.tree.Now, observe.HasBacklog(&r.Node), popped)
	}
}

// observeLocked follows each change to n, which has an observer. It starts its tickers if it has work.
func (e *engine[T]) observeLocked(n *node[T]) {
	o := n.rare.observer
	if load := observe.LoadOf(&n.Node, n.rare.pace != nil); o.Tuner != nil && load != o.Meter.Load {
		if n != e.root { // whose sums are up to the start of this turn
			o.Meter.Continue(e.now())
		}
		o.Meter.Load = load
	}
	for _, t := range o.Tickers {
		if !t.Ticking() && n.Counts().Unfinished() > 0 {
			e.tickers.Start(t, e.sampleLocked(n))
		}
	}
}

func (e *engine[T]) sampleLocked(n *node[T]) observe.Snapshot {
	s, meter := e.snapshotLocked(n), &n.rare.observer.Meter
	s.Now = e.now()
	meter.Continue(s.Now)
	s.Sums = meter.Sums
	if n.pool.Subject.Slow != nil && n.rare.observer.Reports {
		s.Oldest = e.watcher.Oldest(&n.Node)
	}
	return s
}

func (e *engine[T]) tick(n *node[T], t *observe.Ticker) {
	e.lock()
	hook := t.Sample(e.sampleLocked(n))
	if limit := n.Limit(); n.tuner() != nil {
		n.applyTuning()
		e.noteDecisionLocked(n)
		if n.Limit() < limit || n.throttle != nil {
			e.Changes.Add(1)
		}
	}
	e.unlock()
	if hook != nil {
		if err := e.Catch.Isolate(hook); err != nil {
			n.pool.Report(err)
		}
	}

	e.lock()
	defer e.unlock()
	e.tickers.Ticked(t, e.sampleLocked(n))
	e.root.Touch() // for Shutdown
}
