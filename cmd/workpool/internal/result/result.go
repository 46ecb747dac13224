// Package result defines what a sweep finds: its JSON format, and the answer that
// follows from its figures.
package result

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Format and Version identify a saved result. Fields may be added within a
// version; none is removed or changes its meaning.
const (
	Format  = "workpool-sweep"
	Version = 1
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
	Incomplete bool     `json:"incomplete,omitempty"` // the sweep was cut short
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

// Target is what the tasks did. It holds no secrets.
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
}

// ClimbEnd is why no larger size was tried.
type ClimbEnd string

// The reasons to stop climbing.
const (
	AtErrors  ClimbEnd = "errors"  // tasks began to fail
	AtLatency ClimbEnd = "latency" // latency rose so far that throughput fell
	AtPlateau ClimbEnd = "plateau" // more workers added no throughput
	AtCeiling ClimbEnd = "ceiling" // no more workers were allowed
)

// Latency is how long successful tasks took, in milliseconds.
type Latency struct {
	P50 float64 `json:"p50_ms"`
	P99 float64 `json:"p99_ms"`

	// WaitP99 is from a task's arrival to its start, under steady arrivals.
	WaitP99 float64 `json:"wait_p99_ms,omitempty"`
}

// Counts is what became of some tasks.
type Counts struct {
	Succeeded   int    `json:"succeeded"`
	Failed      int    `json:"failed"`
	PeakRunning int    `json:"peak_running"`
	PeakQueued  int    `json:"peak_queued"`
	FirstError  string `json:"first_error,omitempty"`
}

// A Round is one batch of tasks on one pool.
type Round struct {
	Seconds float64 `json:"seconds"` // from the first submit to the last task's end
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

// A Size is what was measured at one worker count. While it has no rounds, its
// figures are those of its warm-ups.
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

// Write writes r as JSON.
func (r *Result) Write(w io.Writer) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	return e.Encode(r)
}

// Read reads a result that this release or an earlier one wrote.
func Read(saved io.Reader) (*Result, error) {
	// Windows PowerShell saves redirected output as UTF-16.
	text := transform.NewReader(saved, unicode.BOMOverride(transform.Nop))
	var r Result
	err := json.NewDecoder(text).Decode(&r)
	switch {
	case r.Format == Format && r.Version > Version:
		return nil, fmt.Errorf("it has format version %d, and this release reads up to %d", r.Version, Version)
	case err != nil:
		return nil, fmt.Errorf("not a sweep result: %w", err)
	case r.Format != Format || r.Version < 1:
		return nil, fmt.Errorf("not a sweep result: it lacks a version or the format %q", Format)
	}
	last := 0
	for _, s := range r.Sizes {
		if s.Workers <= last {
			return nil, errors.New("its sizes are not in rising order from 1")
		}
		last = s.Workers
	}
	return &r, nil
}
