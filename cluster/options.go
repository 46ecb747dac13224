package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	defaultLease    = 30 * time.Second
	minLease        = time.Second
	defaultAttempts = 95 // which the default back-off spreads over patience
	defaultReplicas = 3
	maxReplicas     = 5

	// patience is how long a task may be throttled at no cost to its attempts.
	patience = 72 * time.Hour

	// A longer back-off could outlast the record of the task's attempts.
	maxBackoff = historyAge / 7
)

// An Option configures [Open] or [OpenLimit]. One that has a bad value makes Open fail.
//
// [WithCapacity], [WithMaxBytes], [WithReplicas] and [WithLease] are stored with the
// queue. If it exists, those that are given must match it, or a value that
// [Queue.Update] has replaced, and the rest are read from it. The other options
// concern only the [Queue] that Open returns.
type Option struct {
	apply     func(*config) error
	updatable bool
}

type config struct {
	// Zero where no option was given.
	capacity int
	maxBytes int64
	replicas int
	lease    time.Duration

	mustExist bool
	attempts  int
	backoff   backoff
	timeout   time.Duration // 0 for none
	logger    *slog.Logger
	apiPrefix string // with its final dot

	inject  func(context.Context, map[string]string)
	extract func(context.Context, map[string]string) context.Context

	limit *Limit

	codec, resultCodec, id, key typed
}

func newConfig(opts []Option) (config, error) {
	c := config{
		attempts:  defaultAttempts,
		backoff:   backoff{time.Second, time.Hour},
		logger:    slog.Default(),
		apiPrefix: jetstream.DefaultAPIPrefix,
	}
	for _, opt := range opts {
		if opt.apply == nil {
			return c, errors.New("an option is the zero Option")
		}
		if err := opt.apply(&c); err != nil {
			return c, err
		}
	}
	return c, nil
}

// option returns an Option that calls set, or fails if its value is not valid.
func option(valid bool, set func(*config), complaint string, args ...any) Option {
	return Option{apply: func(c *config) error {
		if !valid {
			return fmt.Errorf(complaint, args...)
		}
		set(c)
		return nil
	}}
}

// updatable marks an option as one that [Queue.Update] takes.
func updatable(opt Option) Option {
	opt.updatable = true
	return opt
}

// WithCapacity sets how many unfinished tasks the queue holds, running ones
// included. A delayed task needs room only when its start time has come. The default
// is [workpool.Unbounded], which leaves the servers' disks as the bound.
func WithCapacity(n int) Option {
	return updatable(option(n >= 1, func(c *config) { c.capacity = n },
		"capacity is %d, want at least 1", n))
}

// WithMaxBytes bounds each of the queue's streams, as some accounts require. The
// servers reserve n bytes for each: there are four, six once a task has been
// delayed or suspected of crashes, and seven with keys. A queue whose tasks take n bytes is full. The
// least is 1 MiB, and the default is no bound.
func WithMaxBytes(n int64) Option {
	return option(n >= maxMessage, func(c *config) { c.maxBytes = n },
		"maximum bytes is %d, want at least %d", n, maxMessage)
}

// WithReplicas sets how many servers keep a copy of the queue, from 1 to 5. The
// default is 1 on a lone server. On a cluster it is 3, with which the queue survives
// the loss of any one server.
func WithReplicas(n int) Option {
	return updatable(option(n >= 1 && n <= maxReplicas, func(c *config) { c.replicas = n },
		"replicas is %d, want 1 to %d", n, maxReplicas))
}

// WithLease sets how long a worker may be silent before its tasks go to others.
// It does not limit how long a task runs, since workers renew their leases. The
// default is 30 seconds, and the least is 1.
func WithLease(d time.Duration) Option {
	return updatable(option(d >= minLease, func(c *config) { c.lease = d },
		"lease is %v, want at least %v", d, minLease))
}

// WithAPIPrefix reaches JetStream in another domain or account. The prefix of a
// domain is "$JS.DOMAIN.API", and that of an account is the one under which its API
// was imported. The default is "$JS.API".
func WithAPIPrefix(prefix string) Option {
	dotted := strings.TrimSuffix(prefix, ".") + "."
	valid, _ := regexp.MatchString(`^([^.*>\s\pC]+\.)+$`, dotted)
	return option(valid, func(c *config) { c.apiPrefix = dotted },
		"API prefix is %.80q, want a subject with no wildcard", prefix)
}

// WithoutCreate makes [Open] return [ErrNotFound] for a queue that does not exist.
func WithoutCreate() Option {
	return Option{apply: func(c *config) error {
		c.mustExist = true
		return nil
	}}
}

