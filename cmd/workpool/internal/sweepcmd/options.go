package sweepcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/workpool/workpool/cmd/workpool/internal/target"
	"github.com/workpool/workpool/sweep"
)

// searchCeiling is the default of --max-workers.
const searchCeiling = 256

// The limits of the flags.
const (
	maxWorkers = 100_000
	maxSizes   = 100
	maxRounds  = 1000
	maxTasks   = 1_000_000_000
	maxQueue   = 10_000_000
	maxTime    = 24 * time.Hour
)

// options are the flags and arguments of "sweep".
type options struct {
	plan    plan
	spec    target.Spec
	outputs outputs
}

// A plan is the flags that say how to sweep. Zero stands for one that was not given, except where
// it is a value of its own.
type plan struct {
	Workers                                   []int
	MaxWorkers, Rounds, Tasks, Queue          int
	Rate                                      float64
	TimePerSize, P99, Timeout, TuneTime, Hold time.Duration
}

func (o *options) register(cmd *cobra.Command) {
	f, c, s := cmd.Flags(), &o.plan, &o.spec
	f.SortFlags = false
	f.IntSliceVarP(&c.Workers, "workers", "w", nil, "the `sizes`, or worker counts, to try, as in 8,24,64 (default: search for the knee)")
	f.IntVar(&c.MaxWorkers, "max-workers", 0, "the most workers for the search and the self-tuning pool (default: 256, or the largest of --workers)")
	f.IntVarP(&c.Rounds, "rounds", "r", 5, "rounds at each size")
	f.IntVarP(&c.Tasks, "tasks", "n", 0, "tasks in a round (default: as many as fit in its time)")
	f.DurationVar(&c.TimePerSize, "time-per-size", 0, "time for all the rounds of a size, instead of --tasks (default: 0.2s to 3s a round)")
	f.IntVar(&c.Queue, "queue", 1024, "the most tasks that may wait for a worker")
	f.Float64Var(&c.Rate, "rate", 0, "steady arrivals, in tasks a second (default: a burst)")
	f.DurationVar(&c.P99, "p99", 0, "a latency goal: find the most throughput with p99 under this time")
	f.DurationVar(&c.Hold, "hold", 0, "time for which the answer must last under sustained load, up to 24h; 0 skips that (default: 15 rounds, 5s to 45s)")
	f.DurationVar(&c.Timeout, "timeout", 10*time.Second, "time after which a task has failed")
	f.DurationVar(&c.TuneTime, "tune-time", 8*time.Second, "time for the self-tuning pool to settle before its rounds; 0 leaves it out")

	f.StringVar(&s.Query, "query", "", "PostgreSQL, SQLite: the `SQL` to run; several statements are one transaction (default: the demo's)")
	f.StringVar(&s.QueryFile, "query-file", "", "PostgreSQL, SQLite: a `file` that holds the SQL")
	f.StringVar(&s.Collection, "collection", "", "MongoDB: the collection's `name` (default: the demo's)")
	f.StringVar(&s.Filter, "filter", "", "MongoDB: the filter, in extended `JSON` (default: the demo's)")
	f.StringVarP(&s.Method, "method", "X", "", "HTTP: the method (default: GET, or POST with a body)")
	f.StringArrayVarP(&s.Headers, "header", "H", nil, "HTTP: a header, as in `'Name: value'`; may be repeated")
	f.StringVar(&s.Body, "body", "", "HTTP: the request's body")
	f.StringVar(&s.BodyFile, "body-file", "", "HTTP: a `file` that holds the body")
	f.StringVar(&s.Params, "params", "", "a CSV or text `file` of values for {{placeholders}}")
	addTLSCA(cmd, s)

	o.outputs.add(cmd, &o.outputs.json, "json", "the result as JSON", func(w io.Writer, r *sweep.Result) error { return r.Write(w) })
	o.outputs.addDrawings(cmd)
	o.outputs.add(cmd, &o.outputs.log, "log", "a line of JSON for each task", nil)
}

func addTLSCA(cmd *cobra.Command, spec *target.Spec) {
	cmd.Flags().StringVar(&spec.TLSCA, "tls-ca", "", "connect with TLS, and trust only the certificate authorities in this PEM `file`")
}

