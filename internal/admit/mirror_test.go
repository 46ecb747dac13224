package admit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/workpool/workpool/internal/tally"
)

// A mirror makes each change to a tree, as the engine would, and to the oracle. Where the rules leave a choice,
// the oracle follows the tree if it may. After each change the two must agree.
type mirror struct {
	oracle
	tree     Tree
	waits    []*modelWait // that are active, the oldest first
	spare    []*Task      // that have been reset
	accepted int
	clock    time.Duration
	history  []event
}

// An event is formatted only if the program fails.
type event struct {
	format string
	args   []any
}

// A disagreement ends a program, by a panic.
type disagreement string

func (*mirror) fail(format string, args ...any) { panic(disagreement(fmt.Sprintf(format, args...))) }

func (m *mirror) note(format string, args ...any) { m.history = append(m.history, event{format, args}) }

func (n *modelNode) String() string { return fmt.Sprint("n", n.id) }
func (t *modelTask) String() string { return fmt.Sprint("t", t.id) }
func (s *modelSet) String() string  { return fmt.Sprintf("set(%v, %v)", s.owner, s.node) }

func (w *modelWait) String() string {
	var target any = "another tree"
	switch {
	case w.task != nil:
		target = w.task
	case w.set != nil:
		target = w.set
	case w.subtasks:
		target = "its subtasks"
	case w.all != nil:
		target = "all of " + w.all.String()
	case w.begun != nil:
		target = "the begun of " + w.begun.String()
	}
	return fmt.Sprintf("%v for %v (%s)", w.waiter, target, []string{"aside", "own", "away", "relayed"}[w.real.Where])
}

func (m *mirror) String() string {
	var b strings.Builder
	for _, e := range m.history {
		fmt.Fprintf(&b, e.format+"\n", e.args...)
	}
	for _, n := range m.nodes {
		for _, p := range n.places {
			fmt.Fprintf(&b, "a place of %v: %v\n", n, p.holders)
		}
	}
	return b.String()
}

func (m *mirror) addNode(parent *modelNode, c Config) *modelNode {
	n := &modelNode{real: new(Node), id: len(m.nodes), parent: parent, key: c.Key, limit: c.Limit, budget: c.Budget, toll: c.Toll}
	m.note("%v under %v: limit %d, queue %d, key %t, budget %d, toll %t", n, parent, c.Limit, c.Queue, c.Key, c.Budget, c.Toll)
	if parent == nil {
		m.tree.Init(n.real, c)
	} else {
		n.real.Init(parent.real, c)
	}
	n.real.Owner = n
	m.nodes = append(m.nodes, n)
	return n
}

func (m *mirror) newTask(n *modelNode, kind Kind) *modelTask {
	m.accepted++
	t := &modelTask{id: m.accepted, kind: kind, state: Queued, node: n, places: make([]*modelPlace, len(m.nodes))}
	m.tasks = append(m.tasks, t)
	return t
}

// record gives t a Task, a used one if there is any.
func (m *mirror) record(t *modelTask) *Task {
	t.real = new(Task)
	if last := len(m.spare) - 1; last >= 0 {
		t.real, m.spare = m.spare[last], m.spare[:last]
	}
	t.real.Owner, t.real.Kind, t.real.Cost = t, t.kind, Cost{t.cost, t.keeper}
	return t.real
}

// hold returns the Task of t, and gives it one if it has none.
func (m *mirror) hold(t *modelTask) *Task {
	switch {
	case t.real != nil:
	case t.state == Queued:
		m.record(t).Promote(t.node.real, t.age, m.firstAge(t.node, t), nil)
	default:
		m.record(t).Adopt(t.node.real, t.age, nil)
	}
	return t.real
}

// firstPlain returns the first task of n, apart from except, that is queued and only counted. It may be nil.
func (m *mirror) firstPlain(n *modelNode, except *modelTask) *modelTask {
	for _, t := range m.tasks {
		if t.node == n && t.real == nil && t.state == Queued && t != except {
			return t
		}
	}
	return nil
}

func (m *mirror) firstAge(n *modelNode, except *modelTask) Age {
	if t := m.firstPlain(n, except); t != nil {
		return t.age
	}
	return Age{}
}

func (m *mirror) push(n *modelNode) {
	t := m.newTask(n, Plain)
	m.note("push %v in %v", t, n)
	t.age = m.tree.NewAge()
	n.real.Push(t.age)
	m.compare()
}

