package task

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/workpool/workpool/internal/admit"
)

// A Batch is a scope that counts its jobs, and knows those that are queued. When it ends they leave at once,
// wherever they wait. Groups, streams and futures are built on it.
//
// What submitters write for each job, what workers write and what both read are on separate cache lines.
// Fields that are seldom used keep them apart, since a request may pay for a whole Batch.
type Batch struct {
	Scope
	owner  *Job            // the task of its engine whose context it was made with, or nil
	values context.Context // serves jobs whose submitter has no value under a key; or nil
	labels *Labels         // for a job whose submitter has none; or nil
	direct bool            // its jobs may go through the root's queue
	shared bool            // see shared.go

	unwatched atomic.Bool // its context can end, and nothing would sweep it

	signal Signal // of which a job reads only the start

	// Submitters write these.
	mu     sync.Mutex // taken after the engine's lock
	added  uint64
	spans  []Span // of its jobs in the root's queue, and of some that have left it
	inline [5]Span
	swept  bool
	closed bool
	kept   bool

	// Set by Begin.
	oneCall bool // see Options
	Paced   bool // likewise
	Node    *admit.Node

	// Under the engine's lock.
	started bool // a job has
	members *admit.Set

	sleepers  int32 // in Wait
	emptied   sync.Cond
	via       *Job        // the nearest job of its context, in whichever engine, or nil
	host      any         // see Options
	watch     *watch      // or nil
	stopAfter func() bool // likewise

	// Workers write these.
	finished atomic.Uint64
	target   atomic.Uint64 // the count at which b may be empty, if anyone cares
}

// A Span is positions in the root's queue that one batch's jobs have taken, up to End.
type Span struct{ First, End uint64 }

// Options describe a batch.
type Options struct {
	// Limit, if not 0, is a limit on its jobs. As many more may be queued.
	Limit int

	// Values gives its jobs the values of the batch's context, where their own has none.
	Values bool

	// OneCall exempts its jobs from the pool's longest wait, once the first has started.
	OneCall bool

	// Paced says that its maker keeps the number of its jobs small, so that they need not wait for the
	// other subtasks of its owner.
	Paced bool

	// Outlive leaves the contexts of its jobs alone when Wait returns.
	Outlive bool

	// Notify, if set, is called without any lock when the batch has ended or its pool closes.
	Notify func()

	// Host is what [Job.Host] returns, so that a job needs no pointer of its own to its maker.
	Host any
}

// ErrBatchClosed is returned by [Batch.Add] after [Batch.Wait].
var ErrBatchClosed = errors.New("workpool: batch is closed")

// Begin readies b for jobs of h, which end when ctx does. The caller must Wait for it, which releases h.
func (b *Batch) Begin(ctx context.Context, h *Home, opts Options) {
	b.home, b.Node, b.direct = h, h.Node, h.direct(ctx)
	if opts.Limit > 0 {
		b.Node, b.direct = h.Engine.Limited(h, opts.Limit), false
	}
	b.oneCall, b.Paced, b.host = opts.OneCall, opts.Paced, opts.Host
	b.target.Store(math.MaxUint64)
	b.via = Of(ctx)
	b.owner = h.Caller(b.via)
	if opts.Values && !IsBackground(ctx) {
		b.values, b.labels = ctx, h.Labeller.For(ctx)
		if b.via != nil {
			values, _ := valuesOf(ctx, b.via, nil)
			b.values = &memo{Context: values}
		}
	}
	o := h.originOf(ctx, b.via)
	if opts.Outlive { // the signal is apart, since it may be left on the base
		b.source.Init(o.base, &Signal{Parent: h.Stop, Other: o.outerStop}, h.Links)
	} else {
		b.signal.Parent = h.Stop
		b.source.Init(o.base, &b.signal, nil)
	}
	b.open(o, opts.Notify)
	b.unwatched.Store(o.base.CanEnd())
	if opts.Notify != nil {
		b.Watch()
	}
}

// Owner returns the task of b's engine whose context it was made with, or nil.
func (b *Batch) Owner() *Job { return b.owner }

// Members returns the jobs of b that have a record. It needs the engine's lock, and is nil if b is.
func (b *Batch) Members() *admit.Set {
	if b == nil {
		return nil
	}
	if b.members == nil {
		b.members = new(admit.Set)
	}
	return b.members
}

// NoteStart follows the start of a job of b that had a deadline. It needs the engine's lock, and b may be nil.
func (b *Batch) NoteStart() {
	if b != nil {
		b.started = true
	}
}

// UnderWay reports whether b counts as one call, and that has started. Likewise.
func (b *Batch) UnderWay() bool { return b != nil && b.oneCall && b.started }

// A Request says how to add a job to a batch.
type Request struct {
	Ctx    context.Context // has the job's values, and bounds the wait for room
	Cost   admit.Cost
	NoWait bool
	Until  <-chan struct{} // if set, bounds the wait in place of Ctx

	err error // of Ctx, or of the batch
}

