package admit

import "slices"

// The oracle is the rules for places, waits and deadlocks, as code that rescans everything at each step. It
// shows the rules and not how to make them fast. It follows the model that came with the design, except that
//
//   - a task waits for every holder above it in a stack, and not only for the top,
//   - any task that has a key is an elder of those that are queued for it, whatever its age, and they wait
//     for all that it waits for,
//   - a deadlock counts only if it depends on no other, and a plain task is never its victim,
//   - a wait for all the tasks of a node depends on those that have begun and on the next,
//   - a cost that does not fit must hold back later ones only once its turn has come, though it may sooner, and
//   - it has pauses, rates, permits, retries and Where, as the contract describes them.

type modelNode struct {
	real         *Node
	id           int
	parent       *modelNode
	key          bool
	limit        int
	paused, held bool
	budget       int64
	toll         bool
	payer        *modelTask    // whose toll is being paid, or nil
	places       []*modelPlace // that are in use
}

// A modelPlace is held by a stack of tasks. Only the last may execute.
type modelPlace struct {
	node    *modelNode
	holders []*modelTask
}

type modelTask struct {
	real    *Task // nil while it is only counted
	id      int   // the lower is the older
	age     Age
	kind    Kind
	state   State
	cost    int64
	keeper  *Keeper // or nil
	charged bool
	owes    *modelNode // the lowest whose toll it has yet to pay, or nil
	node    *modelNode
	parent  *modelTask
	set     *modelSet
	places  []*modelPlace // by the id of the node
	waits   []*modelWait  // that have not been released
}

type modelSet struct {
	real  Set
	node  *modelNode
	owner *modelTask // or nil
}

type modelWait struct {
	real    Wait
	waiter  *modelTask
	over    bool
	granted bool // it is over as its own permit has started

	// At most one of these is set.
	task       *modelTask
	set        *modelSet
	subtasks   bool
	all, begun *modelNode
}

type oracle struct {
	nodes    []*modelNode
	tasks    []*modelTask // unfinished, the oldest first
	released []*modelWait
	kept     []*modelTask // that have ended, and are still charged
	scope    scope
}

func (n *modelNode) exclusive() bool { return n.key && n.limit == 1 }
func (n *modelNode) full() bool      { return len(n.places) >= n.limit }

func (p *modelPlace) top() *modelTask { return p.holders[len(p.holders)-1] }

func (p *modelPlace) above(t *modelTask) []*modelTask {
	return p.holders[slices.Index(p.holders, t)+1:]
}

// shared reports whether a permit shares the place of t.
func (p *modelPlace) shared(t *modelTask) bool {
	i := slices.Index(p.holders, t)
	return i > 0 && p.holders[i-1].kind == Permit
}

// host returns the highest holder whose context t came through, if t is a permit, or nil.
func (p *modelPlace) host(t *modelTask) *modelTask {
	for _, u := range slices.Backward(p.holders) {
		if t.kind == Permit && t.descendsFrom(u) {
			return u
		}
	}
	return nil
}

// unused reports whether t is a permit whose Acquire has yet to return.
func (t *modelTask) unused() bool {
	return t.parent != nil && slices.ContainsFunc(t.parent.waits, func(w *modelWait) bool { return w.granted && w.task == t })
}

func (t *modelTask) queued() bool { return t.state == Queued || t.state == Returning }

func (t *modelTask) under(n *modelNode) bool {
	at := t.node
	for at != nil && at != n {
		at = at.parent
	}
	return at != nil
}

func (t *modelTask) key() *modelNode {
	n := t.node
	for n != nil && !n.key {
		n = n.parent
	}
	return n
}

func (t *modelTask) descendsFrom(u *modelTask) bool {
	return t != nil && (t.parent == u || t.parent.descendsFrom(u))
}

func (t *modelTask) waitsFrom(where Where) bool {
	return slices.ContainsFunc(t.waits, func(w *modelWait) bool { return w.real.Where == where })
}

func (t *modelTask) atRest() bool { return t.waitsFrom(Own) || t.waitsFrom(Away) }

// wantsBack reports whether t waits for nothing but its borrowers.
func (t *modelTask) wantsBack() bool {
	return len(t.waits) > 0 && !slices.ContainsFunc(t.waits, func(w *modelWait) bool { return !w.over })
}

