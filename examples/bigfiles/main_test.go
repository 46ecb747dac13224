package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/workpool/workpool"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFileAboveTheBudgetIsNamedAndTheRestAreRead(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"a": "123456789", "b": "more than ten bytes", "c\n": "\n\n", "d": ""} {
		if runtime.GOOS == "windows" {
			name = strings.TrimSpace(name)
		}
		must(t, os.WriteFile(name, []byte(text), 0o600))
	}
	must(t, os.Mkdir("folder", 0o700))
	var stdout, stderr strings.Builder
	err := run(t.Context(), ".", 10, &stdout, &stderr)

	got := fmt.Sprint(stdout.String(), stderr.String(), err)
	for _, want := range []string{
		"cbf43926        0 \"a\"\n", "        2 \"c", "00000000        0 \"d\"\n",
		"b: workpool: cost is 19, above the budget of 10", " of 4 files; ", "could not read 1 of 4 files",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// A pause keeps the heap still while it is measured.
func TestLiveHeapKeepsToTheBudget(t *testing.T) {
	const budget = 16 * megabyte
	dir := t.TempDir()
	must(t, makeSamples(dir, 60, budget*2/5))
	files, err := list(dir)
	must(t, err)
	pool, err := workpool.New(8, workpool.WithBudget(budget))
	must(t, err)
	defer pool.Close()

	before, peak := liveHeap(), int64(0)
	for _, err := range summarize(t.Context(), pool, append(files, files...)) {
		must(t, err)
		resume, err := pool.Pause(t.Context())
		must(t, err)
		peak = max(peak, liveHeap()-before)
		resume()
	}
	if peak > budget*115/100 {
		t.Errorf("the live heap reached %d, under a budget of %d", peak, budget)
	}
}