// resolve checks the flags, and completes the plan and the spec from them and args.
func (o *options) resolve(cmd *cobra.Command, args []string) error {
	switch dash := cmd.ArgsLenAtDash(); {
	case dash == 0 && len(args) == 0:
		return errors.New("no command follows --")
	case dash == 0:
		o.spec.Command = args
	case len(args) > 1:
		return errors.New("give one target, or a command after --")
	case len(args) == 1 && args[0] == "":
		return errors.New("the target is empty; leave it out for the demo")
	case len(args) == 1:
		o.spec.Address = args[0]
	}

	c, given := &o.plan, cmd.Flags().Changed
	for _, pair := range [][2]string{{"tasks", "time-per-size"}, {"body", "body-file"}, {"query", "query-file"}} {
		if given(pair[0]) && given(pair[1]) {
			return fmt.Errorf("give --%s or --%s, not both", pair[0], pair[1])
		}
	}
	if err := o.checkRanges(given); err != nil {
		return err
	}

	if round := c.roundTime(); c.Rate > 0 && round > 0 && c.Rate*round.Seconds() < 2 {
		return fmt.Errorf("at --rate %v, a round of %v has too few arrivals; raise --time-per-size", c.Rate, round)
	}
	largest := 0
	if c.Workers != nil {
		largest = slices.Max(c.Workers)
	}
	c.MaxWorkers = cmp.Or(c.MaxWorkers, largest, searchCeiling)
	o.spec.Conns = max(c.MaxWorkers, largest)
	return nil
}

func (p *plan) roundTime() time.Duration {
	return p.TimePerSize / time.Duration(p.Rounds)
}

// options returns the plan as package sweep takes it.
func (p *plan) options(given func(flag string) bool) []sweep.Option {
	opts := []sweep.Option{
		sweep.WithMaxWorkers(p.MaxWorkers), sweep.WithRounds(p.Rounds), sweep.WithQueue(p.Queue),
		sweep.WithTimeout(p.Timeout), sweep.WithTuneTime(p.TuneTime),
	}
	for flag, option := range map[string]sweep.Option{
		"workers":       sweep.WithWorkers(p.Workers...),
		"tasks":         sweep.WithTasks(p.Tasks),
		"time-per-size": sweep.WithRoundTime(p.roundTime()),
		"p99":           sweep.WithLatencyGoal(p.P99),
		"hold":          sweep.WithHold(p.Hold),
	} {
		if given(flag) {
			opts = append(opts, option)
		}
	}
	if p.Rate != 0 {
		opts = append(opts, sweep.WithRate(p.Rate))
	}
	return opts
}

// checkRanges names the flag, where package sweep would name its option, and does so before the
// target is opened.
func (o *options) checkRanges(given func(flag string) bool) error {
	c := &o.plan
	if len(c.Workers) > maxSizes {
		return fmt.Errorf("--workers takes up to %d sizes, not %d", maxSizes, len(c.Workers))
	}
	checks := []error{
		within("rounds", c.Rounds, 1, maxRounds),
		within("queue", c.Queue, 0, maxQueue),
		within("timeout", c.Timeout, time.Millisecond, maxTime),
	}
	for _, workers := range c.Workers {
		checks = append(checks, within("workers", workers, 1, maxWorkers))
	}
	if given("max-workers") {
		checks = append(checks, within("max-workers", c.MaxWorkers, 1, maxWorkers))
	}
	if given("tasks") {
		checks = append(checks, within("tasks", c.Tasks, 1, maxTasks))
	}
	if given("time-per-size") {
		checks = append(checks, within("time-per-size", c.TimePerSize, 10*time.Millisecond, maxTime))
	}
	if given("p99") {
		checks = append(checks, within("p99", c.P99, time.Microsecond, maxTime))
	}
	if c.Hold != 0 {
		checks = append(checks, within("hold", c.Hold, 100*time.Millisecond, maxTime))
	}
	if c.Rate != 0 {
		checks = append(checks, within("rate", c.Rate, 0.01, 100_000))
	}
	if c.TuneTime != 0 {
		checks = append(checks, within("tune-time", c.TuneTime, 100*time.Millisecond, maxTime))
	}
	return cmp.Or(checks...)
}

func within[T cmp.Ordered](flag string, value, low, high T) error {
	if value >= low && value <= high { // which NaN is not
		return nil
	}
	return fmt.Errorf("--%s must be from %v to %v, not %v", flag, low, high, value)
}
