package admit

import "slices"

// Rule 17, for the oracle.

func (t *modelTask) needs() int64 {
	if t.charged {
		return 0
	}
	return t.cost
}

func (n *modelNode) firstToll() *modelNode {
	for n != nil && !n.toll {
		n = n.parent
	}
	return n
}

func (t *modelTask) awaitsPayment(n *modelNode) bool {
	at := t.owes
	for at != nil && at != n {
		at = at.parent
	}
	return at != nil && n.payer != nil
}

func (o *oracle) spent(n *modelNode) (sum int64) {
	for _, t := range slices.Concat(o.tasks, o.kept) {
		if t.charged && t.under(n) {
			sum += t.cost
		}
	}
	return sum
}

func (o *oracle) fits(t *modelTask, n *modelNode) bool {
	return n.budget == 0 || o.spent(n)+t.needs() <= n.budget
}

// refuses reports whether t does not fit in n, or is behind a task that does not. The rule says so of any older
// task. The tree must see the one whose turn it is, and may see others.
func (o *oracle) refuses(t *modelTask, n *modelNode) bool {
	if t.needs() == 0 || n.budget == 0 {
		return false
	}
	holdsBack := func(u *modelTask) bool {
		return u.id < t.id && u.queued() && u.under(n) && !o.fits(u, n) && (u == o.turn(n) || n.real.refuses(t.cost, t.real.Age()))
	}
	return !o.fits(t, n) || slices.ContainsFunc(o.tasks, holdsBack)
}

func (o *oracle) affords(t *modelTask, n *modelNode) bool {
	return !o.refuses(t, n) || o.fits(t, n) && o.holderAwaits(t, n)
}

func (o *oracle) holderAwaits(t *modelTask, n *modelNode) bool {
	return slices.ContainsFunc(o.tasks, func(holder *modelTask) bool {
		holds := holder.charged && holder.under(n) || holder.keeper != nil && holder.keeper.node.Within(n.real)
		if !holds || len(holder.waits) == 0 {
			return false
		}
		return slices.ContainsFunc(reach(o.lendsTo(holder), o.lendsTo), func(u *modelTask) bool { return u == t || o.isBefore(t, u) })
	})
}

// firstCostless returns the oldest task that has no cost, and a free place in each node below n. It may be nil.
func (o *oracle) firstCostless(n *modelNode) *modelTask {
	for _, t := range o.tasks {
		at := t.node
		for at != nil && at != n && !at.full() && !at.paused && !at.held && (!at.key || o.turn(at) == t) {
			at = at.parent
		}
		if t.queued() && t.cost == 0 && at == n {
			return t
		}
	}
	return nil
}

// next returns the task that a wait for all of n depends on, or nil.
func (o *oracle) next(n *modelNode) *modelTask {
	if t := o.turn(n); t != nil && (o.refuses(t, n) || t.awaitsPayment(n)) {
		return t
	}
	return o.offer(n)
}

// carriedFor returns the queued tasks that keep a budget which t needs. They count for sure only while the claim of t
// lies blocked there.
func (o *oracle) carriedFor(t *modelTask) (all []*modelTask) {
	for n := t.node; n != nil && t.needs() > 0; n = n.parent {
		c := &t.real.claim
		if n.budget > 0 && (o.scope == allWaiting || c.at == n.real && (c.obstacle == noBudget || c.obstacle == overspent)) {
			all = append(all, filter(o.tasks, func(u *modelTask) bool {
				return u.state == Queued && u.keeper != nil && u.needs() == 0 && u.keeper.node.Within(n.real)
			})...)
		}
	}
	return all
}

// behindKeptPlace reports whether t needs a free place that a node keeps for a task which has been passed.
func (o *oracle) behindKeptPlace(t *modelTask) bool {
	for n := t.node; n != nil; n = n.parent {
		if n.real.lane.Twin != nil && n.real.keepsPlace() && o.way(t, n) == byFreePlace && o.turn(n) != t {
			return true
		}
	}
	return false
}
