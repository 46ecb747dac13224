package admit

import (
	"github.com/workpool/workpool/internal/line"
	"github.com/workpool/workpool/internal/list"
)

// Claims.
//
// Offers know only free places, so a queued task that might borrow one has a claim as well. A claim is
// due or blocked. Next examines those that are due, oldest first: it picks the task if that can start,
// and otherwise leaves the claim at the lowest node that is in its way. A claim becomes due again when
//
//   - a task that waits for it, directly or not, begins a wait or gets a place back (lend.go), or
//   - its obstacle has gone. The node then makes only its oldest claim due, and the next when that
//     has been dealt with, so a place that comes free costs the same however many want it.
//
// A backlog needs no claim for each task. The first of a set speaks for the others in its node (set.go). A
// node has one claim, for the task that it offers, while someone waits for all its tasks or for one under
// its key.

// An obstacle is why a node keeps a task from starting.
type obstacle uint8

const (
	noPlace obstacle = iota
	pause
	rate
	outOfTurn
	noBudget
	overspent // the same, for a task that a holder of that budget waits for; each refund makes its claim due
	payment
	obstacles
	none
)

// A claim stands for a task, or for whichever a node offers.
type claim struct {
	task *Task // or nil
	node *Node // nil while the claim is not in use

	entry     line.Entry[*claim]
	at        *Node // where it is blocked, or nil if it is due
	obstacle  obstacle
	cost      int64 // that its task needed when it was blocked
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
		c.key.rare.round = 0
	}
	c.enter(t.entry.Age)
}

// renewClaim keeps the claim of n in step with its offer.
func (n *Node) renewClaim() {
	c := &n.rare.claim
	wanted := n.lane.Supply > 0 && n.rare.waits.Len()+n.rare.claims.Len() > 0
	if c.live() && (!wanted || c.entry.Age != n.lane.Best().Age) {
		c.drop()
	}
	if wanted && !c.live() {
		c.node = n
		c.enter(n.lane.Best().Age)
	}
}

// claimOffer makes the claim of n due, if it has an offer.
func (n *Node) claimOffer() {
	n.renewClaim()
	n.rare.claim.makeDue()
}

// claimElders follows the failure of a claim for the key or the pause of n: those who wait for that task now
// lend to the ones before it. Once in a round is enough, unless there is a new claim.
func (n *Node) claimElders(round uint64) {
	if n.rare.round == round {
		return
	}
	n.rare.round = round
	n.claimOffer()
	for h := range n.rare.waiting.All() {
		h.task.noteLender()
	}
}

func (c *claim) live() bool { return c.node != nil }

func (c *claim) enter(age Age) {
	c.entry.Age, c.entry.Value = age, c
	c.node.tree.due.Push(&c.entry)
}

func (c *claim) makeDue() {
	if c.at != nil {
		c.unlink()
		c.node.tree.due.Push(&c.entry)
	}
}

