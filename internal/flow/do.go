package flow

import (
	"context"
	"sync"

	"github.com/workpool/workpool/internal/engine"
)

// A call is a job whose submitter waits for it, in one allocation.
type call struct {
	job   job
	scope scope
	fn    func(context.Context) error

	mu       sync.Mutex
	waiter   waitList
	ended    bool
	watching bool // the caller is, or is about to be, watching its context
	err      error
}

// Do runs fn on p, and returns its error. Once fn has started, Do returns only when fn has.
func Do(ctx context.Context, p *pool, fn func(context.Context) error) error {
	c := &call{fn: fn}
	caller, prompt, err := p.Call(ctx, &c.job, &c.scope, c)
	if err != nil {
		return err
	}
	s := c.job.Scope()
	c.mu.Lock()
	if prompt && !c.watching {
		c.waitLocked(nil, nil)
	}
	if c.watching = true; !c.ended {
		c.waitLocked(caller, s.BaseDone())
	}
	if !c.ended {
		c.mu.Unlock()
		c.job.Cancel(s.Err())
		c.mu.Lock()
		c.waitLocked(caller, nil)
	}
	c.mu.Unlock()
	return c.err
}

func (c *call) waitLocked(caller *job, done <-chan struct{}) {
	if !c.ended {
		c.job.Scope().Sleep(&c.waiter, &c.mu, caller, done)
	}
}

func (c *call) Delayed() (wake wakeups) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.watching {
		c.watching = true
		c.waiter.Take(&wake)
	}
	return wake
}

func (c *call) Run() (int, error)     { return 0, c.fn(&c.job) }
func (c *call) Failed(engine.Outcome) {}

func (c *call) Finish(o engine.Outcome) (wake wakeups) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fn, c.err, c.ended = nil, o.Err, true
	c.waiter.Take(&wake)
	return wake
}
