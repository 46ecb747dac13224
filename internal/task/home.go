package task

import (
	"context"
	"sync/atomic"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/retry"
)

// An Engine runs jobs. Only Push and Pushed are free of its lock.
type Engine interface {
	// Push tries to put j in the root's queue, and sets its Position. Pushed must follow a success.
	Push(j *Job) (ok bool)

	// Pushed returns true if it is asked whether the job needs nobody to watch its context, and it does not.
	Pushed(ask bool) (prompt bool)

	// Submit accepts the job of r, or says why not.
	Submit(r Submission) error

	// Withdraw ends j with that outcome, unless it has started.
	Withdraw(j *Job, o Outcome)

	// Sweep ends the jobs of b that have not started with that outcome, and refuses those that wait for room.
	Sweep(b *Batch, o Outcome)

	// Lend has the task caller wait for a job, for a batch, or if both are nil, for work in another engine.
	// It returns nil if caller or the job has ended.
	Lend(caller *Job, where admit.Where, j *Job, b *Batch) Loan

	// Yield calls f without the places of j, unless j has ended.
	Yield(j *Job, f func() error) error

	// Limited returns a new node below that of h, with that limit and as large a queue.
	Limited(h *Home, limit int) *admit.Node

	// Unpin lets the key of h go out of use.
	Unpin(h *Home)

	// View returns the state of the pool of b.
	View(b *Batch) View

	// Change is [admit.Keeper.Change].
	Change(k *admit.Keeper, released, parked int64)
}

// A Submission is a job on its way to the engine's lock.
type Submission struct {
	Job    *Job
	Cost   admit.Cost
	Node   *admit.Node
	Caller *Job // the task whose subtask it is, or nil
	Via    *Job // the nearest job of Ctx, or nil

	Ctx   context.Context
	Wait  bool            // for room, until Ctx ends,
	Until <-chan struct{} // or if this is set, until it is closed
}

// Common is what the homes of one engine share.
type Common struct {
	Engine  Engine
	Catch   fault.Catcher
	Links   *Links
	Streams Streams

	// Changes counts the pauses, resizes and stops; see [Interrupt].
	Changes atomic.Uint32
}

// Caller returns the nearest of j and its ancestors that belongs to c's engine, or nil if there is none
// or it has ended. The job may be nil.
func (c *Common) Caller(j *Job) *Job {
	for j != nil && j.scope.home.Common != c {
		j = j.parent()
	}
	if j == nil || j.Ended() {
		return nil
	}
	return j
}

// Settings are what a pool's keys share with it.
type Settings struct {
	*Common
	Labeller  *Labeller
	Watched   *atomic.Bool      // it notes who holds its places, and what they wait for
	Retry     *retry.Policy     // or nil
	Report    func(error)       // takes an error that has no waiter
	CheckCost func(int64) error // refuses one that could never be met
}

// A Home is what the jobs of one pool or key share. It needs no lock.
type Home struct {
	Settings
	Node      *admit.Node
	Key       bool // its node is pinned for whoever has been given it
	Exclusive bool // its node is a key with one place
	Direct    bool // its jobs may go through the root's queue
	Tuned     bool // then those with a deadline may not, since the engine may shed them

	Stop, Closing *Signal

	background Scope // of the work whose context never ends
	forWorkers workerContext
	recent     atomic.Pointer[Batch] // see shared.go
	lastDone   atomic.Uint64         // likewise
}

// NewHome returns the home of node. Parent is that of the pool above, or nil.
func NewHome(s Settings, node *admit.Node, parent *Home) *Home {
	signals := new([2]Signal) // apart, since contexts outlive pools
	h := &Home{Settings: s, Node: node, Exclusive: node.Exclusive(), Stop: &signals[0], Closing: &signals[1]}
	if parent != nil {
		h.Stop.Parent, h.Closing.Parent = parent.Stop, parent.Closing
	}
	h.background.home = h
	h.background.source.Init(Base{Context: background}, h.Stop, h.Links)
	h.forWorkers = workerContext{&h.background.source, h.Labeller.Or(nil), 1, h.Retry != nil}
	return h
}