// borrowers returns the tasks that must leave before t has its places back.
func (t *modelTask) borrowers() (all []*modelTask) {
	for _, p := range t.places {
		if p != nil && t.kind != Permit {
			all = append(all, p.above(t)...)
		}
	}
	return all
}

func (w *modelWait) isFor(t *modelTask) bool {
	switch {
	case w.over:
		return false
	case w.set != nil:
		return t.set == w.set
	case w.subtasks:
		return t.parent == w.waiter && t.kind != Permit
	case w.all != nil:
		return t.under(w.all)
	case w.begun != nil:
		return t.under(w.begun) && t.state.Begun()
	}
	return t == w.task
}

func filter[E any](all []E, match func(E) bool) (some []E) {
	for _, e := range all {
		if match(e) {
			some = append(some, e)
		}
	}
	return some
}

// reach returns from, and all that next leads to.
func reach(from []*modelTask, next func(*modelTask) []*modelTask) []*modelTask {
	all := slices.Clone(from)
	for i := 0; i < len(all); i++ {
		for _, u := range next(all[i]) {
			if !slices.Contains(all, u) {
				all = append(all, u)
			}
		}
	}
	return all
}

// A scope is how much of the waiting counts. The tree may lend for all of it, but finds some of it late.
type scope int

const (
	allWaiting      scope = iota
	notBehindPauses       // that counts only where the pause is the first obstacle
	foundAtRest           // before it lets a place lie idle
	foundAtOnce           // when it chooses between places, or between tasks
)

// offer returns the oldest task that has a free place, or its own, in each node up to n. It may be nil.
func (o *oracle) offer(n *modelNode) *modelTask {
	best := o.turn(n)
	if best != nil && (o.refuses(best, n) || best.awaitsPayment(n)) {
		best = o.firstCostless(n)
	}
	if best == nil || n.paused || n.held || n.full() && best.places[n.id] == nil {
		return nil
	}
	return best
}

// turn is offer, were n itself no obstacle.
func (o *oracle) turn(n *modelNode) *modelTask {
	for _, t := range o.tasks {
		at := t.node
		for at != nil && at != n && at.parent != n {
			at = at.parent
		}
		if t.queued() && at != nil && (at == n || o.offer(at) == t) {
			return t
		}
	}
	return nil
}

// lentFor returns the tasks that w lends to directly.
func (o *oracle) lentFor(w *modelWait) []*modelTask {
	return filter(o.tasks, func(t *modelTask) bool {
		switch {
		case !w.isFor(t):
			return false
		case o.scope == foundAtOnce && !t.state.Begun():
			return w.task != nil
		case o.scope == foundAtRest && w.all != nil:
			return t.state.Begun() || t == o.offer(w.all)
		case o.scope == foundAtRest && t.state == Queued: // the first of a set speaks for the others, whatever their costs
			return !slices.ContainsFunc(o.tasks, func(u *modelTask) bool { return u != t && u.state == Queued && u.cost > 0 && w.isFor(u) })
		}
		return true
	})
}

func (t *modelTask) wantsKey() bool {
	return t.queued() && t.key() != nil && t.places[t.key().id] == nil
}

// lendsTo returns what t waits for directly, for its key, or behind a pause.
func (o *oracle) lendsTo(t *modelTask) []*modelTask {
	all := t.borrowers()
	for _, w := range t.waits {
		all = append(all, o.lentFor(w)...)
	}
	if t.wantsKey() && o.scope != foundAtOnce {
		for _, p := range t.key().places {
			all = append(all, p.top())
		}
	}
	if t.queued() && o.scope <= notBehindPauses {
		all = append(all, o.carriedFor(t)...)
	}
	for n := t.node; n != nil && t.state == Queued && o.scope == allWaiting; n = n.parent {
		if n.paused {
			all = append(all, filter(o.tasks, func(u *modelTask) bool { return u.under(n) && u.state.Begun() })...)
		}
	}
	return all
}

// isBefore reports whether it is the turn of t under the key of u.
func (o *oracle) isBefore(t, u *modelTask) bool {
	if !u.wantsKey() || t.key() != u.key() || t.id >= u.id {
		return false
	}
	return t == o.offer(u.key()) && (o.scope <= notBehindPauses || o.scope == foundAtRest && u.node.key)
}

