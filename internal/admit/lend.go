package admit

import "github.com/workpool/workpool/internal/list"

// Lending.
//
// A task waits for the targets of its active waits, and for whoever has its places. It lends to all that
// those wait for in turn, and to the tasks that must go before any of them under a key. A key itself is
// lent only to its holder's own subtasks.
//
// Two walks follow those edges. One goes down from a task that has something new to lend, and makes
// claims due. The other goes up from a task that wants a place, and stops at the first lender. Neither
// recurses, since each goroutine would keep the stack that it had grown.

func (t *Tree) beginWalk() {
	t.walks++
	t.walk = t.walks
}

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
	t.stack = shrunk(t.stack[:last])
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
	t.lenders = shrunk(t.lenders[:0])
	t.claimAwaited()
}

// claimAwaited walks down from the tasks that have been visited.
func (t *Tree) claimAwaited() {
	for u := t.pop(); u != nil; u = t.pop() {
		if u.wantsPlaces() && !u.claim.needsFreePlace() {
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

// needsFreePlace reports whether c is blocked where nobody could lend.
func (c *claim) needsFreePlace() bool { return c.at != nil && c.at.rare.waiting.Len() == 0 }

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

// A search is a walk up from a task, for a place in one node.
type search struct {
	node     *Node
	borrower *Task // nil for a plain task
	lender   *hold
}

// lenderFor returns the hold of a task that would lend p its place in n, or nil.
func (t *Tree) lenderFor(p Pick, n *Node) *hold {
	if n.rare == nil || n.rare.waiting.Len() == 0 || p.Task != nil && p.Task.state == Applying {
		return nil
	}
	t.beginWalk()
	s := search{node: n, borrower: p.Task}
	if p.Task == nil {
		s.throughNodes(p.Node, false)
	} else {
		s.through(p.Task)
	}
	s.goOn()
	if key := p.Node.Key(); s.lender == nil && key != nil && key != n && key.rare != nil {
		s.throughJuniors(p, key)
	}
	for t.pop() != nil {
		continue
	}
	return s.lender
}

func (s *search) goOn() {
	for tree := s.node.tree; s.lender == nil && len(tree.stack) > 0; {
		s.through(tree.pop())
	}
}

// throughJuniors goes to those who wait for a task that comes after p under its key.
func (s *search) throughJuniors(p Pick, key *Node) {
	age := p.Node.front.age
	if p.Task != nil {
		age = p.Task.entry.age
	}
	for c := range key.rare.claims.All() {
		if c.task != p.Task && (p.keeps(key) || age.Before(c.entry.age)) {
			s.through(c.task)
			s.goOn()
		}
		if s.lender != nil {
			return
		}
	}
}

// through goes to those who wait for u directly.
func (s *search) through(u *Task) {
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
	if h := u.holdIn(s.node); s.lender == nil && h != nil && s.mayBorrow(h, w) {
		s.lender = h
	} else {
		s.node.tree.visit(u)
	}
}

func (s *search) mayBorrow(h *hold, w *Wait) bool {
	switch holder := h.task; {
	case h.above != nil || h.shared() && s.borrower != nil && s.borrower.Kind == Permit:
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