// direct reports whether the jobs that come with ctx may go through the root's queue.
func (h *Home) direct(ctx context.Context) bool {
	if h.Direct && h.Tuned {
		_, urgent := ctx.Deadline()
		return !urgent
	}
	return h.Direct
}

// Release follows the last use of a home that a pool has handed out.
func (h *Home) Release() {
	if h.Key {
		h.Engine.Unpin(h)
	}
}

// A Scope is what jobs that are cancelled together have in common.
type Scope struct {
	home   *Home
	source Source
	batch  *Batch // which it is part of, or nil if nobody need count its jobs
}

// Home returns the home of s.
func (s *Scope) Home() *Home { return s.home }

// Over reports whether jobs of s may no longer start. It runs no code of a user's.
func (s *Scope) Over() bool { return s.source.Over() }

// Err returns why s has ended, or nil.
func (s *Scope) Err() error {
	if ended := s.source.Ended(); ended != nil {
		return ContextError(ended)
	}
	return nil
}

// Base returns the context that s came from.
func (s *Scope) Base() Base { return s.source.base }

// inherit returns a base and a signal, which may be nil, that together end when s does. The signal is only ever
// fired by a Stop. A Source that is built on them does not refer to a future or a call, so tasks that each submit
// the next form no chain.
func (s *Scope) inherit() (Base, *Signal) {
	switch source := &s.source; {
	case source.links == nil:
		return BaseOf(source.open().std), nil
	case s.batch != nil && !s.batch.shared:
		return Base{sourceContext{source}, source.Done()}, nil
	default:
		return source.base, source.signal
	}
}

// An origin is where the cancellation of some work comes from, apart from its own pool.
type origin struct {
	base Base

	// The signals of the task that submitted it, where those can fire alone. The work follows the
	// first while it is unfinished, and the second, of that task's pool, for good.
	outer, outerStop *Signal
}

// originOf returns the origin of work for h that comes with ctx, whose nearest job is parent. If ctx ends
// just when that task's context does, the origin is the task's own. So a context that has passed through
// many tasks and pools costs no more than a fresh one.
func (h *Home) originOf(ctx context.Context, parent *Job) (o origin) {
	if parent == nil {
		return origin{base: BaseOf(ctx)}
	}
	if ctx != context.Context(parent) {
		base := BaseOf(ctx)
		if base.isStandard() || !base.CanEnd() || base.Done() != parent.Done() {
			return origin{base: base.flattened(parent)}
		}
	}
	o.base, o.outer = parent.scope.inherit()
	if o.outer != nil && !h.Stop.Follows(parent.scope.home.Stop) {
		o.outerStop = parent.scope.home.Stop
	}
	if o.outer == nil || h.Stop.Follows(o.outer) || parent.Ended() {
		o.outer = o.outerStop
	}
	return o
}

// A View is the state of a batch's pool at one moment.
type View struct {
	Limit, QueueSize int
	Restrained       bool // a running task could not simply be followed by another
	Closed           bool
	Refuses          bool // it is closed even to the batch's owner
	Interrupt        Interrupt
}

// View returns the state of the pool of b.
func (b *Batch) View() View {
	interrupt := Interrupt{b.source.signal, b.Base().Done(), &b.home.Changes, b.home.Changes.Load()}
	v := b.home.Engine.View(b)
	v.Interrupt = interrupt
	return v
}

// An Interrupt tells a job that runs many items when to stop, so that a cancellation, a pause or a
// lower limit takes effect.
type Interrupt struct {
	signal  *Signal
	done    <-chan struct{}
	changes *atomic.Uint32
	seen    uint32
}

// Changed reports whether the pool has been paused, resized or stopped.
func (i *Interrupt) Changed() bool { return i.changes.Load() != i.seen }

// Fired reports whether the batch has been cancelled.
func (i *Interrupt) Fired() bool { return i.signal.Fired() }

// Done returns the channel of the batch's context, which may be nil.
func (i *Interrupt) Done() <-chan struct{} { return i.done }
