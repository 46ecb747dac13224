package admit

import (
	"errors"
	"fmt"
	"slices"
)

// Check returns the invariants of t that do not hold. It is for tests, and takes time in step with the
// size of t.
func (t *Tree) Check() error {
	nodes := t.root.Subtree()
	c := checker{exact: t.nodeWaits == 0 && !t.HasClaims() && !slices.ContainsFunc(nodes, hidesClaims)}
	for _, n := range nodes {
		c.node = n
		c.counts()
		c.offers()
		c.costs()
		if n.rare != nil {
			c.room()
			c.holds()
			c.claims()
		}
	}
	c.node = t.root
	for e := range t.due.All() {
		c.expect(e.Value.at == nil, "a claim is both due and blocked")
	}
	c.expect(t.nodeWaits <= t.waits, "it counts %d waits, and %d for nodes", t.waits, t.nodeWaits)
	c.expect(len(t.stack) == 0, "a walk has left tasks on its stack")
	return errors.Join(c.errs...)
}

func hidesClaims(n *Node) bool { return n.paused || n.paying || n.firstDebtor() != nil }

type checker struct {
	node  *Node
	errs  []error
	exact bool // no claim is due, and no pause, cost or wait for a node lends to more than it claims for
}

func (c *checker) expect(ok bool, format string, args ...any) {
	if !ok {
		c.errs = append(c.errs, fmt.Errorf("node at depth %d: %s", c.node.depth, fmt.Sprintf(format, args...)))
	}
}

func (c *checker) counts() {
	n := c.node
	counts, queued, begun := &n.counts, n.lane.Plain+len(n.Unstarted()), 0
	for child := range n.below.All() {
		queued += child.counts.Queued
		begun += child.counts.Begun
	}
	c.expect(counts.Queued == queued, "it counts %d queued, and has %d", counts.Queued, queued)
	c.expect(counts.Begun >= begun, "it counts %d begun, and its children %d", counts.Begun, begun)
	c.expect(min(n.used, n.lane.Plain, counts.Waiting, counts.Delayed, counts.Calls, int(n.reserved)) >= 0, "a count is negative")
	c.expect(n.used <= counts.Unfinished(), "%d places are in use, by %d tasks", n.used, counts.Unfinished())
	c.expect(counts.Submitted == counts.Completed+counts.Dropped+uint64(counts.Unfinished()), "its totals do not add up: %+v", *counts)
}

func (c *checker) offers() {
	n := c.node
	demand, offers := n.lane.Plain, 0
	for e := range n.lane.Line.All() {
		c.expect(!e.Age.Before(n.lane.Line.First().Age), "its line is out of order")
		if t := e.Value.Task; t != nil && e == &t.entry {
			c.expect(t.wantsPlaces() || t.state == Applying, "a task in state %d is in its line", t.state)
			demand++
		} else {
			offers++
		}
	}
	for _, child := range n.lane.Ranked() {
		offers++
		c.expect(!child.Outranks(n.lane.Ranked()[0]), "its ranking is out of order")
	}
	for child := range n.below.All() {
		demand += child.lane.Supply
		if child.lane.Supply > 0 {
			offers--
			c.expect(child.lane.Offer.Linked() && child.lane.Offer.Value == child.lane.Best().Value, "a child's offer is not its best")
		}
	}
	c.expect(offers == 0, "it has %d offers too many", offers)
	c.expect(n.lane.Demand == demand, "it counts a demand of %d, and has %d", n.lane.Demand, demand)
	c.expect(n.lane.Supply == n.startable() || n.lane.Supply == 1 && n.lane.Best().Value.keeps(n), "its supply of %d is stale", n.lane.Supply)
}

func (c *checker) costs() {
	n, twin := c.node, c.node.lane.Twin
	c.expect(n.fits(0), "it has spent %d, of a budget of %d", n.counts.Cost.Int64(), n.budget)
	if twin == nil {
		return
	}
	demand := n.lane.Plain
	for e := range n.lane.Line.All() {
		if t := e.Value.Task; t != nil && e == &t.entry && t.Cost.Amount == 0 {
			demand++
		}
	}
	for child := range n.below.All() {
		demand += child.lane.Twin.Supply
	}
	c.expect(twin.Demand == demand, "its twin counts a demand of %d, and has %d", twin.Demand, demand)
	c.expect(twin.Demand == 0 || twin.First().Value.costless(), "its twin offers a task that has a cost")
	c.expect(n.lane.Supply == 0 || n.fits(n.lane.Best().Value.needs()), "it offers a task that does not fit")
}

func (c *checker) room() {
	n, r := c.node, c.node.rare
	c.expect(int(n.owed) == r.applicants.Len(), "it owes %d, and has %d applicants", n.owed, r.applicants.Len())
	for t := range r.applicants.All() {
		c.expect(t.state == Applying && t.at == n, "an applicant is in the wrong wait queue")
	}
}

func (c *checker) holds() {
	n, r := c.node, c.node.rare
	for h := range r.waiting.All() {
		c.expect(h.task.isWaiting(), "a task is listed as waiting, and is not")
		c.expect(h.placed || h.above == nil && h.below == nil, "a task is in a stack, and has no place")
		c.expect(h.above == nil || h.above.below == h && h.above.node == n && h.above.placed, "a stack is broken")
		for below := h.below; below != nil; below = below.below {
			c.expect(below.isPermit() || below.task.listed, "a task has lent its place, and does not wait")
		}
		c.expect(h.inReclaiming.Linked() == (h.above != nil && h.task.wantsBack()), "a hold is wrong about wanting its place back")
		for w := range h.task.overWaits.All() {
			c.expect(!h.task.mayGoOn(w), "a wait has not been released")
		}
	}
	c.expect(n.fussy || r.waiting.Len()+r.claimsBlocked == 0, "its refresh would skip its waiting tasks")
	c.expect(r.reclaiming.Len() == 0 || n.used >= n.limit || n.paused, "a task waits for its borrower beside a free place")
}

func (c *checker) claims() {
	n, r := c.node, c.node.rare
	blocked := 0
	for o := range obstacles {
		for e := range r.blocked[o].All() {
			blocked++
			claim := e.Value
			c.expect(claim.at == n && claim.obstacle == o, "a claim lies in the wrong line")
			c.expect(n.poses(o) || r.delegate != nil || o == noBudget && n.tree.HasClaims(), "a claim lies at an obstacle that has gone")
			if c.exact {
				c.expect(claim.plan().blockedAt != nil, "a blocked claim could be met")
			}
		}
	}
	c.expect(!r.claim.live() || n.lane.Supply > 0 && r.claim.entry.Age == n.lane.Best().Age, "its claim is not for its offer")
	c.expect(r.delegate == nil || r.delegate.live() && r.delegate.at == nil, "its delegate is not due")
	c.expect(r.claimsBlocked == blocked, "it counts %d blocked claims, and has %d", r.claimsBlocked, blocked)
}
