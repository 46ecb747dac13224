package flow

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

// A Group runs its tasks in rounds, each of which ends with a Wait.
type Group struct {
	// Set before use.
	Ctx     context.Context
	Pool    Pool
	Cost    int64 // that of Pool
	Limit   int   // or 0
	KeepAll bool

	mu      sync.Mutex // held to begin a round
	current atomic.Pointer[round]
	first   round
}

// A round is a group's tasks between two Waits.
type round struct {
	trial

	// Under the batch's mutex. The verdict keeps them from the lines that workers use.
	slab *[tasksPerSlab]groupTask
	used int
}

// Allocating is a quarter of the cost of a group's task, so it is done for several at a time. A slab
// is within 512 bytes, up to which the garbage collector is much quicker.
const tasksPerSlab = 7

// newTask returns the memory for a task.
//
// A slab keeps all its tasks' contexts alive. Those of nested tasks lead to other slabs, and so
// could keep a whole crawl in memory: they are allocated alone.
func (r *round) newTask(nested bool) *groupTask {
	if nested {
		return new(groupTask)
	}
	if r.slab == nil || r.used == tasksPerSlab {
		r.slab, r.used = new([tasksPerSlab]groupTask), 0
	}
	r.used++
	return &r.slab[r.used-1]
}

type groupTask struct {
	job task.Job
	fn  func(context.Context) error
}

func (t *groupTask) round() *round { return t.job.Host().(*round) }

func (t *groupTask) Run() (int, error)     { return 0, t.fn(&t.job) }
func (t *groupTask) Func() any             { return t.fn }
func (t *groupTask) Failed(o task.Outcome) { t.round().failUnseen(o) }

func (t *groupTask) Finish(o task.Outcome) bool {
	t.fn = nil
	if o.Err != nil {
		t.round().finish(o)
	}
	return false
}

// Add submits fn, or says why it cannot. If it may wait for room, a refusal fails the group.
func (g *Group) Add(ctx context.Context, fn func(context.Context) error, wait bool) error {
	r := g.current.Load()
	if r == nil {
		r = g.roundAfter(nil)
	}
	for ; ; r = g.roundAfter(r) {
		var t *groupTask
		err := r.batch.Add(&task.Request{Ctx: ctx, NoWait: !wait, Cost: admit.Cost{Amount: g.Cost}}, func(nested bool) (*task.Job, task.Work) {
			t = r.newTask(nested)
			t.fn = fn
			return &t.job, t
		})
		if err == nil {
			return nil
		}
		if t != nil {
			t.fn = nil // its slab may live on
			if wait {
				r.refuse(err)
			}
			r.batch.Leave()
			return err
		}
		if err := r.lasting(); err != nil {
			return err
		}
	}
}

// Fail fails the group with err.
func (g *Group) Fail(err error) {
	r := g.roundAfter(nil)
	for ; !r.batch.Enter(); r = g.roundAfter(r) {
		if r.lasting() != nil {
			return
		}
	}
	r.refuse(err)
	r.batch.Leave()
}

// lasting returns the failure of the closed round r, if no other round may follow it.
func (r *round) lasting() error {
	if err := r.verdict(); err != nil && !r.keepAll {
		return cmp.Or(r.batch.Err(), err)
	}
	return nil
}

// roundAfter returns the round that follows old, which is closed or nil.
func (g *Group) roundAfter(old *round) *round {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r := g.current.Load(); r != old {
		return r
	}
	r := &g.first
	if old != nil {
		r = new(round)
	}
	r.keepAll = g.KeepAll
	// A wait for the group's own limit is no overload of the pool.
	r.batch.Begin(g.Ctx, g.Pool.Home(), task.Options{Limit: g.Limit, OneCall: g.Limit > 0, Values: true, Host: r})
	g.current.Store(r)
	return r
}

// Wait ends the current round, and returns its verdict.
func (g *Group) Wait() error {
	r := g.current.Load()
	if r == nil {
		return nil
	}
	return r.conclude(true)
}
