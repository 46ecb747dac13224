package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	minRounds = 5       // fewer are allowed, for tuning, but the report says so
	maxTasks  = billion // fits an int on 32-bit platforms
)

type options struct {
	rows       []row
	suite      suite    // empty for all
	contenders []string // nil for all
	rounds     int
	time       time.Duration
	tasks      int // 0 to calibrate
	list       bool
	billion    bool
	cores      bool
	summary    bool

	markdown, svg, cpuProfile string // file names
	publish                   string // the root of the repository
}

func (o options) includes(c contender) bool {
	return o.contenders == nil || slices.Contains(o.contenders, c.name)
}

// entrants returns those of r's entrants that are to run.
func (o options) entrants(r row) []entrant {
	return slices.DeleteFunc(slices.Clone(r.entrants), func(e entrant) bool { return !o.includes(e.contender) })
}

const usage = `Usage: go run ./dev/bench [flags]

Compares workpool with other goroutine pools. The report goes to standard
output, and progress to standard error. A full run takes several minutes.

`

// parseOptions reads the command line. Asked for help, it writes it to help
// and returns flag.ErrHelp.
func parseOptions(args []string, help io.Writer) (options, error) {
	var o options
	fs := flag.NewFlagSet("bench", flag.ContinueOnError)
	fs.SetOutput(io.Discard) // the caller reports errors, once
	pattern := fs.String("rows", "", "run only the rows whose names match `regexp`")
	fs.Func("suite", "run only the rows of one `suite`: flood, service or growth", func(s string) error {
		if o.suite = suite(s); !slices.Contains([]suite{suiteFlood, suiteService, suiteGrowth}, o.suite) {
			return fmt.Errorf("unknown suite %q, want flood, service or growth", s)
		}
		return nil
	})
	names := fs.String("contenders", "", "run only these comma-separated `names`")
	fs.IntVar(&o.rounds, "rounds", minRounds, "measurements per contender and row")
	fs.DurationVar(&o.time, "time", 70*time.Millisecond, "length of one measurement, which sets each contender's task count")
	fs.Func("tasks", "run `n` tasks per measurement, such as 5000, 200k or 100M, in place of -time;\nrows with a count of their own can only be shortened", func(s string) (err error) {
		o.tasks, err = parseCount(s)
		return err
	})
	fs.BoolVar(&o.list, "list", false, "list the rows and their contenders, and run nothing")
	fs.BoolVar(&o.billion, "billion", false, "in place of the rows, put a billion tasks (or -tasks) through workpool and sample its memory")
	fs.BoolVar(&o.cores, "cores", false, "run the README's rows and a few more at GOMAXPROCS 1, 2, 4 and so on, and give one table")
	fs.BoolVar(&o.summary, "summary", false, "leave the detail of each row out of the report")
	fs.StringVar(&o.markdown, "markdown", "", "also write the report as Markdown to `file`")
	fs.StringVar(&o.svg, "svg", "", "write a chart of the headline rows to `file`")
	fs.StringVar(&o.publish, "publish", "", "run the published rows, and write their figures into the README and the docs under `root`")
	fs.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile to `file`; best with one row and one contender")

	if err := fs.Parse(args); err != nil {
		if errors.Is(err, flag.ErrHelp) {
			fmt.Fprint(help, usage)
			fs.SetOutput(help)
			fs.PrintDefaults()
		}
		return o, err
	}
	switch {
	case fs.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: pick rows with -rows", fs.Arg(0))
	case o.rounds < 1:
		return o, fmt.Errorf("-rounds is %d, want at least 1", o.rounds)
	case o.time <= 0:
		return o, fmt.Errorf("-time is %v, want more than 0", o.time)
	case o.billion && (*pattern != "" || o.suite != "" || *names != "" || o.svg != "" || o.list):
		return o, errors.New("-billion runs no rows, so it does not go with -rows, -suite, -contenders, -svg or -list")
	case o.cores && (*pattern != "" || o.suite != "" || *names != "" || o.svg != "" || o.list || o.billion || o.publish != ""):
		return o, errors.New("-cores picks its own rows, so it does not go with -rows, -suite, -contenders, -svg, -list, -billion or -publish")
	case o.publish != "" && (*pattern != "" || o.suite != "" || *names != ""):
		return o, errors.New("-publish picks its own rows, so it does not go with -rows, -suite or -contenders")
	case o.publish != "" && o.rounds < minRounds:
		return o, fmt.Errorf("-rounds is %d, want at least %d with -publish", o.rounds, minRounds)
	case o.billion, o.cores:
		return o, nil
	case o.publish != "":
		o.rows = publishedRows()
		return o, nil
	}

	var err error
	if o.contenders, err = pickContenders(*names); err != nil {
		return o, err
	}
	if o.rows, err = pickRows(*pattern, o); err != nil {
		return o, err
	}
	if o.svg != "" && !slices.ContainsFunc(o.rows, func(r row) bool { return r.headline != "" }) {
		return o, errors.New("-svg has nothing to draw: none of the chosen rows is a headline row (see -list)")
	}
	return o, nil
}

func pickContenders(list string) ([]string, error) {
	if list == "" {
		return nil, nil
	}
	var known []string
	for _, r := range allRows() {
		for _, e := range r.entrants {
			if !slices.Contains(known, e.name) {
				known = append(known, e.name)
			}
		}
	}
	names := strings.Split(list, ",")
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
		if !slices.Contains(known, names[i]) {
			return nil, fmt.Errorf("-contenders: unknown name %q, want one of %s", names[i], strings.Join(known, ", "))
		}
	}
	return names, nil
}

func pickRows(pattern string, o options) ([]row, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	rows := slices.DeleteFunc(allRows(), func(r row) bool {
		return !re.MatchString(r.name) || o.suite != "" && r.kind.suite() != o.suite
	})
	if len(rows) == 0 {
		return nil, fmt.Errorf("-rows: no row matches %q (see -list)", pattern)
	}
	rows = slices.DeleteFunc(rows, func(r row) bool { return len(o.entrants(r)) == 0 })
	if len(rows) == 0 {
		return nil, fmt.Errorf("-contenders: none of them runs a row that matches %q (see -list)", pattern)
	}
	return rows, nil
}

// parseCount reads a whole number with an optional suffix k, M or G.
func parseCount(s string) (int, error) {
	unit := 1
	for suffix, u := range map[string]int{"k": 1e3, "M": 1e6, "G": 1e9} {
		if digits, ok := strings.CutSuffix(s, suffix); ok {
			s, unit = digits, u
			break
		}
	}
	n, err := strconv.Atoi(s)
	if err != nil || n < 1 || n > maxTasks/unit {
		return 0, errors.New("want a whole number from 1 to 1G, such as 5000, 200k or 100M")
	}
	return n * unit, nil
}
