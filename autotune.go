package workpool

import (
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/tune"
)

// WithAutoTune makes the pool look for the fewest running tasks that give its full
// throughput, and follow that number as the load changes. The limit given to the
// constructor or to [Of.Resize] becomes a ceiling, [WithMinWorkers] sets a floor, and
// [Stats.Limit] is the current choice. The pool's room goes by the ceiling. A child
// pool can be tuned by itself, so that one pool can serve several backends.
// Then leave the parent untuned, or one backend's refusals would slow them all.
//
// Tuned pools that share a backend, in one process or many, together keep near what it can
// serve. They need no settings and do not talk, but their wall clocks must agree to about
// a tenth of a second.
//
// The pool starts at its floor, and doubles its limit about once in each run time. It halves it while
// attempts time out. When the backend refuses calls, it also paces its starts: at once for errors
// from [Throttled], and within seconds when most attempts fail and a pace makes that rarer.
//
// Work that is held back waits in the queue. A call, a future or a group's task whose turn comes too late
// for its deadline gives that turn to one with more time. Its error wraps both [ErrFull] and
// [context.DeadlineExceeded].
//
// Throughput counts the tasks that succeed, so let failures reach the pool: return them from a [Worker], or
// from a function given to [Do] or the like. An error from [Permanent], or a cancellation, counts as served.
func WithAutoTune() Option {
	return Option{"WithAutoTune", forRoot | forChild, func(c *config) error {
		c.autoTune = true
		return nil
	}}
}

// WithDecisionHandler calls fn whenever [WithAutoTune] changes the limit, the pace or
// its reason for them. Decisions are also logged at debug level. Calls do not overlap, and tuning
// and [Of.Shutdown] wait for each.
func WithDecisionHandler(fn func(Decision)) Option {
	return Option{"WithDecisionHandler", forRoot | forChild, func(c *config) error {
		if c.onDecision = fn; fn == nil {
			return errNil("decision handler")
		}
		return nil
	}}
}

// A Decision is a choice of limit by [WithAutoTune].
type Decision struct {
	Limit      int
	Previous   int     // the limit of the Decision before, or 0
	Pace       float64 // the most tasks that start in a second, or 0 for any number
	Throughput float64 // successes per second, as just measured

	// Reason is one word for people to read, such as "search", "hold", "stalled" or
	// "throttled". Later releases may have others.
	Reason string
}

func (c *config) newTuning() *observe.Tuning {
	var tell func(tune.Decision, int)
	if handler := c.onDecision; handler != nil {
		tell = func(d tune.Decision, previous int) {
			handler(Decision{Limit: d.Limit, Previous: previous, Pace: d.Pace, Throughput: d.Throughput, Reason: string(d.Reason)})
		}
	}
	return observe.NewTuning(c.minWorkers, c.Limit, &c.log, tell)
}
