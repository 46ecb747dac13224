package engine

import (
	"cmp"
	"runtime"
	"slices"
	"sync/atomic"
	"weak"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/runner"
)

// A look at a pool walks through all the nodes that are in use, a few in each turn of the lock. Between turns it
// keeps the busiest. One more turn then describes those, so that what is shown is of one moment.

const (
	nodesPerTurn = 128
	mostStreams  = 20

	// mostRemembered bounds the child pools that a look shows while they are idle, and so not in the tree.
	mostRemembered = 32
)

// Watch has the engine of p note who holds its places from now on, and keep a history of p and of its root. It
// returns a window on each, the root's first. A key stands for its pool.
func (p *Pool[T]) Watch() (windows []observe.Window) {
	e := p.engine
	e.watcher.LookEvery(observe.HistorySpacing)
	p.with(func(n *node[T]) {
		if n.key != nil {
			n = n.parent
		}
		e.watched.Store(true)
		e.newlyWatched = true
		for _, at := range slices.Compact([]*node[T]{e.root, n}) {
			e.recordLocked(at)
			windows = append(windows, window[T]{weak.Make(at)})
		}
	})
	return windows
}

// initSubject readies the pool p to be watched. One that looks for slow tasks always is. The parent may be nil.
func (e *engine[T]) initSubject(p *poolState, parent *node[T], c *Config) {
	s := &p.Subject
	s.Watcher, s.Slow, s.Name, s.Labeller, p.Watched = &e.watcher, c.Slow, c.Log.Name, p.Labeller, &e.watched
	if parent != nil {
		e.children++
		s.Above, s.Serial = &parent.pool.Subject, e.children
		s.Slow, p.Watched = cmp.Or(c.Slow, s.Above.Slow), parent.pool.Watched
	}
	if c.Slow != nil {
		p.Watched = new(atomic.Bool)
		p.Watched.Store(true)
		e.watcher.LookEvery(c.Slow.Spacing())
	}
}

// Watched reports whether p notes who holds its places.
func (p *Pool[T]) Watched() bool { return p.state.Watched.Load() }

// Alias sets what a look calls a child pool that has no name of its own.
func (p *Pool[T]) Alias(alias string) { p.state.Subject.Alias.Store(&alias) }

// hasUnwatchedWorkerLocked reports whether a worker may be popping tasks that it does not note. It learns to at
// the lock.
func (e *engine[T]) hasUnwatchedWorkerLocked() bool {
	e.newlyWatched = e.watchedWorkers < e.crew.In(runner.Working)-e.crew.Idle()
	return e.newlyWatched
}

// Subject implements [observe.Owner].
func (n *node[T]) Subject() *observe.Subject { return &n.pool.Subject }

// KeyValue implements [observe.Owner].
func (n *node[T]) KeyValue() any {
	if key := n.Key(); key != nil {
		return nodeOf[T](key).key.value()
	}
	return nil
}

func (n *node[T]) kind() observe.Kind {
	switch {
	case n.key != nil:
		return observe.KindKey
	case n.home == nil:
		return observe.KindGroup
	}
	return observe.KindPool
}

// rememberLocked lets looks show the child pool n while it is idle, if it is among the first few.
func (e *engine[T]) rememberLocked(n *node[T]) {
	if len(e.remembered) < mostRemembered {
		e.remembered = append(e.remembered, weak.Make(n))
	}
}

// rememberedLocked returns those that are still open.
func (e *engine[T]) rememberedLocked() (pools []*node[T]) {
	e.remembered = slices.DeleteFunc(e.remembered, func(p weak.Pointer[node[T]]) bool {
		n := p.Value()
		if n == nil || n.closed() {
			return true
		}
		pools = append(pools, n)
		return false
	})
	return pools
}

type window[T any] struct{ node weak.Pointer[node[T]] }

// Look implements [observe.Window].
func (w window[T]) Look() *observe.Look {
	top := w.node.Value()
	if top == nil {
		return nil
	}
	e := top.pool.Engine.(*engine[T])
	return e.look(top, func(f func()) {
		e.lock()
		defer e.unlock()
		f()
	})
}

