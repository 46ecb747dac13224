package admit

import (
	"github.com/workpool/workpool/internal/line"
	"github.com/workpool/workpool/internal/list"
)

// Lending.
//
// A task waits for the targets of its active waits, and for whoever has its places. A task that is queued
// for a key waits for its elders: those that have the key, and the one whose turn it is. One that a pause
// holds waits for the tasks that the pause does. A task lends to all that it waits for, directly or not. But
// it lends a key only to its own subtasks, and never for their turn.
//
// Two walks follow those edges. One goes down from a task that has something new to lend, and makes
// claims due. The other goes up from a task that wants a place, and stops at the first lender. Neither
// recurses, since each goroutine would keep the stack that it had grown.

func (t *Tree) newWalk() uint64 {
	t.walks++
	return t.walks
}

func (t *Tree) beginWalk() { t.walk = t.newWalk() }

// visit has the walk under way come to u, unless it has been there.
func (t *Tree) visit(u *Task) {
	if u.walk != t.walk {
		u.walk = t.walk
		t.stack = append(t.stack, u)
	}
}

// pop returns the next task of the walk under way, or nil.
func (t *Tree) pop() *Task {
	last := len(t.stack) - 1
	if last < 0 {
		return nil
	}
	u := t.stack[last]
	t.stack[last] = nil
	t.stack = line.Shrunk(t.stack[:last])
	return u
}

// noteLender has Next claim places for all that t waits for. By then the wait may well be over.
func (t *Task) noteLender() {
	tree := t.node.tree
	if last := len(tree.lenders) - 1; t.listed && (last < 0 || tree.lenders[last] != t) {
		tree.lenders = append(tree.lenders, t)
	}
}

func (t *Tree) claimForLenders() {
	t.beginWalk()
	for _, lender := range t.lenders {
		t.visit(lender)
	}
	clear(t.lenders)
	t.lenders = line.Shrunk(t.lenders[:0])
	t.claimAwaited()
}

// claimAwaited walks down from the tasks that have been visited.
func (t *Tree) claimAwaited() {
	for u := t.pop(); u != nil; u = t.pop() {
		if u.wantsPlaces() {
			u.claimPlaces()
		}
		for w := range u.waits.All() {
			t.claimTarget(w.target)
		}
		for i := range u.holds {
			if above := u.holds[i].above; above != nil {
				t.visit(above.task)
			}
		}
	}
}

func (t *Tree) claimTarget(target Target) {
	switch n := target.node(); {
	case target.Task != nil:
		t.visit(target.Task)
	case target.Set != nil:
		target.Set.claimFirst()
		for u := range target.Set.waiting.All() {
			t.visit(u)
		}
	case n != nil:
		if target.All != nil {
			n.claimOffer()
		}
		for h := range n.rare.waiting.All() {
			t.visit(h.task)
		}
	}
}

// A search is a walk up from a task, for a place in one node, or for a holder of its budget.
type search struct {
	node      *Node
	forBudget bool
	borrower  *Task // nil for a plain task
	lender    *hold
}

// lenderFor returns the hold of a task that would lend p its place in n, or nil.
func (t *Tree) lenderFor(p Pick, n *Node) *hold {
	if n.rare == nil || n.rare.waiting.Len() == 0 {
		return nil
	}
	return t.findLender(p, search{node: n})
}

func (t *Tree) findLender(p Pick, s search) *hold {
	if p.Task != nil && p.Task.state == Applying {
		return nil
	}
	t.beginWalk()
	s.borrower = p.Task
	if p.Task == nil {
		s.throughNodes(p.Node, false)
	} else {
		s.through(p.Task)
	}
	s.goOn()
	if key := p.Node.Key(); key != nil && key != s.node && key.rare != nil && key.lane.Supply > 0 && key.lane.Best().Value == p {
		s.throughJuniors(key, key.lane.Best().Age)
		s.goOn()
	}
	return s.lender
}

// goOn walks until the stack is empty.
func (s *search) goOn() {
	for u := s.node.tree.pop(); u != nil; u = s.node.tree.pop() {
		if s.lender == nil {
			s.through(u)
		}
	}
}

// throughJuniors goes to those who wait for a task that is queued for key, and came after age.
func (s *search) throughJuniors(key *Node, age Age) {
	for c := key.rare.claims.Front(); c != nil && s.lender == nil; c = c.inKey.Next() {
		if age.Before(c.entry.Age) && c.task.holdIn(key) == nil {
			s.throughWaiters(c.task)
		}
	}
}

// through goes to those who wait for u directly, for the key that it has, or behind a pause.
func (s *search) through(u *Task) {
	s.throughWaiters(u)
	for i := range u.holds {
		h := &u.holds[i]
		if h.placed && h.keptAway() {
			s.throughJuniors(h.node, Age{})
		}
		if h.node.paused && u.state.Begun() {
			s.throughBlocked(h.node, pause)
		}
	}
	if u.inCarried.Linked() {
		s.throughDebtors(u.Cost.Keeper)
	}
}

func (s *search) throughBlocked(n *Node, o obstacle) {
	for e := range n.rare.blocked[o].All() {
		if t := e.Value.task; t != nil && s.lender == nil {
			s.throughWaiters(t)
		}
	}
}

func (s *search) throughWaiters(u *Task) {
	s.throughWaits(&u.awaitedBy, true)
	for i := range u.sets {
		if set := u.sets[i].set; set != nil {
			s.throughWaits(&set.waits, true)
		}
	}
	s.throughNodes(u.node, u.state.Begun())
	for i := range u.holds {
		below := u.holds[i].below
		for below.isPermit() {
			below = below.below
		}
		if below != nil {
			s.reach(below.task, nil)
		}
	}
}

// throughNodes goes to those who wait for the tasks of n, or of a node above it.
func (s *search) throughNodes(n *Node, begun bool) {
	for ; n != nil && n.tree.nodeWaits > 0; n = n.parent {
		if n.rare != nil {
			s.throughWaits(&n.rare.waits, begun)
		}
	}
}

func (s *search) throughWaits(waits *list.List[Wait], begun bool) {
	for w := waits.Front(); w != nil && s.lender == nil; w = w.inTarget.Next() {
		if begun || w.target.Begun == nil {
			s.reach(w.waiter, w)
		}
	}
}

// reach comes to u, by way of its wait w, or of its borrower if that is nil.
func (s *search) reach(u *Task, w *Wait) {
	switch h := u.holdIn(s.node); {
	case s.lender != nil:
	case s.forBudget && u.holdsBudget(s.node):
		s.lender = &u.holds[0]
	case !s.forBudget && h != nil && s.mayBorrow(h, w):
		s.lender = h
	default:
		s.node.tree.visit(u)
	}
}

func (s *search) mayBorrow(h *hold, w *Wait) bool {
	switch holder := h.task; {
	case h.above != nil || s.borrower != nil && s.borrower.Kind == Permit && (h.shared() || h.hostOf(s.borrower).shared()):
		return false
	case !s.node.key:
		return true
	case !s.borrower.descendsFrom(holder):
		return false
	case !s.node.Exclusive():
		return true
	case w == nil:
		return holder.atRest()
	default:
		return w.Where == Own || w.Where == Relayed && holder.waitsFrom(Away)
	}
}
