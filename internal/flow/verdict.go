package flow

import (
	"errors"
	"sync"

	"github.com/workpool/workpool/internal/task"
)

// A trial is a batch of jobs with one verdict. Groups, streams and slices are built on it.
type trial struct {
	keepAll bool // collect errors rather than cancel at the first
	batch   task.Batch

	verdictMu sync.Mutex
	errs      []error // real failures
	cutShort  error   // the cancellation or closing that skipped or ended some job
	retried   error   // the same, for a job that was waiting for a retry, with its last error
	unheard   []error // panics that no waiter will see
}

// fail adds a failure to the verdict. The first real one cancels the other jobs.
func (t *trial) fail(o task.Outcome) {
	if t.record(o, false) {
		t.batch.Cancel(o.Err)
	}
}

// failUnseen is fail for a maker that may never wait. If it is not waiting now, a panic is reported at once.
func (t *trial) failUnseen(o task.Outcome) {
	report := o.Panicked() && !t.batch.Awaited()
	if t.record(o, report) {
		t.batch.Cancel(o.Err)
	}
	if report {
		t.batch.Home().Report(o.Err)
	}
}

func (t *trial) retries() bool { return t.batch.Home().Retry != nil }

// finish is for the Finish of each job. Those that failed have been recorded already.
func (t *trial) finish(o task.Outcome) {
	if o.Skipped() && t.record(o, false) { // it was shed, or in a deadlock
		go t.batch.Cancel(o.Err)
	}
}

// refuse adds to the verdict that a job could not be added.
func (t *trial) refuse(err error) {
	closed := err == task.ErrClosed //nolint:errorlint // Shutdown lets what it accepted run
	t.fail(task.Outcome{Err: err, Echo: closed || t.batch.Over()})
}

func (t *trial) record(o task.Outcome, reported bool) (first bool) {
	t.verdictMu.Lock()
	defer t.verdictMu.Unlock()
	switch {
	case o.Echo:
		if o.Retried && t.retried == nil {
			t.cutShort, t.retried = o.Err, o.Err
		} else if t.cutShort == nil {
			t.cutShort = o.Err
		}
	case t.keepAll || len(t.errs) == 0:
		t.errs = append(t.errs, o.Err)
		return !t.keepAll
	case o.Panicked() && !reported:
		t.unheard = append(t.unheard, o.Err)
	}
	return false
}

// conclude waits for the jobs, reports the panics that nobody will see, and returns the verdict. If lend
// is true, it lends meanwhile.
func (t *trial) conclude(lend bool) error {
	t.batch.Wait(lend)
	t.verdictMu.Lock()
	err, unheard := t.verdictLocked(), t.unheard
	t.unheard = nil
	t.verdictMu.Unlock()
	for _, pe := range unheard {
		t.batch.Home().Report(pe)
	}
	return err
}

// lastError returns whether t has a real failure, and the error of a job that was waiting for a retry when t was
// cut short, or nil.
func (t *trial) lastError() (failed bool, retried error) {
	t.verdictMu.Lock()
	defer t.verdictMu.Unlock()
	return len(t.errs) > 0, t.retried
}

func (t *trial) verdict() error {
	t.verdictMu.Lock()
	defer t.verdictMu.Unlock()
	return t.verdictLocked()
}

func (t *trial) verdictLocked() error {
	switch {
	case len(t.errs) == 0:
		return t.cutShort
	case t.keepAll:
		return errors.Join(append(t.errs[:len(t.errs):len(t.errs)], t.cutShort)...)
	}
	return t.errs[0]
}
