package engine

import (
	"time"

	"github.com/workpool/workpool/internal/list"
)

// A Sampler looks at a pool from time to time, while it has tasks. Its methods are called under
// the lock.
type Sampler interface {
	// Resume is called when an idle pool gets a task, and returns the time until the first sample.
	Resume(Snapshot) time.Duration

	// Sample returns a call to make without the lock, or nil. It may come early for a pool that
	// has gone idle.
	Sample(Snapshot) (hook func())

	// Next returns the time until the next sample, or false to wait for Resume.
	Next(Snapshot) (time.Duration, bool)
}

// A Tuner is a Sampler that sets its pool's limit and pace.
type Tuner interface {
	Sampler

	// Setting is read at first, and after each Sample and SetCeiling. The pace is in starts a
	// second, or 0 for none.
	Setting() (limit int, pace float64)

	SetCeiling(ceiling int)
}

// An observer runs the samplers of a node, and keeps the sums over time that they need.
type observer[T any] struct {
	node    *node[T]
	tuner   Tuner // or nil
	tickers []*ticker[T]

	changed     bool // in this turn of the lock
	nextChanged *observer[T]

	at      time.Duration // up to when the sums go
	state   observed      // since then
	head    uint64        // of the root's queue, then
	running float64
	bound   time.Duration
	paced   time.Duration
}

// observed is what of a node's state goes into the sums.
type observed struct {
	running              int
	full, paced, backlog bool
}

// observers are those of an engine that need attention.
type observers[T any] struct {
	changed *observer[T]
	ticking list.List[ticker[T]]
}

// A ticker runs one sampler. An idle pool has no timer.
type ticker[T any] struct {
	observer  *observer[T]
	sampler   Sampler
	timer     *time.Timer // nil unless it is pending or firing
	inTicking list.Node[ticker[T]]
}

func newObserver[T any](n *node[T], c *Config) *observer[T] {
	o := &observer[T]{node: n, tuner: c.Tuner}
	if c.Tuner != nil {
		o.tickers = append(o.tickers, &ticker[T]{observer: o, sampler: c.Tuner})
		o.apply()
	}
	if c.Reporter != nil {
		o.tickers = append(o.tickers, &ticker[T]{observer: o, sampler: c.Reporter})
	}
	return o
}

func (os *observers[T]) note(o *observer[T]) {
	o.changed, o.nextChanged, os.changed = true, os.changed, o
}

// apply gives the node its tuner's setting.
func (o *observer[T]) apply() {
	limit, pace := o.tuner.Setting()
	o.node.quota.SetLimit(limit)
	o.node.setPace(pace)
}

func (o *observer[T]) resize() {
	if o.tuner != nil {
		o.tuner.SetCeiling(o.node.quota.Ceiling())
		o.apply()
	}
}

func (o *observer[T]) current() observed {
	n, q := o.node, &o.node.quota
	s := observed{running: q.Running(), backlog: q.Queued()-n.delayed+q.Waiting() > 0}
	if !n.paused() {
		s.full = q.FreePermits() <= 0 || n.strict && q.FreeSeats() <= 0
		s.paced = !s.full && n.throttle != nil && n.throttle.paced
	}
	return s
}

// advance brings the sums up to now. The number running does not change between turns of the
// lock, but a backlog in the queue may come or go unseen: then half of that time counts.
func (o *observer[T]) advance(e *engine[T]) {
	if o.tuner == nil {
		return
	}
	now, s := e.now(), o.state
	passed := now - o.at
	o.at = now
	o.running += float64(s.running) * float64(passed)
	backlog, popped := s.backlog, false
	if o.node == e.root {
		backlog, popped = o.current().backlog, o.head != e.head
	}
	switch {
	case s.paced && s.backlog:
		o.paced += passed
	case !s.full:
	case s.backlog && backlog:
		o.bound += passed
	case s.backlog || backlog || popped:
		o.bound += passed / 2
	}
}

func (o *observer[T]) snapshot(e *engine[T]) Snapshot {
	s := e.snapshot(o.node)
	o.advance(e)
	s.Now, s.RunningTime, s.BoundTime, s.PacedTime = e.now(), o.running, o.bound, o.paced
	return s
}

// armTimers ends a turn of the lock for the observed nodes that it changed. It starts the tickers
// of those that have work. Once the engine has neither work nor use for more, it brings every last
// tick forward.
func (e *engine[T]) armTimers() {
	for o := e.observers.changed; o != nil; o = e.observers.changed {
		e.observers.changed, o.nextChanged, o.changed = o.nextChanged, nil, false
		if s := o.current(); s != o.state {
			if o.node != e.root { // sync has done so for the root
				o.advance(e)
			}
			o.state = s
		}
		o.head = e.head
		for _, t := range o.tickers {
			if t.timer == nil && o.node.quota.Unfinished() > 0 {
				e.observers.ticking.PushBack(&t.inTicking, t)
				t.timer = time.AfterFunc(t.sampler.Resume(o.snapshot(e)), func() { e.tick(t) })
			}
		}
	}
	if r := e.root; r.quota.Unfinished() == 0 && (r.phase != open || e.workers.size == 0 && e.workers.retired) {
		e.workers.retired = false
		for t := range e.observers.ticking.All() {
			if t.timer.Stop() {
				t.timer.Reset(0)
			}
		}
	}
}

// tick calls hooks one at a time, since the timer is set again only after each.
func (e *engine[T]) tick(t *ticker[T]) {
	o := t.observer
	e.lock()
	defer e.unlock()
	limit := o.node.quota.Limit()
	hook := t.sampler.Sample(o.snapshot(e))
	if o.tuner != nil {
		if o.apply(); o.node.quota.Limit() < limit || o.node.throttle != nil {
			e.changes.Add(1)
		}
		e.update(o.node)
	}
	if hook != nil {
		e.unlock()
		if err := e.catch.Isolate(hook); err != nil {
			o.node.pool.log.Report(err)
		}
		e.lock()
	}
	if d, ok := t.sampler.Next(o.snapshot(e)); ok {
		t.timer.Reset(d)
	} else {
		t.timer = nil
		e.observers.ticking.Remove(&t.inTicking)
	}
}
