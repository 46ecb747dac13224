package workpool

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/workpool/workpool/internal/observe"
)

// WithMaxWait sheds the work that cannot start within d of its call, so that an overloaded pool
// spends its time on calls whose callers are still there. Such work fails with an error that wraps
// [ErrFull]. Under lasting overload it is refused on arrival, and what is accepted waits about
// half of d.
//
// It applies to [Do], futures, a group's tasks and [Of.Acquire]. A stream, a [MapSlice] or a group
// with a limit is one call, which is never shed once an item has started. A plain Submit waits at most d for room, and
// what it accepts always runs. Subtasks and retries are exempt. A wait for a key's own limit
// counts like any other.
//
// It covers the pool's keys and children too, unless a child has its own. A key's or a
// child's work is refused on arrival only when its own backlog is too long.
func WithMaxWait(d time.Duration) Option {
	return Option{"WithMaxWait", forRoot | forChild, func(c *config) error {
		c.MaxWait = d
		return checkPositive("max wait", d)
	}}
}

// WithFairShare makes tenants share a pool's time evenly while they have work, rather than going
// by age. Given to [NewKeyed], the tenants are its keys. Given to a pool, they are its children;
// among those, a higher priority still goes first.
//
// A tenant that sends long tasks gets no more time than one that sends short ones, and one that
// wants less than its share gets all that it wants.
//
// Nor does a heavy tenant's backlog keep a quiet one out of a full pool. A submitter that waits for room
// has its tenant's turn like a queued task. And a tenant with no task is let in at once while others have
// calls queued, up to the pool's limit of tasks beyond its room.
func WithFairShare() Option {
	return Option{"WithFairShare", forRoot | forChild | forKeys, func(c *config) error {
		c.Fair = true
		return nil
	}}
}

// A SlowTask is a task or a permit that has run for long; see [WithSlowTask].
type SlowTask struct {
	Pool    string            // its pool's name
	Age     time.Duration     // since it started
	Key     string            // as text, if it has one, without a URL's password or query
	Cost    int64             // see [Of.Costing]
	Attempt int               // from 1
	Labels  map[string]string // the pprof labels of its submitter's context and its pool
	Request string            // its method, host and path, under package poolhttp or poolgrpc
	Stack   []byte            // of its goroutine, just now; for a permit, where that was taken

	// WaitingFor is for people to read, as in `a turn in pool "db"`. It is empty unless the task waits
	// through its context, or is a client's request.
	WaitingFor string
}

func slowTaskOf(h *observe.Holder) SlowTask {
	return SlowTask{
		Pool: h.Subject.Name, Age: h.Age, Key: observe.KeyText(h.Key), Cost: h.Cost, Attempt: h.Attempt,
		Labels: h.LabelMap(), Request: h.RequestText(), Stack: h.Stack, WaitingFor: h.WaitingFor((*observe.Subject).Phrase),
	}
}

// attrs leaves out what t does not have.
func (t *SlowTask) attrs() []any {
	attrs := []any{"pool", t.Pool, "age", t.Age}
	for _, a := range []slog.Attr{slog.String("request", t.Request), slog.String("key", t.Key), slog.String("waiting_for", t.WaitingFor)} {
		if a.Value.String() != "" {
			attrs = append(attrs, a)
		}
	}
	if t.Cost != 0 {
		attrs = append(attrs, "cost", t.Cost)
	}
	if t.Attempt > 1 {
		attrs = append(attrs, "attempt", t.Attempt)
	}
	return append(attrs, "labels", t.Labels, "stack", string(t.Stack))
}

// WithSlowTask calls fn once for each task or permit that is still running after d, and fills in
// [Stats.OldestRunning]. Each retry counts as a task. If fn is nil, they go to the pool's logger as
// warnings. It covers the pool's keys and children too, unless a child has its own.
//
// A task that follows hundreds of quick ones may be noticed up to a tenth of d late. Reading stacks
// briefly stops the program, so choose a d that tasks seldom reach. Calls of fn may overlap, and
// closing does not wait for them, so fn may close the pool.
func WithSlowTask(d time.Duration, fn func(SlowTask)) Option {
	return Option{"WithSlowTask", forRoot | forChild, func(c *config) error {
		log, tell := &c.log, fn
		if tell == nil {
			tell = func(t SlowTask) { log.Base().Warn("workpool: slow task", t.attrs()...) }
		}
		c.Slow = &observe.SlowWatch{Age: d, Log: log, Tell: func(h *observe.Holder) { tell(slowTaskOf(h)) }}
		return checkPositive("slow task age", d)
	}}
}

func checkPositive(argument string, d time.Duration) error {
	if d <= 0 {
		return fmt.Errorf("workpool: %s is %v, want more than 0", argument, d)
	}
	return nil
}