// beginAtOnce starts a call that is only counted, as StartsAtOnce and Affords have allowed.
func (m *mirror) beginAtOnce(n *modelNode, cost int64) {
	t := m.newTask(n, Call)
	m.note("begin %v in %v, cost %d", t, n, cost)
	t.age, t.state, t.cost, t.charged = m.tree.NewAge(), Running, cost, cost > 0
	n.real.Begin()
	n.real.Spend(cost)
	for ; n != nil; n = n.parent {
		if n.full() || n.paused || n.held {
			m.fail("a call begins with no place: %v in %v", t, n)
		}
		t.takeFree(n)
	}
	m.compare()
}

// accept queues a task. Its parent and its set may be nil.
func (m *mirror) accept(n *modelNode, kind Kind, parent *modelTask, set *modelSet, cost Cost) *modelTask {
	var above *Task
	if parent != nil {
		above = m.hold(parent)
	}
	var members *Set
	if set != nil {
		members = &set.real
	}
	t := m.newTask(n, kind)
	t.parent, t.set, t.cost, t.keeper = parent, set, cost.Amount, cost.Keeper
	t.bill()
	m.note("accept %v in %v: %s, parent %v, %v, cost %d, kept %t", t, n, []string{"call", "plain", "permit"}[kind], parent, set, t.cost, t.keeper != nil)
	m.record(t).Accept(n.real, above, members)
	m.compare()
	return t
}

// next returns the task that the tree picks, which the oracle must allow, or nil if both are at rest.
func (m *mirror) next() (t *modelTask, lent bool) {
	m.note("next")
	p, lent := m.tree.Next()
	switch {
	case p.Node == nil:
		m.within(foundAtRest, m.checkRest)
		m.compare()
		return nil, false
	case p.Task != nil:
		t = p.Task.Owner.(*modelTask)
	default:
		t = m.firstPlain(p.Node.Owner.(*modelNode), nil)
	}
	if !m.canStart(t) {
		m.fail("a task is picked that cannot start: %v", t)
	}
	if (t.owes == nil) != (p.Task == nil || p.Task.Owes() == nil) {
		m.fail("the tolls differ: %v", t)
	}
	m.checkTurn(t, lent)
	return t, lent
}

func (m *mirror) checkRest() {
	if able := filter(m.tasks, func(t *modelTask) bool { return m.canStart(t) && !m.behindKeptPlace(t) }); len(able) > 0 {
		m.fail("nothing is picked, and these could start: %v", able)
	}
}

// checkTurn checks that t passes over no older task for a free place.
func (m *mirror) checkTurn(t *modelTask, lent bool) {
	for n := t.node; n != nil; n = n.parent {
		if m.way(t, n) != byFreePlace {
			continue
		}
		if turn := m.turn(n); lent && turn != nil && turn.cost > 0 && !m.canStart(turn) { // only that one is a rival
			continue
		}
		for _, u := range m.tasks[:slices.Index(m.tasks, t)] {
			if !u.under(n) || !m.canStart(u) || m.way(u, n) != byFreePlace {
				continue
			}
			m.within(foundAtOnce, func() {
				if m.canStart(u) && !m.behindKeptPlace(u) {
					m.fail("a task overtakes: %v before %v in %v", t, u, n)
				}
			})
		}
	}
}

func (t *modelTask) bill() {
	if t.cost > 0 {
		t.owes = t.node.firstToll()
	}
}

// pay begins to pay the toll that t owes.
func (m *mirror) pay(t *modelTask) {
	m.note("pay for %v in %v", t, t.owes)
	t.owes.payer = t
	t.owes.real.SetPaying(true)
	m.compare()
}

// paid ends the payment in n, whose task may have been dropped.
func (m *mirror) paid(n *modelNode) {
	m.note("paid in %v", n)
	if t := n.payer; t.state == Queued {
		t.owes = n.parent.firstToll()
		t.real.Paid()
	}
	n.payer = nil
	n.real.SetPaying(false)
	m.compare()
}

// giveBack ends the keeping of the cost of t.
func (m *mirror) giveBack(t *modelTask) {
	m.note("give back the cost of %v", t)
	m.kept = filter(m.kept, func(u *modelTask) bool { return u != t })
	t.keeper.Change(t.cost, 0)
	m.compare()
}