// WithAttempts sets how many times a task may fail before this process makes it a
// dead letter. The default is 95, which lasts about three days with the default back-off.
func WithAttempts(n int) Option {
	return option(n >= 1, func(c *config) { c.attempts = n },
		"attempts is %d, want at least 1", n)
}

// WithBackoff sets the pause after a failed attempt. It starts at first and
// doubles up to longest, which is at most a day; up to a quarter is taken off at
// random. The defaults are 1 second and 1 hour.
func WithBackoff(first, longest time.Duration) Option {
	return option(0 < first && first <= longest && longest <= maxBackoff, func(c *config) { c.backoff = backoff{first, longest} },
		"back-off is %v to %v, want 0 < first <= longest <= %v", first, longest, maxBackoff)
}

// WithTimeout ends a handler's context d after the attempt began. An error that it
// then returns is a failed attempt like any other. A handler that ignores its
// context keeps its task and its place in the pool. The default is no time-out.
func WithTimeout(d time.Duration) Option {
	return option(d > 0, func(c *config) { c.timeout = d }, "time-out is %v, want more than 0", d)
}

// WithPropagator carries a trace, or anything else in a context, from a task's
// submitter to its handler. Each submit calls inject to add to the task's headers,
// and each attempt calls extract to derive the handler's context from them. The
// headers stay with a dead letter, and with a task that is retried from one.
func WithPropagator(
	inject func(ctx context.Context, headers map[string]string),
	extract func(ctx context.Context, headers map[string]string) context.Context,
) Option {
	return option(inject != nil && extract != nil, func(c *config) { c.inject, c.extract = inject, extract },
		"a function of the propagator is nil")
}

// WithLogger sets where workers report failed attempts, crashes, dead letters and
// trouble with the servers. The default is [slog.Default].
func WithLogger(logger *slog.Logger) Option {
	return option(logger != nil, func(c *config) { c.logger = logger }, "logger is nil")
}

// WithCodec replaces JSON for tasks. T must be the queue's type.
func WithCodec[T any](codec Codec[T]) Option {
	return option(codec != nil, func(c *config) { c.codec = typed{"WithCodec", reflect.TypeFor[T](), codec} },
		"codec is nil")
}

// WithResultCodec replaces JSON for results. R must be the type that is used with
// [Go] and [Serve].
func WithResultCodec[R any](codec Codec[R]) Option {
	return option(codec != nil, func(c *config) { c.resultCodec = typed{"WithResultCodec", reflect.TypeFor[R](), codec} },
		"result codec is nil")
}

// WithID gives tasks ids, which make it safe to repeat a submit whose outcome is
// unknown: a task whose id was stored in the last two minutes is reported as
// stored, and not stored again, even if the first has finished. [Queue.Enqueue]
// says when that happens. The id of a cancelled task may be used again at once. Servers
// that restart forget the ids of finished tasks. [WithTaskID] gives an id to one task.
//
// T must be the queue's type. An id has at most 256 bytes of UTF-8, no control
// character, and no space at either end. A task whose id is empty gets a random one.
func WithID[T any](id func(task T) string) Option {
	return option(id != nil, func(c *config) { c.id = typed{"WithID", reflect.TypeFor[T](), id} },
		"id function is nil")
}

// WithKey gives each task that this Queue submits a key, which may be any string. The tasks
// of a key run one at a time, in the order in which they were stored, across all workers. A
// task in back-off holds up its own key and no other, until it succeeds, becomes a dead
// letter or is cancelled. A delayed task takes its place in the order when it is due, and a
// dead letter when it is retried.
//
// T must be the queue's type. Only submitters need this option. A key is held under the
// lease, so two of its tasks can overlap only if a handler goes on after [ErrLeaseLost].
// It needs NATS 2.10.19 or later.
func WithKey[T any](key func(task T) string) Option {
	return option(key != nil, func(c *config) { c.key = typed{"WithKey", reflect.TypeFor[T](), key} },
		"key function is nil")
}

// WithLimit makes this Queue's workers run each attempt under a shared limit. A task waits for
// it in its place in the pool, before the attempt and its time-out begin. A handler that is
// interrupted because the limit's lease was lost loses no attempt.
func WithLimit(limit *Limit) Option {
	return option(limit != nil, func(c *config) { c.limit = limit }, "limit is nil")
}

// A typed is the value of an option that has a type parameter, which Option
// itself cannot carry.
type typed struct {
	option  string
	forType reflect.Type
	value   any
}

// valueOf returns the value of an option that must be for the type T, or fallback
// if it was not given.
func valueOf[T, V any](t typed, fallback V) (V, error) {
	if t.forType == nil {
		return fallback, nil
	}
	value, ok := t.value.(V)
	if !ok {
		return value, fmt.Errorf("%s is for the type %v, want %v", t.option, t.forType, reflect.TypeFor[T]())
	}
	return value, nil
}