// unlink takes c out of its line. The caller then calls passOn.
func (c *claim) unlink() {
	if c.at == nil {
		c.node.tree.due.Remove(&c.entry)
		return
	}
	c.at.rare.blocked[c.obstacle].Remove(&c.entry)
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

// passBaton makes the oldest claim of n due whose obstacle has gone, unless an older one is already.
func (n *Node) passBaton() {
	r := n.rare
	var first *line.Entry[*claim]
	for o := range obstacles {
		if !n.poses(o) {
			first = line.Older(first, r.blocked[o].First())
		}
	}
	if first == nil || r.delegate != nil && !first.Age.Before(r.delegate.entry.Age) {
		return
	}
	if r.delegate != nil {
		r.delegate.delegated = nil
	}
	r.delegate = first.Value
	r.delegate.makeDue()
	r.delegate.delegated = n
}

func (n *Node) poses(o obstacle) bool {
	switch o {
	case noPlace:
		return n.used >= n.limit
	case pause:
		return n.paused
	case rate:
		return n.held
	case payment:
		return n.paying
	}
	first := n.rare.blocked[o].First()
	if first != nil && o == noBudget {
		return n.refuses(first.Value.cost, first.Age)
	}
	return first != nil && (o == overspent || n.hasOlder(first.Age))
}

// hasOlder reports whether the turn in n is that of a task before age.
func (n *Node) hasOlder(age Age) bool { return n.lane.Demand > 0 && n.lane.Best().Age.Before(age) }

func (c *claim) block(pl plan) {
	c.unlink()
	c.at, c.obstacle, c.cost = pl.blockedAt, pl.obstacle, pl.entry.Value.needs()
	c.at.more().blocked[c.obstacle].Push(&c.entry)
	c.at.rare.claimsBlocked++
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
	entry   *line.Entry[Pick]
	lent    bool  // it would borrow some
	highest *Node // of those where it needs a free one, or nil

	blockedAt *Node // or nil if it can start
	obstacle  obstacle
}

// obstacleTo returns what in n, apart from a rate, keeps the task of e from a place. If nothing does, it
// also says whether the task would use a free one.
func (n *Node) obstacleTo(e *line.Entry[Pick]) (o obstacle, free bool) {
	p := e.Value
	paused := n.paused && !p.returns()
	if h := p.Task.holdIn(n); h != nil {
		if paused && h.below == nil && n.tree.lenderFor(p, n) == nil {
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
	case n.key && !p.returns() && n.hasOlder(e.Age):
		return outOfTurn, false
	}
	return none, true
}

func (p Pick) returns() bool { return p.Task != nil && p.Task.state == Returning }

func planFor(e *line.Entry[Pick]) plan {
	pl := plan{entry: e}
	for n := e.Value.Node; n != nil; n = n.parent {
		o, free := n.obstacleTo(e)
		switch {
		case o != none:
		case n.held && !e.Value.returns():
			o = rate
		case n.awaitsPayment(e.Value):
			o = payment
		case n.budget > 0:
			o = n.budgetObstacle(e)
		}
		switch {
		case o != none:
			return plan{entry: e, blockedAt: n, obstacle: o}
		case free:
			pl.highest = n
		default:
			pl.lent = true
		}
	}
	return pl
}

func (c *claim) plan() plan {
	if c.task == nil {
		return planFor(c.node.lane.Best())
	}
	return planFor(&c.task.entry)
}

// nextClaimed is Next for as long as claims are due.
func (t *Tree) nextClaimed() (p Pick, lent bool) {
	round, carried := t.newWalk(), t.carried.Front()
	for t.claimForLenders(); !t.due.Empty(); t.claimForLenders() {
		c := t.due.First().Value
		pl := c.plan()
		if pl.blockedAt == nil {
			pl = pl.orElder().orRival()
			return pl.entry.Value, pl.lent
		}
		c.block(pl)
		if c.task != nil {
			c.task.claimNextMember(inSet, pl)
			c.task.claimNextMember(inParent, pl)
		}
		if c.key != nil {
			c.key.claimElders(round)
		}
		if pl.obstacle == pause {
			pl.blockedAt.claimElders(round)
		}
		if carried != nil && (pl.obstacle == noBudget || pl.obstacle == overspent) {
			carried.claimPlaces()
			carried = nil // once, since its claim may lead back to this one
		}
		if n := pl.entry.Value.Node; n.lane.Twin != nil { // the claim may have made a node short, or ceased to
			n.refresh()
		}
	}
	return Pick{}, false
}

// orElder returns pl, or the plan of an older task that is first for a budget which pl needs, if that can start.
func (pl plan) orElder() plan {
	for n := pl.entry.Value.Node; n != nil && pl.entry.Value.needs() > 0; n = n.parent {
		if e := n.lane.First(); n.budget > 0 && e != nil && e.Value.needs() > 0 && e.Age.Before(pl.entry.Age) {
			if elder := planFor(e); elder.blockedAt == nil {
				return elder
			}
		}
	}
	return pl
}

// orRival returns pl, or the plan of a task that has a better right to a free place that pl needs. A
// claim gives no rank.
func (pl plan) orRival() plan {
	for n := pl.highest; n != nil && n.lane.Supply > 0; n = pl.highest {
		rival := n.lane.Best()
		if rival.Value == pl.entry.Value || !pl.offeredTo(n) && pl.entry.Age.Before(rival.Age) {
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
	at := pl.entry.Value.Node
	for at != n && at.lane.Supply > 0 && !at.lane.Short {
		at = at.parent
	}
	return at == n && !n.lane.Short
}
