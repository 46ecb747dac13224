// Verify runs the checks that rebuild the pool with changes. Run it from the repository's
// root.
//
//	go run ./dev/verify explore [go test flags]   step through interleavings of small cases
//	go run ./dev/verify bugs [regexp]             plant bugs, and see that the tests catch each
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "verify:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if _, err := os.Stat("go.work"); err != nil {
		return fmt.Errorf("run this from the repository's root: %w", err)
	}
	switch {
	case len(args) > 0 && args[0] == "explore":
		return explore(overlay{}, os.Stdout, append([]string{"-v"}, args[1:]...)...)
	case len(args) > 0 && args[0] == "bugs":
		names, err := regexp.Compile(strings.Join(args[1:], "|"))
		if err != nil {
			return err
		}
		return plantBugs(names)
	}
	return errors.New("usage: verify explore [go test flags] | verify bugs [regexp]")
}

func goTest(o overlay, out io.Writer, args ...string) error {
	dir, err := os.MkdirTemp("", "workpool-overlay")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	flag, err := o.write(dir)
	if err != nil {
		return err
	}
	cmd := exec.Command("go", append([]string{"test", flag, "-vet=off", "-count=1", "-failfast"}, args...)...)
	cmd.Stdout, cmd.Stderr = out, out
	return cmd.Run()
}

func explore(o overlay, out io.Writer, args ...string) error {
	if err := o.step(); err != nil {
		return err
	}
	return goTest(o, out, append([]string{"-tags=explore", "-cpu=1", "./dev/verify/explore"}, args...)...)
}

func plantBugs(names *regexp.Regexp) error {
	planted, caught := 0, 0
	for _, b := range bugs {
		if !names.MatchString(b.name) {
			continue
		}
		by, err := b.catcher()
		if err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		planted++
		if by == "" {
			by = "NOT CAUGHT"
		} else {
			caught++
		}
		fmt.Printf("%-58s %s\n", b.name, by)
	}
	fmt.Printf("%d of %d planted bugs caught\n", caught, planted)
	if planted == 0 || caught < planted {
		return errors.New("want at least one bug planted, and all caught")
	}
	return nil
}

// A failed test counts as a catch, and so does a run-time error, which may be on a goroutine
// of no test. A failed build, a time-out or a lack of memory does not.
var failure = regexp.MustCompile(`(?m)^(?:\s*--- FAIL: (\S+)|panic: runtime error)`)

// catcher returns the name of the first test that fails with b planted, or "".
func (b bug) catcher() (string, error) {
	// Building takes longer than most catches do, and far less without inlining or debug data.
	const quickly = "-gcflags=github.com/workpool/workpool/...=-N -l -dwarf=false"
	for _, check := range []func(overlay, io.Writer) error{
		func(o overlay, out io.Writer) error {
			return explore(o, out, quickly, "-run=Interleavings", "-seeds=32")
		},
		func(o overlay, out io.Writer) error { return explore(o, out, quickly, "-run=Interleavings") },
		func(o overlay, out io.Writer) error {
			return goTest(o, out, "-timeout=2m", ".", "./internal/admit", "./internal/task")
		},
		func(o overlay, out io.Writer) error { return explore(o, out, "-run=Interleavings", "-seeds=5000") },
	} {
		o := overlay{}
		if err := o.edit(b.file, b.right, b.wrong); err != nil {
			return "", err
		}
		var out bytes.Buffer
		if err := check(o, &out); err != nil {
			failures := failure.FindAllStringSubmatch(out.String(), -1)
			if failures == nil {
				return "", fmt.Errorf("%w, with no failed test:\n%.2000s", err, &out)
			}
			for _, f := range slices.Backward(failures) {
				if f[1] != "" {
					return f[1], nil
				}
			}
			return "a run-time error", nil
		}
	}
	return "", nil
}
