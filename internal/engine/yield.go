package engine

import (
	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/park"
	"github.com/workpool/workpool/internal/task"
)

// Yield implements [task.Engine]. Of several at once, the first gives the places up, and the last waits for them.
func (e *engine[T]) Yield(j *task.Job, f func() error) (err error) {
	attempt, ok := e.beginYield(j)
	if ok {
		defer func() { // on a panic too, which the task may recover from
			if failure := e.endYield(j, attempt); failure != nil {
				err = failure
			}
		}()
	}
	return f()
}

func (e *engine[T]) beginYield(j *task.Job) (attempt int, ok bool) {
	e.lock()
	defer e.unlock()
	rec := e.begunLocked(j)
	if rec == nil || rec.State() == admit.Returning { // it has no places to give
		return 0, false
	}
	if rec.State() == admit.Running {
		rec.Yield()
	}
	rec.yields++
	return j.Attempt(), true
}

func (e *engine[T]) endYield(j *task.Job, attempt int) error {
	var w *park.Waiter
	e.lock()
	if rec := e.begunLocked(j); rec != nil && j.Attempt() == attempt {
		rec.yields--
		if rec.yields == 0 {
			w = e.lot.New()
			rec.returner = w
			rec.Return()
		}
	}
	e.unlock()
	if w == nil {
		return nil
	}
	w.Sleep(nil)
	return w.Free()
}

// endYieldLocked wakes the goroutine that waits for the places of rec, if there is one.
func (e *engine[T]) endYieldLocked(rec *record[T], err error) {
	if w := rec.returner; w != nil {
		e.lot.Fail(w, err)
	}
	rec.yields, rec.returner = 0, nil
}