func (m *mirror) start(t *modelTask, lent bool) {
	m.note("start %v", t)
	if t.real == nil && !lent {
		t.node.real.StartPlain(m.firstAge(t.node, t))
	} else {
		m.hold(t).Start()
	}
	for n := t.node; n != nil; n = n.parent {
		if t.places[n.id] == nil {
			m.followPlace(t, n)
		}
	}
	t.state, t.charged = Running, t.cost > 0
	m.compare()
}

// stackOf returns the holders of the place that the tree has given t in n.
func stackOf(t *modelTask, n *modelNode) (holders []*modelTask) {
	if t.real == nil || len(t.real.holds) == 0 && t.real.state == Running {
		return []*modelTask{t}
	}
	h := t.real.holdIn(n.real)
	for h != nil && h.below != nil {
		h = h.below
	}
	for ; h != nil; h = h.above {
		holders = append(holders, h.task.Owner.(*modelTask))
	}
	return holders
}

// followPlace gives t the place in n that the tree has. Its lender may have moved to a free one at once.
func (m *mirror) followPlace(t *modelTask, n *modelNode) {
	stack, lendable := stackOf(t, n), m.lendable(t, n)
	for _, p := range lendable {
		if slices.ContainsFunc(p.holders, func(u *modelTask) bool { return slices.Contains(stack, u) }) {
			t.take(p)
			return
		}
	}
	for _, p := range lendable {
		if len(stack) == 1 && len(p.holders) == 1 && p.top().wantsBack() {
			t.take(p)
			return
		}
	}
	m.within(foundAtOnce, func() { lendable = m.lendable(t, n) })
	if len(stack) > 1 || len(lendable) > 0 || n.full() {
		m.fail("a task takes the wrong place: %v in %v, with %v", t, n, stack)
	}
	t.takeFree(n)
}

// followMoves gives a free place to each task that has taken one rather than wait for its borrower, and is
// left in a stack of that height. One that has yielded leaves the place at once.
func (m *mirror) followMoves(height int) {
	for _, t := range m.tasks {
		for _, p := range t.places {
			if p == nil || p.top() == t || !t.wantsBack() || p.node.paused || p.node.full() {
				continue
			}
			if len(stackOf(t, p.node)) == height {
				t.leave(p)
				t.takeFree(p.node)
				t.places[p.node.id].shed()
			}
		}
	}
}

// compare follows each change.
func (m *mirror) compare() {
	m.followMoves(0)
	m.followMoves(1)
	for _, t := range m.tasks {
		m.release(t)
	}
	for _, n := range m.nodes {
		m.comparePlaces(n)
	}
	for w := m.tree.Released(); w != nil; w = m.tree.Released() {
		i := slices.Index(m.released, w.Owner.(*modelWait))
		if i < 0 {
			m.fail("a wait is released too soon: %v", w.Owner)
		}
		m.released = slices.Delete(m.released, i, i+1)
	}
	if len(m.released) > 0 {
		m.fail("a wait is not released: %v", m.released)
	}
	if err := m.tree.Check(); err != nil {
		m.fail("%v", err)
	}
	m.recycleKeys()
}

func (m *mirror) comparePlaces(n *modelNode) {
	if free := n.real.FreePlaces(); free != n.limit-len(n.places) {
		m.fail("the free places differ: %v has %d", n, free)
	}
	if spent := n.real.counts.Cost.Int64(); spent != m.spent(n) || n.budget > 0 && spent > n.budget {
		m.fail("the costs differ, or pass the budget: %v has %d", n, spent)
	}
	for _, p := range n.places {
		if len(p.holders) == 1 {
			continue
		}
		if stack := stackOf(p.top(), n); !slices.Equal(stack, p.holders) {
			m.fail("the stacks differ: %v has %v", n, stack)
		}
		for _, t := range p.holders[:len(p.holders)-1] {
			if t.wantsBack() && !n.full() && !n.paused {
				m.fail("a task waits for its borrower beside a free place: %v in %v", t, n)
			}
			if t.kind != Permit && len(t.waits) == 0 {
				m.fail("a task executes on a place that it has lent: %v in %v", t, n)
			}
		}
	}
}

// recycleKeys uses the Node of each key that has gone out of use again.
func (m *mirror) recycleKeys() {
	for changed := m.tree.Changed(); changed != nil; changed = m.tree.Changed() {
		if n := changed.Owner.(*modelNode); n.key && !changed.InUse() && !n.held {
			changed.Renew(Config{Limit: n.limit, Key: true})
		}
	}
}

