package engine

import (
	"errors"
	"runtime/pprof"

	"github.com/workpool/workpool/internal/task"
)

// runQueue is where a busy root spends its time. It stores few pointers in w, since each costs a write barrier
// while the garbage collector runs.
func (w *worker[T]) runQueue() {
	e, p := w.engine, w.node.pool
	s := w.slot
	w.slot = slot[T]{}
	for ok := true; ok; {
		switch {
		case s.job != nil:
			s, ok = w.runJobs(s.job)
		case s.labels == nil && p.watched == nil && w.allow == nil:
			s, ok = w.runPlain(s)
		default:
			w.begin(s.labels)
			e.handle(s.task)
			s, ok = w.pop()
		}
	}
}

// runPlain runs s and the tasks after it that need nothing more, and returns the first that does.
func (w *worker[T]) runPlain(s slot[T]) (next slot[T], ok bool) {
	labels := w.node.pool.Labeller.Or(nil)
	for ok = true; ok && s.job == nil && s.labels == nil; s, ok = w.reader.Pop() {
		pprof.SetGoroutineLabels(labels) // the task before may have changed them
		if e := w.engine; e.callsTasks {
			any(s.task).(func())()
		} else {
			e.handle(s.task)
		}
	}
	return s, ok
}

// runJobs runs j, and the jobs after it that have its scope and values, and returns the first task that has
// not. A job that succeeds ends without the lock if there is a task to follow it.
//
// A batch cannot be empty while its next job runs, so the run is counted there once, at its end.
func (w *worker[T]) runJobs(j *task.Job) (next slot[T], ok bool) {
	w.job = j // first, since Labels asks a user's context, which may panic
	b, labels := j.Batch(), j.Labels()
	for {
		if !w.runJob(labels) || !j.TryEnd() {
			return next, false
		}
		next, ok = w.pop() // which frees the job's room
		if !ok {
			return next, false
		}
		j.Work().Finish(task.Outcome{})
		if b == nil || next.job == nil || !next.job.Follows(j) {
			break
		}
		j = next.job
		w.job = j
		w.uncounted++
	}
	ended := w.uncounted + 1
	w.job, w.uncounted = nil, 0
	if b != nil && b.CountEnds(ended) {
		b.Unwatch()
	}
	return next, true
}

// begin notes the start of a task with those labels, which may be nil.
func (w *worker[T]) begin(labels *task.Labels) {
	p := w.node.pool
	pprof.SetGoroutineLabels(p.Labeller.Or(labels))
	if p.watched != nil {
		w.engine.slow.Begin(&w.run, labels)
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

// runOne runs the task in hand, and reports whether it succeeded.
func (w *worker[T]) runOne() bool {
	if w.job != nil {
		return w.runJob(w.job.Labels())
	}
	w.begin(w.labels)
	if w.user == nil {
		w.engine.handle(w.task)
		return true
	}
	ctx := w.node.home.WorkerContext(w.labels, w.attempt)
	err := w.user.Do(ctx, w.task)
	if err != nil {
		w.retiring = asksToRetire(err)
		w.fail(task.Judge(ctx, err, w.node.pool.Retry, w.attempt))
	}
	return err == nil
}

// runJob is runOne for a job.
func (w *worker[T]) runJob(labels *task.Labels) bool {
	j := w.job
	if j.Scope().Over() {
		w.failure.Outcome = task.Skipped(j.Scope().Err())
		return false
	}
	w.begin(labels)
	extra, err := j.Run()
	if err == nil && extra == 0 {
		return true
	}
	w.failure.Extra = extra
	if err != nil {
		f := j.Judge(err)
		f.Extra = extra
		w.fail(f)
	}
	return false
}

func (w *worker[T]) fail(f task.Failure) {
	w.failure = f
	if !f.Retry {
		w.announceFailure()
	}
}

func asksToRetire(err error) (asks bool) {
	defer func() { _ = recover() }() // its methods are the user's, and it may be a nil pointer
	return errors.Is(err, ErrRetire)
}

// announceFailure tells of the final failure of the task in hand, before its places are free.
func (w *worker[T]) announceFailure() {
	if w.job != nil {
		w.job.Work().Failed(w.failure.Outcome)
	} else {
		w.node.pool.Report(w.failure.Err)
	}
}
