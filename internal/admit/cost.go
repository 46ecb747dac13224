package admit

import (
	"math"

	"github.com/workpool/workpool/internal/line"
)

// Costs.
//
// A task is charged its cost in each of its nodes as it takes its places there, and has it until its attempt
// ends. A node may have a budget, which bounds the sum, and a toll, which a task must have paid.
//
// A node is short while its best task cannot start for want of either. It then offers only tasks that have no
// cost, so a large task is not starved by small ones, and ranks decide who is next as they always do. To
// find those tasks, each node under a budget or a toll has a twin, whose line has them alone. The twins form a
// tree of offers of their own.
//
// A large task may still find its place taken just when it fits, and be passed by small ones that need other
// places or lent ones. Once that has happened, the nodes where it is first keep their last place for it.
//
// A task that a holder of the budget waits for needs only to fit. It has a claim, as all awaited tasks do.

// A Cost is what a task needs apart from its places. The zero Cost is none.
type Cost struct {
	Amount int64
	Keeper *Keeper // who keeps the amount when the task has ended, or keeps one for its sake; or nil
}

// needs returns what the task of p has yet to be charged.
func (p Pick) needs() int64 {
	if p.Task == nil || p.Task.charged {
		return 0
	}
	return p.Task.Cost.Amount
}

func (p Pick) costless() bool { return p.Task == nil || p.Task.Cost.Amount == 0 }

// Budget returns the bound on the costs in n, or 0.
func (n *Node) Budget() int64 { return n.budget }

// Budgets returns the highest of n and the nodes above it that has a budget, or nil, and the least of their
// budgets. It reads only what never changes.
func (n *Node) Budgets() (top *Node, least int64) {
	for least = math.MaxInt64; n != nil; n = n.parent {
		if n.budget > 0 {
			top, least = n, min(least, n.budget)
		}
	}
	return top, least
}

func (n *Node) fits(cost int64) bool { return n.budget == 0 || cost <= n.budget-n.counts.Cost.Int64() }

// refuses reports whether the budget of n holds back a cost of that age: it does not fit, or an older one does not.
func (n *Node) refuses(cost int64, age Age) bool {
	if cost == 0 || n.budget == 0 {
		return false
	}
	if e := n.lane.First(); !n.fits(cost) || e != nil && e.Age.Before(age) && !n.fits(e.Value.needs()) {
		return true
	}
	e := n.firstDebtor()
	return e != nil && e.Age.Before(age) && !n.fits(e.Value.cost)
}

// firstDebtor returns the oldest claim that the budget of n blocks, or nil.
func (n *Node) firstDebtor() *line.Entry[*claim] {
	if n.rare == nil {
		return nil
	}
	return line.Older(n.rare.blocked[noBudget].First(), n.rare.blocked[overspent].First())
}

// budgetObstacle returns whether the budget of n keeps the task of e from starting, and how.
func (n *Node) budgetObstacle(e *line.Entry[Pick]) obstacle {
	switch cost := e.Value.needs(); {
	case !n.refuses(cost, e.Age):
		return none
	case n.tree.findLender(e.Value, search{node: n, forBudget: true}) == nil:
		return noBudget
	case !n.fits(cost):
		return overspent
	}
	return none
}

// holdsBudget reports whether t has some of the budget of n, or works on something that has.
func (t *Task) holdsBudget(n *Node) bool {
	return t.charged && t.node.Within(n) || t.Cost.Keeper != nil && t.Cost.Keeper.node.Within(n)
}

// Affords reports whether a new task of n could have that cost now, and be ahead of no other that has one.
func (n *Node) Affords(cost int64) bool {
	for ; n != nil && cost > 0; n = n.parent {
		if n.budget == 0 && !n.toll {
			continue
		}
		if e := n.lane.First(); !n.fits(cost) || e != nil && !e.Value.costless() || n.firstDebtor() != nil || !n.tree.due.Empty() {
			return false
		}
	}
	return true
}