// Add counts a job in b and submits it. The job comes from newJob, which is called under b's mutex and
// is told whether it descends from another. After any error but [ErrBatchClosed], b counts the job until
// the caller calls Leave.
func (b *Batch) Add(r *Request, newJob func(nested bool) (*Job, Work)) error {
	var parent *Job
	if !IsBackground(r.Ctx) {
		parent, r.err = Of(r.Ctx), ContextError(r.Ctx)
	}
	if b.unwatched.Load() && r.err == nil && !Same(b.source.base.Context, r.Ctx) {
		r.err = b.Err() // since no sweep has said so
	}
	caller := b.home.Caller(parent)

	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return ErrBatchClosed
	}
	b.added++
	j, work := newJob(parent != nil)
	j.init(r.Ctx, parent, &b.Scope, work)
	pushed := r.err == nil && caller == nil && b.owner == nil && r.Cost == admit.Cost{} && b.pushLocked(j)
	b.mu.Unlock()
	if pushed {
		b.pushed()
		return nil
	}
	return b.addSlow(r, j, parent, caller)
}

func (b *Batch) addSlow(r *Request, j, via, caller *Job) error {
	if r.err != nil {
		return r.err
	}
	b.Watch()
	if b.Over() {
		return b.Err()
	}
	s := Submission{Job: j, Cost: r.Cost, Node: b.Node, Caller: cmp.Or(caller, b.owner), Via: via, Wait: !r.NoWait, Ctx: r.Ctx, Until: r.Until}
	return b.home.Engine.Submit(s)
}

func (b *Batch) pushLocked(j *Job) bool {
	if b.swept || !b.direct || len(b.spans) == cap(b.spans) { // NotePush makes space
		return false
	}
	if !b.home.Engine.Push(j) {
		return false
	}
	b.addSpanLocked(j.Position)
	return true
}

// pushed follows the push of a job of b without the engine's lock.
func (b *Batch) pushed() {
	unwatched := b.unwatched.Load()
	if prompt := b.home.Engine.Pushed(unwatched); unwatched && !prompt {
		b.Watch()
	}
}

// NotePush records that the engine has put a job of b at that position, in a queue with that head.
func (b *Batch) NotePush(position, head uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.spans) == cap(b.spans) {
		b.spans = slices.DeleteFunc(b.spans, func(s Span) bool { return s.End <= head })
		b.spans = slices.Grow(b.spans, len(b.spans)+1)
	}
	b.addSpanLocked(position)
}

func (b *Batch) addSpanLocked(position uint64) {
	if n := len(b.spans); n > 0 && b.spans[n-1].End == position {
		b.spans[n-1].End++
	} else {
		b.spans = append(b.spans, Span{position, position + 1})
	}
}

// TakeSpans returns where the jobs of b have gone in the root's queue, and lets no more go there.
func (b *Batch) TakeSpans() (spans []Span) {
	b.mu.Lock()
	defer b.mu.Unlock()
	spans = b.spans
	b.spans, b.swept = nil, true
	return spans
}

// Enter counts something that is not a job in b, until Leave, unless b is closed.
func (b *Batch) Enter() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.added++
	}
	return !b.closed
}

// Leave takes one off the count of b.
func (b *Batch) Leave() {
	if b.CountEnds(1) {
		b.Unwatch()
	}
}

// CountEnds takes n off the count of b. If that closes b, the caller must call Unwatch, without the
// engine's lock.
func (b *Batch) CountEnds(n uint64) (closed bool) {
	return b.finished.Add(n) >= b.target.Load() && b.settle()
}

// settle does what is due if b is empty, and reports whether that has closed it.
func (b *Batch) settle() (closed bool) {
	b.mu.Lock()
	wake := false
	if !b.shared && b.sleepers == 0 {
		b.target.Store(math.MaxUint64)
	} else if b.emptyLocked() {
		wake, closed = b.sleepers > 0, b.shared && !b.kept && !b.closed
		b.spans, b.closed = b.spans[:0], b.closed || closed
	}
	b.mu.Unlock()
	if wake {
		b.emptied.Broadcast()
	}
	return closed
}

// emptyLocked reports whether b counts nothing. If not, whoever ends its last job will look.
func (b *Batch) emptyLocked() bool {
	b.target.Store(b.added)
	return b.finished.Load() == b.added
}

// Lend begins a wait for the jobs of b, through the context that it was made with.
func (b *Batch) Lend() Loans { return b.home.lend(b.via, nil, b) }

// Nested reports whether b was made with the context of a task, so that Lend may do something.
func (b *Batch) Nested() bool { return b.via != nil }

// Awaited reports whether a goroutine is in Wait.
func (b *Batch) Awaited() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sleepers > 0
}

// Wait returns when b counts nothing. Then it closes b, which ends the contexts of its jobs, unless they
// outlive it. If lend is true, it lends meanwhile.
func (b *Batch) Wait(lend bool) {
	var loans Loans
	b.mu.Lock()
	b.sleepers++
	if lend && b.Nested() && !b.emptyLocked() {
		b.mu.Unlock()
		loans = b.Lend()
		b.mu.Lock()
	}
	for !b.emptyLocked() {
		b.emptied.Wait()
	}
	b.sleepers--
	first := !b.closed
	b.closed = true
	b.mu.Unlock()

	b.Unwatch()
	if b.source.links == nil {
		b.source.Cancel(nil)
	}
	loans.End()
	if first {
		b.home.Release()
	}
}
