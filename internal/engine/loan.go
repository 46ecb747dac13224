package engine

import (
	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/park"
	"github.com/workpool/workpool/internal/task"
)

func (e *engine[T]) signal(w *park.Waiter) {
	e.lock()
	defer e.unlock()
	e.lot.Signal(w)
}

// lendLocked has lender wait for target, as w, which is about to sleep.
func (e *engine[T]) lendLocked(w *park.Waiter, lender *record[T], target admit.Target, abortable bool) {
	w.Wait.Since, w.Wait.Abortable = e.now(), abortable
	w.Wait.Begin(&lender.Task, target)
}

// Lend implements [task.Engine].
func (e *engine[T]) Lend(caller *task.Job, where admit.Where, j *task.Job, b *task.Batch) task.Loan {
	e.lock()
	defer e.unlock()
	lender, target := e.begunLocked(caller), admit.Target{Set: b.Members()}
	if lender == nil {
		return nil
	}
	if j != nil {
		target.Task = e.holdLocked(j)
		if target.Task == nil {
			return nil
		}
	}
	w := e.lot.New()
	w.Wait.Where = where
	e.lendLocked(w, lender, target, j != nil)
	return w
}

// excusedLocked reports whether w, whose goroutine holds the lock, has been woken already, and is not to sleep.
func (e *engine[T]) excusedLocked(w *park.Waiter) bool {
	e.nextLocked()
	return e.lot.Excuse(w)
}
