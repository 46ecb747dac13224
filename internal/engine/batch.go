package engine

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/workpool/workpool/internal/cancel"
	"github.com/workpool/workpool/internal/list"
)

// A Batch is a scope that counts its jobs, and knows those that are queued. When it ends they
// leave at once, wherever they wait. Groups, streams and futures are built on it.
//
// What submitters write for each job, what workers write and what both read are on separate cache
// lines. Fields that are seldom used keep them apart, since a request may pay for a whole Batch.
type Batch[T any] struct {
	Scope[T]
	owner   *Job[T]         // the task whose context it was made with, or nil
	labels  context.Context // for a job whose submitter has none
	direct  bool            // its jobs may go through the queue
	shared  bool            // see shared.go
	oneCall bool            // see Options
	started bool            // under the engine's lock: a job that had a deadline has

	unwatched atomic.Bool // its context can end, and nothing would sweep it (prompt.go)

	// values, if set, serves jobs whose submitter has no value under a key. In nested work both
	// usually lead to the same outer task, so memo keeps a lookup from doubling in cost with
	// each level.
	values context.Context
	memo   *sync.Map

	signal cancel.Signal // of which a job reads only the start

	// Submitters write these.
	mu      sync.Mutex // taken after the engine's lock
	added   uint64
	spans   []span // of its jobs in the queue, and of some that have left it
	inline  [5]span
	swept   bool
	closed  bool
	kept    bool
	waiters WaitList[T]

	node      *node[T]
	key       *node[T] // which it has pinned, or nil
	host      any      // see Options
	notify    func()   // likewise
	outer     *cancel.Signal
	listeners *[3]cancel.Listener // at outer, and at its pool's signals
	stopAfter func() bool

	// Under the engine's lock.
	queued  list.List[entry[T]]
	inbound list.List[waiter[T]] // submitters that wait for room

	// Workers write these.
	finished atomic.Uint64
	target   atomic.Uint64 // the count at which b may be empty, if anyone cares
}

// Options describe a batch.
type Options struct {
	// Limit, if not 0, is a strict limit on its jobs. As many more may be queued.
	Limit int

	// Values gives its jobs the values of the batch's context, where their own has none.
	Values bool

	// OneCall exempts its jobs from the pool's longest wait, once the first has started.
	OneCall bool

	// Notify, if set, is called without any lock when the batch has ended or its pool closes.
	Notify func()

	// Host is what [Job.Host] returns, so that a job needs no pointer of its own to its maker.
	Host any
}

// ErrBatchClosed is returned by [Batch.Add] after [Batch.Wait].
var ErrBatchClosed = errors.New("workpool: batch is closed")

// Begin readies b for jobs on p, which end when ctx does. The caller must Wait for it.
func (b *Batch[T]) Begin(ctx context.Context, p *Pool[T], opts Options) {
	e, n, parent := p.engine, p.pin(), jobOf[T](ctx)
	if p.IsKey() {
		b.key = n
	}
	if opts.Limit > 0 {
		limited := &node[T]{strict: true}
		limited.init(n, opts.Limit, opts.Limit)
		n = limited
	}
	b.owner, b.notify, b.oneCall, b.host = e.callerOf(parent), opts.Notify, opts.OneCall, opts.Host
	b.target.Store(math.MaxUint64)
	b.init(e, n)
	e.expectJobs()
	if opts.Values && !cancel.IsBackground(ctx) {
		if c := n.pool.labelsOf(ctx); c != nil {
			b.labels = c.values
		}
		if b.values = ctx; parent != nil {
			b.values, b.memo = valuesOf(ctx, parent, nil), new(sync.Map)
		}
	}
	b.watch(n, originOf(ctx, parent, n.pool))
}

func (b *Batch[T]) init(e *engine[T], n *node[T]) {
	b.Scope.init(e, n)
	b.direct, b.labels = n == e.root && n.pool.direct, n.pool.labels
}

