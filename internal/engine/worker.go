package engine

import (
	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/bypass"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/park"
	"github.com/workpool/workpool/internal/runner"
	"github.com/workpool/workpool/internal/tally"
	"github.com/workpool/workpool/internal/task"
)

// A worker is the engine's side of a [runner.Worker].
type worker[T any] struct {
	runner.Worker[T]
	engine *engine[T]

	// Of the task in hand, from takeLocked until finishLocked.
	node   *node[T]   // nil if there is none
	record *record[T] // or nil
	age    admit.Age  // if it came from a ring

	sleeper bypass.Sleeper[worker[T]]
	member  runner.Member[worker[T]]
	parked  park.Waiter
}

// Next implements [runner.Engine].
func (w *worker[T]) Next() bool {
	e := w.engine
	if w.Failure.Retry {
		w.settleFailure()
	}
	switch {
	case w.Simple:
		e.lockForRing()
		if w.followLocked() {
			e.unlockCalm()
			return true
		}
	case w.PoppedPlain() && e.nap.Vacant() && w.nap():
		return true
	default:
		e.lock()
		if w.member.State == runner.Retiring { // since its nap
			e.unlock()
			return false
		}
		w.finishLocked()
	}
	for {
		if w.member.State != runner.Working {
			e.crew.Move(&w.member, runner.Working)
		}
		if w.takeLocked() {
			room := e.root.FreeRoom()
			e.unlock()
			w.Reader.KeepDistance(room)
			return true
		}
		e.parkLocked(w, e.now())
		e.unlock()
		w.parked.Sleep(nil)
		if w.member.State == runner.Retiring {
			return false
		}
		e.lock()
	}
}

// Exit implements [runner.Engine].
func (w *worker[T]) Exit() {
	e := w.engine
	if w.Failure.Retry { // its Handler has retired
		w.settleFailure()
	}
	w.Reader.Release()
	e.lock()
	defer e.unlock()
	w.finishLocked()
	e.dismissLocked(w)
}

// settleFailure delays the task in hand, which is to be tried again. If that has been cancelled or stopped since
// it failed, its failure is final.
func (w *worker[T]) settleFailure() {
	e := w.engine
	e.lock()
	again := w.node.mayRetry(w.Job)
	if again {
		w.finishLocked()
	}
	e.unlock()
	if !again {
		w.Failure.Retry = false
		w.AnnounceFailure()
	}
}

// followLocked ends a task for which Simple holds, and reports whether it has put another such in hand.
func (w *worker[T]) followLocked() bool {
	e := w.engine
	w.node.Finish(tally.Succeeded, 0)
	if e.tree.HasNews() {
		e.attendLocked()
	}
	if next := e.tree.NextPlain(); next != nil && next != &e.root.Node {
		if n := nodeOf[T](next); n.pool.simple && !e.watched.Load() {
			c := n.ring.Front()
			w.Task, w.Labels, w.node, w.Pool = c.task, c.labels, n, &n.pool.Pool
			n.ring.Pop(&e.buffers)
			n.StartPlain(n.firstAge())
			return true
		}
	}
	w.forget()
	return false
}

// takeLocked gives w the next task, and reports whether there is any.
func (w *worker[T]) takeLocked() bool {
	e := w.engine
	p, lent := e.nextLocked()
	for ; p.Task != nil && p.Task.State() == admit.Applying; p, lent = e.nextLocked() {
		e.handOffLocked(recordOf[T](p.Task))
	}
	if p.Node == nil {
		return false
	}
	n := nodeOf[T](p.Node)
	w.Attempt = 1
	switch {
	case p.Task != nil:
		w.takeRecordLocked(recordOf[T](p.Task))
	case n != e.root:
		w.takeFromRingLocked(n, lent)
	default:
		s, ok := e.queue.Start(&w.Reader, &w.Sample)
		if !ok {
			return false
		}
		w.Slot, w.Pops, w.Allow = s, true, n.throttle.Allower()
		e.offeringNap = s.Job == nil
		e.useTokensLocked(n)
	}
	w.Simple = !w.Pops && w.record == nil && n.pool.simple
	w.node, w.Pool, w.Home = n, &n.pool.Pool, n.home
	if n.pool.Watched.Load() {
		w.watchLocked()
	}
	return true
}

// watchLocked has w note the task in hand, and those that it pops after it.
func (w *worker[T]) watchLocked() {
	w.engine.watchedWorkers++
	w.Simple, w.Watched = false, observe.Work{Subject: &w.Pool.Subject, Node: &w.node.Node, Attempt: w.Attempt}
	if w.record != nil {
		w.Watched.Cost = w.record.Cost.Amount
	}
}

func (w *worker[T]) takeRecordLocked(rec *record[T]) {
	w.Slot, w.record, w.Attempt, w.Sample = rec.Slot, rec, rec.attempts+1, rec.sample
	w.engine.startLocked(rec)
}

func (w *worker[T]) takeFromRingLocked(n *node[T], lent bool) {
	e, c := w.engine, n.ring.Front()
	w.Task, w.Labels, w.age = c.task, c.labels, c.age
	n.ring.Pop(&e.buffers)
	if lent {
		rec := e.recordFor(n, w.Slot, admit.Plain)
		rec.Promote(&n.Node, w.age, n.firstAge(), nil)
		w.takeRecordLocked(rec)
		return
	}
	n.StartPlain(n.firstAge())
	e.useTokensLocked(n)
}

// finishLocked ends what the worker has in hand.
func (w *worker[T]) finishLocked() {
	e, n := w.engine, w.node
	if n == nil {
		return
	}
	if w.Token {
		w.Token = false
		n.throttle.AddToken()
	}
	if w.Watched.Subject != nil {
		w.Run.End()
		w.Watched = observe.Work{}
		e.watchedWorkers--
	}
	if w.Sample.Taken() {
		e.sampling.Record(&w.Sample, w.Failure.Outcome)
	}
	if w.Job == nil && w.record == nil && w.Failure.Err == nil {
		n.Finish(tally.Succeeded, 0)
	} else {
		w.finishRestLocked()
	}
	w.forget()
}

func (w *worker[T]) forget() {
	w.Slot, w.node, w.Pool, w.Home, w.Simple, w.Pops = bypass.Slot[T]{}, nil, nil, nil, false, false
}

// finishRestLocked ends any task but a plain one that has succeeded.
func (w *worker[T]) finishRestLocked() {
	e, n := w.engine, w.node
	if w.Uncounted > 0 {
		w.Job.Batch().CountEnds(w.Uncounted) // never the last, since the job in hand is counted
	}
	if w.Failure.Retry && w.record == nil && w.Job == nil {
		if w.Pops {
			w.age = bypass.Age(w.Reader.Position())
		}
		w.record = e.recordFor(n, w.Slot, admit.Plain)
		w.record.Adopt(&n.Node, w.age, nil)
	}
	e.endAttemptLocked(n, w.record, w.Job, w.Failure)
	w.record, w.Failure, w.Uncounted = nil, task.Failure{}, 0
}
