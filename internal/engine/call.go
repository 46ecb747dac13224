package engine

import (
	"context"
	"runtime/pprof"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/task"
)

// A call is a task that brings its own goroutine: one of Do, or a permit. If it can start at once, it is only
// counted. Otherwise it queues as a record, and whoever holds the lock when its turn comes starts it.
type call[T any] struct {
	engine *engine[T]
	request[T]
	node   *node[T]
	sample observe.Sample
	run    *observe.Run // if it is watched
	asleep bool         // its waiter has yet to be woken
}

// Do runs fn on the caller's goroutine, once it has its places.
func (p *Pool[T]) Do(ctx context.Context, fn func(context.Context) error) error {
	if ctx.Err() != nil {
		return task.ContextError(ctx)
	}
	home, via := p.Home(), task.Of(ctx)
	job := home.NewCall(ctx, via, fn)
	c := call[T]{engine: p.engine, node: nodeOf[T](home.Node)}
	c.job, c.ctx, c.via = &job.Job, ctx, via
	if via != nil {
		c.caller = p.engine.Caller(via)
		if away := p.engine.Away(via); away != nil {
			defer away.End()
		}
	}
	defer job.Close()
	if c.caller == nil && p.node != nil && p.state.spares.take() {
		return c.attempts()
	}
	if c.caller != nil {
		c.where = c.caller.Where(via, home)
	}
	err := c.enter(func() *node[T] { return c.node })
	home.Release()
	if err != nil {
		return err
	}
	return c.attempts()
}

// enter returns nil when c has its places. It calls target under the lock.
func (c *call[T]) enter(target func() *node[T]) error {
	e, r := c.engine, &c.request
	c.readContext()
	e.lock()
	err := c.tryLocked(target(), r)
	e.unlock()
	for err == nil && r.waiter != nil && r.record == nil {
		err = e.awaitSubtask(r, target, c.tryLocked)
	}
	if err == nil && r.record != nil {
		err = c.awaitStart()
	}
	return c.explain(err)
}

// tryLocked is that of the engine, for a call.
func (c *call[T]) tryLocked(n *node[T], r *request[T]) error {
	e := c.engine
	c.node = n
	n.Pin() // so that a key is forgotten if it gets nothing
	defer n.Unpin()
	parent, fits, err := e.admitsLocked(n, r)
	switch {
	case err != nil || r.waiter != nil:
		return err
	case fits && parent == nil && n.StartsAtOnce() && e.unthrottledLocked(n):
		c.beginLocked()
		return nil
	}
	rec := e.newRecord(n, r)
	rec.call = true
	if parent == nil && n.pool.patience != nil {
		e.setDeadlineLocked(rec, !fits)
	}
	if fits {
		r.waiter, r.record = e.newWaiter(), rec
		rec.waiter = r.waiter
		e.acceptLocked(rec, parent)
	} else {
		e.applyLocked(rec, r)
	}
	if parent != nil {
		r.waiter.wait.Where = r.where
		r.waiter.wait.Begin(&parent.Task, admit.Target{Task: &rec.Task})
	}
	e.nextLocked()
	c.asleep = !r.waiter.signalled
	if c.asleep && parent != nil {
		r.waiter.wait.Since = e.now()
	}
	return nil
}

// beginLocked starts c with no record.
func (c *call[T]) beginLocked() {
	e := c.engine
	c.node.Begin()
	e.useTokensLocked(c.node)
	if e.sampling.On() {
		c.sample = e.sampling.New(e.root.Counts().Submitted)
	}
	e.offering = c.node
}

// startCallLocked starts the record of a call, and wakes its goroutine. The task that waits for a call of Do
// goes on waiting.
func (e *engine[T]) startCallLocked(rec *record[T]) {
	w := rec.waiter
	rec.waiter = nil
	e.startLocked(rec)
	if rec.Kind == admit.Permit {
		e.signalLocked(w)
	} else {
		w.signalled = true
		e.wakeLocked(w)
	}
}