// mayBorrow is rule 13: t may use a place of a holder that waits for it, directly or not.
func (o *oracle) mayBorrow(t *modelTask, p *modelPlace) bool {
	holder := p.top()
	switch {
	case len(holder.waits) == 0 || t.kind == Permit && (p.shared(holder) || p.shared(p.host(t))):
		return false
	case !p.node.key:
		return slices.ContainsFunc(reach(o.lendsTo(holder), o.lendsTo), func(u *modelTask) bool { return u == t || o.isBefore(t, u) })
	case !t.descendsFrom(holder):
		return false
	}
	return slices.Contains(reach(o.awaitedWithKey(holder, p.node), o.lendsTo), t)
}

// awaitedWithKey returns what holder waits for directly, in a way that lets it lend key.
func (o *oracle) awaitedWithKey(holder *modelTask, key *modelNode) (all []*modelTask) {
	if !key.exclusive() {
		return o.lendsTo(holder)
	}
	if holder.atRest() {
		all = holder.borrowers()
	}
	for _, w := range holder.waits {
		if w.real.Where == Own || w.real.Where == Relayed && holder.waitsFrom(Away) {
			all = append(all, o.lentFor(w)...)
		}
	}
	return all
}

func (o *oracle) lendable(t *modelTask, n *modelNode) []*modelPlace {
	return filter(n.places, func(p *modelPlace) bool { return o.mayBorrow(t, p) })
}

// ahead returns the task whose turn for a free place of n comes before that of t, or nil.
func (o *oracle) ahead(t *modelTask, n *modelNode) *modelTask {
	if u := o.turn(n); n.key && t.state != Returning && u != nil && u.id < t.id {
		return u
	}
	return nil
}

// A way is how a task can have a place in a node, or why it cannot.
type way int

const (
	byKeeping way = iota
	byBorrowing
	byFreePlace
	notWhileFull
	notWhilePaused
	notInTurn
)

func (o *oracle) way(t *modelTask, n *modelNode) way {
	own, paused := t.places[n.id], n.paused && t.state != Returning
	switch {
	case own != nil && paused && own.holders[0] == t && len(o.lendable(t, n)) == 0:
		return notWhilePaused
	case own != nil:
		return byKeeping
	case len(o.lendable(t, n)) > 0:
		return byBorrowing
	case n.full():
		return notWhileFull
	case paused:
		return notWhilePaused
	case o.ahead(t, n) != nil:
		return notInTurn
	}
	return byFreePlace
}

func (o *oracle) canStart(t *modelTask) bool {
	for n := t.node; n != nil && t.queued(); n = n.parent {
		if n.held && t.state != Returning || o.way(t, n) > byFreePlace || t.awaitsPayment(n) || !o.affords(t, n) {
			return false
		}
	}
	return t.queued()
}

// within calls f, while only s counts.
func (o *oracle) within(s scope, f func()) {
	o.scope = s
	f()
	o.scope = allWaiting
}

// take gives t the place p. A permit goes below a task whose context it came through, and shares with that.
func (t *modelTask) take(p *modelPlace) {
	at := len(p.holders)
	if host := p.host(t); host != nil {
		at = slices.Index(p.holders, host)
	}
	p.holders = slices.Insert(p.holders, at, t)
	t.places[p.node.id] = p
}

func (t *modelTask) takeFree(n *modelNode) {
	p := &modelPlace{node: n}
	n.places = append(n.places, p)
	t.take(p)
}

func (t *modelTask) leave(p *modelPlace) {
	wasTop := p.top() == t
	t.places[p.node.id] = nil
	p.holders = filter(p.holders, func(u *modelTask) bool { return u != t })
	if len(p.holders) == 0 {
		p.node.places = filter(p.node.places, func(q *modelPlace) bool { return q != p })
		return
	}
	// A permit that is left on top shares the place with the lender below it, if that has none.
	if h, last := p.holders, len(p.holders)-1; wasTop && last > 0 && h[last].kind == Permit {
		if lender := h[last-1]; lender.kind != Permit && !p.shared(lender) && h[last].descendsFrom(lender) {
			h[last-1], h[last] = h[last], lender
		}
	}
	p.shed()
}

