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

	mu     sync.Mutex
	waiter waitList
	ended  bool
	err    error
}

// Do runs fn on p, and returns its error. Once fn has started, Do returns only when fn has.
func Do(ctx context.Context, p *pool, fn func(context.Context) error) error {
	c := &call{fn: fn}
	caller, err := p.Call(ctx, &c.job, &c.scope, c)
	if err != nil {
		return err
	}
	if s := c.job.Scope(); !c.wait(caller, s.BaseDone()) {
		c.job.Cancel(s.Err())
		c.wait(caller, nil)
	}
	return c.err
}

func (c *call) wait(caller *job, done <-chan struct{}) (ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ended {
		c.job.Scope().Sleep(&c.waiter, &c.mu, caller, done)
	}
	return c.ended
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