// look has turn make each of its turns of the lock, so that a benchmark can time them.
func (e *engine[T]) look(top *node[T], turn func(func())) *observe.Look {
	look := &observe.Look{Epoch: e.epoch, History: observe.Blank()}
	turn(func() {
		top.pool.history.Sample(&top.Node, e.tree.Turn(), e.reasonLocked(top), e.now())
		top.pool.history.CopyTo(look.History)
	})
	survey := observe.NewSurvey(&top.Node, &look.History.Timeline)
	walk(top, turn, survey.Add)
	chosen := survey.Busiest()
	turn(func() { look.Now, look.Tree = e.now(), e.treeLocked(top, chosen, survey) })

	look.Holders = e.watcher.Holders(&top.Node)
	for _, s := range e.Streams.Within(&top.Node, mostStreams) {
		look.Streams = append(look.Streams, s.State())
	}
	return look
}

// walk passes to f, without the lock, a glimpse of top and of each node below it that is in use. Nodes that come
// into use join the end, so it gives up once it has seen a few for each task that there was.
func walk[T any](top *node[T], turn func(func()), f func(observe.Glimpse)) {
	at, left := &top.Node, nodesPerTurn
	turn(func() {
		at.Pin()
		left += top.Below() + 4*(top.Counts().Unfinished()+top.Counts().Waiting)
	})
	for glimpses := make([]observe.Glimpse, 0, nodesPerTurn); at != nil; glimpses = glimpses[:0] {
		left -= nodesPerTurn
		turn(func() {
			defer at.Unpin()
			for ; at != nil && len(glimpses) < nodesPerTurn; at = at.Following(&top.Node) {
				glimpses = append(glimpses, observe.GlimpseOf(at, nodeOf[T](at).kind()))
			}
			if left <= 0 {
				at = nil
			} else if at != nil {
				at.Pin()
			}
		})
		for _, g := range glimpses {
			f(g)
		}
		runtime.Gosched() // to whoever waits for the lock
	}
}

// treeLocked describes top and the nodes above it, and below it those that are chosen or remembered.
func (e *engine[T]) treeLocked(top *node[T], chosen []*admit.Node, survey *observe.Survey) *observe.Branch {
	branches := make(map[*node[T]]*observe.Branch)
	var add func(n *node[T]) *observe.Branch
	add = func(n *node[T]) *observe.Branch {
		b := branches[n]
		if b != nil {
			return b
		}
		b = e.branchLocked(n)
		b.OldestWaiting = survey.OldestWaiting(&n.Node)
		branches[n] = b
		if n.parent != nil {
			b.Above = add(n.parent)
			b.Above.Below = append(b.Above.Below, b)
		}
		if n.InUse() {
			b.Above.Others--
		}
		return b
	}
	for _, n := range chosen {
		if n.InUse() { // or else a key may be gone
			add(nodeOf[T](n))
		}
	}
	for _, n := range e.rememberedLocked() {
		if n.Within(&top.Node) {
			add(n)
		}
	}
	return add(top)
}

func (e *engine[T]) branchLocked(n *node[T]) *observe.Branch {
	b := &observe.Branch{
		Snapshot: e.snapshotLocked(n), Node: &n.Node, Subject: &n.pool.Subject, Kind: n.kind(),
		Ceiling: n.Ceiling(), QueueSize: n.QueueSize(), Paused: n.Paused(), Closed: n.closed(),
		Rated: n.throttle != nil, NextCost: n.NextCost(), Others: n.Below(),
	}
	if n.key != nil {
		b.Key = n.key.value()
	}
	if b.Paused {
		b.Pause = n.rare.pauses[0]
	}
	if tuner := n.tuner(); tuner != nil {
		b.Tuned = tuner.Decision().Reason
	}
	if t := n.FirstDelayed(); t != nil {
		rec := recordOf[T](t)
		b.RetryIn, b.RetryAttempt = max(rec.deadline-e.now(), 0), rec.attempts+1
	}
	return b
}
