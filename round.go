package workpool

import (
	"context"
	"sync/atomic"
)

// A round is a group's tasks since the last Wait that succeeded.
type round struct {
	batch
	slab atomic.Pointer[taskSlab]
}

// Allocating is a quarter of the cost of a group's task, so a large round does it for
// several at a time.
const (
	tasksPerSlab = 8
	smallRound   = 32
)

type taskSlab struct {
	first uint64 // the number of tasks[0]
	tasks [tasksPerSlab]groupTask
}

// newTask returns the memory for r's task of that number, which no other has.
//
// A slab keeps all its tasks' contexts alive. Those of nested tasks lead to other slabs, and
// so could keep a whole crawl in memory: they are allocated alone.
func (r *round) newTask(number uint64, nested bool) *groupTask {
	s := r.slab.Load()
	if nested || number <= smallRound || s != nil && number < s.first {
		return new(groupTask)
	}
	if s == nil || number >= s.first+tasksPerSlab {
		s = &taskSlab{first: number}
		r.slab.Store(s)
	}
	return &s.tasks[number-s.first]
}

type groupTask struct {
	call call[func()]
	fn   func(context.Context) error
}

func (t *groupTask) run() outcome { return t.call.outcome(t.fn(&t.call)) }

func (t *groupTask) publish(outcome) bool {
	t.fn = nil
	return false
}

func (t *groupTask) announce(o outcome) { t.call.scope.batch.record(o) }
