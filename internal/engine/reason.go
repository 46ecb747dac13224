package engine

import (
	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/runner"
)

var reasons = [...]observe.Reason{
	admit.ByPause: observe.ForPause, admit.ByLimit: observe.ForLimit, admit.ByBudget: observe.ForBudget,
	admit.ByToll: observe.ForCostRate, admit.ByDelay: observe.ForRetry,
	admit.ByAbove: observe.ForParent, admit.ByBelow: observe.ForChild,
}

// reasonLocked returns why the work that waits in n is not starting, if there is any and that is so.
func (e *engine[T]) reasonLocked(n *node[T]) observe.Reason {
	if c := n.Counts(); c.Queued+c.Waiting == 0 {
		return ""
	}
	switch h := n.Hindrance(); {
	case h == admit.Unhindered && e.lacksWorkersLocked():
		return observe.ForFactory
	case h != admit.Unhindered && h != admit.ByRate:
		return reasons[h]
	}
	// A node is not held between a token and the start that uses it. Its rate is still why the rest wait.
	if n.throttle != nil {
		if _, paced := n.throttle.Paced(); paced && (e.isPacedLocked(n) || !n.throttle.LacksToken()) {
			return observe.ForPace
		}
		return observe.ForRate
	}
	for at := n.parent; at != nil; at = at.parent {
		if at.throttle != nil {
			return observe.ForParent
		}
	}
	return ""
}

// lacksWorkersLocked reports whether a task that may start would wait for a user's Worker to be made, or closed.
func (e *engine[T]) lacksWorkersLocked() bool {
	return e.factory != nil && e.crew.Idle() == 0 && e.crew.In(runner.Searching) == 0 &&
		(e.crew.In(runner.Opening)+e.crew.In(runner.Retiring) > 0 || e.failureLocked() != nil)
}
