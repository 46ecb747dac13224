package admit

import (
	"slices"

	"github.com/workpool/workpool/internal/list"
)

// A place that is lent is held by a stack of tasks. Each has lent it to the one above, so only the top
// may execute. The place is free when the last has left, in whichever order they do.
//
// A permit that shares a task's place goes below that task. So the task stays on top, waits for nothing,
// and can still lend; and if it ends first, the place stays in use. Only a permit that came through the
// task's context shares. Any other borrows, as a task would.

// A hold is a task's part in one node.
type hold struct {
	task         *Task
	node         *Node
	placed       bool
	below, above *hold

	inWaiting, inReclaiming list.Node[hold]
}

// ensureHolds gives t its holds, if it has had no need of them so far.
func (t *Task) ensureHolds() {
	if len(t.holds) > 0 {
		return
	}
	t.holds = slices.Grow(t.holds, int(t.node.depth)+1)[:t.node.depth+1]
	for n := t.node; n != nil; n = n.parent {
		h := &t.holds[n.depth]
		h.task, h.node, h.placed = t, n, t.state == Running
		n.more()
	}
}

// holdIn returns the hold of t in n if it has a place there, or nil. The task may be nil.
func (t *Task) holdIn(n *Node) *hold {
	if t == nil || int(n.depth) >= len(t.holds) {
		return nil
	}
	if h := &t.holds[n.depth]; h.node == n && h.placed {
		return h
	}
	return nil
}

// keeps reports whether p has a place in n from before it was queued.
func (p Pick) keeps(n *Node) bool { return p.Task.holdIn(n) != nil }

func (h *hold) isPermit() bool { return h != nil && h.task.Kind == Permit }

// shared reports whether a permit shares the place of h.
func (h *hold) shared() bool { return h != nil && h.below.isPermit() }

// keptAway reports whether h keeps its place while its task has yielded or is delayed.
func (h *hold) keptAway() bool { return h.node.key && h.above == nil }

// takePlaces gives t each place that it lacks. A lent one comes first, which leaves the free ones to others.
func (t *Task) takePlaces() {
	tree, p := t.node.tree, t.pick()
	for n := t.node; n != nil; n = n.parent {
		if p.keeps(n) {
			continue
		}
		lender := tree.lenderFor(p, n)
		if lender == nil {
			if n.lane.HasRanks() {
				n.lane.CountOvertake(p)
			}
			n.take()
		} else if len(t.holds) == 0 {
			t.ensureHolds()
			for below := t.node; below != n; below = below.parent {
				t.holds[below.depth].placed = true
			}
		}
		if len(t.holds) > 0 {
			t.holds[n.depth].takeFrom(lender)
		}
	}
}

// takeFrom gives h the place of lender, or if that is nil, a free one that has been counted.
func (h *hold) takeFrom(lender *hold) {
	h.placed = true
	if lender == nil {
		return
	}
	if host := lender.hostOf(h.task); host != nil {
		stack(host.below, h)
		stack(h, host)
		return
	}
	stack(lender, h)
	lender.task.releaseWaits() // which may want the place back already
}

// hostOf returns the nearest hold at or below h whose task t came through, if t is a permit. Either may be nil.
func (h *hold) hostOf(t *Task) *hold {
	if t == nil || t.Kind != Permit {
		return nil
	}
	for h != nil && !t.descendsFrom(h.task) {
		h = h.below
	}
	return h
}

// stack makes two holds neighbours. Either may be nil.
func stack(below, above *hold) {
	if below != nil {
		below.above = above
	}
	if above != nil {
		above.below = below
	}
}

// leavePlaces frees or gives back the places of t.
func (t *Task) leavePlaces(keepKey bool) {
	if keepKey && t.node.Key() != nil {
		t.ensureHolds()
	}
	if len(t.holds) == 0 && t.state == Running {
		for n := t.node; n != nil; n = n.parent {
			n.used--
		}
	}
	for i := range t.holds {
		if h := &t.holds[i]; h.placed && (!keepKey || !h.keptAway()) {
			h.leave()
		}
	}
}

// leave takes h out of its place. The caller refreshes its node.
func (h *hold) leave() {
	below, above := h.below, h.above
	h.below, h.above, h.placed = nil, nil, false
	h.reclaim(false)
	if below == nil && above == nil {
		h.node.used--
		return
	}
	stack(below, above)
	if above != nil && (h.isPermit() || below.isPermit()) { // another permit may share now
		above.top().task.noteLender()
	}
	if above == nil && below.isPermit() {
		below = below.handDown()
	}
	below.restacked()
	above.restacked()
}

// handDown follows the end of the task whose place the permit h shared. That task's lender shares it from
// now on, if it can: it may well be the one to end the permit. It returns the top of the stack.
func (h *hold) handDown() *hold {
	lender := h.below
	if lender == nil || lender.isPermit() || lender.shared() || !h.task.descendsFrom(lender.task) {
		return h
	}
	stack(lender.below, h)
	stack(h, lender)
	lender.above = nil
	return lender
}

// restacked follows a change in the stack of h, which may be nil.
func (h *hold) restacked() {
	if h != nil && h.above == nil {
		h.shed()
		h.task.releaseWaits()
		h.task.noteLender()
	}
}

// shed has a task that has yielded leave the place of h, unless that is its key or a permit shares it.
func (h *hold) shed() {
	if h.task.state == Yielded && h.placed && !h.node.key && !h.shared() {
		h.leave()
	}
}

// reclaim sets whether h takes the next free place of its node, ahead of all queued tasks.
func (h *hold) reclaim(wanted bool) {
	switch r := h.node.rare; {
	case wanted == h.inReclaiming.Linked():
	case wanted:
		r.reclaiming.PushBack(&h.inReclaiming, h)
	default:
		r.reclaiming.Remove(&h.inReclaiming)
	}
}

// moveToFreePlace spares the task of h from waiting for its borrower.
func (h *hold) moveToFreePlace() {
	h.leave()
	h.node.take()
	h.takeFrom(nil)
	h.restacked()
}

// top returns the hold that may use the place of h.
func (h *hold) top() *hold {
	for h.above != nil {
		h = h.above
	}
	return h
}