// shed has a task that has yielded leave p, if it kept that only for a permit's sake.
func (p *modelPlace) shed() {
	if t := p.top(); t.state == Yielded && !p.node.key && !p.shared(t) {
		t.leave(p)
	}
}

// leaveAll has t leave each place but those that it keeps.
func (t *modelTask) leaveAll(keeps func(*modelPlace) bool) {
	for _, p := range t.places {
		if p != nil && !keeps(p) {
			t.leave(p)
		}
	}
}

// release lets the goroutines of t go on whose waits are over. The last needs all its places back, and its
// own needs an exclusive key back.
func (o *oracle) release(t *modelTask) {
	for _, w := range filter(t.waits, func(w *modelWait) bool { return w.over }) {
		own := w.real.Where == Own || w.real.Where == Away
		needed := func(p *modelPlace) bool {
			return p != nil && p.top() != t && (len(t.waits) == 1 || own && p.node.exclusive())
		}
		if !t.state.Begun() || !slices.ContainsFunc(t.places, needed) {
			t.waits = filter(t.waits, func(v *modelWait) bool { return v != w })
			o.released = append(o.released, w)
		}
	}
}

// blockers returns the tasks whose progress could let t go on. It is empty if t depends on anything that can
// go on by itself.
func (o *oracle) blockers(t *modelTask) []*modelTask {
	all := t.borrowers()
	if t.unused() {
		all = append(all, t.parent)
		for _, p := range filter(t.places, func(p *modelPlace) bool { return p != nil }) {
			all = append(all, p.above(t)...)
		}
	}
	for _, w := range t.waits {
		awaited := filter(o.tasks, w.isFor)
		if slices.ContainsFunc(awaited, func(u *modelTask) bool { return u.state == Delayed }) {
			return nil
		}
		if w.all != nil { // its backlog is no cause
			awaited = filter(awaited, func(u *modelTask) bool { return u.state.Begun() || u == o.next(w.all) })
		}
		if len(awaited) == 0 && !w.over { // it depends on a pause, a rate or another tree
			return nil
		}
		all = append(all, awaited...)
	}
	if !t.queued() {
		return all
	}
	lacked, ok := o.lacks(t)
	if !ok {
		return nil
	}
	return append(all, lacked...)
}

// lacks returns the tasks that keep t from its places, or false if a pause does that has taken hold, or
// a cost that is kept.
func (o *oracle) lacks(t *modelTask) (all []*modelTask, ok bool) {
	for n := t.node; n != nil; n = n.parent {
		switch o.way(t, n) {
		case notWhileFull:
			all = append(all, filter(o.tasks, func(u *modelTask) bool { return u.places[n.id] != nil })...)
		case notWhilePaused:
			begun := filter(o.tasks, func(u *modelTask) bool { return u.under(n) && u.state.Begun() })
			if len(begun) == 0 {
				return nil, false
			}
			all = append(all, begun...)
		case notInTurn:
			all = append(all, o.ahead(t, n))
		}
		if o.refuses(t, n) && !o.affords(t, n) {
			if slices.ContainsFunc(o.kept, func(u *modelTask) bool { return u.under(n) }) {
				return nil, false
			}
			all = append(all, filter(o.tasks, func(u *modelTask) bool { return u.charged && u.under(n) })...)
		}
	}
	return all, true
}

// deadlock is rule 14. It returns the tasks that t depends on, if each of them depends on t in turn.
func (o *oracle) deadlock(t *modelTask) []*modelTask {
	all := reach(o.blockers(t), o.blockers)
	if slices.ContainsFunc(all, func(u *modelTask) bool { return len(o.blockers(u)) == 0 }) {
		return nil
	}
	for _, u := range all {
		if !slices.Contains(reach(o.blockers(u), o.blockers), t) {
			return nil
		}
	}
	return all
}

// victim returns the youngest call in a deadlock that has not started, or nil.
func victim(deadlock []*modelTask) (found *modelTask) {
	for _, t := range deadlock {
		if t.state == Queued && t.kind != Plain && (found == nil || t.id > found.id) {
			found = t
		}
	}
	return found
}