func (b *Batch[T]) open(e *engine[T], n *node[T], o origin) {
	b.init(e, n)
	b.watch(n, o)
}

// watch has b swept when o ends, if it has a job that waits then. Stop needs no such help, since it drops every task itself.
func (b *Batch[T]) watch(n *node[T], o origin) {
	b.spans = b.inline[:0]
	b.batch, b.node, b.outer, b.signal.Parent = b, n, o.outer, b.pool.stop
	switch {
	case !b.shared:
		b.source.Init(o.base, &b.signal, nil)
	case o.outer != nil: // its contexts may outlive it, and must not keep it
		b.source.Init(o.base, &cancel.Signal{Parent: b.pool.stop, Other: o.outerStop}, b.engine.links)
	default:
		b.source.Init(o.base, b.pool.stop, b.engine.links)
	}
	if o.base.CanEnd() {
		if b.unwatched.Store(true); b.notify != nil {
			b.watchNow()
		}
	}
	if o.outer != nil || b.notify != nil {
		b.listeners = new([3]cancel.Listener)
	}
	if o.outer != nil {
		if ended := o.outer.Listen(&b.listeners[0], b); ended != nil {
			b.Fire(ended)
		}
	}
	if b.notify != nil {
		notify := cancel.Func(func(context.Context) { b.notify() })
		b.pool.stop.Listen(&b.listeners[1], notify)
		b.pool.closing.Listen(&b.listeners[2], notify)
	}
}

func (b *Batch[T]) unwatch() {
	if b.stopAfter != nil {
		b.stopAfter()
	}
	if b.outer != nil {
		b.outer.Forget(&b.listeners[0])
	}
	if b.notify != nil {
		b.pool.stop.Forget(&b.listeners[1])
		b.pool.closing.Forget(&b.listeners[2])
	}
	if b.shared {
		b.pool.recent.CompareAndSwap(b, nil)
	}
}

// Fire ends b as the task that it came from has been stopped.
func (b *Batch[T]) Fire(ended context.Context) {
	b.source.Signal().Fire(ended)
	b.sweep()
}

// Cancel ends the contexts of b's jobs with cause, which may be nil, and drops those that are
// queued.
func (b *Batch[T]) Cancel(cause error) {
	b.source.Cancel(cause)
	b.sweep()
}

// sweep drops the queued jobs of b, which has ended, and wakes those who wait to add more.
func (b *Batch[T]) sweep() {
	e, o := b.engine, skipped(b.Err())
	e.lock()
	b.mu.Lock()
	spans := b.spans
	b.spans, b.swept = nil, true
	b.mu.Unlock()
	e.eraseAll(spans, o)
	for b.queued.Len() > 0 {
		e.drop(b.queued.Front(), o)
	}
	for w := range b.inbound.All() {
		e.signal(w)
	}
	e.unlock()
	if b.shared {
		b.letGo()
	} else if b.notify != nil {
		b.notify()
	}
}

// A Request says how to add a job to a batch.
type Request struct {
	Ctx    context.Context // has the job's values, and bounds the wait for room
	NoWait bool
	Until  <-chan struct{} // if set, bounds the wait in place of Ctx

	err error // of Ctx, or of the batch
}

// Add counts a job in b and submits it. The job comes from newJob, which is called under b's
// mutex and is told whether the job is nested. After any error but [ErrBatchClosed], b counts
// the job until the caller calls Leave.
func (b *Batch[T]) Add(r *Request, newJob func(nested bool) (*Job[T], Work[T])) error {
	var parent, caller *Job[T]
	if !cancel.IsBackground(r.Ctx) {
		parent = jobOf[T](r.Ctx)
		caller, r.err = b.engine.callerOf(parent), ContextError(r.Ctx)
	}
	if b.unwatched.Load() && r.err == nil && !cancel.Same(b.source.Base().Context, r.Ctx) {
		r.err = b.Err() // since no sweep has said so
	}

	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return ErrBatchClosed
	}
	b.added++
	j, work := newJob(parent != nil)
	if j.scope, j.values, j.work = &b.Scope, r.Ctx, work; parent != nil {
		j.descendFrom(parent)
	}
	if r.err == nil && caller == nil && b.owner == nil && b.pushLocked(j) {
		b.mu.Unlock()
		b.pushed()
		return nil
	}
	b.mu.Unlock()
	return b.addSlow(r, j, caller)
}

