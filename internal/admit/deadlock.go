package admit

import (
	"cmp"
	"slices"
	"time"

	"github.com/workpool/workpool/internal/graph"
	"github.com/workpool/workpool/internal/line"
)

// Deadlocks.
//
// A search draws what depends on what: a task on the targets of its waits and on its borrowers, a queued
// task on each node that has no place or budget for it, and a node on those who have them. Whatever is
// executing, or waits for a retry, a rate or the end of a pause, depends on nothing. A deadlock is a knot:
// each part of it depends on all the others, and on nothing else. Tasks that merely wait behind one are in
// no deadlock themselves.

// A Deadlock is tasks that wait for each other, and what to fail so that they can go on.
type Deadlock struct {
	// Task is the youngest call among them that has not started. If there is none, Wait is the youngest
	// that may be aborted, and if there is none of those, Task is the youngest that is Returning.
	Task *Task
	Wait *Wait

	Nodes []*Node // whose places, budgets or tasks they wait for
}

// Victim returns the task that fails, or whose wait does.
func (d Deadlock) Victim() *Task {
	if d.Wait != nil {
		return d.Wait.waiter
	}
	return d.Task
}

// A vertex is a task, a set, or some tasks of a node.
type vertex struct {
	Target
	holders *Node // for the first holder of each of its places, which depends on the others
	budget  *Node // for the holders of its budget
	keeper  *Keeper
}

type deadlockSearch struct {
	before time.Duration // waits that began after this are too young to count
	young  time.Duration // the start of the oldest of those, or 0
}

// Deadlocks returns the deadlocks whose waits all began by the time before. It also returns when the oldest
// of the later waits that it met began, or 0, and how many steps it took.
//
// One kind it ends by itself, with no failure: a task that wants its place back from a borrower that
// waits for it may borrow the place in turn.
func (t *Tree) Deadlocks(before time.Duration) (found []Deadlock, young time.Duration, steps int) {
	if t.Waits() == 0 {
		return nil, 0, 0
	}
	s := deadlockSearch{before: before}
	var waiting []vertex
	for h := range t.root.more().waiting.All() {
		waiting = append(waiting, taskVertex(h.task))
	}
	markPermits(waiting, true)
	from := slices.Clip(waiting)
	for k := range t.keepers.All() {
		from = append(from, vertex{keeper: k})
	}
	knots, steps := graph.Knots(from, s.causes)
	markPermits(waiting, false)
	for _, knot := range knots {
		if d, ok := resolve(knot); ok {
			found = append(found, d)
		}
	}
	return found, s.young, steps
}

// markPermits sets whether the permits that the waiting have been granted, but cannot use yet, count as waiting.
func markPermits(waiting []vertex, unused bool) {
	for _, v := range waiting {
		for w := range v.Task.overWaits.All() {
			if p := w.permit; p != nil {
				p.ensureHolds()
				p.unused = unused
				p.file()
			}
		}
	}
}

func taskVertex(t *Task) vertex { return vertex{Target: Target{Task: t}} }

// isOld reports whether each wait of t is old enough to count.
func (s *deadlockSearch) isOld(t *Task) bool {
	var since time.Duration
	for _, w := range [...]*Wait{t.waits.Back(), t.overWaits.Back()} {
		if w != nil {
			since = max(since, w.Since)
		}
	}
	if since > s.before && (s.young == 0 || since < s.young) {
		s.young = since
	}
	return since <= s.before
}

// causes returns what v depends on, or nothing if it depends on anything that can go on by itself.
func (s *deadlockSearch) causes(v vertex) []vertex {
	switch {
	case v.Task != nil:
		return s.causesOfTask(v.Task)
	case v.Set != nil:
		return v.Set.causes(v.Set.members)
	case v.holders != nil:
		return v.holders.waitingTasks(v.holders.used, func(h *hold) bool { return h.placed && h.below == nil })
	case v.budget != nil:
		return v.budget.spenders()
	case v.keeper != nil:
		return v.keeper.causes()
	case v.Begun != nil:
		return v.Begun.waitingTasks(v.Begun.counts.Begun, func(h *hold) bool { return h.task.state.Begun() })
	case v.All != nil:
		return v.All.causes()
	}
	return nil
}

func (s *deadlockSearch) causesOfTask(t *Task) (causes []vertex) {
	switch {
	case t.unused:
		causes = append(causes, taskVertex(t.parent))
	case t.Kind == Permit && t.state == Running, !s.isOld(t):
		return nil
	}
	for w := range t.waits.All() {
		if set := w.target.Set; set == nil || set.members > 0 { // an empty stage of a stream waits for the one before
			causes = append(causes, vertex{Target: w.target})
		}
	}
	for i := range t.holds {
		if above := t.holds[i].above; above != nil {
			causes = append(causes, taskVertex(above.task))
		}
	}
	if !t.wantsPlaces() {
		return causes
	}
	lacking := lacks(&t.entry)
	if len(lacking) == 0 { // a wait for all of a node lends to its whole backlog, but claims only for its offer
		t.claimPlaces()
	}
	return append(causes, lacking...)
}

// lacks returns the nodes that have no place for the task of e. A pause that has yet to take hold
// depends on the tasks that it waits for.
func lacks(e *line.Entry[Pick]) (causes []vertex) {
	for n := e.Value.Node; n != nil; n = n.parent {
		switch o, _ := n.obstacleTo(e); o {
		case noPlace:
			causes = append(causes, vertex{holders: n})
		case pause:
			causes = append(causes, vertex{Target: Target{Begun: n}})
		case outOfTurn:
			elder := lacks(n.lane.Best())
			if t := n.lane.Best().Value.Task; len(elder) > 0 && !n.lane.Best().Value.costless() { // it may be the one to fail
				elder = []vertex{taskVertex(t)}
			}
			causes = append(causes, elder...)
		}
		if n.budgetObstacle(e) != none {
			causes = append(causes, vertex{budget: n})
		}
	}
	return causes
}

