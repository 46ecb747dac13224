package flow

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/workpool/workpool/internal/engine"
)

// A Group runs its tasks in rounds, each of which ends with a Wait.
type Group struct {
	// Set before use.
	Ctx     context.Context
	Pool    *pool
	Limit   int // or 0
	KeepAll bool

	mu      sync.Mutex // held to begin a round
	current atomic.Pointer[round]
	first   round
}

// A round is a group's tasks between two Waits.
type round struct {
	trial

	// Under the batch's mutex.
	added int
	slab  []groupTask
}

// Allocating is a quarter of the cost of a group's task, so it is done for several at a time.
const tasksPerSlab = 8

// newTask returns the memory for a task.
//
// A slab keeps all its tasks' contexts alive. Those of nested tasks lead to other slabs, and so
// could keep a whole crawl in memory: they are allocated alone.
func (r *round) newTask(nested bool) *groupTask {
	if r.added++; nested || r.added == 1 {
		return new(groupTask)
	}
	if len(r.slab) == 0 {
		r.slab = make([]groupTask, min(2*r.added, tasksPerSlab))
	}
	t := &r.slab[0]
	r.slab = r.slab[1:]
	return t
}

type groupTask struct {
	job   job
	round *round
	fn    func(context.Context) error
}

func (t *groupTask) Run() (int, error)       { return 0, t.fn(&t.job) }
func (t *groupTask) Failed(o engine.Outcome) { t.round.fail(o) }

func (t *groupTask) Finish(o engine.Outcome) (wake wakeups) {
	t.fn = nil
	t.round.finish(o)
	return wake
}

// Add submits fn, or says why it cannot. If it may wait for room, a refusal fails the group.
func (g *Group) Add(ctx context.Context, fn func(context.Context) error, wait bool) error {
	var t *groupTask
	return g.inRound(wait, func(r *round) error {
		err := r.batch.Add(engine.Request{Ctx: ctx, NoWait: !wait}, func(nested bool) (*job, work) {
			t = r.newTask(nested)
			t.round, t.fn = r, fn
			return &t.job, t
		})
		if err != nil && t != nil {
			t.fn = nil // its slab may live on
		}
		return err
	})
}

// Fail fails the group with err.
func (g *Group) Fail(err error) {
	_ = g.inRound(true, func(r *round) error { // it is recorded
		if !r.batch.Enter() {
			return engine.ErrBatchClosed
		}
		return err
	})
}

// inRound calls add, which is like [engine.Batch.Add], with a round that is open.
func (g *Group) inRound(record bool, add func(*round) error) error {
	for r := g.current.Load(); ; r = g.roundAfter(r) {
		if r == nil {
			continue
		}
		switch err := add(r); {
		case err == nil:
			return nil
		case err != engine.ErrBatchClosed: //nolint:errorlint // it is never wrapped
			if record {
				r.refuse(err)
			}
			r.batch.Leave()
			return err
		case !g.KeepAll && r.verdict() != nil: // a failure is for good
			return cmp.Or(r.batch.Err(), r.verdict())
		}
	}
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
	r.batch.Begin(g.Ctx, g.Pool, engine.Options{Limit: g.Limit, Values: true})
	g.current.Store(r)
	return r
}

// Wait ends the current round, and returns its verdict.
func (g *Group) Wait() error {
	r := g.current.Load()
	if r == nil {
		return nil
	}
	return r.conclude(r.batch.Owner())
}