func (b *Batch[T]) addSlow(r *Request, j, caller *Job[T]) error {
	if r.err != nil {
		return r.err
	}
	if b.watchNow(); b.Over() {
		return b.Err()
	}
	slow := request[T]{slot: slot[T]{job: j}, caller: caller, waiter: b.owner}
	if !r.NoWait {
		slow.ctx, slow.done, slow.batch = r.Ctx, r.Until, b
	}
	return b.engine.submitRequest(r.Ctx, b.node, &slow)
}

func (b *Batch[T]) pushLocked(j *Job[T]) bool {
	q := b.pool.queue.Load()
	if b.swept || !b.direct || q == nil || len(b.spans) == cap(b.spans) { // notePush makes space
		return false
	}
	position, ok := q.Push(slot[T]{job: j})
	if ok {
		j.position = position
		b.addSpanLocked(position)
	}
	return ok
}

// Enter counts something that is not a job in b, until Leave, unless b is closed.
func (b *Batch[T]) Enter() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.added++
	}
	return !b.closed
}

// Leave takes one off the count of b.
func (b *Batch[T]) Leave() { b.leave(1) }

func (b *Batch[T]) leave(n uint64) {
	if b.finished.Add(n) >= b.target.Load() {
		b.settle()
	}
}

func (b *Batch[T]) settle() {
	b.mu.Lock()
	wakeups, closed := b.settleLocked()
	b.mu.Unlock()
	if b.Wake(wakeups); closed {
		b.unwatch()
	}
}

// countEnd takes one off the count of b. If that closes b, the caller calls unwatch.
func (b *Batch[T]) countEnd() (wakeups Wakeups[T], closed bool) {
	if b.finished.Add(1) < b.target.Load() {
		return wakeups, false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.settleLocked()
}

// settleLocked does what is due if b is empty.
func (b *Batch[T]) settleLocked() (wakeups Wakeups[T], closed bool) {
	if !b.shared && b.waiters.Empty() {
		b.target.Store(math.MaxUint64)
	} else if b.emptyLocked() {
		b.waiters.Take(&wakeups)
		closed = b.shared && !b.kept && !b.closed
		b.spans, b.closed = b.spans[:0], b.closed || closed
	}
	return wakeups, closed
}

// emptyLocked reports whether b counts nothing. If not, whoever ends its last job will look.
func (b *Batch[T]) emptyLocked() bool {
	b.target.Store(b.added)
	return b.finished.Load() == b.added
}

// Wait returns when b counts nothing, and lends the permit of lender meanwhile. Then it closes b,
// which ends the contexts of its jobs and leaves nothing of it anywhere.
func (b *Batch[T]) Wait(lender *Job[T]) {
	b.mu.Lock()
	for !b.emptyLocked() {
		b.Sleep(&b.waiters, &b.mu, lender, nil)
	}
	key := b.key
	b.closed, b.key = true, nil
	b.mu.Unlock()

	b.unwatch()
	if b.source.Cancel(nil); key != nil {
		b.engine.lock()
		b.engine.unpin(key)
		b.engine.unlock()
	}
}

// Owner returns the task whose context b was made with, or nil.
func (b *Batch[T]) Owner() *Job[T] { return b.owner }

// Retries reports whether failed jobs of b may run again.
func (b *Batch[T]) Retries() bool { return b.pool.retry != nil }