// causes returns what s depends on, of which so many members count.
func (s *Set) causes(members int) (causes []vertex) {
	if members > s.queued.Len()+s.waiting.Len() {
		return nil
	}
	for t := range s.waiting.All() {
		causes = append(causes, taskVertex(t))
	}
	// In one node the first speaks for the others, and the last call is the one to fail. But a later one may cost
	// less, and go first unless they are the items of a stream.
	last := s.queued.Back()
	if s.node != nil && last != nil && last.Kind != Plain && (s.node.lane.Twin == nil || last.Cost.Keeper != nil && last.sets[inSet].set == s) {
		causes = append(causes, taskVertex(s.queued.Front()))
		if len(lacks(&last.entry)) > 0 {
			causes = append(causes, taskVertex(last))
		}
		return causes
	}
	for t := range s.queued.All() {
		causes = append(causes, taskVertex(t))
	}
	return causes
}

// waitingTasks returns the waiting tasks of n that match, if there are as many as all.
func (n *Node) waitingTasks(all int, match func(*hold) bool) (tasks []vertex) {
	for h := range n.more().waiting.All() {
		if match(h) {
			tasks = append(tasks, taskVertex(h.task))
		}
	}
	if len(tasks) < all {
		return nil
	}
	return tasks
}

// spenders returns those who have the budget of n, if none of them is executing.
func (n *Node) spenders() (causes []vertex) {
	spent := n.counts.Cost.Int64()
	for h := range n.more().waiting.All() {
		if t := h.task; t.charged {
			spent -= t.Cost.Amount
			causes = append(causes, taskVertex(t))
		}
	}
	for k := range n.tree.keepers.All() {
		if k.kept > 0 && k.node.Within(n) {
			spent -= k.kept
			causes = append(causes, vertex{keeper: k})
		}
	}
	if spent > 0 {
		return nil
	}
	return causes
}

func (k *Keeper) causes() (causes []vertex) {
	for _, set := range k.owner.Stalled(k.node) {
		members := set.members
		if t := set.dormant.Back(); t != nil && t.state == Applying && t.Cost.Keeper == k { // it would only add to k
			members--
		}
		more := set.causes(members)
		if members > 0 && len(more) == 0 {
			return nil
		}
		causes = append(causes, more...)
	}
	return causes
}

// causes returns what a wait for all the tasks of n depends on.
func (n *Node) causes() (causes []vertex) {
	if n.counts.Delayed > 0 {
		return nil
	}
	if n.counts.Begun > 0 {
		causes = append(causes, vertex{Target: Target{Begun: n}})
	}
	if n.lane.Supply == 0 && !n.lane.Short {
		return causes
	}
	lacking := lacks(n.lane.First())
	if len(lacking) == 0 {
		return nil
	}
	return append(causes, lacking...)
}

// resolve returns the way out of a deadlock, unless it needs no failure or there is none.
func resolve(knot []vertex) (d Deadlock, ok bool) {
	var tasks []*Task
	for _, v := range knot {
		if k := v.keeper; k != nil && k.parked > 0 && k.owner.Wake() { // that may be enough
			return d, false
		}
		if v.Task != nil {
			tasks = append(tasks, v.Task)
			d.Nodes = append(d.Nodes, v.Task.lentNodes()...)
		} else if n := cmp.Or(v.holders, v.budget, v.node()); n != nil {
			d.Nodes = append(d.Nodes, n)
		}
	}
	if slices.ContainsFunc(tasks, (*Task).borrowBack) {
		return d, false
	}
	d.Task = youngest(tasks, func(t *Task) bool { return t.state == Queued && t.Kind != Plain })
	if d.Task != nil || d.Nodes == nil { // with no node, tasks wait for each other's results, as they could on channels
		return d, d.Task != nil
	}
	for _, t := range tasks {
		for w := range t.waits.All() {
			if w.Abortable && (d.Wait == nil || w.Since > d.Wait.Since) {
				d.Wait = w
			}
		}
	}
	if d.Wait == nil {
		d.Task = youngest(tasks, func(t *Task) bool { return t.state == Returning })
	}
	return d, d.Task != nil || d.Wait != nil
}

func youngest(tasks []*Task, match func(*Task) bool) (found *Task) {
	for _, t := range tasks {
		if match(t) && (found == nil || found.entry.Age.Before(t.entry.Age)) {
			found = t
		}
	}
	return found
}

// lentNodes returns where a borrower has a place of t, if a wait of t is over.
func (t *Task) lentNodes() (nodes []*Node) {
	for i := range t.holds {
		if h := &t.holds[i]; h.above != nil && t.overWaits.Len() > 0 {
			nodes = append(nodes, h.node)
		}
	}
	return nodes
}

// borrowBack puts t, which is in a deadlock, on top of all its places, if it wants only that and may have it.
func (t *Task) borrowBack() (done bool) {
	nodes := t.lentNodes()
	mayExecute := func(n *Node) bool { return n.Exclusive() && !t.holdIn(n).top().task.atRest() }
	if !t.wantsBack() || slices.ContainsFunc(nodes, mayExecute) {
		return false
	}
	for _, n := range nodes {
		h := t.holdIn(n)
		top := h.top()
		h.leave()
		h.takeFrom(top)
		h.restacked()
	}
	return true
}