func (m *mirror) begin(w *modelWait) {
	m.note("wait: %v", w)
	waiter := m.hold(w.waiter)
	var target Target
	switch {
	case w.task != nil:
		target.Task = m.hold(w.task)
	case w.set != nil:
		target.Set = &w.set.real
	case w.subtasks:
		target.Set = waiter.Subtasks()
	case w.all != nil:
		target.All = w.all.real
		target.All.Pin()
	case w.begun != nil:
		target.Begun = w.begun.real
		target.Begun.Pin()
	}
	m.clock++
	w.real.Owner, w.real.Since, w.real.Abortable = w, m.clock, w.real.Where != Away
	w.real.Begin(waiter, target)
	w.waiter.waits = append(w.waiter.waits, w)
	m.waits = append(m.waits, w)
	m.compare()
}

// retire takes w out of the active waits of the oracle.
func (m *mirror) retire(w *modelWait) {
	w.over = true
	m.waits = filter(m.waits, func(v *modelWait) bool { return v != w })
	for _, n := range []*modelNode{w.all, w.begun} {
		if n != nil {
			n.real.Unpin()
		}
	}
}

func (m *mirror) end(w *modelWait) {
	m.note("end: %v", w)
	w.real.End()
	w.granted = w.task != nil && w.task.kind == Permit && w.task.state == Running && w.task.parent == w.waiter
	m.retire(w)
	m.compare()
}

// endMetWaits ends the waits that have nothing left to wait for.
func (m *mirror) endMetWaits() {
	for _, w := range m.waits {
		switch {
		case w.over || w.real.Where == Away:
		case w.subtasks && m.maySubmit(w.waiter):
			m.note("wake: %v", w)
			w.waiter.real.WakeProducer()
			m.retire(w)
			m.compare()
		case !slices.ContainsFunc(m.tasks, w.isFor):
			m.end(w)
		}
	}
}

func (m *mirror) maySubmit(t *modelTask) bool {
	return len(filter(m.tasks, func(u *modelTask) bool { return u.parent == t && u.kind != Permit })) < m.nodes[0].real.Room()
}

// wakeProducer ends the oracle's first wait for the subtasks of t, if that may submit.
func (m *mirror) wakeProducer(t *modelTask) {
	m.release(t)
	i := slices.IndexFunc(m.waits, func(w *modelWait) bool { return w.waiter == t && w.subtasks })
	if i >= 0 && m.maySubmit(t) {
		m.retire(m.waits[i])
	}
}

// endAttempt releases the waits of t that are over or for room, and forgets the others.
func (m *mirror) endAttempt(t *modelTask, s State) {
	t.state = s
	for _, w := range t.waits {
		if w.over || w.subtasks {
			m.released = append(m.released, w)
		}
		if !w.over {
			m.retire(w)
		}
	}
	t.waits = nil
	t.leaveAll(func(p *modelPlace) bool { return s == Delayed && p.node.key && p.top() == t })
}

// finish ends t, in whichever state it is.
func (m *mirror) finish(t *modelTask) {
	m.note("finish %v", t)
	switch {
	case t.real == nil && t.state == Queued:
		t.node.real.DropPlain(tally.Skipped, m.firstAge(t.node, t))
	case t.real == nil:
		t.node.real.Finish(tally.Succeeded, 0)
		t.node.real.Spend(-t.cost)
	case t.state.Begun():
		if t.keeper != nil && t.cost > 0 {
			m.kept = append(m.kept, t)
		}
		t.real.Finish(tally.Succeeded, 0)
	default:
		t.real.Drop(tally.Skipped)
	}
	m.endAttempt(t, Ended)
	m.tasks = filter(m.tasks, func(u *modelTask) bool { return u != t })
	if t.parent != nil {
		m.wakeProducer(t.parent)
	}
	m.compare()
	m.endMetWaits()
	if t.real != nil && t.real.Reset() {
		m.spare = append(m.spare, t.real)
	}
}

func (m *mirror) delay(t *modelTask) {
	m.note("delay %v", t)
	m.hold(t).Delay(tally.Failed)
	t.charged = t.charged && t.keeper != nil
	m.endAttempt(t, Delayed)
	m.compare()
	m.endMetWaits()
}

func (m *mirror) yield(t *modelTask) {
	m.note("yield %v", t)
	m.hold(t).Yield()
	t.leaveAll(func(p *modelPlace) bool { return p.node.key || p.shared(t) })
	t.state = Yielded
	m.compare()
}

