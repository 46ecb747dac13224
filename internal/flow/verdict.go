package flow

import (
	"errors"
	"sync"

	"github.com/workpool/workpool/internal/engine"
	"github.com/workpool/workpool/internal/quota"
)

// A trial is a batch of jobs with one verdict. Groups, streams and slices are built on it.
type trial struct {
	keepAll bool // collect errors rather than cancel at the first
	batch   engine.Batch[func()]

	verdictMu sync.Mutex
	errs      []error // real failures
	cutShort  error   // the cancellation or closing that skipped or ended some job
	unheard   []error // panics that no waiter will see
}

// fail adds a failure to the verdict. The first real one cancels the other jobs.
func (t *trial) fail(o engine.Outcome) {
	if t.record(o) {
		t.batch.Cancel(o.Err)
	}
}

// finish is for the Finish of each job. Those that failed have been recorded already.
func (t *trial) finish(o engine.Outcome) {
	if o.Result == quota.Skipped && t.record(o) { // it was shed
		go t.batch.Cancel(o.Err)
	}
}

// refuse adds to the verdict that a job could not be added.
func (t *trial) refuse(err error) {
	closed := err == engine.ErrClosed //nolint:errorlint // Shutdown lets what it accepted run
	t.fail(engine.Outcome{Err: err, Echo: closed || t.batch.Over()})
}

func (t *trial) record(o engine.Outcome) (first bool) {
	t.verdictMu.Lock()
	defer t.verdictMu.Unlock()
	switch {
	case o.Echo:
		if t.cutShort == nil {
			t.cutShort = o.Err
		}
	case t.keepAll || len(t.errs) == 0:
		t.errs = append(t.errs, o.Err)
		return !t.keepAll
	case o.Panicked():
		t.unheard = append(t.unheard, o.Err)
	}
	return false
}

// conclude waits for the jobs, reports the panics that nobody will see, and returns the verdict.
func (t *trial) conclude(lender *job) error {
	t.batch.Wait(lender)
	t.verdictMu.Lock()
	err, unheard := t.verdictLocked(), t.unheard
	t.unheard = nil
	t.verdictMu.Unlock()
	for _, pe := range unheard {
		t.batch.Report(pe)
	}
	return err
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
