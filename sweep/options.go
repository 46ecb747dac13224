package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"
)

// An Option configures a sweep. One with a bad value makes [Run] fail before it runs a task.
type Option struct {
	apply func(*config) error
}

type config struct {
	workers    []int // rising; nil to search
	maxWorkers int
	rounds     int
	tasks      int           // in a round, or 0 if it is timed
	roundTime  time.Duration // 0 until it is chosen
	queue      int
	rate       float64 // 0 for a burst
	goal       time.Duration
	timeout    time.Duration
	tuneTime   time.Duration
	holdTime   time.Duration // negative until it is chosen
	progress   func(Progress)
	log        *slog.Logger
}

// The limits of the options.
const (
	mostWorkers = 100_000
	mostSizes   = 100
	mostRounds  = 1000
	mostTasks   = 1_000_000_000
	mostQueued  = 10_000_000
	longest     = 24 * time.Hour
)

const searchCeiling = 256

func newConfig(opts []Option) (config, error) {
	c := config{rounds: 5, queue: 1024, timeout: 10 * time.Second, tuneTime: 8 * time.Second, holdTime: -1, progress: func(Progress) {}}
	for _, opt := range opts {
		if opt.apply == nil {
			return c, errors.New("sweep: an Option is the zero value")
		}
		if err := opt.apply(&c); err != nil {
			return c, fmt.Errorf("sweep: %w", err)
		}
	}
	switch {
	case c.tasks > 0 && c.roundTime > 0:
		return c, errors.New("sweep: give WithTasks or WithRoundTime, not both")
	case c.rate > 0 && c.roundTime > 0 && c.rate*c.roundTime.Seconds() < 2:
		return c, fmt.Errorf("sweep: at a rate of %v, a round of %v has too few arrivals", c.rate, c.roundTime)
	case c.workers != nil:
		c.maxWorkers = cmp.Or(c.maxWorkers, slices.Max(c.workers))
	}
	c.maxWorkers = cmp.Or(c.maxWorkers, searchCeiling)
	return c, nil
}

func within[T cmp.Ordered](option string, value, low, high T) error {
	if value >= low && value <= high { // which NaN is not
		return nil
	}
	return fmt.Errorf("%s takes %v to %v, not %v", option, low, high, value)
}

// WithWorkers gives up to 100 sizes to measure. By default the sweep searches for the knee.
func WithWorkers(sizes ...int) Option {
	sizes = slices.Compact(slices.Sorted(slices.Values(sizes)))
	return Option{func(c *config) error {
		if len(sizes) == 0 || len(sizes) > mostSizes {
			return fmt.Errorf("WithWorkers takes 1 to %d sizes, not %d", mostSizes, len(sizes))
		}
		c.workers = sizes
		return cmp.Or(within("WithWorkers", sizes[0], 1, mostWorkers), within("WithWorkers", slices.Max(sizes), 1, mostWorkers))
	}}
}

// WithMaxWorkers sets the ceiling of the search and of the self-tuning pool. The default is
// 256, or the largest size of [WithWorkers].
func WithMaxWorkers(n int) Option {
	return Option{func(c *config) error {
		c.maxWorkers = n
		return within("WithMaxWorkers", n, 1, mostWorkers)
	}}
}

// WithRounds sets the number of rounds at each size. The default is 5. More rounds narrow
// an answer that is a range.
func WithRounds(n int) Option {
	return Option{func(c *config) error {
		c.rounds = n
		return within("WithRounds", n, 1, mostRounds)
	}}
}

// WithTasks makes each round a batch of n tasks, rather than a time.
func WithTasks(n int) Option {
	return Option{func(c *config) error {
		c.tasks = n
		return within("WithTasks", n, 1, mostTasks)
	}}
}

// WithRoundTime sets the length of a round. The default is the time of 40 tasks, kept within
// 200 ms to 3 s. A round is longer at a size where tasks are slow, and under [WithRate] it is
// long enough for 40 tasks to arrive.
func WithRoundTime(d time.Duration) Option {
	return Option{func(c *config) error {
		c.roundTime = d
		return within("WithRoundTime", d, time.Microsecond, longest)
	}}
}

// WithQueue sets how many tasks may wait for a worker. The default is 1,024.
func WithQueue(n int) Option {
	return Option{func(c *config) error {
		c.queue = n
		return within("WithQueue", n, 0, mostQueued)
	}}
}

// WithRate makes tasks arrive steadily, so many a second. The answer is then the fewest workers
// that keep up. By default there is always a backlog.
func WithRate(perSecond float64) Option {
	return Option{func(c *config) error {
		c.rate = perSecond
		return within("WithRate", perSecond, 0.01, 100_000)
	}}
}

// WithLatencyGoal passes over the sizes whose p99 latency is above p99, so the answer has the
// most throughput that meets the goal. Under [WithRate], a task's wait for a worker counts.
func WithLatencyGoal(p99 time.Duration) Option {
	return Option{func(c *config) error {
		c.goal = p99
		return within("WithLatencyGoal", p99, time.Microsecond, longest)
	}}
}

// WithTimeout sets the time after which a task's context ends, and it has failed. The default
// is 10 s.
func WithTimeout(d time.Duration) Option {
	return Option{func(c *config) error {
		c.timeout = d
		return within("WithTimeout", d, time.Millisecond, longest)
	}}
}

// WithTuneTime sets how long a self-tuning pool has to settle, before it runs rounds among the
// sizes. The default is 8 s, and 0 leaves that pool out.
func WithTuneTime(d time.Duration) Option {
	return Option{func(c *config) error {
		c.tuneTime = d
		return within("WithTuneTime", d, 0, longest)
	}}
}

// WithHold sets how long the answer must last under sustained load, up to 24 hours. The default
// is the time of 15 rounds, kept within 5 to 45 s, or the time of 40 tasks if that is longer.
// No hold is shorter than the time of 20 tasks. A d of 0 leaves the hold out.
func WithHold(d time.Duration) Option {
	return Option{func(c *config) error {
		c.holdTime = d
		return within("WithHold", d, 0, longest)
	}}
}

// WithProgress calls fn several times a second, and at the end of each round or hold. It is
// called on the goroutine that called [Run].
func WithProgress(fn func(Progress)) Option {
	return Option{func(c *config) error {
		if fn == nil {
			return errors.New("WithProgress takes a function, not nil")
		}
		c.progress = fn
		return nil
	}}
}

// WithTaskLog gives logger a record of each task. Writing them slows very short tasks.
func WithTaskLog(logger *slog.Logger) Option {
	return Option{func(c *config) error {
		c.log = logger
		return nil
	}}
}

// Progress is the state of a round or a hold.
type Progress struct {
	Phase   Phase
	Round   int  // from 1, when Measuring
	Workers int  // or the ceiling, if Tuned
	Tuned   bool // the pool is the self-tuning one
	SoFar   Round
	Done    bool
}

// A Phase says which part of a sweep is running.
type Phase string

// The phases of a sweep.
const (
	WarmingUp Phase = "warm-up"
	Measuring Phase = "round"
	Holding   Phase = "hold"
)