// comeBack queues a task that has yielded or is delayed.
func (m *mirror) comeBack(t *modelTask) {
	m.note("come back %v", t)
	if t.state == Yielded {
		t.real.Return()
		t.state = Returning
	} else {
		t.real.Resume()
		t.bill()
		t.state = Queued
	}
	m.compare()
}

func (m *mirror) giveUp(t *modelTask) {
	m.note("give up %v", t)
	t.real.GiveUp()
	t.state = Yielded
	m.compare()
}

func (m *mirror) setPaused(n *modelNode, paused bool) {
	m.note("pause %v: %t", n, paused)
	if paused {
		n.real.Pin()
	} else {
		n.real.Unpin()
	}
	n.paused = paused
	n.real.SetPaused(paused)
	m.compare()
}

func (m *mirror) setHeld(n *modelNode, held bool) {
	m.note("hold %v: %t", n, held)
	n.held = held
	n.real.SetHeld(held)
	m.compare()
}

func (m *mirror) resize(n *modelNode, limit int) {
	m.note("resize %v: %d", n, limit)
	n.limit = limit
	n.real.Resize(limit, n.real.QueueSize())
	for _, t := range m.tasks {
		m.wakeProducer(t)
	}
	m.compare()
	m.endMetWaits()
}

// endDeadlocks fails the victims that the tree names, which is at rest, and returns how many. It also reports
// whether any task has borrowed its place back.
func (m *mirror) endDeadlocks() (victims int, borrowed bool) {
	m.note("look for deadlocks")
	deadlocks, certain := make(map[*modelTask][]*modelTask), make(map[*modelTask]bool)
	for _, t := range m.tasks {
		certain[t] = m.deadlock(t) != nil // or else a loan from behind a pause ends it, once a rate allows
		m.within(notBehindPauses, func() { deadlocks[t] = m.deadlock(t) })
	}
	found, _, _ := m.tree.Deadlocks(m.clock)
	var named []*modelTask
	for _, d := range found {
		t := d.Victim().Owner.(*modelTask)
		named = append(named, t)
		if deadlocks[t] == nil { // it may lack fewer places, by borrowing from behind a pause
			deadlocks[t] = m.deadlock(t)
		}
		m.checkVictim(d, t, deadlocks[t])
	}
	for _, t := range m.tasks {
		if m.followBorrowingBack(t, deadlocks[t]) {
			borrowed = true
			named = append(named, t)
		}
	}
	for _, t := range m.tasks {
		inDeadlock := func(u *modelTask) bool { return slices.Contains(deadlocks[t], u) }
		if certain[t] && t == victim(deadlocks[t]) && !slices.ContainsFunc(named, inDeadlock) {
			m.fail("a deadlock is missed: %v", deadlocks[t])
		}
	}
	m.compare()
	for i, d := range found {
		switch t := named[i]; {
		case d.Wait != nil && d.Wait.Active():
			m.end(d.Wait.Owner.(*modelWait))
		case d.Wait != nil:
		case t.state == Returning:
			m.giveUp(t)
		default:
			m.finish(t)
		}
	}
	return len(found), borrowed
}

func (m *mirror) checkVictim(d Deadlock, t *modelTask, deadlock []*modelTask) {
	switch want := victim(deadlock); {
	case deadlock == nil:
		m.fail("a victim is in no deadlock: %v", t)
	case slices.ContainsFunc(m.waits, func(w *modelWait) bool { return w.all != nil && slices.Contains(deadlock, w.waiter) }):
		// That wait may fail, rather than the whole backlog of its node.
	case want != nil && (want != t || d.Wait != nil):
		m.fail("the victim is wrong: %v, and not %v", t, want)
	}
}

// followBorrowingBack puts t on top of each stack where the tree has.
func (m *mirror) followBorrowingBack(t *modelTask, deadlock []*modelTask) (some bool) {
	for _, p := range t.places {
		if p == nil || p.top() == t || t.kind == Permit {
			continue
		}
		if stack := stackOf(t, p.node); len(stack) > 0 && stack[len(stack)-1] != t {
			continue
		}
		if deadlock == nil || !t.wantsBack() || p.node.exclusive() && !p.top().atRest() {
			m.fail("a task takes its place back: %v in %v", t, p.node)
		}
		t.leave(p)
		t.take(p)
		p.shed()
		some = true
	}
	return some
}
