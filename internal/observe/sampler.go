package observe

import (
	"time"

	"github.com/workpool/workpool/internal/tally"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/list"
)

// A Snapshot describes a pool at one moment.
type Snapshot struct {
	tally.Counts
	Running int
	Limit   int
	Budget  int64 // or 0
	Workers int
	Oldest  time.Duration // the age of the oldest task, if the pool watches for slow ones
	Pace    float64       // the most starts in a second, or 0 for any number
	Reason  Reason        // or empty

	// Only a Sampler gets these.
	Now time.Duration // since the root was made
	Sums
}

// A Sampler looks at a pool from time to time, while it has tasks. Its methods are called under the
// engine's lock.
type Sampler interface {
	// Resume is called when an idle pool gets a task, and returns the time until the first sample.
	Resume(Snapshot) time.Duration

	// Sample returns a call to make without the lock, or nil. It may come early for a pool that has
	// gone idle.
	Sample(Snapshot) (hook func())

	// Next returns the time until the next sample, or false to wait for Resume.
	Next(Snapshot) (time.Duration, bool)
}

// A Ticker runs one sampler. The engine's lock guards it.
type Ticker struct {
	Sampler
	tick      func()
	timer     *time.Timer // nil unless it is pending or firing
	inTicking list.Node[Ticker]
}

// Tickers are those of an engine that have a timer. Those of an idle pool have none.
type Tickers struct{ ticking list.List[Ticker] }

// Len returns their number.
func (ts *Tickers) Len() int { return ts.ticking.Len() }

// Ticking reports whether t has a timer.
func (t *Ticker) Ticking() bool { return t.timer != nil }

// Start gives t a timer, since its pool has work.
func (ts *Tickers) Start(t *Ticker, s Snapshot) {
	ts.ticking.PushBack(&t.inTicking, t)
	t.timer = time.AfterFunc(time.Hour, t.tick)
	t.timer.Stop()
	t.tickIn(t.Resume(s))
}

// tickIn sets the timer, which is not pending. But under synctest, one that is due when it is set can crash the
// race detector: Go issue 78156.
func (t *Ticker) tickIn(d time.Duration) {
	if d > 0 {
		t.timer.Reset(d)
	} else {
		go t.tick()
	}
}

// Ticked ends a tick of t. The timer is set again only here, so ticks do not overlap.
func (ts *Tickers) Ticked(t *Ticker, s Snapshot) {
	if d, ok := t.Next(s); ok {
		t.tickIn(d)
		return
	}
	t.timer = nil
	ts.ticking.Remove(&t.inTicking)
}

// Hurry brings every last tick forward, since the engine has neither work nor use for more.
func (ts *Tickers) Hurry() {
	for t := range ts.ticking.All() {
		if t.timer.Stop() {
			t.tickIn(0)
		}
	}
}

// An Observer is the samplers of one pool, and the sums over time that they need.
type Observer struct {
	Tuner   *Tuning // or nil
	Reports bool
	Meter   Meter
	Tickers []*Ticker
}

// NewObserver returns that of a pool with a tuner and a reporter, either of which may be nil. It calls tick for
// each Ticker that is due.
func NewObserver(tuner *Tuning, reporter *Progress, tick func(*Ticker)) *Observer {
	o := &Observer{Tuner: tuner, Reports: reporter != nil}
	if tuner != nil {
		o.Tickers = append(o.Tickers, &Ticker{Sampler: tuner})
	}
	if reporter != nil {
		o.Tickers = append(o.Tickers, &Ticker{Sampler: reporter})
	}
	for _, t := range o.Tickers {
		t.tick = func() { tick(t) }
	}
	return o
}

// Sums are over a pool's life.
type Sums struct {
	RunningTime float64       // the integral of running tasks, in nanoseconds
	BoundTime   time.Duration // for which work waited, and the limit was reached
	PacedTime   time.Duration // for which work waited only for the pace
}

// A Load is what of a pool's state goes into the sums.
type Load struct {
	running              int
	full, paced, backlog bool
}

// LoadOf returns the load of n, which paced says is waiting for its pace.
func LoadOf(n *admit.Node, paced bool) Load {
	l := Load{running: n.Running(), backlog: HasBacklog(n)}
	if !n.Paused() {
		l.full = n.FreePlaces() <= 0
		l.paced = paced && !l.full
	}
	return l
}

// HasBacklog reports whether any work of n waits to start.
func HasBacklog(n *admit.Node) bool {
	c := n.Counts()
	return c.Queued-c.Delayed+c.Waiting > 0
}

// A Meter keeps the sums. The engine's lock guards it.
type Meter struct {
	Sums
	Load Load          // since the last Advance
	at   time.Duration // of that
}

// Advance brings the sums up to now. The number running has not changed since the last call, but a backlog
// in the root's queue may have come or gone unseen: then half of the time counts. Backlog says whether there
// is one now, and popped whether that queue has moved.
func (m *Meter) Advance(now time.Duration, backlog, popped bool) {
	passed, l := now-m.at, m.Load
	m.at = now
	m.RunningTime += float64(l.running) * float64(passed)
	switch {
	case l.paced && l.backlog:
		m.PacedTime += passed
	case !l.full:
	case l.backlog && backlog:
		m.BoundTime += passed
	case l.backlog || backlog || popped:
		m.BoundTime += passed / 2
	}
}

// Continue is Advance for a pool whose every change has been seen.
func (m *Meter) Continue(now time.Duration) { m.Advance(now, m.Load.backlog, false) }