// awaitStart returns nil when the record of c has started. Otherwise that has ended.
func (c *call[T]) awaitStart() error {
	var done <-chan struct{}
	switch {
	case !c.asleep:
	case c.job != nil:
		done = c.job.Scope().Base().Done()
	default:
		done = c.ctx.Done()
	}
	err := c.engine.awaitRecord(c.waiter, c.record, done)
	if err != nil {
		c.engine.freeWaiter(c.waiter)
		c.waiter, c.record = nil, nil
		return err
	}
	c.sample = c.record.sample
	return nil
}

// attempts runs the function of c, which has its places, until that needs no retry.
func (c *call[T]) attempts() error {
	var last error
	for {
		if c.job.Scope().Over() { // it ended as the places came
			err := c.job.Scope().Err()
			c.leave(task.Failure{Outcome: task.Skipped(err)})
			return task.WithCause(err, last)
		}
		f := c.attempt()
		if f.Err == nil && c.unseen() && c.job.TryEnd() && c.node.pool.spares.giveBack() {
			return nil
		}
		if !c.leave(f) {
			return f.Err
		}
		last = f.Err
		if err := c.awaitStart(); err != nil {
			return task.WithCause(c.explain(err), last)
		}
	}
}

// unseen reports whether nothing needs to see c end, so that it may return its place as a spare.
func (c *call[T]) unseen() bool {
	return c.waiter == nil && c.run == nil && !c.sample.Taken() && !c.job.Scope().Home().Key
}

// attempt runs the function once. After a Goexit it ends c, and tells the error handler.
func (c *call[T]) attempt() (f task.Failure) {
	labels, returned := c.job.Labels(), false
	defer func() {
		pprof.SetGoroutineLabels(c.ctx)
		if returned {
			return
		}
		value := recover()
		f = task.Failure{Outcome: task.Panicked(c.engine.Catch.Recovered(value))}
		if value == nil {
			c.node.pool.Report(f.Err)
			c.leave(f)
		}
	}()
	c.observe(labels)
	pprof.SetGoroutineLabels(labels.Context)
	var err error
	if c.run == nil {
		_, err = c.job.Run()
	} else {
		c.run.Call(func() { _, err = c.job.Run() })
	}
	if err != nil {
		f = c.job.Judge(err)
	}
	returned = true
	return f
}

// observe notes the start of an attempt, if it is timed or watched. The labels may be nil.
func (c *call[T]) observe(labels *task.Labels) {
	e, p := c.engine, c.node.pool
	if c.sample.Taken() {
		e.sampling.Start(&c.sample, c.log())
	}
	if p.watched != nil {
		c.run = new(observe.Run)
		e.slow.Begin(c.run, labels)
		e.slow.Add(c.run, &c.node.Node, p.watched)
	}
}

// log returns where the start and the end of c are logged: for a permit, nowhere.
func (c *call[T]) log() *observe.Log {
	if c.job == nil {
		return nil
	}
	return c.node.pool.log
}

// leave gives up the places of c, and reports whether it is to be tried again. If not, it returns when the
// task that waits for c has its places back.
func (c *call[T]) leave(f task.Failure) (again bool) {
	e := c.engine
	if c.sample.Taken() {
		e.sampling.End(&c.sample, f.Err, c.log())
	}
	e.lock()
	again = c.leaveLocked(f)
	e.unlock()
	if c.waiter != nil && !again {
		<-c.waiter.wake
		e.freeWaiter(c.waiter)
	}
	return again
}

func (c *call[T]) leaveLocked(f task.Failure) (again bool) {
	e := c.engine
	e.endRunLocked(&c.sample, c.run, f.Outcome)
	c.run = nil
	again = f.Retry && e.mayRetryLocked(c.node, c.job)
	if c.job != nil && (again || c.job.Record() != nil) {
		c.record = e.begunLocked(c.job)
	}
	if c.waiter != nil {
		c.waiter.signalled = false
	}
	switch {
	case again:
		if c.waiter == nil {
			c.waiter = e.newWaiter()
		}
		c.record.call, c.record.waiter, c.asleep = true, c.waiter, true
		e.delayLocked(c.record, f)
		return true
	case c.record != nil:
		e.finishLocked(c.record, f.Outcome)
	default:
		c.node.Finish(f.Result, 0)
		if c.job != nil {
			c.job.End()
		}
	}
	if c.waiter != nil {
		e.signalLocked(c.waiter)
	}
	e.offering = c.node
	return false
}
