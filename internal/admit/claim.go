package admit

import "github.com/workpool/workpool/internal/list"

// Claims.
//
// Offers know only free places, so a queued task that might borrow one has a claim as well. A claim is
// due or blocked. Next examines those that are due, oldest first: it picks the task if that can start,
// and otherwise leaves the claim at the lowest node that is in its way. A claim becomes due again when
//
//   - a task that waits for it, directly or not, begins a wait or gets a place back (lend.go), or
//   - its obstacle has gone. The node then makes only its oldest claim due, and the next when that
//     has been dealt with, so a place that comes free costs the same however many want it.

// An obstacle is why a node keeps a task from starting.
type obstacle uint8

const (
	noPlace obstacle = iota
	pause
	rate
	obstacles

	outOfTurn // no claim lies at this: it lies at the obstacle of the task whose turn it is
	none
)

// A claim stands for a task, or for whichever a node offers.
type claim struct {
	task *Task // or nil
	node *Node // nil while the claim is not in use

	entry     entry[*claim]
	at        *Node // where it is blocked, or nil if it is due
	obstacle  obstacle
	delegated *Node // whose obstacle has gone, or nil

	key   *Node // in whose claims it is, or nil
	inKey list.Node[claim]
}

// claimPlaces makes the claim of t due.
func (t *Task) claimPlaces() {
	c := &t.claim
	if c.live() {
		c.makeDue()
		return
	}
	c.task, c.node, c.key = t, t.node, t.node.Key()
	if c.key != nil {
		c.key.more().claims.PushBack(&c.inKey, c)
	}
	c.enter(t.entry.age)
}

// claimOffer makes the claim of n due, on behalf of those who wait for all its tasks.
func (n *Node) claimOffer() {
	switch r := n.rare; {
	case r.claim.live():
		r.claim.makeDue()
	case n.supply > 0:
		r.claim.node = n
		r.claim.enter(n.best().age)
	}
}

func (c *claim) live() bool { return c.node != nil }

func (c *claim) enter(age Age) {
	c.entry.age, c.entry.value = age, c
	c.node.tree.due.push(&c.entry)
}

func (c *claim) makeDue() {
	if c.at != nil {
		c.unlink()
		c.node.tree.due.push(&c.entry)
	}
}

// unlink takes c out of its line. The caller then calls passOn.
func (c *claim) unlink() {
	if c.at == nil {
		c.node.tree.due.remove(&c.entry)
		return
	}
	c.at.rare.blocked[c.obstacle].remove(&c.entry)
	c.at.rare.claimsBlocked--
	c.at = nil
}

// passOn lets the next claim of a node be due, if c was that node's delegate.
func (c *claim) passOn() {
	if n := c.delegated; n != nil {
		c.delegated, n.rare.delegate = nil, nil
		n.passBaton()
	}
}

// passBaton makes one claim of n due whose obstacle has gone, unless one is already.
func (n *Node) passBaton() {
	r := n.rare
	if r.delegate != nil {
		return
	}
	var first *entry[*claim]
	for o := range obstacles {
		if !n.poses(o) {
			first = older(first, r.blocked[o].first())
		}
	}
	if first != nil {
		r.delegate = first.value
		r.delegate.makeDue()
		r.delegate.delegated = n
	}
}

func (n *Node) poses(o obstacle) bool {
	switch o {
	case noPlace:
		return n.used >= n.limit
	case pause:
		return n.paused
	default:
		return n.held
	}
}

func (c *claim) block(at *Node, o obstacle) {
	c.unlink()
	c.at, c.obstacle = at, o
	at.more().blocked[o].push(&c.entry)
	at.rare.claimsBlocked++
	c.passOn()
}

func (c *claim) drop() {
	c.unlink()
	if c.key != nil {
		c.key.rare.claims.Remove(&c.inKey)
	}
	c.node, c.key = nil, nil
	c.passOn()
}

func (t *Task) dropClaim() {
	if t.claim.live() {
		t.claim.drop()
	}
}

// A plan is how a task would get its places.
type plan struct {
	entry   *entry[Pick]
	lent    bool  // it would borrow some
	highest *Node // of those where it needs a free one, or nil

	blockedAt *Node // or nil if it can start
	obstacle  obstacle
}

// obstacleTo returns what in n, apart from a rate, keeps the task of e from a place. If nothing does, it
// also says whether the task would use a free one.
func (n *Node) obstacleTo(e *entry[Pick]) (o obstacle, free bool) {
	p := e.value
	paused := n.paused && !p.returns()
	if h := p.Task.holdIn(n); h != nil {
		if paused && h.below == nil {
			return pause, false
		}
		return none, false
	}
	switch {
	case n.tree.lenderFor(p, n) != nil:
		return none, false
	case n.used >= n.limit:
		return noPlace, false
	case paused:
		return pause, false
	case n.key && !p.returns() && n.demand > 0 && n.best().age.Before(e.age):
		return outOfTurn, false
	}
	return none, true
}

func (p Pick) returns() bool { return p.Task != nil && p.Task.state == Returning }

func planFor(e *entry[Pick]) plan {
	pl := plan{entry: e}
	for n := e.value.Node; n != nil; n = n.parent {
		o, free := n.obstacleTo(e)
		if o == none && n.held && !e.value.returns() {
			o = rate
		}
		switch {
		case o != none:
			return plan{blockedAt: n, obstacle: o}
		case free:
			pl.highest = n
		default:
			pl.lent = true
		}
	}
	return pl
}

// plan returns the plan for the task of c, or for one that must go before it under its key.
func (c *claim) plan() plan {
	if c.task == nil {
		return planFor(c.node.best())
	}
	key, own := c.key, &c.task.entry
	if key == nil {
		return planFor(own)
	}
	if key.rare.kept > 0 {
		for h := range key.rare.waiting.All() {
			if !h.placed || !h.task.wantsPlaces() || h.task == c.task {
				continue
			}
			if pl := planFor(&h.task.entry); pl.blockedAt == nil {
				return pl
			}
		}
	}
	pl := planFor(own)
	if pl.blockedAt != nil && pl.obstacle == outOfTurn {
		return planFor(key.best())
	}
	return pl
}

// nextClaimed is Next for as long as claims are due.
func (t *Tree) nextClaimed() (p Pick, lent bool) {
	t.claimForLenders()
	for !t.due.empty() {
		c := t.due.first().value
		if c.task == nil && c.node.supply == 0 {
			c.drop()
			continue
		}
		pl := c.plan()
		if pl.blockedAt == nil {
			pl = pl.orRival()
			return pl.entry.value, pl.lent
		}
		c.block(pl.blockedAt, pl.obstacle)
		if c.task != nil && c.task.state == Queued && pl.blockedAt != t.root {
			c.task.claimNextSubtask()
		}
	}
	return Pick{}, false
}

// orRival returns pl, or the plan of a task that has a better right to a free place that pl needs. A
// claim gives no rank.
func (pl plan) orRival() plan {
	for n := pl.highest; n != nil && n.supply > 0; n = pl.highest {
		rival := n.best()
		if rival.value == pl.entry.value || !pl.offeredTo(n) && pl.entry.age.Before(rival.age) {
			break
		}
		better := planFor(rival)
		if better.blockedAt != nil {
			break
		}
		if better.highest == nil || better.highest.depth >= n.depth {
			return better
		}
		pl = better
	}
	return pl
}

// offeredTo reports whether the task of pl competes for the free places of n, which is above it.
func (pl plan) offeredTo(n *Node) bool {
	at := pl.entry.value.Node
	for at != n && at.supply > 0 {
		at = at.parent
	}
	return at == n
}
