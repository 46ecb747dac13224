package engine

import (
	"context"
	"errors"
	"runtime/pprof"
	"time"

	"github.com/workpool/workpool/internal/cancel"
	"github.com/workpool/workpool/internal/quota"
	"github.com/workpool/workpool/internal/retry"
)

// runQueue is where a busy pool spends its time. It stores few pointers in w, since each costs
// a write barrier while the garbage collector runs.
func (w *worker[T]) runQueue() {
	e, watched := w.engine, w.pool.slow != nil
	for s, ok := w.release(), true; ok; {
		switch j := s.job; {
		case j == nil && !watched && w.allow == nil:
			s, ok = w.runPlain(s)
		case j == nil || j.work == nil:
			if w.setLabels(j); watched {
				w.run.begin(e, j)
			}
			e.handle(s.task)
			s, ok = w.pop()
		default:
			s, ok = w.runJobs(j)
		}
	}
}

// runJobs runs j, and the jobs after it that have its scope and values, and returns the first task
// that has not. A job that succeeds ends without the lock if there is a task to follow it.
//
// A batch cannot be empty while its next job runs, so the run is counted there once, at its end.
func (w *worker[T]) runJobs(j *Job[T]) (next slot[T], ok bool) {
	w.job = j // first, since labels asks a user's context, which may panic
	s, labels, alone := j.scope, j.labels(), w.pool.slow != nil || j.scope.batch == nil
	if w.pool.slow != nil {
		w.run.begin(s.engine, j)
	}
	for {
		if !w.runJob(labels) || !j.entry.CompareAndSwap(nil, s.engine.ended) {
			return next, false
		}
		if next, ok = w.pop(); !ok { // which frees the job's room
			return next, false
		}
		if j.rare.Load() != nil {
			j.forgetAncestors()
		}
		if wakeups := j.work.Finish(Outcome{}); wakeups.first != nil {
			s.Wake(wakeups)
		}
		if alone || next.job == nil || next.job.scope != s || !cancel.Same(next.job.values, j.values) {
			break
		}
		j = next.job
		w.job = j
		w.uncounted++
	}
	ended := w.uncounted + 1
	if w.job, w.uncounted = nil, 0; s.batch != nil {
		s.batch.leave(ended)
	}
	return next, true
}

// runPlain runs s and the tasks after it that need nothing more, and returns the first that does.
func (w *worker[T]) runPlain(s slot[T]) (next slot[T], ok bool) {
	for ok = true; ok && s.job == nil; s, ok = w.reader.Pop() {
		pprof.SetGoroutineLabels(w.pool.labels) // the task before may have changed them
		if e := w.engine; e.callsTasks {
			any(s.task).(func())()
		} else {
			e.handle(s.task)
		}
	}
	return s, ok
}

// setLabels gives the goroutine the labels of a plain task, which carrier has unless it is nil.
func (w *worker[T]) setLabels(carrier *Job[T]) {
	if carrier == nil {
		pprof.SetGoroutineLabels(w.pool.labels)
	} else {
		pprof.SetGoroutineLabels(carrier.values)
	}
}

func (w *worker[T]) pop() (s slot[T], ok bool) {
	if w.allow == nil {
		return w.reader.Pop()
	}
	if w.reader.CanPop() && w.allow.Allow() {
		s, ok = w.reader.Pop()
		w.token = !ok
	}
	return s, ok
}

// release returns the task in hand, and keeps no reference to it.
func (w *worker[T]) release() (s slot[T]) {
	s, w.slot = w.slot, s
	return s
}

// runOne runs the task in hand, and reports whether it succeeded.
func (w *worker[T]) runOne() bool {
	if w.pool.slow != nil {
		w.run.begin(w.engine, w.job)
	}
	if w.isJob() {
		return w.runJob(w.job.labels())
	}
	if w.setLabels(w.job); w.user == nil {
		w.engine.handle(w.task)
		return true
	}
	ctx := w.pool.workerContext(w.job, w.attempt)
	err := w.user.Do(ctx, w.task)
	if err != nil {
		w.retiring = asksToRetire(err)
		w.fail(ctx, Outcome{Err: err})
	}
	return err == nil
}

// runJob is runOne for a job.
func (w *worker[T]) runJob(labels context.Context) bool {
	j := w.job
	if j.scope.source.Over() {
		w.outcome = skipped(j.scope.Err())
		return false
	}
	pprof.SetGoroutineLabels(labels)
	extra, err := j.work.Run()
	if err == nil && extra == 0 {
		return true
	}
	if w.outcome.Extra = extra; err != nil {
		w.fail(j, explain(j, Outcome{Err: err, Extra: extra}))
	}
	return false
}

// fail records that the task in hand has returned an error, and decides whether to retry it.
func (w *worker[T]) fail(ctx context.Context, o Outcome) {
	var after time.Duration
	o.Result, after = classify(o.Err)
	w.outcome = o
	if p := w.pool.retry; p != nil && w.attempt < p.Attempts && o.Result != quota.Permanent && ctx.Err() == nil {
		w.retry, w.delay = true, max(p.Delay(w.attempt), after)
		return
	}
	w.announceFailure()
}

// classify returns what err says of its attempt, and the delay that it asks for.
func classify(err error) (result quota.Result, after time.Duration) {
	if err == nil {
		return quota.Succeeded, 0
	}
	result = quota.Failed
	defer func() { _ = recover() }() // its methods are the user's, and it may be a nil pointer
	if retry.IsPermanent(err) {
		return quota.Permanent, 0
	}
	if after, ok := retry.IsThrottled(err); ok {
		return quota.Throttled, after
	}
	return result, 0
}

func asksToRetire(err error) (asks bool) {
	defer func() { _ = recover() }() // as in classify
	return errors.Is(err, ErrRetire)
}

// announceFailure tells of the final failure of the task in hand, before its permit is free.
func (w *worker[T]) announceFailure() {
	if w.isJob() {
		w.job.work.Failed(w.outcome)
	} else {
		w.pool.log.Report(w.outcome.Err)
	}
}
