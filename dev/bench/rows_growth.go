package main

import "fmt"

// growthRows hold the cost of an operation at ten times a size to twice its cost
// at that size.
func growthRows() []row {
	// A cost that is paid once, at the first cancellation, would vanish in a long run.
	const cancellations = 1000
	return []row{
		growthRow("queued", 10_000, queuedTasks),
		growthRow("waiters", 200, waiters),
		growthRow("waiters-for-child", 200, waitersForChild),
		growthRow("children", 1000, children(func(int) int { return 0 })),
		growthRow("priorities", 1000, children(func(i int) int { return i })),
		growthRow("keys", 1000, busyKeys),
		growthRow("keys-with-costs", 1000, costlyKeys),
		growthRow("contexts-queued", 1000, queuedContexts),
		growthRow("contexts-long-lived", 1000, longLived(callDo)),
		growthRow("nesting", 100, nesting(callDo)),
		growthRow("nesting-derived-do", 100, nesting(deriving(callDo))),
		growthRow("nesting-derived-future", 100, nesting(deriving(callFuture))),
		growthRow("hops-children", 100, hopsAmongChildren),
		growthRow("hops-pools", 100, hopsAmongPools),
		growthRow("close-child", 200, closeBesideBacklog),
		growthRow("cancel-running", 20_000, cancelRunning).times(cancellations),
		growthRow("cancel-queued", 20_000, cancelQueued).times(cancellations),
	}
}

func growthRow(dimension string, size int, g growth) row {
	return row{
		name:     fmt.Sprintf("growth/%s/n=%d", dimension, size),
		kind:     kindGrowth,
		entrants: []entrant{g.at(subject, size), g.at(subjectLarge, 10*size)},
		targets:  []target{costsAtMost(subjectLarge, 2)},
		minTasks: 200 * size, // several passes at either size, or first use would be compared with steady use
	}
}

// times fixes the number of operations in a run.
func (r row) times(n int) row {
	r.tasks = n
	return r
}

// heapRows make a million calls on a thousand contexts that outlive them all.
func heapRows() []row {
	heapRow := func(name string, c call) row {
		return row{
			name:     "heap/" + name,
			kind:     kindHeap,
			entrants: []entrant{longLived(c).at(subject, 1000)},
			targets:  []target{keepsHeapFlat},
			tasks:    1_000_000,
		}
	}
	return []row{heapRow("do", callDo), heapRow("future", callFuture)}
}
