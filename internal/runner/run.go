package runner

import (
	"errors"
	"runtime/pprof"

	"github.com/workpool/workpool/internal/bypass"
	"github.com/workpool/workpool/internal/task"
)

// runQueue is where a busy root spends its time. It stores few pointers in w, since each costs a write barrier
// while the garbage collector runs.
func (w *Worker[T]) runQueue() {
	s := w.Slot
	w.Slot = bypass.Slot[T]{}
	for ok := true; ok; {
		switch {
		case s.Job != nil:
			s, ok = w.runJobs(s.Job)
		case s.Labels == nil && w.Watched.Subject == nil && w.Allow == nil:
			s, ok = w.runPlain(s.Task)
		default:
			w.beginPlain(s.Task, s.Labels)
			w.handle(s.Task)
			s, ok = w.pop()
		}
	}
}

// runPlain runs t and the tasks after it that need nothing more, and returns the first that does.
func (w *Worker[T]) runPlain(t T) (next bypass.Slot[T], ok bool) {
	labels, c := w.Pool.Labeller.Or(nil), bypass.Cell[T]{Task: t}
	for ok = true; ok && c.Tag == nil; c, ok = w.Reader.Pop() {
		pprof.SetGoroutineLabels(labels) // the task before may have changed them
		if w.Handle == nil {             // as handle, which is too large to be inlined
			any(c.Task).(func())()
		} else {
			w.Handle(c.Task)
		}
	}
	return c.Slot(), ok
}

// runJobs runs j, and the jobs after it that have its scope and values, and returns the first task that has
// not. A job that succeeds ends without the lock if there is a task to follow it.
//
// A batch cannot be empty while its next job runs, so the run is counted there once, at its end.
func (w *Worker[T]) runJobs(j *task.Job) (next bypass.Slot[T], ok bool) {
	w.Job = j // first, since Labels asks a user's context, which may panic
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
		if b == nil || next.Job == nil || !next.Job.Follows(j) {
			break
		}
		j = next.Job
		w.Job = j
		w.Uncounted++
	}
	ended := w.Uncounted + 1
	w.Job, w.Uncounted = nil, 0
	if b != nil && b.CountEnds(ended) {
		b.Unwatch()
	}
	return next, true
}

func (w *Worker[T]) handle(t T) {
	if w.Handle == nil {
		any(t).(func())()
	} else {
		w.Handle(t)
	}
}

// beginPlain notes the start of t with those labels, which may be nil.
func (w *Worker[T]) beginPlain(t T, labels *task.Labels) {
	pprof.SetGoroutineLabels(w.Pool.Labeller.Or(labels))
	switch {
	case w.Watched.Subject == nil || w.Run.Repeat(labels):
	case w.Run.Quick(): // so that the next can repeat it
		w.watch(nil, labels, nil)
	case w.handler != nil:
		w.watch(nil, labels, w.handler)
	case w.Handle != nil:
		w.watch(nil, labels, w.Handle)
	default:
		w.watch(nil, labels, any(t).(func()))
	}
}

func (w *Worker[T]) watch(j *task.Job, labels *task.Labels, fn any) {
	work := w.Watched
	work.Job, work.Labels, work.Func = j, labels, fn
	w.Run.Begin(&work)
}

func (w *Worker[T]) pop() (s bypass.Slot[T], ok bool) {
	if w.Allow != nil && (!w.Reader.CanPop() || !w.Allow.Allow()) {
		return s, false
	}
	c, ok := w.Reader.Pop()
	w.Token = !ok && w.Allow != nil
	return c.Slot(), ok
}

// runOne runs the task in hand, and reports whether it succeeded.
func (w *Worker[T]) runOne() bool {
	if w.Job != nil {
		return w.runJob(w.Job.Labels())
	}
	w.beginPlain(w.Task, w.Labels)
	if w.handler == nil {
		w.handle(w.Task)
		return true
	}
	ctx := w.Home.WorkerContext(w.Labels, w.Attempt)
	err := w.handler.Do(ctx, w.Task)
	if err != nil {
		w.retiring = asksToRetire(err)
		w.fail(task.Judge(ctx, err, w.Pool.Retry, w.Attempt))
	}
	return err == nil
}

// runJob is runOne for a job.
func (w *Worker[T]) runJob(labels *task.Labels) bool {
	j := w.Job
	if j.Scope().Over() {
		w.Failure.Outcome = task.Skipped(j.Scope().Err())
		return false
	}
	pprof.SetGoroutineLabels(labels.Context)
	if w.Watched.Subject != nil {
		w.watch(j, labels, j.Work().Func())
	}
	extra, err := j.Run()
	if err == nil && extra == 0 {
		return true
	}
	w.Failure.Extra = extra
	if err != nil {
		f := j.Judge(err)
		f.Extra = extra
		w.fail(f)
	}
	return false
}

func (w *Worker[T]) fail(f task.Failure) {
	w.Failure = f
	if !f.Retry {
		w.AnnounceFailure()
	}
}

// ErrRetire ends the Handler that returns it.
var ErrRetire = errors.New("workpool: worker retires")

func asksToRetire(err error) (asks bool) {
	defer func() { _ = recover() }() // its methods are the user's, and it may be a nil pointer
	return errors.Is(err, ErrRetire)
}

// AnnounceFailure tells of the final failure of the task in hand, before its places are free.
func (w *Worker[T]) AnnounceFailure() {
	if w.Job != nil {
		w.Job.Work().Failed(w.Failure.Outcome)
	} else {
		w.Pool.Report(w.Failure.Err)
	}
}
