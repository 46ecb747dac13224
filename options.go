package workpool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/workpool/workpool/internal/engine"
	"github.com/workpool/workpool/internal/observe"
)

// Unbounded is the queue size of a pool that is never full.
const Unbounded = math.MaxInt

const (
	defaultQueue       = 1024
	defaultIdleTimeout = 2 * time.Second
)

// An Option configures a pool. One that has a bad value, or makes no sense where
// it is used, makes the constructor fail.
type Option struct {
	name  string
	fits  target
	apply func(*config) error
}

// A target is a set of the things that take options.
type target uint8

const (
	forRoot target = 1 << iota
	forChild
	forKeys
)

func (t target) String() string {
	return map[target]string{forRoot: "a pool with no parent", forChild: "a child pool", forKeys: "keys"}[t]
}

type config struct {
	engine.Config
	log         observe.Log
	idleTimeout time.Duration
	minWorkers  int

	autoTune    bool
	onDecision  func(Decision)
	timing      bool
	reportEvery time.Duration
	onReport    func(Report)
}

// complete returns the engine's form of c. The stopwatch may be nil.
func (c *config) complete(stopwatch *observe.Stopwatch) *engine.Config {
	c.Log = &c.log
	if c.autoTune {
		c.Tuner = c.newTuning()
	}
	if c.reportEvery > 0 {
		c.Reporter = c.newProgress(stopwatch)
	}
	return &c.Config
}

func (c *config) apply(to target, opts []Option) error {
	if err := checkLimit(c.Limit); err != nil {
		return err
	}
	for i, o := range opts {
		switch {
		case o.apply == nil:
			return fmt.Errorf("workpool: option %d is the zero Option", i)
		case o.fits&to == 0:
			return fmt.Errorf("workpool: %s does not apply to %v", o.name, to)
		}
		if err := o.apply(c); err != nil {
			return err
		}
	}
	if c.onDecision != nil && !c.autoTune {
		return errors.New("workpool: WithDecisionHandler needs WithAutoTune")
	}
	return nil
}

// WithQueue sets how many tasks may wait beyond the limit, from 0 to
// [Unbounded]. The default is 1,024. For a child pool and for each key it is
// Unbounded, which leaves the parent's room as the only bound. Memory follows
// the tasks that are queued, not n.
func WithQueue(n int) Option {
	return Option{"WithQueue", forRoot | forChild | forKeys, func(c *config) error {
		c.Queue = n
		return checkSize("queue size", n)
	}}
}

// WithIdleTimeout sets how long a worker waits for a task before it retires; 0
// means for ever. The default is 2 seconds.
func WithIdleTimeout(d time.Duration) Option {
	return Option{"WithIdleTimeout", forRoot, func(c *config) error {
		c.idleTimeout = d
		return checkSize("idle timeout", d)
	}}
}

// WithMinWorkers keeps up to n workers when they are idle, and never more than
// the limit. They still start on demand. Under [WithAutoTune], n is also the floor
// of the limit. The default is 0.
func WithMinWorkers(n int) Option {
	return Option{"WithMinWorkers", forRoot, func(c *config) error {
		c.minWorkers = n
		return checkSize("min workers", n)
	}}
}

// WithErrorHandler sets the function that receives each error that has no
// waiter: one from a [Worker], a factory or a [Limiter], or a [*PanicError]. It also
// gets each [ErrDeadlock]. By default they are logged at error level.
//
// The handler may run on many goroutines at once. A task that failed counts as
// running until the handler returns, so the handler must not wait for the pool.
func WithErrorHandler(handler func(error)) Option {
	return Option{"WithErrorHandler", forRoot | forChild, func(c *config) error {
		if c.log.Handler = handler; handler == nil {
			return errNil("error handler")
		}
		return nil
	}}
}

// WithName names the pool in its logs and metrics, and in profiles, where its workers
// have the pprof label "workpool".
func WithName(name string) Option {
	return Option{"WithName", forRoot | forChild, func(c *config) error {
		c.log.Name = name
		return nil
	}}
}

// WithLogger sets the pool's logger. The default is [slog.Default].
//
// At debug level it gets the start and end of each worker and task, which slows the
// pool. The level is read when the pool is made and whenever a worker starts.
func WithLogger(logger *slog.Logger) Option {
	return Option{"WithLogger", forRoot | forChild, func(c *config) error {
		if c.log.Logger = logger; logger == nil {
			return errNil("logger")
		}
		return nil
	}}
}

// WithPriority sets the priority of a child pool among its siblings and its
// parent's own tasks, which have priority 0. Higher goes first. So that nothing
// starves, the oldest task starts after 15 in a row have overtaken it.
func WithPriority(priority int) Option {
	return Option{"WithPriority", forChild, func(c *config) error {
		c.Priority = priority
		return nil
	}}
}

// A Limiter paces the starts of tasks; see [WithRateLimit]. The Limiter of
// golang.org/x/time/rate is one.
type Limiter interface {
	// Wait blocks until one task may start, or ctx ends. Any other error goes
	// to the pool's error handler, and Wait is called again after a back-off.
	// It may be called from several goroutines at once.
	Wait(ctx context.Context) error
}

// WithRateLimit makes each task wait for limiter before it starts. Meanwhile the
// task stays queued and holds no worker.
func WithRateLimit(limiter Limiter) Option {
	return Option{"WithRateLimit", forRoot | forChild, func(c *config) error {
		c.Limiter = limiter
		return checkLimiter(limiter)
	}}
}
