package main

import (
	"encoding/xml"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestBadFlagsAreExplained(t *testing.T) {
	for args, want := range map[string]string{
		"-rows (":                       "-rows: error parsing regexp",
		"-rows nosuch":                  `no row matches "nosuch"`,
		"-contenders ants,bees":         `unknown name "bees", want one of workpool, go,`,
		"-contenders rill -rows ^empty": "none of them runs a row",
		"-rounds 0":                     "-rounds is 0",
		"-time -1s":                     "-time is -1s",
		"-tasks 0":                      "from 1 to 1G",
		"-tasks 1.5M":                   "from 1 to 1G",
		"-tasks 2G":                     "from 1 to 1G",
		"-billion -rows sum":            "-billion runs no rows",
		"-cores -rows sum":              "-cores picks its own rows",
		"-rows idle -svg chart.svg":     "nothing to draw",
		"-publish . -rows sum":          "-publish picks its own rows",
		"-publish . -rounds 4":          "want at least 5 with -publish",
		"empty":                         `unexpected argument "empty"`,
		"-fast":                         "not defined: -fast",
	} {
		if _, err := parseOptions(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error is %v, want it to contain %q", args, err, want)
		}
	}
}

func TestCoresGivesAColumnForEachCount(t *testing.T) {
	if got, want := coreCounts(12), []int{1, 2, 4, 8, 12}; !slices.Equal(got, want) {
		t.Errorf("counts are %v, want %v", got, want)
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	report := output(t, "-cores", "-rounds", "1", "-tasks", "300")
	wantAll(t, report, "GOMAXPROCS 1", "Sharded pool")
	if got, want := strings.Count(report, " ns)"), 2*len(corePairs); got != want {
		t.Errorf("got %d figures, want %d:\n%s", got, want, report)
	}
}

func TestHelpListsTheFlags(t *testing.T) {
	var help strings.Builder
	if _, err := parseOptions([]string{"-h"}, &help); !errors.Is(err, flag.ErrHelp) || !strings.Contains(help.String(), "-rows regexp") {
		t.Errorf("error is %v, help is %q", err, &help)
	}
}

func mustParse(t *testing.T, args ...string) options {
	t.Helper()
	o, err := parseOptions(args, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestFlagsPickRowsContendersAndTasks(t *testing.T) {
	o := mustParse(t, "-rows", "^sum/|100ms", "-contenders", "workpool, ants", "-tasks", "100M")
	if !o.includes(antsLib) || o.includes(antsMultiLib) {
		t.Errorf("contenders are %q", o.contenders)
	}
	var counts []int
	for _, r := range o.rows {
		n, err := taskCount(r.entrants[0], r, o)
		if err != nil {
			t.Fatal(err)
		}
		counts = append(counts, n)
	}
	if want := []int{1e8, 1e8, 1e8, 100}; !slices.Equal(counts, want) {
		t.Errorf("task counts are %v, want %v", counts, want)
	}
}

func TestRowsAreWellFormed(t *testing.T) {
	names := map[string]bool{}
	for _, r := range allRows() {
		if names[r.name] || r.entrants[0].contender != subject || len(r.targets) == 0 && r.kind != kindLatency {
			t.Errorf("%s is a duplicate, or lacks workpool or a target", r.name)
		}
		names[r.name] = true
	}
	for name := range headlines {
		if !names[name] {
			t.Errorf("the headline %s is not a row", name)
		}
	}
}

func output(t *testing.T, args ...string) string {
	t.Helper()
	var stdout strings.Builder
	if err := run(mustParse(t, args...), &stdout, io.Discard); err != nil {
		t.Fatal(err)
	}
	return stdout.String()
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func wantAll(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestARunWritesEveryOutput(t *testing.T) {
	dir := t.TempDir()
	md, svg := filepath.Join(dir, "report.md"), filepath.Join(dir, "chart.svg")
	text := output(t, "-rows", "roundtrip|gap=none", "-contenders", "workpool,go,gopool",
		"-rounds", "2", "-tasks", "50", "-markdown", md, "-svg", svg)

	wantAll(t, text, "Summary\n=======", "gopool †", "go ‡", "too few to publish", "gap=none p50", "peak goroutines")
	wantAll(t, readFile(t, md), "## Summary", "| roundtrip | ", "### `roundtrip`")
	wantAll(t, readFile(t, svg), headlines["roundtrip"], "gopool †")
	if err := xml.Unmarshal([]byte(readFile(t, svg)), new(struct{})); err != nil {
		t.Errorf("the chart is not XML: %v", err)
	}
}

func TestCalibratedRunWithoutWorkpoolIsNotJudged(t *testing.T) {
	wantAll(t, output(t, "-rows", "queue=1024", "-contenders", "channel", "-rounds", "1", "-time", "1ms"), "not judged")
}

func TestLongRunSamplesMemory(t *testing.T) {
	wantAll(t, output(t, "-billion", "-tasks", "10k"), "constant memory over 10,000 tasks", "9,000")
}

func TestAnUnwritableFileFailsBeforeMeasuring(t *testing.T) {
	var progress strings.Builder
	o := mustParse(t, "-markdown", filepath.Join(t.TempDir(), "no", "report.md"))
	if err := run(o, io.Discard, &progress); !errors.Is(err, os.ErrNotExist) || progress.Len() > 0 {
		t.Errorf("error is %v, progress is %q", err, &progress)
	}
}

func TestTablesAlignByCharacters(t *testing.T) {
	tab := table{header: []string{"name", "ratio"}, align: "lr"}
	tab.add("go ‡", ratio(1.999))
	tab.add("a", ratio(11.15))
	if want := "name   ratio\ngo ‡   1.99×\na     11.15×\n"; tab.text() != want {
		t.Errorf("got\n%swant\n%s", tab.text(), want)
	}
	if want := "| name | ratio |\n| --- | --: |\n| go ‡ | 1.99× |\n| a | 11.15× |\n"; tab.markdown() != want {
		t.Errorf("got\n%swant\n%s", tab.markdown(), want)
	}
}
