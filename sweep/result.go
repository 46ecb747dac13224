package sweep

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// These identify a saved result. Fields may be added within a
// version; none is removed or changes its meaning.
const (
	format  = "workpool-sweep"
	version = 1
)

// A Result is the whole outcome of a sweep.
type Result struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Started time.Time `json:"started"`
	Machine Machine   `json:"machine"`
	Target  Target    `json:"target"`
	Plan    Plan      `json:"plan"`

	Sizes      []Size   `json:"sizes"`               // by rising worker count
	ClimbEnd   ClimbEnd `json:"climb_end,omitempty"` // empty if the sizes were given
	Tuned      *Tuned   `json:"tuned,omitempty"`
	Holds      []Hold   `json:"holds,omitempty"`       // in the order in which they ran
	CountsRows bool     `json:"counts_rows,omitempty"` // a task called AddRows
	Incomplete bool     `json:"incomplete,omitempty"`  // the sweep was cut short
	Answer     Answer   `json:"answer"`
}

// Machine is where the workers ran.
type Machine struct {
	OS         string `json:"os"`
	Arch       string `json:"arch"`
	Cores      int    `json:"cores"`
	GOMAXPROCS int    `json:"gomaxprocs"`
	Go         string `json:"go"`
}

// Target describes what was measured. [Run] fills in the function's name, and its
// caller may add to that before writing the result.
type Target struct {
	Name      string `json:"name"`
	Task      string `json:"task"`
	ParamRows int    `json:"param_rows,omitempty"`
}

// Plan is the amount of work. A round is either a number of tasks or a time.
type Plan struct {
	Rounds       int     `json:"rounds"`
	Tasks        int     `json:"tasks,omitempty"`
	RoundSeconds float64 `json:"round_seconds,omitempty"`
	Queue        int     `json:"queue"`
	Rate         float64 `json:"rate,omitempty"` // arrivals a second; 0 for a burst
	P99Goal      float64 `json:"p99_goal_ms,omitempty"`
	HoldSeconds  float64 `json:"hold_seconds,omitempty"` // 0 if there was nothing to hold
}

// A ClimbEnd says why the search tried no larger size.
type ClimbEnd string

// The reasons to stop climbing.
const (
	AtErrors  ClimbEnd = "errors"  // tasks began to fail
	AtLatency ClimbEnd = "latency" // latency rose so far that throughput fell
	AtPlateau ClimbEnd = "plateau" // more workers added no throughput
	AtCeiling ClimbEnd = "ceiling" // no more workers were allowed
	AtGoal    ClimbEnd = "goal"    // latency passed the goal
)

// Latency is how long successful tasks took, in milliseconds, to within 2%.
type Latency struct {
	P50 float64 `json:"p50_ms"`
	P99 float64 `json:"p99_ms"`

	// WaitP99 is from a task's arrival to its start, under steady arrivals.
	WaitP99 float64 `json:"wait_p99_ms,omitempty"`
}

// Counts says how the tasks of a round, a size or a hold ended.
type Counts struct {
	Succeeded   int    `json:"succeeded"`
	Failed      int    `json:"failed"`
	PeakRunning int    `json:"peak_running"`
	PeakQueued  int    `json:"peak_queued"`
	FirstError  string `json:"first_error,omitempty"`

	Throttled int `json:"throttled,omitempty"` // of the failed, those marked by workpool.Throttled

	// These are of the tasks that succeeded.
	BusySeconds float64 `json:"busy_seconds,omitempty"` // the sum of their latencies
	OverGoal    int     `json:"over_goal,omitempty"`    // how many missed the latency goal
	Rows        int64   `json:"rows,omitempty"`         // see AddRows
}

// A Round is one batch of tasks on one pool.
type Round struct {
	Seconds float64 `json:"seconds"` // from the first submit to the last task's end

	// Steady is the successes a second in the middle of a timed round, without its first and last
	// tasks. It is 0 for a batch, for steady arrivals, and if the round was too short to have one.
	Steady float64 `json:"steady_throughput,omitempty"`

	Counts
}

// Figures are a pool's rounds, and what they add up to. The nth rounds of all the
// pools ran one after another, in random order.
type Figures struct {
	Rounds      []Round `json:"rounds"`
	MeanSeconds float64 `json:"mean_seconds"`
	Throughput  float64 `json:"throughput"`        // the mean of the rounds', in successes a second
	Spread      float64 `json:"throughput_stddev"` // their sample standard deviation
	Latency
	Counts
}

// A Size is what was measured at one worker count. While it has no rounds, its figures are
// those of its warm-ups. A size that only a hold measured has neither rounds nor warm-ups,
// and its figures are those of that hold.
type Size struct {
	Workers int     `json:"workers"`
	WarmUps []Round `json:"warm_ups"`
	Figures
}

// Tuned is what was measured on the self-tuning pool. It has a time to settle from a
// cold start, which its figures leave out, and then runs rounds among the sizes.
type Tuned struct {
	Ceiling   int      `json:"ceiling"`
	ColdStart Round    `json:"cold_start"`
	Path      []Sample `json:"path"`   // of the cold start
	Limits    []int    `json:"limits"` // at the end of each round
	Figures
}

// A Sample is the self-tuning pool's limit at a moment, with its throughput since
// the sample before.
type Sample struct {
	Seconds    float64 `json:"seconds"`
	Limit      int     `json:"limit"`
	Throughput float64 `json:"throughput"`
}

// A Hold is one size under sustained load. One that fails may end early.
type Hold struct {
	Workers int `json:"workers"`

	// Overload marks a size at which tasks are known to fail. It runs first, to use up any
	// allowance for bursts that would flatter the answer.
	Overload bool `json:"overload,omitempty"`

	Verdict   Verdict `json:"verdict,omitempty"` // empty if the sweep was cut short
	Sustained float64 `json:"sustained"`         // successes a second in its last part
	Round
	Latency
	Intervals []Interval `json:"intervals"`
}

// An Interval is the tasks that ended in one part of a hold.
type Interval struct {
	End float64 `json:"end_seconds"` // from the start of the hold
	Round
	Latency
}

// A Verdict says whether a size held under sustained load, or else how it failed.
type Verdict string

// The verdicts on a hold.
const (
	Held       Verdict = "held"
	Failed     Verdict = "failed" // more tasks failed than is usual for the target
	Slowed     Verdict = "slowed" // throughput fell well below that of the rounds
	FellBehind Verdict = "behind" // steady arrivals waited longer and longer
	MissedGoal Verdict = "goal"   // latency passed the goal
)

// Write writes r as JSON, which [Read] and "workpool report" read.
func (r *Result) Write(w io.Writer) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	return e.Encode(r)
}

// Read reads a result that this release or an earlier one wrote.
func Read(saved io.Reader) (*Result, error) {
	var r Result
	err := json.NewDecoder(saved).Decode(&r)
	switch {
	case r.Format == format && r.Version > version:
		return nil, fmt.Errorf("it has format version %d, and this release reads up to %d", r.Version, version)
	case err != nil:
		return nil, fmt.Errorf("not a sweep result: %w", err)
	case r.Format != format || r.Version < 1:
		return nil, fmt.Errorf("not a sweep result: it lacks a version or the format %q", format)
	}
	below := 0
	for _, s := range r.Sizes {
		if s.Workers <= below {
			return nil, errors.New("its sizes are not in rising order from 1")
		}
		below = s.Workers
	}
	return &r, nil
}
