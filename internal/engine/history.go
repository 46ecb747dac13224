package engine

import (
	"time"

	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/observe"
)

// A recorder keeps the history of a pool. It has a timer while the pool has tasks. Otherwise it observes the
// node, so that the next task comes to the lock and starts that timer, and the tasks after it pay nothing.
type recorder[T any] struct {
	history   *observe.History
	node      *node[T]
	timer     *time.Timer
	inTicking list.Node[recorder[T]]
}

// recordLocked gives n a recorder, unless it has one.
func (e *engine[T]) recordLocked(n *node[T]) {
	if n.pool.history != nil {
		return
	}
	e.queue.Seal()
	r := &recorder[T]{history: observe.NewHistory(&n.Node, e.now()), node: n}
	n.pool.history, n.more().record = r.history, func() { e.resumeRecorderLocked(r) }
	n.Observe(1)
	n.Touch()
}

// resumeRecorderLocked follows each change to the node of r while that has no timer, and perhaps others.
func (e *engine[T]) resumeRecorderLocked(r *recorder[T]) {
	if r.inTicking.Linked() || r.node.Counts().Unfinished() == 0 {
		return
	}
	r.node.Observe(-1)
	e.recorders.PushBack(&r.inTicking, r)
	now := e.now()
	r.history.Resume(&r.node.Node, e.tree.Turn(), now)
	e.armRecorderLocked(r, now)
}

func (e *engine[T]) armRecorderLocked(r *recorder[T], now time.Duration) {
	next := now.Truncate(observe.HistorySpacing) + observe.HistorySpacing
	e.callAtLocked(&r.timer, next, func() { e.tickRecorderLocked(r) })
}

func (e *engine[T]) tickRecorderLocked(r *recorder[T]) {
	n, now := r.node, e.now()
	if n.Counts().Unfinished() == 0 {
		e.queue.Seal() // or a paused root would get tasks unseen
	}
	r.history.Sample(&n.Node, e.tree.Turn(), e.reasonLocked(n), now)
	if n.Counts().Unfinished() > 0 {
		e.armRecorderLocked(r, now)
		return
	}
	e.recorders.Remove(&r.inTicking)
	n.Observe(1)
}

// restLocked stops the timers that only watch, since the engine has neither tasks nor use for more.
func (e *engine[T]) restLocked() {
	e.watcher.Rest()
	for r := range e.recorders.All() {
		stopTimer(&r.timer)
		e.tickRecorderLocked(r)
	}
}

// noteDecisionLocked follows a sample of the tuner of n.
func (e *engine[T]) noteDecisionLocked(n *node[T]) {
	for at := n; at != nil; at = at.parent {
		if h := at.pool.history; h != nil {
			h.Decide(&n.pool.Subject, n.tuner().Decision(), e.now())
		}
	}
}
