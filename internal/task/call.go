package task

import "context"

// A Call is a job whose function runs on its submitter's goroutine, in one allocation. That goroutine
// watches the context while the job is queued, so nothing is registered on it.
type Call struct {
	Job   Job
	Cost  int64
	scope Scope
	fn    func(context.Context) error
}

// NewCall returns a call of fn that comes with ctx, whose nearest job is parent. That may be nil. The
// caller must Close it.
func (h *Home) NewCall(ctx context.Context, parent *Job, fn func(context.Context) error, cost int64) *Call {
	c := &Call{fn: fn, Cost: cost}
	s := &c.scope
	switch o := h.originOf(ctx, parent); {
	case o.outer != nil:
		s = &h.newSharedBatch(o, false).Scope
	case !o.base.CanEnd():
		s = &h.background
	default:
		s.home = h
		s.source.Init(o.base, h.Stop, h.Links)
	}
	c.Job.init(ctx, parent, s, c)
	return c
}

// IsCall reports whether j is part of a Call, which leaves its batch by itself.
func (j *Job) IsCall() bool {
	_, ok := j.work.(*Call)
	return ok
}

// Close follows the end of c.
func (c *Call) Close() {
	c.fn = nil
	if b := c.Job.scope.batch; b != nil {
		b.Leave()
	}
}

// Run implements [Work].
func (c *Call) Run() (extra int, err error) { return 0, c.fn(&c.Job) }

// Func implements [Work].
func (c *Call) Func() any { return c.fn }

// Failed implements [Work]. The caller is there to see.
func (*Call) Failed(Outcome) {}

// Finish implements [Work]. Likewise.
func (*Call) Finish(Outcome) bool { return false }
