// Bench compares workpool with hand-written pools and with other libraries,
// and judges it against its targets.
//
// From the root of the repository:
//
//	go run ./dev/bench                                   # everything
//	go run ./dev/bench -list                             # the rows and who runs them
//	go run ./dev/bench -rows '^empty/' -summary          # some rows
//	go run ./dev/bench -suite service -summary           # or flood, or growth
//	go run ./dev/bench -rows '^sum/' -tasks 100M -contenders workpool,channel,ants
//	go run ./dev/bench -rows roundtrip -contenders workpool -time 1s -cpuprofile cpu.prof
//	go run ./dev/bench -markdown report.md -svg chart.svg
//	go run ./dev/bench -billion                          # constant memory
//	go run ./dev/bench -cores                            # on 1, 2, 4 and more cores
//	make figures                                         # the README's and the docs' figures
//
// A missed target is a result, not an error: the exit status is 1 only if a
// run fails its check or a file cannot be written, and 2 for bad flags.
//
// The same rows are ordinary benchmarks too:
//
//	go test ./dev/bench -run '^$' -bench 'Rows/^burst$' -count 6 | benchstat -col /pool -
//
// To hold the flood rows to the speed of an earlier commit, in the same run:
//
//	scripts/bench-against COMMIT ./against.test
//	./against.test -suite flood -contenders workpool,earlier -summary
//
// To read the code, start at rows.go. A row joins a workload (workloads.go) to
// a line-up of contenders (lineup.go) and to targets (verdict.go). rounds.go
// orders the measurements, measure.go takes one, and ledger.go proves that each
// task ran once. publish.go says which rows the docs show.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"strings"
)

func main() {
	o, err := parseOptions(os.Args[1:], os.Stdout)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "bench: %v\nRun with -h for the flags.\n", err)
		os.Exit(2)
	}
	stopAntsDefaultPool()
	if err := run(o, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintf(os.Stderr, "bench: %v\n", err)
		os.Exit(1)
	}
}

func run(o options, stdout, progress io.Writer) (err error) {
	if o.list {
		_, err := io.WriteString(stdout, listing(o.rows).text())
		return err
	}
	// A mistyped path should fail now, not after minutes of measuring.
	if err := errors.Join(writable(o.markdown), writable(o.svg)); err != nil {
		return err
	}
	if o.publish != "" {
		if err := checkPages(o.publish); err != nil {
			return err
		}
	}
	if o.cpuProfile != "" {
		stop, startErr := startProfile(o.cpuProfile)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, stop()) }()
	}

	var doc document
	switch {
	case o.billion:
		doc, err = runBillion(o, progress)
	case o.cores:
		doc, err = runCores(o, progress)
	default:
		doc, err = runRows(o, progress)
	}
	if doc == nil {
		return err
	}
	_, printErr := io.WriteString(stdout, doc.text())
	return errors.Join(err, printErr, save(o.markdown, doc.markdown()))
}

// runRows returns the report. It may return one along with an error, since a
// chart that cannot be saved is no reason to lose the measurements.
func runRows(o options, progress io.Writer) (document, error) {
	closureCost, closureErr := harnessCost(false)
	typedCost, typedErr := harnessCost(true)
	if err := errors.Join(closureErr, typedErr); err != nil {
		return nil, err
	}

	results, err := measureRows(o, progress)
	if err != nil {
		return nil, err
	}
	if o.publish != "" {
		err = publish(o.publish, results, o.rounds)
	}
	return report(results, o, closureCost, typedCost), errors.Join(err, saveChart(o.svg, results))
}

func runBillion(o options, progress io.Writer) (document, error) {
	n := cmp.Or(o.tasks, billion)
	fmt.Fprintf(progress, "%s tasks ", count(n))
	samples, err := endure(driver{subject, waitsWhileOpen, openWorkpool}, n, progress)
	fmt.Fprintln(progress)
	if err != nil {
		return nil, err
	}
	if o.publish != "" {
		err = publishBillion(o.publish, samples)
	}
	return memoryReport(samples), err
}

func listing(rows []row) document {
	t := table{header: []string{"row", "chart", "contenders"}, align: "lll"}
	for _, r := range rows {
		var names []string
		for _, e := range r.entrants {
			names = append(names, e.name)
		}
		var charted string
		if r.headline != "" {
			charted = "yes"
		}
		t.add(r.name, charted, strings.Join(names, ","))
	}
	return document{t}
}

func startProfile(name string) (stop func() error, err error) {
	f, err := os.Create(name)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return func() error {
		pprof.StopCPUProfile()
		return f.Close()
	}, nil
}

// writable reports whether save could write the file, and keeps what is in it.
func writable(name string) error {
	if name == "" {
		return nil
	}
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	return f.Close()
}

// save writes a file, if one was named.
func save(name, content string) error {
	if name == "" {
		return nil
	}
	return os.WriteFile(name, []byte(content), 0o666)
}
