package workpool

import (
	"time"

	"github.com/workpool/workpool/internal/tune"
)

// WithAutoTune makes the pool look for the fewest running tasks that give its full
// throughput, and follow that number as the load changes. The limit given to the
// constructor or to [Of.Resize] becomes a ceiling, [WithMinWorkers] sets a floor, and
// [Stats.Limit] is the current choice. The pool's room goes by the ceiling.
//
// Throughput counts the tasks that succeed, so let failures reach the pool: return
// them from a [Worker], or from a function given to [Do] or the like.
func WithAutoTune() Option {
	return Option{"WithAutoTune", forRoot, func(c *config) error {
		c.autoTune = true
		return nil
	}}
}

// WithDecisionHandler calls fn whenever [WithAutoTune] changes the limit or its reason
// for it. Decisions are also logged at debug level. Calls do not overlap, and tuning
// and [Of.Shutdown] wait for each.
func WithDecisionHandler(fn func(Decision)) Option {
	return Option{"WithDecisionHandler", forRoot, func(c *config) error {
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
	Throughput float64 // successes per second, as just measured

	// Reason is one word for people to read, such as "search", "hold", "probe-up" or
	// "probe-down". Later releases may have others.
	Reason string
}

// tuning is the sampler behind WithAutoTune. It measures; package tune decides.
type tuning[T any] struct {
	engine     *engine[T]
	tuner      *tune.Tuner
	floor      int
	onDecision func(Decision)
	told       Decision

	// The sample under way.
	resumed   bool
	began     time.Duration
	due       time.Duration
	succeeded uint64 // the pool's counts when it began
	failed    uint64
	running   float64 // the integral of running tasks, in nanoseconds
	bound     time.Duration

	// As of the last turn of the lock.
	at      time.Duration
	waiting bool
	head    uint64
}

func newTuning[T any](e *engine[T], c *config) *tuning[T] {
	t := &tuning[T]{engine: e, floor: c.minWorkers, onDecision: c.onDecision}
	t.tuner = tune.New(t.floor, e.root.ceiling)
	e.root.limit = t.tuner.Decision().Limit
	return t
}

// advance accounts for the time since the last turn of the lock, during which the
// number running did not change. The backlog may have come or gone unseen: then half
// of that time counts.
func (t *tuning[T]) advance() {
	e, r := t.engine, t.engine.root
	now := e.now()
	passed := now - t.at
	t.at = now
	t.running += float64(r.running) * float64(passed)
	switch {
	case r.running < r.limit || r.paused():
	case t.waiting && r.backlog() > 0:
		t.bound += passed
	case t.waiting || r.backlog() > 0 || t.head != e.head:
		t.bound += passed / 2
	}
}

// note ends a turn of the lock.
func (t *tuning[T]) note() { t.waiting, t.head = t.engine.root.backlog() > 0, t.engine.head }

func (l *lane[T]) backlog() int { return l.queued + l.submitters.Len() }

func (t *tuning[T]) counts() (succeeded, failed uint64) {
	r := t.engine.root
	return r.completed - r.failed - r.panicked, r.failed + r.panicked
}

func (t *tuning[T]) begin(resumed bool) {
	t.resumed, t.began, t.due = resumed, t.at, t.at+t.tuner.Decision().Next
	t.succeeded, t.failed = t.counts()
	t.running, t.bound = 0, 0
}

func (t *tuning[T]) resume() time.Duration {
	t.begin(true)
	return t.due - t.at
}

func (t *tuning[T]) next() (time.Duration, bool) { return t.due - t.at, t.engine.root.held() > 0 }

func (t *tuning[T]) sample() func() {
	if t.at < t.due { // brought forward, for a pool that has gone idle
		return nil
	}
	r := t.engine.root
	succeeded, failed := t.counts()
	elapsed := t.at - t.began
	d := t.tuner.Step(tune.Sample{
		Elapsed: elapsed, Resumed: t.resumed,
		Succeeded: succeeded - t.succeeded, Failed: failed - t.failed,
		MeanRunning: t.running / float64(elapsed), Bound: t.bound,
		Running: r.running, Queued: r.backlog(),
	})
	if d.Limit < r.limit {
		t.engine.interrupts.Add(1)
	}
	r.limit = d.Limit
	t.begin(false)
	return t.tell(d)
}

// resize applies a new ceiling.
func (t *tuning[T]) resize() {
	r := t.engine.root
	r.limit = t.tuner.SetBounds(t.floor, r.ceiling).Limit
}

func (t *tuning[T]) tell(d tune.Decision) func() {
	if d.Limit == t.told.Limit && string(d.Reason) == t.told.Reason {
		return nil
	}
	news := Decision{Limit: d.Limit, Previous: t.told.Limit, Throughput: d.Throughput, Reason: string(d.Reason)}
	t.told = news
	debug := t.engine.debug.Load()
	if t.onDecision == nil && !debug {
		return nil
	}
	return func() {
		if debug {
			t.engine.root.pool.log().Debug("workpool: limit chosen", "limit", news.Limit,
				"previous", news.Previous, "reason", news.Reason, "throughput", news.Throughput)
		}
		if t.onDecision != nil {
			t.onDecision(news)
		}
	}
}
