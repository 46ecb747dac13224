package flow

import (
	"slices"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

// A receipt goes with an item down a chain, and says what is owed for it. One party has it at a time: a stage, an
// inlet or a batch. The last to have it settles it. An item for which nothing is owed has none, so the methods
// take a nil receipt.
type receipt struct {
	discards []func()   // of the results in it that no function has been given
	costs    []keptCost // that earlier stages, and this one, keep for it
	due      int64      // that this stage keeps, if its job is not skipped
}

type keptCost struct {
	account *account
	amount  int64
}

// or returns r, or a new receipt if that is nil.
func (r *receipt) or() *receipt {
	if r == nil {
		return new(receipt)
	}
	return r
}

// discard gives up the value that r goes with.
func (r *receipt) discard() {
	if r == nil {
		return
	}
	for _, discard := range r.discards {
		discard()
	}
	r.discards = nil
}

// settle follows the last use of the item, and discards it if it has had none.
func (r *receipt) settle() {
	if r == nil {
		return
	}
	r.discard()
	for _, c := range r.costs {
		c.account.change(c.amount, 0)
	}
	r.costs = nil
}

// use notes that the value has been given to a function, or to the loop.
func (r *receipt) use() {
	if r != nil {
		r.discards = nil
	}
}

// merge returns r with what other has, for a batch.
func (r *receipt) merge(other *receipt) *receipt {
	if other == nil {
		return r
	}
	r = r.or()
	r.discards = append(r.discards, other.discards...)
	for _, c := range other.costs {
		r.keep(c)
	}
	return r
}

func (r *receipt) keep(c keptCost) {
	if i := slices.IndexFunc(r.costs, func(d keptCost) bool { return d.account == c.account }); i >= 0 {
		r.costs[i].amount += c.amount
	} else {
		r.costs = append(r.costs, c)
	}
}

// park tells the pools that the costs of r lie in a batch that waits for more, or if sign is -1, no longer do.
func (r *receipt) park(sign int64) {
	if r == nil {
		return
	}
	for _, c := range r.costs {
		c.account.change(0, sign*c.amount)
	}
}

// keeperIn returns one that keeps a cost for r in the tree of n, or nil.
func (r *receipt) keeperIn(n *admit.Node) *admit.Keeper {
	if r == nil {
		return nil
	}
	for _, c := range r.costs {
		if c.account.node.SharesTree(n) {
			return c.account.keeper
		}
	}
	return nil
}

// An account is the costs that one stage keeps until its items have left the chain.
type account struct {
	keeper *admit.Keeper
	node   *admit.Node
	engine task.Engine
	chain  *chain
	depth  int // how many stages it has, from the last to this one
	stage  interface{ adjust(released, parked int64) }
}

func (a *account) change(released, parked int64) {
	if released != 0 || parked != 0 {
		a.engine.Change(a.keeper, released, parked)
		a.stage.adjust(released, parked)
	}
}

// Wake implements [admit.KeeperOwner]. A batch cannot fill while it has all the budget that its items would need.
func (a *account) Wake() (some bool) {
	for _, s := range a.chain.upTo(a.depth) {
		some = s.flush() || some
	}
	return some
}

// Stalled implements [admit.KeeperOwner].
func (a *account) Stalled(n *admit.Node) (sets []*admit.Set) {
	mustBeFull := false
	for _, s := range slices.Backward(a.chain.upTo(a.depth)) { // as items go, so that none slips past the look
		state := s.state()
		if mustBeFull && !state.full {
			return nil
		}
		mustBeFull = !state.idle
		if state.unfinished == 0 {
			continue
		}
		if !state.batch.Node.SharesTree(n) || state.batch.Members().Len() != state.unfinished {
			return nil
		}
		sets = append(sets, state.batch.Members())
	}
	if mustBeFull { // the loop is in its body
		return nil
	}
	return sets
}