// SpareBudget returns the cost that calls may have in n while nobody counts it, or -1 if there is a toll.
func (n *Node) SpareBudget() int64 {
	if n.Toll() != nil {
		return -1
	}
	spare := int64(math.MaxInt64)
	for ; n != nil; n = n.parent {
		if n.budget > 0 {
			spare = min(spare, n.budget-n.counts.Cost.Int64())
		}
	}
	return spare
}

// Spend charges n for a task that has no Task. A negative cost is a refund.
func (n *Node) Spend(cost int64) {
	if cost != 0 {
		n.spend(cost)
		n.refresh()
	}
}

func (n *Node) spend(cost int64) {
	for ; n != nil; n = n.parent {
		n.counts.Cost.Add(cost)
		if cost > 0 && n.creditor != nil {
			n.creditor.passed = true
		}
		for cost < 0 && n.rare != nil && !n.rare.blocked[overspent].Empty() {
			n.rare.blocked[overspent].First().Value.makeDue()
		}
	}
}

// charge sets whether t has its cost. The caller refreshes its node.
func (t *Task) charge(charged bool) {
	cost := t.Cost.Amount
	if cost == 0 || charged == t.charged {
		return
	}
	t.charged = charged
	if !charged {
		cost = -cost
	}
	t.node.spend(cost)
	if t.Cost.Keeper != nil {
		t.Cost.Keeper.count(cost, 0)
	}
}

// noteLeaving follows the leaving of its line by t, which has a cost.
func (t *Task) noteLeaving() {
	for n := t.node; n != nil; n = n.parent {
		if n.creditor == t {
			n.creditor = nil
		}
	}
	t.passed = false
}

// keepsPlace reports whether n has one free place, and that is for its first task. But the work that a Keeper
// waits for may be what stands between that task and its cost.
func (n *Node) keepsPlace() bool {
	if n.used+1 != n.limit || n.lane.Demand == 0 || n.tree.carried.Len() > 0 {
		return false
	}
	t := n.lane.First().Value.Task
	return t != nil && t.passed
}

// Toll returns the lowest of n and the nodes above it that has a toll, or nil. It reads only what never changes.
func (n *Node) Toll() *Node {
	for n != nil && !n.toll {
		n = n.parent
	}
	return n
}

// Owes returns the lowest node whose toll t has yet to pay for its next attempt, or nil. [Tree.Next] picks
// such a task like any other, and the owner then pays for it.
func (t *Task) Owes() *Node { return t.owes }

// Paid notes that the queued task t has paid the toll that it owed. It need not wait for others' payments.
func (t *Task) Paid() {
	t.owes = t.owes.parent.Toll()
	t.claimPlaces()
	t.node.refresh()
}

// SetPaying makes n hold back the tasks that owe its toll, while one is being paid.
func (n *Node) SetPaying(paying bool) {
	n.paying = paying
	n.refresh()
}

func (n *Node) awaitsPayment(p Pick) bool { return n.paying && p.Task != nil && p.Task.owes.Within(n) }

// reviewCosts begins the refresh of a node that has a twin.
func (n *Node) reviewCosts() {
	twin, e := n.lane.Twin, n.lane.First()
	twin.RemovePlain(twin.Plain-n.lane.Plain, n.lane.Front.Age)
	refused := e != nil && n.refuses(e.Value.needs(), e.Age)
	n.lane.Short = refused || e != nil && n.awaitsPayment(e.Value)
	if refused && n.creditor == nil {
		n.creditor = e.Value.Task
	}
	n.idle = n.lane.Short && (twin.Demand == 0 || n.keepsPlace())
	if refused || n.firstDebtor() != nil {
		n.wakeKeepers()
	}
}

// renewTwin ends it. A key keeps its order, so it offers only its best.
func (n *Node) renewTwin() {
	n.lane.RenewTwin(n.lane.Supply > 0 && n.Open() && !n.keepsPlace() && (!n.key || n.lane.Best().Value.costless()))
}
