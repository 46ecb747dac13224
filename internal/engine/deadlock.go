package engine

// Deadlocks between seats.
//
// A review draws what waits for what: a task for entries, a held entry for its strict node, and a node
// for the tasks that have its seats. It takes all of them to be stuck, and then frees each that has too
// few stuck causes. What is left can never go on. Going from cause to cause there leads into a cycle,
// in which some task waits, in effect, for an entry that lacks that very task's seat. So it lends it.

// A vertex is a task that waits, a held entry, or a strict node.
type vertex[T any] struct {
	entry           *entry[T] // nil for a node
	causes, effects []*vertex[T]
	spare           int // the causes that are stuck, less the number that keep it stuck
	walk            int // the last to pass here
}

func (v *vertex[T]) stuck() bool { return v.spare >= 0 }

func (v *vertex[T]) waitFor(cause *vertex[T]) {
	v.causes, cause.effects = append(v.causes, cause), append(cause.effects, v)
	v.spare++
}

// cause returns the first thing that keeps v stuck.
func (v *vertex[T]) cause() *vertex[T] {
	for !v.causes[0].stuck() {
		v.causes = v.causes[1:]
	}
	return v.causes[0]
}

// free marks the vertices as able to go on, with all that only they kept stuck. It takes over the slice.
func free[T any](stack ...*vertex[T]) {
	for len(stack) > 0 {
		v := stack[len(stack)-1]
		stack, v.spare = stack[:len(stack)-1], -1
		for _, effect := range v.effects {
			if effect.spare--; effect.spare == -1 {
				stack = append(stack, effect)
			}
		}
	}
}

// drawWaits returns the nodes in which work that a task waits for is held, the oldest wait first.
func (e *engine[T]) drawWaits() (nodes []*vertex[T]) {
	ofNode, ofTask := make(map[*node[T]]*vertex[T]), make(map[*entry[T]]*vertex[T])
	var entries []*vertex[T]
	for en := range e.nesting.blocked.All() {
		n := en.rare.seatlessIn
		if n == nil {
			continue
		}
		if ofNode[n] == nil {
			ofNode[n] = &vertex[T]{spare: -n.quota.Limit()}
			nodes = append(nodes, ofNode[n])
		}
		v := &vertex[T]{entry: en, spare: -1}
		v.waitFor(ofNode[n])
		entries = append(entries, v)
	}
	var dependents []*entry[T]
	for i := 0; i < len(entries); i++ {
		dependents = e.appendDependents(dependents[:0], entries[i].entry, false)
		for _, task := range dependents {
			if task.state != lending {
				continue
			}
			v := ofTask[task]
			if v == nil {
				v = &vertex[T]{entry: task, spare: -1}
				ofTask[task], entries = v, append(entries, v)
				v.occupy(ofNode)
			}
			v.waitFor(entries[i])
		}
	}
	return nodes
}

// occupy makes the task v a cause of each node in which it has a seat that it has not lent.
func (v *vertex[T]) occupy(ofNode map[*node[T]]*vertex[T]) {
	for n := v.entry.node; n != nil; n = n.parent {
		if ofNode[n] != nil && v.entry.seatIn(n).available() {
			ofNode[n].waitFor(v)
		}
	}
}

// breakDeadlocks has seats lent until every node can have one come free.
func (e *engine[T]) breakDeadlocks() {
	nodes := e.drawWaits()
	var open []*vertex[T]
	for _, n := range nodes {
		if !n.stuck() {
			open = append(open, n)
		}
	}
	free(open...)

	walk := 0
	for _, n := range nodes {
		for n.stuck() {
			v := n
			for walk++; v.walk != walk; v = v.cause() {
				v.walk = walk
			}
			free(e.breakCycle(v))
		}
	}
}

// breakCycle makes a task of the first node in start's cycle the waiter of the entry that is held there,
// and returns that entry. Tasks that wait only for each other are beyond help, and it returns one of them.
func (e *engine[T]) breakCycle(start *vertex[T]) *vertex[T] {
	n := start
	for n.entry != nil {
		if n = n.cause(); n == start {
			return start
		}
	}
	held := n
	for held.cause() != n {
		held = held.cause()
	}
	task := n.cause().entry
	held.entry.addWaiter(dependent[T]{task: task.job, wait: task.currentWait()})
	e.requeue(held.entry)
	return held
}
