// Tuning plays each of the tuner's scenarios through tuned pools, two fixed sizes,
// failsafe-go's adaptive limiter and, where the backend refuses calls, exponential
// back-off. It prints a Markdown table, and can plot the limits over time.
//
// Backends that only sleep run in virtual time, where no contender is charged for
// its own CPU time. The cpu-bound scenario runs in real time, for a minute and a
// half, and needs a quiet machine.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"
)

type options struct {
	pattern *regexp.Regexp
	seed    uint64
	svg     string
	setups  bool
}

func main() {
	o := options{pattern: regexp.MustCompile("")}
	flag.Func("scenarios", "play only the scenarios whose names match `regexp`", func(s string) (err error) {
		o.pattern, err = regexp.Compile(s)
		return err
	})
	flag.Uint64Var(&o.seed, "seed", 1, "the seed of service times and arrivals")
	flag.StringVar(&o.svg, "svg", "", "write a plot of each scenario to `dir`")
	flag.BoolVar(&o.setups, "setups", false, "list what every set-up of failsafe-go achieved, not only the best")
	flag.Parse()
	if flag.NArg() > 0 {
		exit(fmt.Errorf("unexpected argument %q: pick scenarios with -scenarios", flag.Arg(0)))
	}

	// Virtual time comes from testing/synctest, which needs a *testing.T.
	all := func(string, string) (bool, error) { return true, nil }
	testing.Main(all, []testing.InternalTest{{Name: "tuning", F: func(t *testing.T) {
		exit(run(t, os.Stdout, o))
	}}}, nil, nil)
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "tuning:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(t *testing.T, w io.Writer, o options) error {
	chosen := slices.DeleteFunc(contests(t, o.seed), func(c contest) bool { return !o.pattern.MatchString(c.name) })
	if len(chosen) == 0 {
		return fmt.Errorf("no scenario matches %q", o.pattern)
	}
	if o.svg != "" {
		if err := os.MkdirAll(o.svg, 0o755); err != nil {
			return err
		}
	}

	fmt.Fprintf(w, "%s %s/%s, GOMAXPROCS %d, seed %d\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), o.seed)
	printHeader(w)
	var rows []row
	for _, c := range chosen {
		r, err := c.play()
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		r.print(w)
		rows = append(rows, r)
		if o.svg != "" {
			svg, err := plot(r)
			if err == nil {
				err = os.WriteFile(filepath.Join(o.svg, "tuning-"+c.name+".svg"), svg, 0o644)
			}
			if err != nil {
				return err
			}
		}
	}
	fmt.Fprintln(w, "\nThroughput as a share of the best fixed size's, with the mean number running. ✗ misses the score.")
	if o.setups {
		printSetups(w, rows)
	}
	return nil
}
